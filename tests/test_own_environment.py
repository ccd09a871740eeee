"""`lird_tf.train(env)`, in a world where the item that is clicked most drives users away."""

import json
import threading

import gymnasium
import numpy as np
import pytest

import lird_tf
from lird_tf import Config, InputError
from lird_tf.simulator.external import EnvironmentUsers
from lird_tf.training.from_environment import random_dataset

SMALL = {"random_lists": 1500, "simulator_steps": 30, "weights_len": 2, "item_dim": 4, "gru_units": 4}


class Bait(gymnasium.Env):
    """Items 1 and 2 are nearly always clicked, and then the user often leaves. 3 and 4 are clicked half the time."""

    observation_space = gymnasium.spaces.Discrete(1)
    RATES = np.array([0, 0.95, 0.95, 0.5, 0.5, 0.05, 0.05])

    def __init__(self, start=0):
        self.action_space = gymnasium.spaces.MultiDiscrete([7 - start], start=[start])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lists = 0
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.lists += 1
        levels = (self.np_random.random(1) < self.RATES[action]).astype(int)
        left = action[0] <= 2 and self.np_random.random() < 0.6
        return 0, float(levels.sum()), left, self.lists >= 12, {"levels": levels}


def dataset(env, **settings):
    return random_dataset(env, EnvironmentUsers(env, 3), Config(random_lists=100, **settings))


def test_ddpg_learns_to_keep_the_users_of_an_environment(tmp_path, lird):
    env = Bait(start=1)
    env.item_ids = ["", "bait 1", "bait 2", "fair 1", "fair 2", "dull 1", "dull 2"]
    settings = SMALL | {"simulator_steps": 200, "episodes": 1024, "parallel_sessions": 64, "updates_per_step": 6}
    model = lird_tf.train(env, tmp_path, **settings)
    assert model.recommend([[]])[0][0].startswith("fair")
    sessions = json.loads((tmp_path / "metrics.json").read_text())["rule"]["sessions"]
    assert sessions["warm_start"]["worth"]["mean"] == pytest.approx(0.95 / 0.6, abs=0.3)  # What bait alone earns.
    assert sessions["ddpg"]["worth"]["mean"] > 0.85 * 12 * 0.5  # Of what the fair items earn.
    with pytest.raises(InputError, match=r"lird_tf.train\(env"):
        lird(f"--flagfile={tmp_path / 'flags.cfg'}", "--log=events.csv")


def test_an_environment_that_cannot_be_copied_plays_one_session_at_a_time(tmp_path):
    env = Bait()
    env.lock = threading.Lock()
    model = lird_tf.train(env, tmp_path, flagfile="paper", repeats="always", episodes=10, batch_size=8, **SMALL)
    assert (model.config.parallel_sessions, model.config.list_len, list(model.names)) == (1, 1, list("123456"))
    assert dataset(env).config.parallel_sessions == 1


def test_the_random_log_has_the_environments_click_rates_and_leaves_the_callers_copy_alone():
    env = Bait()
    events = random_dataset(env, EnvironmentUsers(env, 3), Config(random_lists=5000)).log.events
    rates = np.bincount(events.item, events.level)[1:] / np.bincount(events.item)[1:]
    np.testing.assert_allclose(rates, Bait.RATES[1:], atol=0.05)
    assert not hasattr(env, "lists")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"action_space": gymnasium.spaces.Discrete(7)}, "must be MultiDiscrete"),
        ({"item_ids": ["a", "b"]}, "6 items, but 2 item_ids"),
        ({"item_ids": list("aabcde")}, "must differ"),
        ({"step": lambda _: (0, 0, True, False, {})}, r'needs info\["levels"\]'),
        ({"step": lambda _: (0, 0, True, False, {"levels": [3]})}, "give each level's reward"),
        ({"RATES": np.zeros(7)}, "no level above 0"),
    ],
)
def test_a_wrong_environment_names_the_cause(change, cause):
    env = Bait()
    vars(env).update(change)
    with pytest.raises(InputError, match=cause):
        dataset(env)
