"""The default item space: a customer's shortlist, in which an item's vector also says what it is to that customer."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lird_tf.agent.spaces import last_items
from lird_tf.config import Config
from lird_tf.data.state import State
from lird_tf.features import guide, history
from lird_tf.features.columns import Columns
from lird_tf.features.cooccurrence import Tables
from lird_tf.nets.graph import Freeze, Tensor, floats, ints, present, tf
from lird_tf.nets.rows import lookup
from lird_tf.nets.selection import REMOVED, select
from lird_tf.records import Arrays

RETRIEVAL = 12.0  # What the session's best item is worth on the shortlist; each signal of the history is worth up to 1.
SIGNALS = Columns(affinities=history.AFFINITIES, **guide.SIGNALS.widths)


def item_columns(item_dim: int) -> Columns:
    """An item's vector, and so a weight vector too."""
    return Columns(embedding=item_dim, signals=SIGNALS.width, slate=guide.SLATE)


def context_columns(item_dim: int) -> Columns:
    return Columns(history=2 + item_dim, session=guide.CONTEXT)


def item_scores(on_embedding: Tensor, embeddings: Tensor, on_signals: Tensor, signals: Tensor) -> Tensor:
    """Weights [B, K, ·] against candidates [B, C, ·]. Returns [B, K, C]."""
    return tf.matmul(on_embedding, embeddings, transpose_b=True) + tf.matmul(on_signals, signals, transpose_b=True)


class ShortlistParts(NamedTuple):
    tables: Tables
    affinities: Arrays
    session: guide.Parameters
    has_impressions: bool
    has_sessions: bool


class ShortlistObservation(NamedTuple):
    recent: Tensor  # [B, N]
    context: Tensor  # [B, context_dim]
    candidates: Tensor  # [B, C]
    signals: Tensor  # [B, C, SIGNALS]


class Shortlist:
    """A Space. An item's vector is its embedding and then numbers that hold for this customer, now, in this list."""

    def __init__(self, freeze: Freeze, embeddings: np.ndarray, parts: ShortlistParts, config: Config) -> None:
        self._config, self._has_impressions, self._has_sessions = config, parts.has_impressions, parts.has_sessions
        self.embeddings = freeze("embeddings", embeddings)
        self._tables, self._affinities = freeze("tables", parts.tables), freeze("affinities", parts.affinities)
        self._session = guide.SessionFeatures(freeze("session", parts.session))
        self.example_memory, self.begin, self.observe = guide.EXAMPLE_MEMORY, self._session.begin, self._session.observe
        self._size = history.shortlist_size(len(embeddings), config.list_len)
        self._columns, self._context = item_columns(config.item_dim), context_columns(config.item_dim)
        self.width, self.context_dim = self._columns.width, self._context.width
        self.example_observation = ShortlistObservation(
            ints(config.weights_len), floats(self.context_dim), ints(self._size), floats(self._size, SIGNALS.width)
        )

    def _retrieval_score(self, memory: guide.Memory, state: State, pool: Tensor) -> Tensor:
        return RETRIEVAL * self._session.retrieval_score(memory, state, pool)

    def observation(self, state: State, memory: guide.Memory, available: Tensor = None) -> ShortlistObservation:
        state = state._replace(basket=state.basket * int(self._has_sessions))
        # With impressions, the shortlist's room goes to what the session points to, and not to the user's own items.
        retrieval_score = partial(self._retrieval_score, memory, state) if self._has_impressions else None
        candidates, evidence = history.gather_evidence(
            self._tables, state, self._size, not self._has_impressions, retrieval_score, available
        )
        signals, context = self._session.read(memory, state, candidates)
        return ShortlistObservation(
            recent=last_items(state.history, self._config.weights_len),
            context=self._context.join({"history": history.context(self.embeddings, state), "session": context}),
            candidates=candidates,
            signals=SIGNALS.join({"affinities": history.affinities(self._affinities, evidence), **signals}),
        )

    def for_replay(self, observation: ShortlistObservation) -> ShortlistObservation:
        return observation

    def context(self, observation: ShortlistObservation) -> Tensor:
        return observation.context

    def _weights_on(self, weights: Tensor, name: str) -> Tensor:
        return self._columns.take(tf.reshape(weights, [-1, self._config.list_len, self.width]), name)

    def scores(self, observation: ShortlistObservation, weights: Tensor) -> Tensor:
        """What the candidates score before the list has any item. Shape [B, K, C]."""
        on_embedding, on_signals = (self._weights_on(weights, name) for name in ("embedding", "signals"))
        embeddings = tf.gather(self.embeddings, observation.candidates)
        return item_scores(on_embedding, embeddings, on_signals, observation.signals)

    def log_probabilities(self, observation: ShortlistObservation, weights: Tensor) -> Tensor:
        """The log probability [B, C] of each candidate as the next positive, by what a warm start fitted."""
        fitted = self._columns.vector(embedding=1, signals=SIGNALS.vector(affinities=1))
        scores = self.scores(observation, weights * np.tile(fitted, self._config.list_len))[:, 0]
        return tf.nn.log_softmax(tf.where_v2(observation.candidates > 0, scores, REMOVED))

    def choose(self, observation: ShortlistObservation, weights: Tensor) -> Tensor:
        on_slate = [tf.split(slot, guide.SLATE, 1) for slot in tf.unstack(self._weights_on(weights, "slate"), axis=1)]
        slate = self._slate_features(observation.candidates, observation.signals)

        def bonus(slot: int) -> Tensor:
            return tf.add_n([weight * part for weight, part in zip(on_slate[slot], slate.of_next(), strict=True)])

        def after(slot: int, pick: Tensor) -> Tensor:
            slate.add(slot - 1, pick)
            return bonus(slot)

        scores = tf.unstack(self.scores(observation, weights), axis=1)
        return select([scores[0] + bonus(0), *scores[1:]], observation.candidates > 0, after)

    def items(self, observation: ShortlistObservation, picks: Tensor) -> Tensor:
        return lookup(observation.candidates, picks)

    def action(self, observation: ShortlistObservation, picks: Tensor) -> Tensor:
        items, signals = self.items(observation, picks), lookup(observation.signals, picks)
        slate = self._slate_features(items, signals).as_list()
        vectors = self._columns.join(
            {"embedding": tf.gather(self.embeddings, items), "signals": signals, "slate": slate}
        )
        return tf.reshape(vectors * present(items)[:, :, None], [-1, self._config.list_len * self.width])

    def _slate_features(self, items: Tensor, signals: Tensor) -> guide.SlateFeatures:
        return self._session.slate(items, *(SIGNALS.take(signals, name)[:, :, 0] for name in ("liked", "near")))
