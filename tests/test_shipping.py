"""The rule for what ships, on made-up evidence, and the estimate that needs no simulator."""

import numpy as np
import pytest

from lird_tf.evaluation import overlap, shipping
from lird_tf.evaluation.fidelity import Fidelity, Report
from lird_tf.evaluation.metrics import Estimate
from lird_tf.evaluation.overlap import Overlap

USERS = np.arange(100)
NONE = Estimate(0, 0.01)
FAITHFUL = Fidelity(0.4, Estimate(0.05, 0.01), 0.8, 0.01, 10, NONE, 8, NONE, [])
BORNE_OUT = Overlap(500, 0.4, NONE, 0.1, NONE, Estimate(0.5, 0.1))
WORSE = BORNE_OUT._replace(gain=Estimate(-0.5, 0.1))
USELESS, TOO_LONG = FAITHFUL._replace(log_loss_saved=NONE), FAITHFUL._replace(length_error=Estimate(3, 1))


def worth(mean, seed):
    noise = np.random.default_rng(seed).normal(size=100)
    return shipping.Worth(mean + noise - noise.mean(), USERS, 8)


def judged(**means):
    means = {"ddpg": 20, "warm_start": 12, "habits": 10} | means
    return {name: worth(mean, seed) for seed, (name, mean) in enumerate(means.items())}.get


def decide(judge=FAITHFUL, of_ddpg=BORNE_OUT, of_warm_start=BORNE_OUT, **means):
    """The log's sessions earn 10 in 8 lists."""
    report, overlaps = Report(0.5, 0.45, 10, 8, {"judge": judge}), {"ddpg": of_ddpg, "warm_start": of_warm_start}
    return shipping.on_impressions(shipping.Evidence(worth(10, 9), report, judged(**means), overlaps.get))


@pytest.mark.parametrize(
    ("evidence", "shipped", "reason", "estimate"),
    [
        ({}, "ddpg", "above the warm start and the log's own recommender", 20),
        ({"judge": FAITHFUL._replace(return_error=Estimate(3, 4))}, "ddpg", "bear out", 20),
        ({"judge": FAITHFUL._replace(simulated_length=None, length_error=None)}, "ddpg", "bear out", 20),
        ({"judge": FAITHFUL._replace(return_error=Estimate(-3, 1))}, "ddpg", "bear out", 20),
        ({"ddpg": 31}, "ddpg", "bear out", None),
        # The judge is doubted.
        ({"judge": USELESS}, "warm_start", "no better than each item's rate", None),
        ({"judge": FAITHFUL._replace(return_error=Estimate(3, 1))}, "warm_start", "sessions earn", None),
        ({"judge": FAITHFUL._replace(return_error=Estimate(-6, 1))}, "warm_start", "sessions earn", None),
        ({"judge": TOO_LONG}, "warm_start", "sessions last", None),
        # DDPG has not earned its place.
        ({"ddpg": 12.1}, "warm_start", "nothing beyond noise", 12),
        ({"of_ddpg": None}, "warm_start", "too few of the items", 12),
        ({"of_ddpg": None, "of_warm_start": None}, "warm_start", "too few of the items", None),
        ({"of_ddpg": BORNE_OUT._replace(reward_error=Estimate(0.2, 0.05))}, "warm_start", "wrong about the items", 12),
        ({"of_ddpg": BORNE_OUT._replace(leaving_error=Estimate(-0.02, 0.01))}, "warm_start", "wrong about the it", 12),
        ({"of_ddpg": WORSE}, "warm_start", "worse after the items that DDPG favours", 12),
        # The warm start does harm too.
        ({"ddpg": 6, "warm_start": 6}, "habits", "the warm start clearly above the log's own habits", 10),
        ({"ddpg": 11, "warm_start": 11}, "habits", "the warm start clearly above the log's own habits", 10),
        ({"ddpg": 11.4, "warm_start": 6, "habits": 9}, "habits", "DDPG's policy clearly above the log's own", 9),
        ({"ddpg": 12, "of_warm_start": WORSE}, "habits", "worse after the items that the warm start favours", 10),
        ({"judge": USELESS, "of_warm_start": WORSE}, "habits", "worse after the items that the warm start", None),
        ({"judge": TOO_LONG, "warm_start": 6}, "habits", "the warm start clearly above the log's own habits", None),
        ({"judge": USELESS, "warm_start": 6}, "warm_start", "no better than each item's rate", None),
        # DDPG beats the warm start, but not the log.
        ({"ddpg": 8, "warm_start": 6}, "habits", "DDPG's policy clearly above the log's own habits", 10),
        ({"ddpg": 8, "warm_start": 6, "habits": 6}, "ddpg", "above the warm start and the log's habits", 8),
    ],
)
def test_on_impressions_a_policy_ships_only_as_far_as_real_events_bear_it_out(evidence, shipped, reason, estimate):
    decision = decide(**evidence)
    assert decision.shipped == shipped
    assert reason in decision.reasons[-1]
    assert (decision.estimate and decision.estimate.mean) == pytest.approx(estimate)


@pytest.mark.parametrize(("change", "shipped"), [(0.02, "ddpg"), (0.005, "warm_start"), (-0.02, "warm_start")])
def test_on_positives_ddpg_must_predict_better_and_no_worth_is_promised(change, shipped):
    decision = shipping.on_logged_lists(Estimate(change, 0.01))
    assert (decision.shipped, decision.estimate) == (shipped, None)


@pytest.mark.parametrize(("ddpg", "shipped", "estimate"), [(13, "ddpg", 13), (12.1, "warm_start", 12)])
def test_in_an_environment_ddpg_must_earn_more_beyond_noise(ddpg, shipped, estimate):
    decision = shipping.on_environment(judged(ddpg=ddpg))
    assert (decision.shipped, decision.estimate.mean) == (shipped, pytest.approx(estimate))


@pytest.mark.parametrize("effect", [0.2, 0, -0.2])
def test_the_gain_without_a_model_is_a_planted_effect_though_keen_users_were_shown_more(effect):
    """The log favours a user by their clicks so far. A favoured item changes the chance of a click in the next list."""
    rng, (count, lists), gamma = np.random.default_rng(0), (6000, 10), 0.9
    keenness, favoured, clicks = rng.uniform(0.2, 0.8, count), np.zeros((count, lists)), np.zeros((count, lists))
    for step in range(lists):
        favoured[:, step] = rng.random(count) < 0.1 + 0.8 * clicks.sum(1) / (step + 1)
        clicks[:, step] = rng.random(count) < keenness + effect * favoured[:, step - 1]
    users = np.arange(count).repeat(lists)
    gain = overlap._gain(favoured, clicks[:, :, None], clicks, np.ones((count, lists), bool), users, gamma)
    planted = gamma * effect * (1 - favoured.mean()) * (lists - 1) / lists  # Nothing follows the last list.
    assert gain.mean == pytest.approx(planted, abs=0.04)
    assert (gain.above_zero, gain.below_zero) == (effect > 0, effect < 0)
