"""The item spaces that an actor picks from: the whole catalogue, as in the paper, or a customer's shortlist."""

from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from lird_tf.config import Config
from lird_tf.data.state import State
from lird_tf.features import guide, history
from lird_tf.nets.graph import Arrays, Frozen, Parts, Session, Tensor, floats, ints, present, tf
from lird_tf.nets.rows import allowed_items, lookup
from lird_tf.nets.selection import REMOVED, contenders, select, worth_narrowing
from lird_tf.simulator import response
from lird_tf.simulator.response import Belief

PROMISE = 12.0  # What the guide's best item is worth on the shortlist; each signal of the history is worth up to 1.


class Space(Protocol):
    """Graph builders. A view is all that the networks know of a state, and what replay keeps of it."""

    width: int  # W
    context_dim: int
    embeddings: Tensor
    example_belief: Any
    example_view: Any

    def first_belief(self, state: State) -> Any: ...

    def next_belief(self, belief: Any, state: State, items: Tensor, levels: Tensor) -> Any: ...

    def view(self, state: State, belief: Any, available: Tensor = None) -> Any:
        """`available` is a mask [I] of the items that may be shown."""

    def context(self, view: Any) -> Tensor: ...

    def choose(self, view: Any, weights: Tensor) -> Tensor:
        """Turns weights [B, K·W] into picks [B, K]."""

    def items(self, view: Any, picks: Tensor) -> Tensor:
        """The item rows of picks."""

    def action(self, view: Any, picks: Tensor) -> Tensor:
        """The vectors of picks, [B, K·W]."""


def last_items(history: Tensor, count: int) -> Tensor:
    """The paper's state: the last N positives, oldest first, then padding. Shape [B, N]."""
    newest = tf.ensure_shape(tf.pad(history[:, :count], [[0, 0], [0, count]])[:, :count], [None, count])
    return tf.reverse_sequence(newest, tf.count_nonzero(newest, 1), seq_axis=1)


def sequence(embeddings: Tensor, recent: Tensor) -> tuple[Tensor, Tensor]:
    """The networks' `state` [B, N·D] and `len_seq` [B]."""
    flat = tf.reshape(tf.gather(embeddings, recent), [-1, recent.shape[1] * embeddings.shape[1]])
    return flat, tf.count_nonzero(recent, 1, dtype=tf.int32)


class CatalogueView(NamedTuple):
    recent: Tensor  # [B, N]
    barred: Tensor  # [B, any]


class Catalogue:
    """Every item is a candidate, and its vector is its embedding."""

    context_dim = 0
    example_belief = ()

    def __init__(self, sess: Session, embeddings: np.ndarray, config: Config) -> None:
        self._config, self.width = config, embeddings.shape[1]
        self.embeddings = Frozen(sess, "items", {"embeddings": embeddings}).params["embeddings"]
        self.example_view = CatalogueView(ints(config.weights_len), ints(0))

    def first_belief(self, state: State) -> tuple[()]:
        return ()

    def next_belief(self, belief: tuple[()], state: State, items: Tensor, levels: Tensor) -> tuple[()]:
        return ()

    def view(self, state: State, belief: tuple[()], available: Tensor = None) -> CatalogueView:
        barred = state.barred
        if available is not None:
            gone = tf.cast(tf.transpose(tf.where_v2(~available)), tf.int32)
            barred = tf.concat([barred, tf.tile(gone, [tf.shape(barred)[0], 1])], 1)
        return CatalogueView(last_items(state.history, self._config.weights_len), barred)

    def context(self, view: CatalogueView) -> None:
        return None

    def choose(self, view: CatalogueView, weights: Tensor) -> Tensor:
        item_rows, list_len = self.embeddings.shape[0], self._config.list_len
        if not worth_narrowing(item_rows, list_len):
            scores = [tf.matmul(slot, self.embeddings, transpose_b=True) for slot in tf.split(weights, list_len, 1)]
            return select(scores, allowed_items(view.barred, item_rows))
        weights = tf.reshape(weights, [-1, list_len, self.width])
        rows = contenders(weights, self.embeddings, view.barred)
        scores = tf.unstack(tf.matmul(weights, tf.gather(self.embeddings, rows), transpose_b=True), axis=1)
        return lookup(rows, select(scores, rows > 0))

    def items(self, view: CatalogueView, picks: Tensor) -> Tensor:
        return picks

    def action(self, view: CatalogueView, picks: Tensor) -> Tensor:
        return tf.reshape(tf.gather(self.embeddings, picks), [-1, self._config.list_len * self.width])


class ShortlistView(NamedTuple):
    recent: Tensor  # [B, N]
    context: Tensor  # [B, context_dim]
    candidates: Tensor  # [B, C]
    signals: Tensor  # [B, C, Shortlist.SIGNALS]


class Shortlist:
    """An item's vector is its embedding and then numbers that hold for this customer, now, in this list.

    In order: affinities from the long history, recent skips of the item, the guide's signals, and its company.
    """

    SIGNALS = history.AFFINITIES + 1 + guide.SIGNALS

    def __init__(self, sess: Session, parts: dict[str, Arrays], config: Config) -> None:
        self._config = config
        self.tables = Frozen(sess, "tables", parts["tables"])
        self._affinities = Frozen(sess, "affinities", parts["affinities"]).params
        self._guide = Frozen(sess, "guide", parts["guide"]).params
        self.embeddings = Frozen(sess, "items", parts["items"]).params["embeddings"]
        self._worths, self._has_impressions = parts["log"]["worths"], bool(parts["log"]["has_impressions"])
        self._has_sessions = int(parts["log"]["has_sessions"])
        self._size = history.shortlist_size(self.embeddings.shape[0], config.list_len)
        self.width, self.context_dim = self.sizes(config.item_dim)
        self.example_belief = response.prior(parts["guide"], 0)
        self.example_view = ShortlistView(
            ints(config.weights_len), floats(self.context_dim), ints(self._size), floats(self._size, self.SIGNALS)
        )

    @classmethod
    def sizes(cls, item_dim: int) -> tuple[int, int]:
        """The widths of a weight vector and of the context."""
        return item_dim + cls.SIGNALS + guide.COMPANY, 2 + item_dim + guide.CONTEXT

    def first_belief(self, state: State) -> Belief:
        return guide.first_belief(self._guide, state)

    def next_belief(self, belief: Belief, state: State, items: Tensor, levels: Tensor) -> Belief:
        return guide.next_belief(self._guide, belief, state, items, levels)

    def _promise(self, belief: Belief, state: State, pool: Tensor) -> Tensor:
        return PROMISE * guide.promise(self._guide, belief, state, pool)

    def view(self, state: State, belief: Belief, available: Tensor = None) -> ShortlistView:
        state = state._replace(basket=state.basket * self._has_sessions)
        promise = partial(self._promise, belief, state) if self._has_impressions else None
        candidates, evidence = history.gather_evidence(self.tables.params, state, self._size, promise, available)
        guided, mood = guide.read(self._guide, belief, state, candidates, self._worths)
        skipped = response.habits(state, candidates)[:, :, -1:]
        return ShortlistView(
            recent=last_items(state.history, self._config.weights_len),
            context=tf.concat([history.context(self.embeddings, state), mood], 1),
            candidates=candidates,
            signals=tf.concat([history.affinities(self._affinities, evidence), skipped, guided], 2),
        )

    def context(self, view: ShortlistView) -> Tensor:
        return view.context

    def scores(self, view: ShortlistView, weights: Tensor) -> Tensor:
        """What the candidates score before the list has any item. Shape [B, K, C]."""
        weights = tf.reshape(weights, [-1, self._config.list_len, self.width])
        on_embedding, on_signals, _ = tf.split(weights, [self._config.item_dim, self.SIGNALS, guide.COMPANY], 2)
        by_embedding = tf.matmul(on_embedding, tf.gather(self.embeddings, view.candidates), transpose_b=True)
        return by_embedding + tf.matmul(on_signals, view.signals, transpose_b=True)

    def log_chances(self, view: ShortlistView, weights: Tensor) -> Tensor:
        """A warm start's log chance that each candidate is the next positive, [B, C]. Only what it fitted counts."""
        fitted = (np.arange(self.width) < self._config.item_dim + history.AFFINITIES).astype(np.float32)
        scores = self.scores(view, weights * np.tile(fitted, self._config.list_len))[:, 0]
        return tf.nn.log_softmax(tf.where_v2(view.candidates > 0, scores, REMOVED))

    def choose(self, view: ShortlistView, weights: Tensor) -> Tensor:
        on_company = tf.reshape(weights, [-1, self._config.list_len, self.width])[:, :, -guide.COMPANY :]
        on_company = [tf.split(slot, guide.COMPANY, 1) for slot in tf.unstack(on_company, axis=1)]
        kinds, (liked, near) = tf.gather(self._guide["kind"], view.candidates), self._liked_and_near(view.signals)
        noticed = tf.unstack(tf.sigmoid(self._guide["position"]))
        crowd = tf.zeros_like(liked)

        def bonus(slot: int) -> Tensor:
            parts = guide.company(liked, near, crowd)
            return tf.add_n([weight * part for weight, part in zip(on_company[slot], parts, strict=True)])

        def after(slot: int, pick: Tensor) -> Tensor:
            nonlocal crowd
            alike = response.likeness(lookup(kinds, pick), kinds)[:, 0]
            crowd += noticed[slot - 1] * lookup(liked, pick) * alike
            return bonus(slot)

        scores = tf.unstack(self.scores(view, weights), axis=1)
        return select([scores[0] + bonus(0), *scores[1:]], view.candidates > 0, after)

    def items(self, view: ShortlistView, picks: Tensor) -> Tensor:
        return lookup(view.candidates, picks)

    def action(self, view: ShortlistView, picks: Tensor) -> Tensor:
        list_len, items, signals = self._config.list_len, self.items(view, picks), lookup(view.signals, picks)
        kinds, (liked, near) = tf.gather(self._guide["kind"], items), self._liked_and_near(signals)
        before = response.likeness(kinds, kinds) * np.tri(list_len, k=-1, dtype=np.float32)
        crowd = tf.reduce_sum(before * (liked * tf.sigmoid(self._guide["position"]))[:, None], 2)
        company = tf.stack(guide.company(liked, near, crowd), 2)
        vectors = tf.concat([tf.gather(self.embeddings, items), signals, company], 2) * present(items)[:, :, None]
        return tf.reshape(vectors, [-1, list_len * self.width])

    @staticmethod
    def _liked_and_near(signals: Tensor) -> tuple[Tensor, Tensor]:
        return signals[:, :, -guide.SIGNALS], signals[:, :, 1 - guide.SIGNALS]


def item_space(sess: Session, parts: Parts, config: Config) -> Space:
    return (
        Shortlist(sess, parts, config) if config.warm_start else Catalogue(sess, parts["items"]["embeddings"], config)
    )


def network_inputs(space: Space, view: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Builds the networks' state, len_seq and context."""
    return *sequence(space.embeddings, view.recent), space.context(view)
