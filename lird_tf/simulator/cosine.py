"""The paper's simulator: a list is answered as similar lists in similar states were. Three forms."""

import numpy as np
from scipy import sparse

from lird_tf import records
from lird_tf.config import Config
from lird_tf.data.state import UNSEEN, State, resize
from lird_tf.data.timeline import Timeline
from lird_tf.randomness import Rng, draw, generator, subset
from lird_tf.simulator.simulator import Response, level_reward

MOST_RECORDS = {"grouped": 50_000, "per_record": 10_000, "reference": 50_000}  # A larger memory is sampled.


def unit(vectors: np.ndarray) -> np.ndarray:
    """Zero stays zero, so an empty state or list is similar to nothing."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class CosineModel:
    """Its memory is the given logged lists, as (state, list) → reward pattern.

    per_record: P(x) ∝ Σᵢ α·cos(s, sᵢ) + (1−α)·cos(a, aᵢ), over the records i with pattern x.
    grouped:    P(x) ∝ Nₓ·(α·ŝ·s̄ₓ + (1−α)·â·āₓ), where the bars are means of unit vectors.
    reference:  P(x) ∝ α·cos(s, s̄ₓ) + (1−α)·cos(a, āₓ); the likeliest pattern, and the expected reward.

    Negative similarities count as 0. Where none is positive, patterns come as often as in the memory.
    """

    def __init__(
        self, form: str, timeline: Timeline, memory: np.ndarray, embeddings: np.ndarray, config: Config
    ) -> None:
        self._form, self._timeline, self._embeddings, self._config = form, timeline, embeddings, config
        memory = subset(generator(config.seed, "memory"), memory, MOST_RECORDS[form])
        lists = records.take(timeline.lists, memory)
        self.patterns, group, self._sizes = np.unique(lists.levels, axis=0, return_inverse=True, return_counts=True)
        self._rewards = level_reward(self.patterns, config)
        self._members = sparse.csr_array((np.ones(len(memory), np.float32), (group.ravel(), np.arange(len(memory)))))
        keys = self._directions(timeline.history(lists.start, config.weights_len), lists.items)
        if form != "per_record":
            keys = [self._members @ vectors for vectors in keys]  # Nₓ times the mean.
        if form == "reference":
            keys = [unit(sums) for sums in keys]
        self._keys = np.hstack([config.alpha * keys[0], (1 - config.alpha) * keys[1]])

    def _directions(self, history: np.ndarray, items: np.ndarray) -> list[np.ndarray]:
        """ŝ and â. A short state is padded at its old end, so that newest items meet newest items."""
        state = resize(history, self._config.weights_len)
        return [unit(self._embeddings[rows].reshape(len(rows), -1)) for rows in (state, items)]

    def probabilities(self, history: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The probability of each pattern, shape [B, patterns]."""
        weights = np.maximum(self._keys @ np.hstack(self._directions(history, items)).T, 0)
        weights = (self._members @ weights if self._form == "per_record" else weights).T
        # A short list's pattern says nothing of its empty positions, so it cannot answer a list that fills them.
        covers = (items > 0).sum(1, keepdims=True) <= (self.patterns != UNSEEN).sum(1)
        covers |= ~covers.any(1, keepdims=True)
        weights = np.where((weights * covers).any(1, keepdims=True), weights, self._sizes) * covers
        return weights / weights.sum(1, keepdims=True)

    def begin(self, starts: np.ndarray) -> tuple[()]:
        """The state is all that this model knows of a session."""
        return ()

    def respond(self, hidden: tuple[()], state: State, items: np.ndarray, rng: Rng) -> tuple[Response, tuple[()]]:
        probabilities = self.probabilities(state.history, items)
        rewards = level_reward(self.patterns * (items > 0)[:, None], self._config) if not items.all() else self._rewards
        rewards = np.broadcast_to(rewards, probabilities.shape)
        if self._form == "reference":
            return Response(self.patterns[probabilities.argmax(1)], (probabilities * rewards).sum(1)), hidden
        drawn = draw(probabilities, rng)
        return Response(self.patterns[drawn], rewards[np.arange(len(drawn)), drawn]), hidden

    def predict(self, lists: np.ndarray) -> np.ndarray:
        logged = (records.take(self._timeline.lists, lists[part]) for part in records.chunks(len(lists), 256))
        return np.concatenate(
            [
                self.probabilities(self._timeline.history(some.start, self._config.weights_len), some.items)
                @ (self.patterns > 0)
                for some in logged
            ]
        )
