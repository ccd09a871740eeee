from dataclasses import replace

import numpy as np
import pytest

from lird_tf import Config, Simulator
from lird_tf.data.state import UNSEEN, begin
from lird_tf.data.timeline import Timeline
from lird_tf.io.log import Events
from lird_tf.simulator.cosine import MOST_RECORDS, CosineModel
from lird_tf.simulator.simulator import level_reward

CONFIG = Config(weights_len=3, item_dim=4, list_len=2, alpha=0.3, sigma=0.5, repeats="always")
RNG = np.random.default_rng(0)
SIGNED = np.pad(RNG.normal(size=(9, 4)), ((1, 0), (0, 0))).astype(np.float32)
ITEMS, LEVELS = RNG.integers(1, 10, 120, np.int32), RNG.integers(3, size=120)
HISTORY, LIST = np.array([[4, 2, 7, 1]], np.int32), np.array([[3, 8]], np.int32)


def timeline(levels=LEVELS):
    user = np.arange(len(levels)) // 20
    return Timeline(Events(user, user, user, ITEMS[: len(levels)], np.array(levels), user), 2)


def model(form, embeddings=SIGNED, levels=LEVELS):
    logged = timeline(levels)
    return CosineModel(form, logged, np.arange(len(logged.lists.start)), embeddings, CONFIG)


def direction(rows):
    vector = SIGNED[rows].ravel()
    return vector / np.linalg.norm(vector) if vector.any() else vector


def oracle(form):
    """The three formulas, record by record."""
    groups = {}
    for start in range(0, 120, 2):
        past = [ITEMS[at] for at in range(start // 20 * 20, start) if LEVELS[at]][::-1]
        record = direction((past + [0] * 3)[:3]), direction(ITEMS[start : start + 2])
        groups.setdefault(tuple(LEVELS[start : start + 2]), []).append(record)
    s, a, weights = direction(HISTORY[0, :3]), direction(LIST[0]), []
    for _, group in sorted(groups.items()):
        mean_s, mean_a = (np.mean(part, 0) for part in zip(*group, strict=True))
        if form == "per_record":
            weights.append(sum(max(0.3 * s @ s_i + 0.7 * a @ a_i, 0) for s_i, a_i in group))
        elif form == "grouped":
            weights.append(max(len(group) * (0.3 * s @ mean_s + 0.7 * a @ mean_a), 0))
        else:
            weights.append(
                max(0.3 * s @ mean_s / np.linalg.norm(mean_s) + 0.7 * a @ mean_a / np.linalg.norm(mean_a), 0)
            )
    return np.array(weights) / sum(weights)


@pytest.mark.parametrize("form", MOST_RECORDS)
def test_each_form_matches_its_formula(form):
    np.testing.assert_allclose(model(form).probabilities(HISTORY, LIST)[0], oracle(form), atol=1e-5)


def test_grouped_equals_per_record_while_no_similarity_is_negative():
    grouped, per_record = (
        model(form, np.abs(SIGNED)).probabilities(HISTORY, LIST) for form in ("grouped", "per_record")
    )
    np.testing.assert_allclose(grouped, per_record, atol=1e-6)


def test_patterns_are_drawn_in_proportion_and_pay_their_reward():
    grouped = model("grouped")
    answer, _ = grouped.respond(
        (), begin(HISTORY.repeat(20_000, 0), "always"), LIST.repeat(20_000, 0), np.random.default_rng(0)
    )
    np.testing.assert_allclose(np.bincount(answer.levels @ [3, 1], minlength=9) / 20_000, oracle("grouped"), atol=0.012)
    np.testing.assert_allclose(answer.reward, np.array([0, 1, 5])[answer.levels] @ [1, 0.5])


def test_reference_form_gives_the_likeliest_pattern_and_the_expected_reward():
    answer, chances = model("reference").respond((), begin(HISTORY, "always"), LIST, None)[0], oracle("reference")
    assert answer.levels[0].tolist() == list(divmod(chances.argmax(), 3))
    rewards = [first + 0.5 * second for first in (0, 1, 5) for second in (0, 1, 5)]
    assert answer.reward[0] == pytest.approx(chances @ rewards, rel=1e-5)


@pytest.mark.parametrize("form", MOST_RECORDS)
def test_signed_cosines_never_give_a_reward_that_no_list_can_earn(form):
    rng = np.random.default_rng(1)
    state, items = begin(rng.integers(1, 10, (500, 3), np.int32), "always"), rng.integers(1, 10, (500, 2))
    rewards = model(form).respond((), state, items, rng)[0].reward
    assert rewards.min() >= 0
    assert rewards.max() <= 7.5


@pytest.mark.parametrize("form", MOST_RECORDS)
def test_a_zero_state_and_action_get_the_logs_frequencies(form):
    chances = model(form, SIGNED * 0).probabilities(HISTORY, LIST)[0]
    np.testing.assert_allclose(chances, np.bincount(LEVELS.reshape(-1, 2) @ [3, 1]) / 60, atol=1e-6)


def test_an_order_is_worth_more_than_a_click_and_an_empty_position_nothing():
    assert level_reward(np.array([[1, 0], [2, 0], [0, 2], [0, UNSEEN]]), CONFIG).tolist() == [1, 5, 2.5, 0]


def test_a_short_list_is_never_counted_as_skips():
    answer, _ = model("grouped", np.abs(SIGNED), [1, 1, 1, 1, 1]).respond(
        (), begin(HISTORY.repeat(100, 0), "always"), LIST.repeat(100, 0), np.random.default_rng(0)
    )
    assert (answer.levels == 1).all()


def test_an_episode_ends_when_fewer_than_k_items_remain():
    config, rng = replace(CONFIG, repeats="session"), np.random.default_rng(0)
    simulator = Simulator(model("grouped", levels=[1] * 20), timeline([1] * 20), np.array([0]), config, 5)
    assert not simulator.reset(rng).history.any()
    played = [simulator.step(np.array([items], np.int32), rng) for items in ([1, 2], [3, 4], [5, 0])]
    assert [(step.reward[0], step.terminated[0]) for step in played] == [(1.5, False), (1.5, True), (0, True)]
    assert played[-1].state.history[0, :5].tolist() == [4, 3, 2, 1, 0]
