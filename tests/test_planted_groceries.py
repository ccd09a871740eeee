"""The world makes the log and scores the lists. Training sees only the log."""

import json

import grocery_world as world
import numpy as np
import pytest

from lird_tf import Recommender

REWARD = {"skip": 0, "click": 1, "order": 5}


def kinds(items):
    return sorted(map(world.kind_of, items))


def earnings(model=None, sessions=30):
    rng, total = np.random.default_rng(1), 0
    for _ in range(sessions):
        live = model and model.start_session()
        for shown, feedback in world.session((lambda _, live=live: live.recommend()) if live else world.top_k, rng):
            total += sum(REWARD[label] for label in feedback)
            if live:
                live.observe(shown, feedback)
    return total / sessions


@pytest.fixture(scope="module")
def warm_start(shop_run):
    return Recommender.load(shop_run, "warm_start")


def test_bread_gets_milk_and_eggs_where_top_k_gives_more_bread(shop_model, warm_start):
    history = ["milk 1", "bread 2"]
    assert kinds(world.top_k("bread 2")) == ["bread"] * 3
    assert (
        len(set(kinds(warm_start.recommend([history])[0]))) < 3
    )  # It ranks items one by one, so it shows substitutes.
    assert kinds(shop_model.recommend([history])[0]) == ["bread", "eggs", "milk"]


def test_whole_lists_earn_more_than_top_k(shop_model, warm_start):
    whole = earnings(shop_model)
    assert whole > 1.8 * earnings()
    assert whole > 1.3 * earnings(warm_start)


def test_ddpg_ships_and_its_simulator_is_faithful(shop_run):
    metrics = json.loads((shop_run / "metrics.json").read_text())
    assert metrics["shipped"] == "ddpg"
    assert metrics["updates"] > 100
    fidelity = metrics["fidelity"]
    learned = fidelity["simulators"]["learned"]
    assert learned["log_loss"] < min(
        0.9 * fidelity["base_rate_log_loss"], fidelity["simulators"]["grouped"]["log_loss"]
    )
    assert learned["calibration_error"] < 0.04
    assert learned["simulated_return"] == pytest.approx(fidelity["logged_return"], rel=0.25)
