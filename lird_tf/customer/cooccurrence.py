"""Which items go together, as short tables of neighbours. Nothing here grows with items × items."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from lird_tf import records
from lird_tf.data.log import Events
from lird_tf.data.timeline import run_starts

NEIGHBOURS = 128
HEAD = 4000  # EASE inverts a dense matrix, so it covers this many items, the most popular.
RIDGE = 0.5  # Times the root of the number of positives, as the noise in the counts grows.
BASKET = 10  # A longer session is cut into baskets of this many positives, where the log has no sessions.
REACH = 12  # How far apart two positives may be and still count as near.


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
        self._gram = (kept.T @ kept).toarray()

    def weights(self, ridge: float) -> np.ndarray:
        """From head item to head item."""
        inverse = linalg.inv(self._gram + np.float32(ridge) * np.eye(len(self.head), dtype=np.float32), assume_a="pos")
        weights = inverse / -np.diag(inverse)
        np.fill_diagonal(weights, 0)
        return weights


def fit_tables(positives: Events, has_sessions: bool, item_rows: int) -> dict[str, np.ndarray]:
    """Three tables, as NAME/rows and NAME/weights [I, NEIGHBOURS], and how often each item is taken again."""
    users = incidence(positives.user, positives.item, item_rows)
    takers = users.sum(0)
    tables = {"again": np.log((np.bincount(positives.item, minlength=item_rows) + 3) / (takers + 3)).astype(np.float32)}
    sources = {
        "user": _ease_blocks(users),
        "basket": _ease_blocks(baskets(positives, has_sessions, item_rows)),
        "near": _near_blocks(positives, item_rows),
    }
    for name, blocks in sources.items():
        rows, weights = np.zeros((item_rows, NEIGHBOURS), np.int32), np.zeros((item_rows, NEIGHBOURS), np.float32)
        for source, rank, target, weight in blocks:
            rows[source, rank], weights[source, rank] = target, weight
        tables |= {f"{name}/rows": rows, f"{name}/weights": weights}
    return tables


def _ease_blocks(groups: sparse.csr_array) -> Iterator[tuple[np.ndarray, ...]]:
    ease = Ease(groups)
    if not len(ease.head):
        return
    weights = ease.weights(RIDGE * np.sqrt(groups.nnz) + 5)
    kept = min(NEIGHBOURS, len(weights))
    for part in records.chunks(len(weights), 512):
        block = np.ascontiguousarray(weights[part])
        best = np.argpartition(-np.abs(block), kept - 1, axis=1)[:, :kept]
        yield ease.head[part, None], np.arange(kept), ease.head[best], np.take_along_axis(block, best, 1)


def _near_blocks(positives: Events, item_rows: int) -> Iterator[tuple[np.ndarray, ...]]:
    """A cosine of how often one item comes soon after another and, at half weight, before it. It covers all items."""
    pairs = sparse.csr_array((item_rows, item_rows), dtype=np.float32)
    for gap in range(1, REACH + 1):
        same = positives.user[gap:] == positives.user[:-gap]
        closeness = np.where(positives.session[gap:] == positives.session[:-gap], 1, 0.25)[same] / np.sqrt(gap)
        pairs += sparse.csr_array((closeness, (positives.item[:-gap][same], positives.item[gap:][same])), pairs.shape)
    pairs = (pairs + pairs.T / 2).tocoo()
    size = np.sqrt(np.bincount(positives.item, minlength=item_rows) + 10)
    weight = pairs.data / size[pairs.row] / size[pairs.col] * (pairs.row != pairs.col)
    order = np.lexsort((-weight, pairs.row))
    rank = np.arange(len(order)) - run_starts(pairs.row[order])
    best = order[rank < NEIGHBOURS]
    yield pairs.row[best], rank[rank < NEIGHBOURS], pairs.col[best], weight[best]


def popularity(positives: Events, now: float, item_rows: int) -> dict[str, np.ndarray]:
    """The log of each item's share of the positives before `now`: of all of them, of the late and of the latest."""
    past = records.take(positives, positives.time < now)
    shares = []
    for half_life in (np.inf, 0.1, 0.015):
        counts = np.bincount(past.item, 0.5 ** ((now - past.time) / half_life), item_rows) + 0.5
        shares.append(np.log(counts / counts.mean()))
    return {"popularity": np.stack(shares, 1).astype(np.float32)}
