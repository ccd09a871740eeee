"""The baselines that only count: random, popularity, own frequency, EASE and item-based CF."""

import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.state import State
from lird_tf.evaluation.baselines.ranker import Scorer
from lird_tf.features import cooccurrence
from lird_tf.randomness import generator

HALF_LIVES = (2, 8, 32, 128, np.inf)  # In positives. 0 stands for the current basket alone.
RIDGES = (30, 200, 1200, 7000)
SHRINKAGES = (0, 20, 200)
Scored = tuple[np.ndarray, np.ndarray]


class Counting:
    """Only the most popular items and a user's own can come first, so no other is scored."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._positives = data, data.positives(TRAIN)
        now = self._positives.time.max() + 1e-9
        self._popularity = cooccurrence.popularity(self._positives, now, data.item_rows).shares
        self._head = 1 + np.unique(np.argsort(-self._popularity[1:], 0, kind="stable")[: cooccurrence.HEAD])
        self._half_lives = (0, *HALF_LIVES) if data.log.has_sessions else HALF_LIVES

    def random(self) -> Iterator[Scorer]:
        def score(state: State) -> Scored:
            rng = generator(self._data.config.seed, "random", zlib.crc32(b"".join(part.tobytes() for part in state)))
            rows = 1 + np.sort(rng.choice(self._data.item_rows - 1, len(self._head), replace=False))
            return rows, rng.random((len(state.history), len(rows)), np.float32)

        yield score

    def popularity(self) -> Iterator[Scorer]:
        for scores in self._popularity[self._head].T:
            yield partial(lambda scores, _: (self._head, scores), scores)

    def own_frequency(self) -> Iterator[Scorer]:
        def score(half_life: float, state: State) -> Scored:
            rows = np.union1d(self._head, state.history[state.history > 0])
            return rows, self._counts(state, half_life, rows).toarray() + self._ties(rows)

        return (partial(score, half_life) for half_life in HALF_LIVES)

    def ease(self) -> Iterator[Scorer]:
        for ease in self._grams():
            for ridge in RIDGES:
                yield from self._spreading(ease.head, ease.weights(ridge))

    def neighbours(self) -> Iterator[Scorer]:
        for ease in self._grams():
            size = np.sqrt(np.diag(ease.gram))
            for shrinkage in SHRINKAGES:
                cosines = ease.gram / (np.outer(size, size) + shrinkage)
                np.fill_diagonal(cosines, 0)
                yield from self._spreading(ease.head, cosines)

    def _grams(self) -> Iterator[cooccurrence.Ease]:
        positives, rows = self._positives, self._data.item_rows
        yield cooccurrence.Ease(cooccurrence.incidence(positives.user, positives.item, rows))
        yield cooccurrence.Ease(cooccurrence.baskets(positives, self._data.log.has_sessions, rows))

    def _spreading(self, rows: np.ndarray, weights: np.ndarray) -> Iterator[Scorer]:
        weights = np.ascontiguousarray(weights)

        def score(half_life: float, state: State) -> Scored:
            return rows, self._counts(state, half_life, rows) @ weights + self._ties(rows)

        return (partial(score, half_life) for half_life in self._half_lives)

    def _counts(self, state: State, half_life: float, rows: np.ndarray) -> sparse.csr_array:
        owner, position = np.nonzero(state.history)
        weights = 0.5 ** (position / half_life) if half_life else position < state.basket[owner]
        items = state.history[owner, position]
        columns = np.searchsorted(rows, items).clip(max=len(rows) - 1)
        kept = (weights > 0.01) & (rows[columns] == items)
        return sparse.csr_array((weights[kept], (owner[kept], columns[kept])), (len(state.history), len(rows)), "f")

    def _ties(self, rows: np.ndarray) -> np.ndarray:
        """Popularity breaks ties, and serves an empty history."""
        return 1e-4 * self._popularity[rows, 1]
