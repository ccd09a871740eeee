"""Gathers the evidence that the rule for what ships asks for, and keeps what was measured."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lird_tf.data.dataset import TEST, VALIDATION, Dataset
from lird_tf.evaluation import fidelity, overlap, shipping
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.evaluation.overlap import Overlap
from lird_tf.evaluation.shipping import Worth
from lird_tf.simulator.rollout import Policy
from lird_tf.training.stages import Stages

JUDGED_LISTS = 24_000  # For each policy, if no user leaves.


class Sessions(NamedTuple):
    worth: Estimate
    length: float


class Verdict(NamedTuple):
    """All on validation users."""

    shipped: str
    reasons: list[str]
    estimate: Estimate | None  # Of the plain sum of a session's rewards, under the shipped policy.
    sessions: dict[str, Sessions]  # The log's real ones, and the judge's for each policy that the rule asked about.
    overlap: dict[str, Overlap | None]
    ndcg_change: Estimate  # From the warm start to DDPG's policy.


def logged_worth(data: Dataset) -> Worth:
    """Of the real sessions of all but test users, as far as an episode goes."""
    lists, sessions, longest = data.shown.lists, data.sessions, data.config.episode_len
    earned = np.pad(np.cumsum(np.array(data.config.reward_values)[lists.levels.clip(0)].sum(1)), (1, 0))
    known = data.part[sessions.number] != TEST
    first, lengths = sessions.first[known], np.minimum(sessions.length[known], longest)
    return Worth(
        earned[first + lengths] - earned[first], data.shown.events.user[lists.start[first]], float(lengths.mean())
    )


def choose(policy: Callable[[str], Policy], stages: Stages, data: Dataset) -> Verdict:
    """The judge's sessions are not those on which a checkpoint was chosen."""
    held_out = HeldOut(data, VALIDATION, QUERIES, "rule queries")
    warm, ddpg = (held_out.score(policy(name)) for name in ("warm_start", "ddpg"))
    change = estimate(ddpg.values["NDCG"] - warm.values["NDCG"], warm.users)
    if not data.log.has_impressions:
        return Verdict(*shipping.on_logged_lists(change), {}, {}, change)

    count = int(np.clip(JUDGED_LISTS // data.config.episode_len, 64, 1024))
    evaluator = Evaluator(stages.simulator("judge", VALIDATION), data, "rule", count, whole=True)
    worths: dict[str, Worth] = {} if stages.environment else {"log": logged_worth(data)}
    overlaps: dict[str, Overlap | None] = {}

    def judged(name: str) -> Worth:
        if name not in worths:
            shown = evaluator.rollout(policy(name))
            plain = np.array(data.config.reward_values)[shown.levels.clip(0)].sum((1, 2))
            worths[name] = Worth(
                shown.returns if stages.environment else plain, evaluator.users, float(shown.lengths.mean())
            )
        return worths[name]

    if stages.environment:
        decision = shipping.on_environment(judged)
    else:
        forecast = stages.judge.forecast(overlap.held_out_lists(data))

        def overlap_of(name: str) -> Overlap | None:
            if name not in overlaps:
                overlaps[name] = overlap.measure(policy(name), data, forecast)
            return overlaps[name]

        report = fidelity.measure({"judge": stages.judge}, data, VALIDATION)
        decision = shipping.on_impressions(shipping.Evidence(worths["log"], report, judged, overlap_of))
    return Verdict(
        *decision, {name: Sessions(one.estimate, one.length) for name, one in worths.items()}, overlaps, change
    )
