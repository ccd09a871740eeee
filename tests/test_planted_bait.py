"""The world makes the log and scores the sessions. Training, and the rule for what ships, see only the log."""

from dataclasses import replace
from typing import NamedTuple

import bait_world as world
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from lird_tf import Recommender
from lird_tf.data.dataset import load_dataset
from lird_tf.policy.loaded import LoadedPolicy
from lird_tf.simulator.learned import LearnedModel
from lird_tf.storage import policies
from lird_tf.storage.folder import RunFolder
from lird_tf.training import choice
from lird_tf.training.stages import Stages
from lird_tf.training.start import train_run


class Truth(NamedTuple):
    """Of a session."""

    clicks: float
    lists: float


def truth(model, sessions):
    rng, clicks, lists = np.random.default_rng(1), 0, 0
    for _ in range(sessions):
        live = model.start_session()
        for shown, feedback in world.session(live.recommend, rng):
            live.observe(shown, feedback)
            clicks, lists = clicks + feedback.count("click"), lists + 1
    return Truth(clicks / sessions, lists / sessions)


@pytest.fixture(scope="module")
def logged(bait_config):
    log = pd.read_csv(bait_config.log)
    return Truth((log.feedback == "click").sum() / log.user.nunique(), log.groupby("user").list.nunique().mean())


@pytest.fixture(scope="module")
def stuck_run(bait_config, bait_run, tmp_path_factory):
    """An actor that cannot learn, so DDPG's policy shows bait as the warm start does."""
    folder = RunFolder(tmp_path_factory.mktemp("stuck"))
    train_run(replace(bait_config, run_dir=str(folder.path), reuse=str(bait_run), actor_lr=0, episodes=1))
    return folder


def test_a_policy_learned_from_the_log_keeps_users_from_leaving(bait_run, logged):
    shipped, warm = truth(Recommender.load(bait_run), 300), truth(Recommender.load(bait_run, "warm_start"), 200)
    assert warm.clicks < 0.7 * logged.clicks
    assert shipped.lists > 2 * max(logged.lists, warm.lists)
    assert shipped.clicks > 2 * logged.clicks
    rule = RunFolder(bait_run).read_json("metrics.json")["rule"]
    assert rule["shipped"] == "ddpg"
    assert rule["estimate"]["mean"] == pytest.approx(shipped.clicks, rel=0.25)


def test_a_harmful_policy_is_refused_and_the_logs_habits_earn_what_the_log_did(stuck_run, logged):
    assert truth(Recommender.load(stuck_run.path, "ddpg"), 200).clicks < 0.7 * logged.clicks
    assert stuck_run.read_json("metrics.json")["shipped"] == "habits"
    assert stuck_run.read_text("report.txt").startswith("\nShipped: a policy that keeps to the log's habits.\nWhy: ")
    assert truth(Recommender.load(stuck_run.path), 300) == pytest.approx(logged, rel=0.25)


def test_real_sessions_refuse_bait_that_a_judge_blind_to_why_users_leave_prefers(bait_config, bait_run, stuck_run):
    data, folder = load_dataset(bait_config), RunFolder(bait_run)
    judge = folder.read_parts(next(bait_run.glob("stages/simulators-*.npz")))["judge"]
    blind = judge | {name: 0 * judge[name] for name in ("leaving/kernel", "leaving/offset")}
    blind |= {name: judge[name].copy() for name in ("session1/kernel", "session1/bias")}
    blind["session1/kernel"][:, -1] = blind["session1/bias"][-1] = 0
    blind["leaving/bias"] = np.array(logit(data.sessions.left.sum() / data.sessions.length.sum()), np.float32)
    stages = Stages(data, folder)
    stages._learned = {"judge": LearnedModel([blind], data)}
    bait, habits = (LoadedPolicy(policies.read(stuck_run, name), world.LIST_LEN) for name in ("warm_start", "habits"))

    verdict = choice.choose({"ddpg": bait, "warm_start": habits, "habits": habits}.get, stages, data)
    assert verdict.sessions["ddpg"].worth.mean > 1.3 * verdict.sessions["log"].worth.mean
    assert verdict.shipped != "ddpg"
    assert verdict.overlap["ddpg"].gain.below_zero
    assert verdict.overlap["ddpg"].leaving_error.below_zero
    assert choice.choose({"ddpg": bait, "warm_start": bait, "habits": habits}.get, stages, data).shipped == "habits"
