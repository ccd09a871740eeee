"""Which items go together, as short tables of neighbours. Nothing here grows with items × items."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from lird_tf import records
from lird_tf.data.timeline import run_starts
from lird_tf.io.log import Events

NEIGHBOURS = 128
HEAD = 4000  # EASE inverts a dense matrix, so it covers this many items, the most popular.
RIDGE = 0.5  # Times the root of the number of positives, as the noise in the counts grows.
BASKET = 10  # A longer session is cut into baskets of this many positives, where the log has no sessions.
REACH = 12  # How far apart two positives may be and still count as near.
MOST_NEAR = 10_000_000  # Entries in the table of near items. A large catalogue keeps fewer for each item.
FEWEST_USERS = 3  # An item that fewer took has no neighbours of its own.
MOST_OCCURRENCES = 2000  # Of one item. Beyond that, evenly spaced ones stand for the rest.


class Neighbours(NamedTuple):
    """An item's neighbours are rows[slots[item]], with the strengths weights[slots[item]]."""

    slots: np.ndarray  # [I]
    rows: np.ndarray  # [slots, neighbours]
    weights: np.ndarray


class Cooccurrence(NamedTuple):
    user: Neighbours  # Taken by the same users.
    basket: Neighbours  # Taken in the same basket.
    near: Neighbours  # Taken soon after or before.
    again: np.ndarray  # [I] the log of how often a user takes the item, if at all.


class Popularity(NamedTuple):
    shares: np.ndarray  # [I, 3] the log of the item's share of all positives, of the late and of the latest.
    trend: np.ndarray  # [I] the sum of the last two.
    by_trend: np.ndarray  # [I − 1] item rows, from the highest trend.


class Tables(NamedTuple):
    cooccurrence: Cooccurrence
    popularity: Popularity


def incidence(groups: np.ndarray, items: np.ndarray, item_rows: int) -> sparse.csr_array:
    """1 where a group holds an item. Shape [groups, I]."""
    shape = (groups.max(initial=0) + 1, item_rows)
    return sparse.csr_array((np.ones(len(items), np.float32), (groups, items)), shape).sign()


def baskets(positives: Events, has_sessions: bool, item_rows: int) -> sparse.csr_array:
    position = np.arange(len(positives.item)) - run_starts(positives.session)
    return incidence(np.cumsum(position == 0 if has_sessions else position % BASKET == 0), positives.item, item_rows)


class Ease:
    """EASE (Steck, 2019): each item is predicted from all others by ridge regression."""

    def __init__(self, groups: sparse.csr_array) -> None:
        counts = groups.sum(0)
        self.head = np.sort(np.argsort(-counts, kind="stable")[: min(HEAD, np.count_nonzero(counts))])
        kept = groups[:, self.head]
        self.gram = (kept.T @ kept).toarray()

    def weights(self, ridge: float) -> np.ndarray:
        """From head item to head item."""
        inverse = linalg.inv(self.gram + np.float32(ridge) * np.eye(len(self.head), dtype=np.float32), assume_a="pos")
        weights = inverse / -np.diag(inverse)
        np.fill_diagonal(weights, 0)
        return weights


def fit_tables(positives: Events, has_sessions: bool, item_rows: int) -> Tables:
    now = positives.time.max() + 1e-9
    return Tables(fit_cooccurrence(positives, has_sessions, item_rows), popularity(positives, now, item_rows))


def fit_cooccurrence(positives: Events, has_sessions: bool, item_rows: int) -> Cooccurrence:
    users = incidence(positives.user, positives.item, item_rows)
    again = np.log((np.bincount(positives.item, minlength=item_rows) + 3) / (users.sum(0) + 3)).astype(np.float32)
    in_baskets = baskets(positives, has_sessions, item_rows)
    tables = Cooccurrence(_ease_table(users), _ease_table(in_baskets), _near_table(positives, item_rows), again)
    return without_rare_items(tables, positives.user, positives.item)


def without_rare_items(tables: Cooccurrence, user: np.ndarray, item: np.ndarray) -> Cooccurrence:
    """The neighbours of an item that hardly anyone took would give away what those users took, and in which order."""
    rare = incidence(user, item, len(tables.again)).sum(0) < FEWEST_USERS

    def cleared(table: Neighbours) -> Neighbours:
        kept = np.ones((len(table.rows), 1), bool)
        kept[table.slots[rare]] = False
        return Neighbours(table.slots, table.rows * kept, np.where(kept, table.weights, 0))

    return Cooccurrence(cleared(tables.user), cleared(tables.basket), cleared(tables.near), tables.again)


def _ease_table(groups: sparse.csr_array) -> Neighbours:
    ease, item_rows = Ease(groups), groups.shape[1]
    slots, shape = np.zeros(item_rows, np.int32), (min(HEAD, item_rows) + 1, min(NEIGHBOURS, item_rows))
    rows, strengths = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    slots[ease.head] = 1 + np.arange(len(ease.head))
    weights = ease.weights(RIDGE * np.sqrt(groups.nnz) + 5)
    kept = min(NEIGHBOURS, len(weights))
    for part in records.chunks(len(weights), 512):
        block, at = np.ascontiguousarray(weights[part]), slots[ease.head[part]]
        best = np.argpartition(-np.abs(block), kept - 1, axis=1)[:, :kept]
        rows[at, :kept], strengths[at, :kept] = ease.head[best], np.take_along_axis(block, best, 1)
    return Neighbours(slots, rows, strengths)


def _near_table(positives: Events, item_rows: int) -> Neighbours:
    """A cosine of how often one item comes soon after another and, at half weight, before it. It covers all items."""
    shape = (item_rows, int(np.clip(MOST_NEAR // item_rows, 16, min(NEIGHBOURS, item_rows))))
    rows, strengths = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    counts, order = np.bincount(positives.item, minlength=item_rows), np.argsort(positives.item, kind="stable")
    stride = -(-counts // MOST_OCCURRENCES)
    source = positives.item[order]
    kept = (np.arange(len(order)) - run_starts(source)) % stride[source] == 0
    order, source, size = order[kept], source[kept], np.sqrt(counts + 10, dtype=np.float32)
    gaps = np.r_[-REACH:0, 1 : REACH + 1]
    by_gap = (np.where(gaps > 0, 1, 0.5) / np.sqrt(np.abs(gaps))).astype(np.float32)
    user, session, item = (np.pad(ids, REACH, constant_values=-1) for ids in (*positives[:2], positives.item))
    cuts = np.unique(np.searchsorted(source, source[::20_000]))  # A block holds all occurrences of its items.
    for at in np.split(order + REACH, cuts[1:]) if len(order) else ():
        near, at = at[:, None] + gaps, at[:, None]
        others = item[near]
        paired = (user[near] == user[at]) & (others != item[at])
        closeness = np.where(session[near] == session[at], by_gap, by_gap / 4)[paired]
        first = item[at[0, 0]]
        places = (np.broadcast_to(item[at] - first, near.shape)[paired], others[paired])
        pairs = sparse.csr_array((closeness, places), (item[at[-1, 0]] - first + 1, item_rows)).tocoo()
        row = pairs.row + first
        weight = pairs.data * stride[row] / size[row] / size[pairs.col]
        ranked = np.argsort(pairs.row + 1 / (2 + weight))
        rank = np.arange(len(row)) - run_starts(row)
        best, rank = ranked[rank < shape[1]], rank[rank < shape[1]]
        rows[row[best], rank], strengths[row[best], rank] = pairs.col[best], weight[best]
    return Neighbours(np.arange(item_rows, dtype=np.int32), rows, strengths)


def popularity(positives: Events, now: float, item_rows: int) -> Popularity:
    """By the positives before `now`."""
    past = positives.time < now
    items, ages = positives.item[past], (now - positives.time[past]).astype(np.float32)
    counts = np.stack([np.bincount(items, np.exp2(-ages / life), item_rows) + 0.5 for life in (np.inf, 0.1, 0.015)], 1)
    shares = np.log(counts / counts.mean(0)).astype(np.float32)
    trend = shares[:, 1:].sum(1)
    return Popularity(shares, trend, np.argsort(-trend[1:], kind="stable").astype(np.int32) + 1)
