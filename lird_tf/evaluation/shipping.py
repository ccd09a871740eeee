"""The rule for what ships. DDPG exploits any simulator that it trains on, so that one's return never counts for it."""

import itertools
from typing import NamedTuple, cast

import numpy as np

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import Follower, Policy
from lird_tf.agent.spaces import Shortlist, network_inputs
from lird_tf.data.dataset import VALIDATION, Dataset
from lird_tf.data.state import State
from lird_tf.evaluation.arena import Arena
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.nets.graph import Function, Session, Tensor, ints, tf
from lird_tf.simulator.response import EXAMPLE_STATE, Belief
from lird_tf.simulator.simulator import ResponseModel

SESSIONS = 256
MOST_DISAGREEMENT = 0.25
MOST_DRIFT = 2.0


class Measured(NamedTuple):
    """One policy, on validation users."""

    judge: np.ndarray  # Returns, by session.
    simulator: np.ndarray
    session_users: np.ndarray
    log_chance: float  # The mean log chance that the supervised fit gives to the items shown.
    ndcg: np.ndarray  # By query.
    query_users: np.ndarray


class Verdict(NamedTuple):
    judge_return_warm_start: float
    judge_return_ddpg: float
    simulator_return_ddpg: float
    judge_gain: Estimate
    disagreement: float
    drift: float
    ndcg_change: Estimate
    objections: list[str]


def decide(warm: Measured, ddpg: Measured, has_impressions: bool) -> Verdict:
    """DDPG's policy ships if there is no objection."""
    judged, simulated = float(ddpg.judge.mean()), float(ddpg.simulator.mean())
    gain = estimate(ddpg.judge - warm.judge, warm.session_users)
    disagreement = abs(simulated - judged) / max(judged, 1e-9)
    drift = warm.log_chance - ddpg.log_chance
    change = estimate(ddpg.ndcg - warm.ndcg, warm.query_users)
    passed = {
        "the judge's gain is not above its interval": gain.above_zero,
        f"simulator and judge differ by more than {MOST_DISAGREEMENT:.0%}": disagreement <= MOST_DISAGREEMENT,
        "its lists drifted far from the log": drift <= MOST_DRIFT,
        "held-out NDCG fell by more than noise": has_impressions or not change.below_zero,
    }
    objections = [objection for objection, good in passed.items() if not good]
    return Verdict(float(warm.judge.mean()), judged, simulated, gain, disagreement, drift, change, objections)


class Rule:
    """Measures the policy as it stands. Its sessions are not those on which a checkpoint was chosen."""

    def __init__(self, sess: Session, agent: Agent, models: dict[str, ResponseModel], data: Dataset) -> None:
        self._agent, self._held_out = agent, HeldOut(data, VALIDATION, QUERIES, "rule queries")
        self._judge, self._simulator = (
            Arena(models[name], data, VALIDATION, "rule", SESSIONS) for name in ("judge", data.config.simulator)
        )
        examples = (EXAMPLE_STATE, agent.policy.space.example_belief, ints(data.config.list_len))
        self._log_chances = Function(sess, "drift", self._build_log_chances, *examples)

    def _build_log_chances(self, state: State, belief: Belief, items: Tensor) -> Tensor:
        space, actor = cast(Shortlist, self._agent.policy.space), self._agent.actor
        view = space.view(state, belief)
        log_chances = space.log_chances(view, actor.network(actor.anchor_params, *network_inputs(space, view)))
        shown = tf.reduce_any(tf.equal(view.candidates[:, :, None], items[:, None]), 2) & (view.candidates > 0)
        return tf.boolean_mask(log_chances, shown)

    def measure(self) -> Measured:
        policy = self._agent.policy
        watched = _Watched(policy, self._log_chances)
        judged, held_out = self._judge.play(watched), self._held_out.score(policy.first_lists)
        shown = np.concatenate(watched.log_chances)
        return Measured(
            judge=judged.returns,
            simulator=self._simulator.play(Follower(policy)).returns,
            session_users=self._judge.users,
            log_chance=float(shown.sum() / max(len(shown), 1)),
            ndcg=held_out.values["NDCG"],
            query_users=held_out.users,
        )


class _Watched(Follower):
    """Notes how likely the warm start finds the items of every third list."""

    def __init__(self, policy: Policy, log_chances: Function) -> None:
        super().__init__(policy)
        self._ask, self._count = log_chances, itertools.count()
        self.log_chances: list[np.ndarray] = [np.zeros(0)]

    def lists(self, state: State) -> np.ndarray:
        items = super().lists(state)
        if next(self._count) % 3 == 0:
            self.log_chances.append(self._ask(state, self.belief, items))
        return items
