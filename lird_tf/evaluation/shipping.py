"""The rule for what ships. A simulator's word counts only as far as real held-out events bear it out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lird_tf.evaluation.fidelity import Report
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.evaluation.overlap import Overlap

NAMES = {"ddpg": "DDPG's policy", "warm_start": "the warm start", "habits": "a policy that keeps to the log's habits"}
TOLERANCE = 0.25  # How far a user model may be from what really happened, where that is more than noise.
LEAVING_TOLERANCE = 0.1
REACH = 3  # Sessions that earn more times the log's than this are too unlike them for an estimate to hold.
OPTIMISM = 0.15  # A policy seeks out what a model overrates, so a lead of this share over the log's ways is no lead.


class Worth(NamedTuple):
    """The plain sum of each session's rewards."""

    values: np.ndarray
    users: np.ndarray
    length: float

    @property
    def estimate(self) -> Estimate:
        return estimate(self.values, self.users)


class Evidence(NamedTuple):
    """What the rule may ask of the policies "ddpg", "warm_start" and "habits". Each answer takes time."""

    logged: Worth  # Of real sessions, under the log's own recommender.
    judge: Report  # The judge's fidelity, on validation users.
    judged: Callable[[str], Worth]  # By the judge, for the same users with the same draws.
    overlap: Callable[[str], Overlap | None]


class Decision(NamedTuple):
    shipped: str
    reasons: list[str]
    estimate: Estimate | None  # Of a session's worth under the shipped policy. None if nothing trusted can tell.


def on_logged_lists(change: Estimate) -> Decision:
    """A log of positives or ratings does not tell what a list causes. `change` is DDPG's in held-out NDCG."""
    if change.above_zero:
        return Decision("ddpg", ["it predicts what validation users really took better than the warm start does"], None)
    return Decision("warm_start", ["DDPG's policy predicts what validation users really took no better"], None)


def on_environment(judged: Callable[[str], Worth]) -> Decision:
    """The judge is the real environment, and needs no second opinion."""
    if _gain(judged("ddpg"), judged("warm_start")).above_zero:
        return Decision("ddpg", ["it earns more in the environment than the warm start"], judged("ddpg").estimate)
    return Decision("warm_start", ["DDPG's policy earns no more in the environment"], judged("warm_start").estimate)


def on_impressions(evidence: Evidence) -> Decision:
    decision = _decide(evidence)
    too_far = decision.estimate and decision.estimate.mean > REACH * evidence.logged.estimate.mean
    return decision._replace(estimate=None) if too_far else decision


def _decide(evidence: Evidence) -> Decision:
    """DDPG's policy must earn its place. The warm start ships unless there is evidence that it does harm."""
    judged, logged = evidence.judged, evidence.logged.estimate
    doubts = _doubts_of_judge(evidence.judge)
    reasons = [*doubts] or _against_ddpg(evidence)
    if not reasons and _beats_log(judged("ddpg"), logged):
        why = "a simulator that held-out sessions bear out puts it above the warm start and the log's own recommender"
        return Decision("ddpg", [why], judged("ddpg").estimate)
    best = "warm_start" if reasons else "ddpg"
    overlap, harm = evidence.overlap(best), []
    if overlap and (overlap.gain.below_zero or _drives_away(overlap)):
        harm.append("real sessions went worse after the items that the warm start favours")
    # Even a doubted judge is heard when it warns, if it knows more than each item's rate.
    heard = evidence.judge.simulators["judge"].log_loss_saved.above_zero and not _beats_log(judged(best), logged)
    # The habits are the safe choice, unless they copy the log badly and the policy is clearly ahead of them.
    if heard and min(judged(best).estimate.mean, logged.mean) < (1 + OPTIMISM) * judged("habits").estimate.mean:
        harm.append(f"the simulator does not put {NAMES[best]} clearly above the log's own habits")
    if harm:
        return Decision("habits", reasons + harm, None if doubts else judged("habits").estimate)
    reasons = reasons or [
        "a simulator that held-out sessions bear out puts it above the warm start and the log's habits"
    ]
    return Decision(best, reasons, None if doubts or _doubts_of_items(overlap, best) else judged(best).estimate)


def _doubts_of_judge(report: Report) -> list[str]:
    judge = report.simulators["judge"]
    # Logged lists that answered the user's own clicks fit a simulated user less well, so a shortfall is expected.
    earned = report.logged_return * (1 if judge.return_error.mean > 0 else 2)
    failed = {
        "the simulator is no better than each item's rate by position": not judge.log_loss_saved.above_zero,
        "the simulator is wrong about what held-out sessions earn": _wrong(judge.return_error, earned),
        "the simulator is wrong about how long held-out sessions last": _wrong(
            judge.length_error, report.logged_length
        ),
    }
    return list(filter(failed.get, failed))


def _doubts_of_items(overlap: Overlap | None, policy: str) -> list[str]:
    if overlap is None:
        return [f"the log shows too few of the items that {NAMES[policy]} favours to check the simulator on them"]
    if _wrong(overlap.reward_error, overlap.reward) or _drives_away(overlap):
        return [f"the simulator is wrong about the items that {NAMES[policy]} favours"]
    return []


def _against_ddpg(evidence: Evidence) -> list[str]:
    if not _gain(evidence.judged("ddpg"), evidence.judged("warm_start")).above_zero:
        return ["DDPG's policy gains nothing beyond noise over the warm start, even in the simulator"]
    overlap = evidence.overlap("ddpg")
    worse = overlap and overlap.gain.below_zero
    return _doubts_of_items(overlap, "ddpg") + ["real sessions went worse after the items that DDPG favours"] * bool(
        worse
    )


def _drives_away(overlap: Overlap) -> bool:
    """Whether more users left after these items than the judge expects. A policy shows them far more often than the
    log did, so a small excess counts."""
    excess, margin = -overlap.leaving_error.mean, overlap.leaving_error.margin or 0
    return excess > max(LEAVING_TOLERANCE * overlap.leaving, margin)


def _wrong(error: Estimate | None, truth: float) -> bool:
    return error is not None and abs(error.mean) > max(TOLERANCE * truth, error.margin or 0)


def _gain(new: Worth, old: Worth) -> Estimate:
    return estimate(new.values - old.values, new.users)


def _beats_log(judged: Worth, logged: Estimate) -> bool:
    own = judged.estimate
    return own.mean - (1 + OPTIMISM) * logged.mean > np.hypot(own.margin or 0, logged.margin or 0)
