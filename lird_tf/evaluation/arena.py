"""Simulated sessions of held-out users, and their measures."""

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import Dataset
from lird_tf.evaluation import metrics
from lird_tf.evaluation.metrics import Scores
from lird_tf.randomness import Streams, generator
from lird_tf.simulator.play import Played, Player, play
from lird_tf.simulator.simulator import ResponseModel, Simulator


class Arena:
    """Each player meets the same users with the same luck, so that results can be paired."""

    def __init__(
        self, model: ResponseModel, data: Dataset, part: int, stage: str, sessions: int, lists: int = 0
    ) -> None:
        self._data, self._stage, self.lists = data, stage, lists or data.config.episode_len
        self._simulator = Simulator(model, data.shown, data.lists(part), data.config, data.item_rows - 1)
        self._starts = self._simulator.draw_starts(generator(data.config.seed, f"{stage} starts"), sessions)
        self.users = data.shown.events.user[data.shown.lists.start[self._starts]]

    def play(self, player: Player) -> Played:
        """All sessions, side by side."""
        return records.join([self.play_some(player, part) for part in records.chunks(len(self._starts), 256)])

    def play_some(self, player: Player, sessions: slice) -> Played:
        luck = Streams(self._data.config.seed, self._stage, range(len(self._starts))[sessions])
        return play(player, self._simulator, self._starts[sessions], self.lists, luck)

    def score(self, played: Played, lists: int, embeddings: np.ndarray) -> Scores:
        """Measures the first lists of each session. A list's NDCG and MAP compare it with its own best order."""
        items, levels, rewards = (values[:, :lists] for values in played)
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
