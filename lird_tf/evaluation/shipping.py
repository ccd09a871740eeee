"""The rule for what ships. DDPG exploits any simulator that it trains on, so that one's return never counts for it."""

import itertools
from typing import NamedTuple, cast

import numpy as np

from lird_tf.agent.ddpg import Agent
from lird_tf.agent.shortlist import Shortlist
from lird_tf.agent.spaces import network_inputs
from lird_tf.data.dataset import VALIDATION, Dataset
from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.nets.graph import Function, Session, Tensor, ints, tf
from lird_tf.simulator.rollout import Memory, Policy
from lird_tf.simulator.simulator import Simulator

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


def decide(warm: Measured, ddpg: Measured, has_impressions: bool, judge_is_real: bool = False) -> Verdict:
    """DDPG's policy ships if there is no objection. A judge that is the real environment needs no second opinion."""
    judged, simulated = float(ddpg.judge.mean()), float(ddpg.simulator.mean())
    gain = estimate(ddpg.judge - warm.judge, warm.session_users)
    disagreement = abs(simulated - judged) / max(judged, 1e-9)
    drift = warm.log_chance - ddpg.log_chance
    change = estimate(ddpg.ndcg - warm.ndcg, warm.query_users)
    passed = {
        "the judge's gain is not above its interval": gain.above_zero,
        f"simulator and judge differ by more than {MOST_DISAGREEMENT:.0%}": judge_is_real
        or disagreement <= MOST_DISAGREEMENT,
        "its lists drifted far from the log": judge_is_real or drift <= MOST_DRIFT,
        "held-out NDCG fell by more than noise": has_impressions or not change.below_zero,
    }
    objections = [objection for objection, good in passed.items() if not good]
    return Verdict(float(warm.judge.mean()), judged, simulated, gain, disagreement, drift, change, objections)


class Rule:
    """Measures finished policies. Its sessions are not those on which a checkpoint was chosen."""

    def __init__(self, sess: Session, agent: Agent, judge: Simulator, simulator: Simulator, data: Dataset) -> None:
        self._agent, self._held_out = agent, HeldOut(data, VALIDATION, QUERIES, "rule queries")
        self._judge, self._simulator = (Evaluator(one, data, "rule", SESSIONS) for one in (judge, simulator))
        examples = (EXAMPLE_STATE, agent.space.example_memory, ints(data.config.list_len))
        self._log_chances = Function(sess, "drift", self._build_log_chances, *examples)

    def _build_log_chances(self, state: State, memory: Memory, items: Tensor) -> Tensor:
        space, actor = cast(Shortlist, self._agent.space), self._agent.actor
        seen = space.observation(state, memory)
        log_chances = space.log_probabilities(seen, actor.network(actor.anchor_params, *network_inputs(space, seen)))
        shown = tf.reduce_any(tf.equal(seen.candidates[:, :, None], items[:, None]), 2) & (seen.candidates > 0)
        return tf.boolean_mask(log_chances, shown)

    def measure(self, policy: Policy) -> Measured:
        watched = _Watched(policy, self._agent.policy, self._log_chances)
        judged, held_out = self._judge.rollout(watched), self._held_out.score(policy)
        shown = np.concatenate(watched.log_chances)
        return Measured(
            judge=judged.returns,
            simulator=self._simulator.rollout(policy).returns,
            session_users=self._judge.users,
            log_chance=float(shown.sum() / max(len(shown), 1)),
            ndcg=held_out.values["NDCG"],
            query_users=held_out.users,
        )


class _Watched:
    """A Policy that notes how likely the warm start finds the items of every third list."""

    def __init__(self, policy: Policy, warm_start: Policy, log_chances: Function) -> None:
        self._policies, self._ask, self._count = (policy, warm_start), log_chances, itertools.count()
        self.log_chances: list[np.ndarray] = [np.zeros(0)]

    def begin(self, state: State) -> list[Memory]:
        return [policy.begin(state) for policy in self._policies]

    def act(self, state: State, memory: list[Memory]) -> np.ndarray:
        items = self._policies[0].act(state, memory[0])
        if next(self._count) % 3 == 0:
            self.log_chances.append(self._ask(state, memory[1], items))
        return items

    def observe(self, memory: list[Memory], state: State, items: np.ndarray, levels: np.ndarray) -> list[Memory]:
        return [policy.observe(own, state, items, levels) for policy, own in zip(self._policies, memory, strict=True)]
