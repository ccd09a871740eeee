"""Moments of a log at which to ask what the user took next."""

from typing import NamedTuple

import numpy as np

from lird_tf.data.dataset import Dataset
from lird_tf.data.state import State
from lird_tf.data.timeline import Timeline, window
from lird_tf.rewards import MOST_LEVELS

MOST_TARGETS = 24
HALF_LIFE = 0.3  # Of the log's span: newer moments are drawn more often, because they are more like tomorrow's.


class Queries(NamedTuple):
    at: np.ndarray  # [n] the event before which the question is asked.
    user: np.ndarray  # [n]
    relevant: np.ndarray  # [n, any] distinct item rows, padded with 0.
    levels: np.ndarray  # [n, any] the highest level of each.


def draw_queries(data: Dataset, part: int, most: int, rng: np.random.Generator) -> Queries:
    return draw_among(data.logged, (data.part == part)[data.log.events.session], data.log.has_sessions, most, rng)


def draw_among(timeline: Timeline, among: np.ndarray, sessions: bool, most: int, rng: np.random.Generator) -> Queries:
    """`among` masks events. The answer is the rest of the session or, without sessions, the next K positives."""
    events = timeline.events
    positive = events.level > 0
    at = np.flatnonzero(positive & among)
    weights = 0.5 ** (-events.time[at] / HALF_LIFE)
    if sessions:  # A large basket should not outvote several small ones.
        weights /= np.maximum(np.bincount(events.session[at])[events.session[at]], 8)
    at = np.sort(at[np.argsort(rng.exponential(size=len(at)) / weights)[:most]])
    if not positive.all():  # Ask before the list is shown, or its skips would give the answer away.
        at = np.unique(timeline.list_starts(at))
    first = timeline.positives_before[at]
    end = timeline.positives_before[np.searchsorted(events.session, events.session[at], "right")]
    graded = timeline.positives * MOST_LEVELS + events.level[positive]
    width = MOST_TARGETS if sessions else timeline.lists.items.shape[1]
    relevant, levels = np.divmod(np.sort(window(graded, first, end - first, width)), MOST_LEVELS)
    last = np.diff(relevant, append=-1) != 0
    return Queries(at, events.user[at], relevant * last, levels * last)


def query_states(data: Dataset, queries: Queries) -> State:
    return data.logged.states(queries.at, data.config.repeats)
