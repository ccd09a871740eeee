"""The strong simple baselines. Each yields its settings, as functions from states to lists, for tuning."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from lird_tf.customer import cooccurrence
from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.state import State

Lister = Callable[[State], np.ndarray]
HALF_LIVES = (2, 8, 32, 128, np.inf)  # In positives. 0 stands for the current basket alone.
RIDGES = (30, 200, 1200, 7000)


def top_items(scores: np.ndarray, barred: np.ndarray, count: int) -> np.ndarray:
    """The best allowed rows of scores [B, I], best first; 0 where none is left."""
    costs = -scores.astype(np.float32)
    costs[:, 0] = np.inf
    np.put_along_axis(costs, barred, np.inf, 1)
    best = np.argpartition(costs, count - 1, axis=1)[:, :count]
    best = np.take_along_axis(best, np.take_along_axis(costs, best, 1).argsort(1, kind="stable"), 1)
    return best * np.isfinite(np.take_along_axis(costs, best, 1))


class Baselines:
    def __init__(self, data: Dataset) -> None:
        self._data, self._positives = data, data.positives(TRAIN)
        now = self._positives.time.max() + 1e-9
        self._popularity = cooccurrence.popularity(self._positives, now, data.item_rows)["popularity"]
        self._half_lives = (0, *HALF_LIVES) if data.log.has_sessions else HALF_LIVES

    def settings(self) -> dict[str, Iterator[Lister]]:
        return {"popularity": self._popular(), "own frequency": self._own(), "EASE": self._ease()}

    def _popular(self) -> Iterator[Lister]:
        for scores in self._popularity.T:
            yield partial(self._top, scores=scores)

    def _own(self) -> Iterator[Lister]:
        for half_life in HALF_LIVES:
            yield partial(self._by_history, half_life, sparse.csr_array.toarray)

    def _ease(self) -> Iterator[Lister]:
        positives, rows = self._positives, self._data.item_rows
        by_user = cooccurrence.incidence(positives.user, positives.item, rows)
        for groups in (by_user, cooccurrence.baskets(positives, self._data.log.has_sessions, rows)):
            ease = cooccurrence.Ease(groups)
            for ridge in RIDGES:
                spread = partial(_spread, ease.head, np.ascontiguousarray(ease.weights(ridge)))
                for half_life in self._half_lives:
                    yield partial(self._by_history, half_life, spread)

    def _by_history(
        self, half_life: float, spread: Callable[[sparse.csr_array], np.ndarray], state: State
    ) -> np.ndarray:
        """Popularity breaks ties, and serves an empty history."""
        rows, position = np.nonzero(state.history)
        weights = 0.5 ** (position / half_life) if half_life else position < state.basket[rows]
        kept = weights > 0.01
        shape = (len(state.history), self._data.item_rows)
        counts = sparse.csr_array((weights[kept], (rows[kept], state.history[rows, position][kept])), shape, np.float32)
        return self._top(state, spread(counts) + 1e-4 * self._popularity[:, 1])

    def _top(self, state: State, scores: np.ndarray) -> np.ndarray:
        scores = np.broadcast_to(scores, (len(state.history), self._data.item_rows))
        return top_items(scores, state.barred, self._data.config.list_len)


def _spread(head: np.ndarray, weights: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    scores = np.zeros(counts.shape, np.float32)
    scores[:, head] = counts[:, head] @ weights
    return scores
