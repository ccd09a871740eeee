"""What `--repeats=auto` means: when most users take an item again."""

import numpy as np

from lird_tf.io.lists import MOMENT
from lird_tf.io.log import Log
from lird_tf.io.owners import VISITOR
from lird_tf.io.rows import Rows, changes, group_minimum, order_by
from lird_tf.io.visits import DAY, by_pause, clock, pauses

MOST_EVENTS = 2_000_000  # Some users tell as much as all.
FEWEST_USERS = 0.1  # A smaller share of the users may be bots.
USUAL_RETURN = 1 / 8  # The share of a typical later visit's items that were taken before, where users want them again.
FULL_VOTE = 8  # A user with fewer items counts for less, and one with more for no more.
NEARBY = 4  # Without times or sessions, a repeat within so many events belongs to the same visit.
MEANINGS = {
    "never": "what a user took is not shown again",
    "session": "an item may come back in a later session",
    "always": "an item may come back at any time",
}


def logged_repeats(log: Log) -> str:
    events = log.events
    rows = Rows(events.user, events.session, events.item, events.level, np.arange(len(events.item), dtype=np.int32))
    rows = rows._replace(seconds=clock(log.seconds))
    some = events.user % -(-len(events.user) // MOST_EVENTS) == 0
    if log.has_impressions and _taken_again_when_shown(rows.take(some & ~events.organic)):
        return "always"
    has_id = np.array([not user.startswith(VISITOR) for user in log.user_ids])
    rows = rows.take(some & log.taken & has_id[events.user])
    if not len(rows.item) or not _taken_on_later_visits(rows, log.has_sessions):
        return "never"
    # Where a user is one session, only `always` lets an item come back.
    return "session" if events.session[-1] > events.user[-1] else "always"


def _taken_again_when_shown(rows: Rows) -> bool:
    """Whether an item that was taken in a session is taken again, at a fair share of the usual rate, when shown."""
    rows = rows.take(order_by(rows.session, rows.item))
    positive, starts = rows.level > 0, changes(rows.session, rows.item)
    before: np.ndarray = np.cumsum(positive) - positive
    again = before > np.maximum.accumulate(before * starts)
    if rows.seconds is not None:
        again &= pauses(rows.seconds) > MOMENT
    users, repeaters = (len(np.unique(rows.user[marked])) for marked in (positive, positive & again))
    return bool(repeaters > max(1, FEWEST_USERS * users) and positive[again].mean() > positive.mean() / 4)


def _taken_on_later_visits(rows: Rows, has_sessions: bool) -> bool:
    """Whether the median user who comes back takes enough of the same items.

    Within a visit, a repeat is a reload, a double click or the next step to a purchase. So is one in a visit soon
    after, or with better feedback than before.
    """
    users = len(np.unique(rows.user))
    if not has_sessions:
        rows = rows._replace(session=rows.time if rows.seconds is None else by_pause(rows))
    time, soon = rows.time, 0.0 if has_sessions else NEARBY
    if rows.seconds is not None:
        time, new_visit = rows.seconds, changes(rows.session) & ~changes(rows.user)
        between = pauses(group_minimum(rows.session, time)[rows.session])[new_visit]
        soon = min(DAY, np.median(between)) / 2 if len(between) else 0
    later = rows.session != rows.session[group_minimum(rows.user, np.arange(len(time)))[rows.user]]

    order = order_by(rows.user, rows.item)
    first = np.flatnonzero(changes(rows.session[order], rows.item[order]))  # One entry for an item in a visit.
    level, at = np.maximum.reduceat(rows.level[order], first), order[first]
    is_new = changes(rows.user[at], rows.item[at])
    wanted = ~is_new & (pauses(time[at]) >= soon) & (np.diff(level, prepend=0) <= 0)
    counts, repeats = (np.bincount(rows.user[at], later[at] & marked) for marked in (is_new | wanted, wanted))
    back = counts > 0
    if back.sum() <= FEWEST_USERS * users:
        return False
    keen = repeats[back] >= USUAL_RETURN * counts[back]
    return bool(np.average(keen, weights=np.minimum(counts[back], FULL_VOTE)) > 0.5)
