"""Moments of the log at which to ask what the user took next."""

from typing import NamedTuple

import numpy as np

from lird_tf.data.dataset import Dataset
from lird_tf.data.state import State
from lird_tf.data.timeline import window

MOST_TARGETS = 24
HALF_LIFE = 0.3  # Of the log's span: newer moments are drawn more often, because they are more like tomorrow's.


class Queries(NamedTuple):
    at: np.ndarray  # [n] the event before which the question is asked.
    user: np.ndarray  # [n]
    relevant: np.ndarray  # [n, any] distinct item rows, padded with 0.


def draw_queries(data: Dataset, part: int, most: int, rng: np.random.Generator) -> Queries:
    """The answer is the rest of the session or, in a log without sessions, the next K positives."""
    timeline, events = data.logged, data.log.events
    at = np.flatnonzero((events.level > 0) & (data.part[events.session] == part))
    weights = 0.5 ** (-events.time[at] / HALF_LIFE)
    if data.log.has_sessions:  # A large basket should not outvote several small ones.
        weights /= np.maximum(np.bincount(events.session[at])[events.session[at]], 8)
    at = np.sort(at[np.argsort(rng.exponential(size=len(at)) / weights)[:most]])
    if data.log.has_skips:  # Ask before the list is shown, or its skips would give the answer away.
        at = np.unique(timeline.lists.start[timeline.list_of[at]])
    first = timeline.positives_before[at]
    end = timeline.positives_before[np.searchsorted(events.session, events.session[at], "right")]
    relevant = np.sort(
        window(timeline.positives, first, end - first, MOST_TARGETS if data.log.has_sessions else data.config.list_len)
    )
    return Queries(at, events.user[at], relevant * (np.diff(relevant, prepend=0) > 0))


def query_states(data: Dataset, queries: Queries) -> State:
    return data.logged.states(queries.at, data.config.repeats)
