"""The sessions of a log: how long each lasted, and whether its user left or the log cut it off."""

from typing import NamedTuple

import numpy as np

from lird_tf.data.state import UNSEEN
from lird_tf.data.timeline import Timeline

PILE_UP = 10  # So many sessions that are all exactly the longest were stopped by the site, not by chance.


class LoggedSessions(NamedTuple):
    """One entry for each session that was shown a list, in the log's order."""

    number: np.ndarray  # The session's number in the events.
    first: np.ndarray  # Its first list.
    length: np.ndarray  # In lists.
    left: np.ndarray  # Else it is censored: it was still open where the log ends, or had reached the site's limit.

    def of(self, lists: np.ndarray) -> np.ndarray:
        """The entry of each list."""
        return np.searchsorted(self.first, lists, "right") - 1

    def lists(self, most: int, beyond: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The numbers [B, T] of each session's first lists and `beyond` more places, and which of them are real."""
        lengths = np.minimum(self.length, most)
        steps = np.arange(lengths.max(initial=0) + beyond)
        inside = steps < lengths[:, None]
        return (self.first[:, None] + steps) * inside, inside


def logged_sessions(timeline: Timeline, has_impressions: bool) -> LoggedSessions:
    """Only a log of impressions tells that a user left what was shown."""
    events, starts = timeline.events, timeline.lists.start
    session, time = events.session[starts], events.time[starts]
    number, first, length = np.unique(session, return_index=True, return_counts=True)
    pauses = np.diff(time)[np.diff(session) == 0]
    usual_pause = np.quantile(pauses, 0.99) if len(pauses) else 0.0
    is_open = time[first + length - 1] + usual_pause >= time.max()
    return LoggedSessions(number, first, length, has_impressions & ~is_open & (length != site_limit(length)))


def site_limit(lengths: np.ndarray) -> int:
    """The number of lists at which the site ends every session, or 0."""
    return int(lengths.max()) if (lengths == lengths.max()).sum() >= min(PILE_UP, len(lengths)) else 0


def shown_in(timeline: Timeline, numbers: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items and levels [..., K] of logged lists, and empty lists where `inside` is false."""
    lists, inside = timeline.lists, inside[..., None]
    return lists.items[numbers] * inside, np.where(inside, lists.levels[numbers], UNSEEN)
