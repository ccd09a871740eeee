"""Where a log has times and no sessions, a long pause ends a visit."""

import numpy as np

from lird_tf.io.rows import Rows, changes, group_minimum, order_by, run_numbers, unsorted

PAUSE = 30 * 60  # Seconds, as is usual in web analytics.
DAY = 24 * 3600


def clock(seconds: np.ndarray | None) -> np.ndarray | None:
    """The seconds, if they are dates. A count of steps has no unit, so it tells of no pause."""
    return seconds if seconds is not None and seconds.max() > 1e8 else None


def pauses(seconds: np.ndarray) -> np.ndarray:
    """The time since the entry before."""
    return np.diff(seconds, prepend=seconds[:1])


def by_pause(rows: Rows) -> np.ndarray:
    """Each row's session. A list belongs whole to the one in which it began."""
    if (seconds := clock(rows.seconds)) is None:
        return rows.session
    time = rows.time
    if rows.shown is not None:
        time, seconds = (group_minimum(rows.shown, values)[rows.shown] for values in (time, seconds))
    order = order_by(rows.user, time)
    return unsorted(order, run_numbers(changes(rows.user[order]) | (pauses(seconds[order]) > PAUSE)))
