"""A baseline scores items one by one, and shows its top K."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lird_tf.data.state import State
from lird_tf.simulator.rollout import Memoryless, NoMemory

Scorer = Callable[[State], tuple[np.ndarray, np.ndarray]]  # Gives rising item rows [C], and their scores [B, C].


def top_items(rows: np.ndarray, scores: np.ndarray, barred: np.ndarray, count: int) -> np.ndarray:
    """The best allowed rows, best first; 0 where none is left."""
    costs = np.pad(-scores.astype(np.float32), ((0, 0), (0, count)), constant_values=np.inf)
    rows, columns = np.pad(rows, (0, count)), np.searchsorted(rows, barred)
    np.put_along_axis(costs, np.where(rows[columns] == barred, columns, -1), np.inf, 1)
    best = np.argpartition(costs, count - 1, axis=1)[:, :count]
    best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(1, kind="stable"), 1)
    return rows[best] * np.isfinite(np.take_along_axis(costs, best, 1))


@dataclass(frozen=True)
class Ranker(Memoryless):
    """A Policy."""

    scorer: Scorer
    list_len: int
    avoids_skips: bool = False  # Else, where items may come back, a list that is skipped is shown for ever.

    def act(self, state: State, memory: NoMemory) -> np.ndarray:
        rows, scores = self.scorer(state)
        roomy = len(rows) >= state.barred.shape[1] + state.skips.shape[1] + self.list_len
        avoided = state.skips[:, : None if roomy else self.list_len]
        barred = np.hstack([state.barred, avoided]) if self.avoids_skips else state.barred
        return top_items(rows, np.broadcast_to(scores, (len(barred), len(rows))), barred, self.list_len)
