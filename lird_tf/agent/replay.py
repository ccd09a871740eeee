"""Prioritised replay (Schaul et al., 2016). It holds item rows; the graph looks their vectors up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.randomness import draw

BLOCK = 256
FLOOR = 1e-3  # Every transition keeps some probability.


class Transition(NamedTuple):
    observation: Any
    picks: np.ndarray  # [B, K]
    reward: np.ndarray  # [B]
    next_observation: Any
    terminated: np.ndarray  # [B] 1 where no list can follow. A session that was cut off has 0.
    levels: np.ndarray  # [B, K]
    greedy: np.ndarray  # [B, K] as in a Choice.


class Sample(NamedTuple):
    slots: np.ndarray
    transitions: Transition
    importance: np.ndarray  # [B]


class Replay:
    """Draws transition i with P(i) ∝ (|δᵢ| + ε)^α and weighs it by P(i)^−β, scaled to a mean of 1."""

    def __init__(self, capacity: int, alpha: float, beta: float) -> None:
        self._capacity, self._alpha, self._beta = capacity, alpha, beta
        # A sum tree of two levels, which NumPy can search for a whole batch at once.
        self._priorities = np.zeros((-(-capacity // BLOCK), BLOCK))
        self._block_sums = np.zeros(len(self._priorities))
        self._highest, self.added = 1.0, 0
        self._store: Any = None

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, transitions: Transition) -> None:
        """New transitions get the highest priority so far, and replace the oldest."""
        transitions = records.take(transitions, slice(-self._capacity, None))
        if self._store is None:
            self._store = records.apply(lambda new: np.zeros((self._capacity, *new.shape[1:]), new.dtype), transitions)
        slots = self._next_slots(len(transitions.reward))
        self._put(slots, transitions)
        self.added += len(slots)
        self._set(slots, np.full(len(slots), self._highest))

    def _next_slots(self, count: int) -> np.ndarray:
        return (self.added + np.arange(count)) % self._capacity

    def _put(self, slots: np.ndarray, transitions: Transition) -> None:
        records.apply(lambda store, new: store.__setitem__(slots, new), self._store, transitions)

    def bookkeeping(self) -> dict[str, np.ndarray]:
        """All but the transitions."""
        return {
            "priorities": self._priorities.copy(),
            "highest": np.array(self._highest),
            "added": np.array(self.added),
        }

    def restore(self, kept: dict[str, np.ndarray]) -> None:
        self._priorities, self._highest, self.added = (
            kept["priorities"].copy(),
            float(kept["highest"]),
            int(kept["added"]),
        )
        self._block_sums = self._priorities.sum(1)

    @contextmanager
    def borrowed(self, most: int) -> Iterator[None]:
        """Afterwards replay is as it was, provided that at most `most` transitions were added."""
        slots, kept = self._next_slots(most), self.bookkeeping()
        replaced = records.take(self._store, slots)
        yield
        self._put(slots, replaced)
        self.restore(kept)

    def sample(self, count: int, rng: np.random.Generator) -> Sample:
        edges = np.cumsum(self._block_sums)
        blocks = np.searchsorted(edges, (1 - rng.random(count)) * edges[-1])
        slots = blocks * BLOCK + draw(self._priorities[blocks], rng)
        importance = self._priorities.flat[slots] ** -self._beta
        return Sample(slots, records.take(self._store, slots), (importance / importance.mean()).astype(np.float32))

    def prioritise(self, slots: np.ndarray, errors: np.ndarray) -> None:
        priorities = (np.abs(errors, dtype=float) + FLOOR) ** self._alpha
        self._highest = max(self._highest, priorities.max())
        self._set(slots, priorities)

    def _set(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        self._priorities.flat[slots] = priorities
        self._block_sums[slots // BLOCK] = self._priorities[slots // BLOCK].sum(1)
