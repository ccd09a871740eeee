"""In a log of impressions, one showing is one event, with its best feedback.

Some logs give each showing one row, with its feedback. Others log every impression, and a click or an order as a later
row: a response. Which it is, the bulk of each level's rows tells. A response that answers no impression is organic.
"""

from typing import NamedTuple

import numpy as np

from lird_tf.io import lists
from lird_tf.io.rows import NO_LIST, Rows, changes, latest, order_by, run_numbers, unsorted
from lird_tf.io.visits import DAY, PAUSE, clock, pauses

# The share of a level's rows that must answer an earlier row, beyond chance, for all of them to be responses.
EXPECTED, POSSIBLE, UNLIKELY = 0.1, 0.5, 0.9


class _Pairs(NamedTuple):
    """The rows by visit and item, and then by time and level."""

    order: np.ndarray
    first: np.ndarray  # Where each entry's run of one visit and item starts.

    def before(self, marked: np.ndarray) -> np.ndarray:
        """For each row, the last marked row before it of the same visit and item, or -1."""
        found = np.append(np.int32(-1), latest(marked[self.order])[:-1])
        return unsorted(self.order, np.where(found >= self.first, self.order[found], -1))


def join(rows: Rows, says_shown: bool) -> Rows:
    """`says_shown` tells that the log calls its skips impressions. Each row of the result has a list, or none has."""
    skip, named = rows.level == 0, np.zeros(len(rows.item), bool) if rows.shown is None else rows.shown != NO_LIST
    has_ids, shown = bool(named[skip].any()), rows.shown
    if shown is None or not named.all():
        timed = lists.by_time(rows)
        shown = np.where(named, shown, timed + shown.max() + 1) if shown is not None and has_ids else timed

    order = order_by(shown, rows.item, ~skip)
    into = unsorted(order, order[latest(changes(shown[order], rows.item[order]))])  # The row that each is a part of.
    own = into == np.arange(len(into))
    size = np.bincount(shown[own])[shown]
    listed, beside_skips = (size[skip] > 1).mean(), np.bincount(shown, skip)[shown] > 0
    outside = ~named & ~beside_skips if has_ids else (size == 1) & (listed > 0.9)

    response = own & ~skip & outside
    if (own & ~skip).any():
        pairs, watched = _pairs(rows), np.bincount(rows.user, skip)[rows.user] > 0
        for level in np.unique(rows.level[~skip & watched]):
            these, part_of_lower = (rows.level == level) & watched, rows.level[into] < level
            if (beside_skips & ~part_of_lower)[these].mean() <= 0.5:
                needed = EXPECTED if says_shown or listed > 0.5 else POSSIBLE
            elif has_ids:
                continue
            else:  # They stand among skips, as showings do, but a click may also open the page of the next list.
                needed = UNLIKELY
            is_first = pairs.before(rows.level < level) < 0
            if (is_first & ~part_of_lower)[these].mean() <= (1 - needed) * is_first[own & skip].mean():
                response |= own & (rows.level >= level)
                break
        answered = pairs.before(~response[into])
        into = np.where(response & (answered >= 0), into[answered], into)[into]

    best, kept = rows.level.copy(), np.flatnonzero(into == np.arange(len(into)))
    np.maximum.at(best, into, rows.level)
    shown = np.where(response, shown.max() + np.cumsum(response, dtype=np.int32), shown)
    return rows._replace(level=best, shown=shown if has_ids or listed > 0.5 else None, organic=response).take(kept)


def _pairs(rows: Rows) -> _Pairs:
    """A response may come up to a day late, unless a new visit has shown other things since."""
    order, visit = order_by(rows.user, rows.time, rows.level), rows.session
    if (seconds := clock(rows.seconds)) is not None:
        too_long = pauses(seconds[order]) > np.where(rows.level[order] == 0, PAUSE, DAY)
        visit = unsorted(order, run_numbers(changes(rows.user[order]) | too_long))
    order = order[order_by(visit[order], rows.item[order])]
    return _Pairs(order, latest(changes(visit[order], rows.item[order])))
