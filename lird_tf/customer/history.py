"""Graph builders that read a customer's long history: a shortlist of items, and signals for each of them."""

from typing import NamedTuple

import numpy as np

from lird_tf.data.state import HISTORY, State
from lird_tf.nets.graph import Arrays, Params, Tensor, present, tf
from lird_tf.nets.layers import dense, init_dense
from lird_tf.nets.selection import REMOVED, allowed_items, lookup, tally

SHORTLIST = 128
AFFINITIES = 6  # The numbers that an item's evidence is condensed to.
# Half-lives, in positives, at which a customer's own items are counted.
OWN = (3, 24, 160, np.inf)
# A table of neighbours, the half-life at which the history votes in it, and how many positives vote.
VOTES = (("near", 1, 4), ("near", 6, 24), ("basket", 3, 12), ("basket", 16, 48), ("user", 8, 24), ("user", 64, 128))
BASKET_VOTES = 48
EVIDENCE = 2 * (len(OWN) + len(VOTES) + 2) + 6


class Evidence(NamedTuple):
    candidates: Tensor  # [B, C] item rows. Column 0, and columns for which no item is left, hold 0.
    signals: Tensor  # [B, C, EVIDENCE]


def shortlist_size(item_rows: int, list_len: int) -> int:
    return min(max(SHORTLIST, 4 * list_len), item_rows)


def gather_evidence(tables: Params, state: State, size: int, promise: Tensor = 0.0) -> Evidence:
    """The shortlist holds the allowed items that do best on all signals together, plus their `promise` [B, I]."""
    item_rows = tables["again"].shape[0]
    history = state.history
    taken, position = present(history), tf.range(tf.shape(history)[1])
    in_basket = taken * tf.cast(position < state.basket[:, None], tf.float32)

    def fading(half_life: float) -> Tensor:
        return taken * tf.gather((0.5 ** (np.arange(HISTORY) / half_life)).astype(np.float32), position)

    def vote(table: str, weights: Tensor, most: int) -> Tensor:
        weights = weights[:, :most] / (tf.sqrt(tf.reduce_sum(weights[:, :most], 1, keepdims=True)) + 1e-6)
        rows, strengths = (tf.gather(tables[f"{table}/{part}"], history[:, :most]) for part in ("rows", "weights"))
        flat = [-1, tf.shape(rows)[1] * rows.shape[2]]
        return tally(tf.reshape(rows, flat), tf.reshape(strengths * weights[:, :, None], flat), item_rows)

    own = [tally(history, weights, item_rows) for weights in (*map(fading, OWN), in_basket)]
    votes = [vote(table, fading(half_life), most) for table, half_life, most in VOTES]
    votes.append(vote("basket", in_basket, BASKET_VOTES))
    allowed = allowed_items(state.barred, item_rows)
    peaks = [tf.reduce_max(scores, 1, keepdims=True) + 1e-3 for scores in own + votes]
    merit = tf.add_n([scores * (1 / peak) for scores, peak in zip(own + votes, peaks, strict=True)][1:])
    merit += 0.1 * tf.reduce_sum(tables["popularity"][:, 1:], 1) + promise
    best, rows = tf.nn.top_k(tf.where_v2(allowed, merit, REMOVED), size - 1)
    candidates = tf.pad(rows * tf.cast(best > REMOVED, tf.int32), [[0, 0], [1, 0]])

    found = tf.stack([lookup(scores, candidates) for scores in own + votes], 2)
    signals = [
        tf.log1p(found[:, :, : len(own)]),
        tf.asinh(10 * found[:, :, len(own) :]),
        2 * found / (tf.reduce_max(found, 1, keepdims=True) + 1e-3),
        tf.gather(tf.concat([tables["popularity"] / 2, tables["again"][:, None]], 1), candidates),
        tf.tile(_lengths(state)[:, None], [1, size, 1]),
    ]
    return Evidence(candidates, tf.concat(signals, 2))


def _lengths(state: State) -> Tensor:
    lengths = [tf.reduce_sum(present(state.history), 1), tf.cast(tf.minimum(state.basket, HISTORY), tf.float32)]
    return tf.log1p(tf.stack(lengths, 1)) / 3


def context(embeddings: Tensor, state: State) -> Tensor:
    """The lengths of history and basket, and the mean embedding of the recent skips. Shape [B, 2 + D]."""
    return tf.concat([_lengths(state), tf.reduce_mean(tf.gather(embeddings, state.skips), 1)], 1)


def init_affinities(rng: np.random.Generator) -> Arrays:
    return {**init_dense(rng, "hidden", EVIDENCE, 48), **init_dense(rng, "out", 48, AFFINITIES)}


def affinities(params: Params, signals: Tensor) -> Tensor:
    """Condenses the signals [B, C, EVIDENCE] to the numbers that the actor weighs, [B, C, AFFINITIES]."""
    hidden = tf.nn.relu(dense(params, "hidden", tf.reshape(signals, [-1, EVIDENCE])))
    return tf.reshape(dense(params, "out", hidden), [-1, signals.shape[1], AFFINITIES])
