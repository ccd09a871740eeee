"""Simulated sessions of held-out users, and their measures."""

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import Dataset
from lird_tf.evaluation import metrics
from lird_tf.evaluation.metrics import Scores
from lird_tf.randomness import Streams, generator
from lird_tf.simulator.rollout import Policy, Sessions, Trajectory, rollout
from lird_tf.simulator.simulator import Simulator


class Evaluator:
    """Each policy meets the same users with the same random draws, so that results can be paired."""

    def __init__(
        self, simulator: Simulator, data: Dataset, stage: str, sessions: int, lists: int = 0, whole: bool = False
    ) -> None:
        """`whole` sessions begin where logged ones began, so that their worth can be set beside the log's."""
        self._simulator, self._data, self._stage, self.lists = simulator, data, stage, lists or data.config.episode_len
        self._starts = simulator.draw_starts(generator(data.config.seed, f"{stage} starts"), sessions, whole)
        self.users = simulator.users(self._starts)

    def rollout(self, policy: Policy) -> Trajectory:
        """All sessions, side by side."""
        parts = records.chunks(len(self._starts), self._simulator.side_by_side)
        return records.join([rollout(policy, self.sessions(part)) for part in parts])

    def sessions(self, numbers: slice) -> Sessions:
        rng = Streams(self._data.config.seed, self._stage, range(len(self._starts))[numbers])
        return Sessions(self._simulator, self._starts[numbers], self.lists, rng)

    def score(self, trajectory: Trajectory, lists: int, embeddings: np.ndarray) -> Scores:
        """Measures the first lists of each session. A list's NDCG and MAP compare it with its own best order."""
        items, levels, rewards = (
            values[:, :lists] for values in (trajectory.items, trajectory.levels, trajectory.rewards)
        )
        gains, shown = np.array(self._data.config.reward_values)[levels.clip(0)], items.any(2)
        by_list = {
            "MAP": metrics.average_precision(gains, gains),
            "NDCG": metrics.ndcg(gains, gains),
            "hit rate": (gains > 0).mean(2),
            "diversity": metrics.diversity(items, embeddings),
        }
        values = {name: value.sum(1) / shown.sum(1).clip(1) for name, value in by_list.items()}
        values = {"return": rewards.sum(1, dtype=float)} | values
        return Scores(values, self.users, metrics.coverage(items, self._data.item_rows))
