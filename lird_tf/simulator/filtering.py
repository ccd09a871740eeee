"""Follows a session with a user model, knowing only the feedback so far: what a live recommender can know."""

from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.data.sessions import LoggedSessions
from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.data.timeline import Timeline
from lird_tf.nets.graph import Function, Session, Tensor, ints, tf
from lird_tf.simulator import taste
from lird_tf.simulator.response import PAST, Logits, ResponseModel, Traces, habits
from lird_tf.simulator.taste import EXAMPLE_BELIEF, Belief

LEAD_IN = 200  # The lists of a long session that are read before the first one that is asked about.


class Memory(NamedTuple):
    traces: Traces
    belief: Belief


class Forecast(NamedTuple):
    """Of logged lists, from what came before each."""

    levels: Tensor  # [n, K, L − 1] the probability of each positive level.
    leaving: Tensor  # [n] the probability that the user leaves after the list, given its feedback.

    @property
    def positive(self) -> np.ndarray:
        return self.levels.sum(2)


class Filter:
    """Graph builders, with a Policy's `begin` and `observe`."""

    def __init__(self, model: ResponseModel) -> None:
        self.model, self.example_memory = model, Memory(model.example_traces, EXAMPLE_BELIEF)

    def begin(self, state: State) -> Memory:
        traces, mean = self.model.begin(state.history)
        return Memory(traces, taste.prior(self.model, mean))

    def observe(self, memory: Memory, state: State, items: Tensor, levels: Tensor) -> Memory:
        """An item that the log never had teaches nothing, and a list of nothing changes nothing."""
        items, levels = (tf.ensure_shape(part, [None, self.model.list_len]) for part in (items, levels))
        later = self._observe(memory, self._logits(memory, state, items), items, levels)
        seen = tf.reduce_any(levels >= 0, 1)
        return records.apply(lambda new, old: tf.ensure_shape(tf.where(seen, new, old), old.shape), later, memory)

    def forecast(self, memory: Memory, state: State, items: Tensor, levels: Tensor) -> tuple[Forecast, Memory]:
        model, logits = self.model, self._logits(memory, state, items)
        by_taste, deviation = taste.project(memory.belief, logits.taste)
        liking = tf.sigmoid(model.appeal(logits, by_taste) * taste.softening(deviation))
        later = self._observe(memory, logits, items, levels)
        positive = model.probabilities(logits, liking)[-1][:, :, None]
        return Forecast(positive * logits.grades, tf.sigmoid(model.effects(later.traces).leaving)), later

    def _logits(self, memory: Memory, state: State, items: Tensor) -> Logits:
        return self.model.in_list(self.model.effects(memory.traces), items, habits(state, items))

    def _observe(self, memory: Memory, logits: Logits, items: Tensor, levels: Tensor) -> Memory:
        belief = taste.posterior(self.model, logits, tf.where_v2(items > 0, levels, 0), memory.belief, memory.belief, 2)
        return Memory(self.model.advance(memory.traces, items, levels), taste.drifted(self.model, belief))


class Forecaster:
    """Runs a Filter through logged sessions."""

    def __init__(self, sess: Session, model: ResponseModel, timeline: Timeline, sessions: LoggedSessions) -> None:
        session_filter, lists = Filter(model), ints(model.list_len)
        self._timeline, self._sessions = timeline, sessions
        self._begin = Function(sess, "begin", session_filter.begin, EXAMPLE_STATE)
        self._step = Function(
            sess, "forecast", session_filter.forecast, session_filter.example_memory, EXAMPLE_STATE, lists, lists
        )

    def __call__(self, lists: np.ndarray) -> Forecast:
        """The lists rise."""
        timeline, entries = self._timeline, self._sessions.of(lists)
        is_first, is_last = np.diff(entries, prepend=-1) != 0, np.diff(entries, append=-1) != 0
        at = np.maximum(self._sessions.first[entries[is_first]], lists[is_first] - LEAD_IN)
        last, numbers, forecasts = lists[is_last], [], []
        memory = self._begin(timeline.states(timeline.lists.start[at], width=PAST))
        while len(at):
            shown = records.take(timeline.lists, at)
            forecast, memory = self._step(memory, timeline.states(shown.start, width=PAST), shown.items, shown.levels)
            numbers.append(at)
            forecasts.append(forecast)
            at, last, memory = records.take((at + 1, last, memory), at < last)
        order = np.argsort(np.concatenate(numbers))
        return records.take(records.join(forecasts), order[np.searchsorted(np.concatenate(numbers)[order], lists)])
