"""Graph builders that read a customer's long history: a shortlist of items, and signals for each of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lird_tf.data.state import HISTORY, State
from lird_tf.features.cooccurrence import Tables
from lird_tf.nets.graph import Params, Tensor, present, tf
from lird_tf.nets.layers import dense, init_dense
from lird_tf.nets.rows import allowed_items, localise, lookup, tally
from lird_tf.nets.selection import best_columns
from lird_tf.records import Arrays

SHORTLIST = 128
WHOLE = 20_000  # The largest catalogue of which every item is considered for the shortlist.
POPULAR = 1024
AFFINITIES = 6  # The numbers that an item's evidence is condensed to.
# Half-lives, in positives, at which a customer's own items are counted.
OWN = (3, 24, 160, np.inf)
# A table of neighbours, the half-life at which the history votes in it, and how many positives vote.
VOTES = (("near", 1, 4), ("near", 6, 24), ("basket", 3, 12), ("basket", 16, 48), ("user", 8, 24), ("user", 64, 128))
VOTERS = {table: most for table, _, most in VOTES}  # The most of each table.
EVIDENCE = 2 * (len(OWN) + len(VOTES) + 2) + 6


class Evidence(NamedTuple):
    candidates: Tensor  # [B, C] item rows. Column 0, and columns for which no item is left, hold 0.
    signals: Tensor  # [B, C, EVIDENCE]


def shortlist_size(item_rows: int, list_len: int, times: int = 1) -> int:
    return min(times * max(SHORTLIST, 4 * list_len), item_rows)


def gather_evidence(
    tables: Tables, state: State, size: int, own_first: bool,
    retrieval_score: Callable[[Tensor], Tensor] | None = None, available: Tensor = None,
) -> Evidence:  # fmt: skip
    """The shortlist holds the allowed items that do best on all signals together, plus their `retrieval_score`.

    `own_first` keeps room for what the user took lately. `available` is a mask [I] or None.
    """
    history = state.history
    taken, position = present(history), tf.range(tf.shape(history)[1])
    in_basket = taken * tf.cast(position < state.basket[:, None], tf.float32)
    neighbours, strengths = {}, {}
    for table, most in VOTERS.items():
        stored = getattr(tables.cooccurrence, table)
        slots = tf.gather(stored.slots, history[:, :most])
        neighbours[table] = _flat(tf.gather(stored.rows, slots))
        strengths[table] = tf.gather(stored.weights, slots)
    pool, (mine, barred, *columns) = _pool(tables, [history, state.barred, *neighbours.values()], size, available)
    neighbours, width = dict(zip(neighbours, columns, strict=True)), pool.shape[1] or tf.shape(pool)[1]

    def fading(half_life: float) -> Tensor:
        return taken * tf.gather((0.5 ** (np.arange(HISTORY) / half_life)).astype(np.float32), position)

    def vote(table: str, weights: Tensor, most: int) -> Tensor:
        weights = weights[:, :most] / (tf.sqrt(tf.reduce_sum(weights[:, :most], 1, keepdims=True)) + 1e-6)
        cast = _flat(strengths[table][:, :most] * weights[:, :, None])
        return tally(neighbours[table][:, : tf.shape(cast)[1]], cast, width)

    own = [tally(mine, weights, width) for weights in (*map(fading, OWN), in_basket)]
    votes = [vote(table, fading(half_life), most) for table, half_life, most in VOTES]
    votes.append(vote("basket", in_basket, VOTERS["basket"]))
    allowed = allowed_items(barred, width) & (
        pool > 0 if available is None else (pool > 0) & tf.gather(available, pool)
    )
    merit = tf.add_n([scores * (1 / (tf.reduce_max(scores, 1, keepdims=True) + 1e-3)) for scores in own[1:] + votes])
    if own_first:  # Beside an item that is taken all the time, one that was just taken once would count for nothing.
        merit += 3 * tf.minimum(own[1], 1) + tf.minimum(own[2], 2)
    merit += 0.1 * tf.gather(tables.popularity.trend, pool) + (retrieval_score(pool) if retrieval_score else 0.0)
    chosen = best_columns(merit, allowed, size)
    candidates = chosen if pool.shape[1] else lookup(pool, chosen)

    found = tf.stack([lookup(scores, chosen) for scores in own + votes], 2)
    signals = [
        tf.log1p(found[:, :, : len(own)]),
        tf.asinh(10 * found[:, :, len(own) :]),
        found * (2 / (tf.reduce_max(found, 1, keepdims=True) + 1e-3)),
        tf.gather(tables.popularity.shares, candidates) / 2,
        tf.gather(tables.cooccurrence.again, candidates)[:, :, None],
        tf.tile(_lengths(state)[:, None], [1, size, 1]),
    ]
    return Evidence(candidates, tf.concat(signals, 2))


def _flat(values: Tensor) -> Tensor:
    return tf.reshape(values, [tf.shape(values)[0], -1])


def _pool(tables: Tables, groups: list[Tensor], size: int, available: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The items to consider, and the groups (history, barred and neighbours) as columns of them.

    A small catalogue is considered whole, as [1, I]. Of a large one, each customer gets the items of the groups and
    the most popular ones, so that the work does not grow with the catalogue.
    """
    item_rows = tables.cooccurrence.again.shape[0]
    if item_rows <= WHOLE:
        return tf.range(item_rows)[None], groups
    order = tables.popularity.by_trend
    if available is not None:
        order = tf.boolean_mask(order, tf.gather(available, order))
    popular = order[None, : POPULAR + tf.shape(groups[1])[1]]
    pool, columns = localise([*groups, tf.tile(popular, [tf.shape(groups[0])[0], 1])])
    return tf.pad(pool, [[0, 0], [0, size]]), columns[:-1]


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
