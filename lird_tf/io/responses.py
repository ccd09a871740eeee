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


class _Layout(NamedTuple):
    own: np.ndarray  # Marks the first row of each item in each list, which is a skip if any is.
    first_level: np.ndarray  # The level of that row, for each row.
    beside_skips: np.ndarray  # Marks the rows whose list has a skip.
    has_ids: bool
    has_lists: bool  # Whether most skips stand in lists of several items.
    says_shown: bool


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
    pairs = _pairs(rows)
    layout = _Layout(own, rows.level[into], beside_skips, has_ids, bool(listed > 0.5), says_shown)
    for level in np.flatnonzero(np.bincount(rows.level[~skip])).tolist():
        if _are_responses(rows, level, pairs, layout):
            response |= own & (rows.level >= level)
            break
    answered = pairs.before(~response[into])
    into = np.where(response & (answered >= 0), into[answered], into)[into]

    best, kept = rows.level.copy(), np.flatnonzero(into == np.arange(len(into)))
    np.maximum.at(best, into, rows.level)
    shown = np.where(response, shown.max() + np.cumsum(response, dtype=np.int32), shown)
    return rows._replace(level=best, shown=shown if has_ids or listed > 0.5 else None, organic=response).take(kept)


def _are_responses(rows: Rows, level: int, pairs: _Pairs, layout: _Layout) -> bool:
    """Whether the rows of a level answer earlier rows, and are no showings themselves."""
    skip = rows.level == 0
    these = (rows.level == level) & (np.bincount(rows.user, skip) > 0)[rows.user]
    follows, repeats_in_list = pairs.before(rows.level < level) >= 0, layout.first_level < level
    answers, in_list = these & (follows | repeats_in_list), these & layout.beside_skips & ~repeats_in_list
    by_chance, needed = follows[layout.own & skip].mean(), EXPECTED if layout.says_shown else POSSIBLE
    if in_list.sum() >= (answers & ~in_list).sum():
        if layout.has_ids or not answers.any():
            return False
        needed = UNLIKELY  # They share their times with skips, but a click may open the page of the next list.
    elif layout.has_lists:
        by_chance, needed = 0, EXPECTED  # Where showings stand in lists, rows that stand apart are none.
    could = these & (np.bincount(rows.item, skip) > 0)[rows.item]
    return bool(answers.sum() >= max(needed * these.sum(), (by_chance + needed * (1 - by_chance)) * could.sum()))


def _pairs(rows: Rows) -> _Pairs:
    """A response may come up to a day late, unless a new visit has shown other things since."""
    order, visit = order_by(rows.user, rows.time, rows.level), rows.session
    if (seconds := clock(rows.seconds)) is not None:
        too_long = pauses(seconds[order]) > np.where(rows.level[order] == 0, PAUSE, DAY)
        visit = unsorted(order, run_numbers(changes(rows.user[order]) | too_long))
    order = order[order_by(visit[order], rows.item[order])]
    return _Pairs(order, latest(changes(visit[order], rows.item[order])))
