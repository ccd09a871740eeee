"""Cuts events into lists of K, and gives the state that held before any event."""

from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.data.state import HISTORY, LONG_AGO, RECENT, SKIPS, UNSEEN, State, fit_history
from lird_tf.io.log import Events
from lird_tf.io.rows import NO_LIST

SAMPLED_SKIPS = 2  # For each positive, on average, where a log has no skips of its own.


class Lists(NamedTuple):
    start: np.ndarray  # [n] the first event.
    items: np.ndarray  # [n, K] 0 where a short list is empty.
    levels: np.ndarray  # [n, K] UNSEEN there.


def run_starts(ids: np.ndarray) -> np.ndarray:
    """For each entry, where its run of equal ids starts. The ids rise."""
    return np.maximum.accumulate(np.where(np.diff(ids, prepend=-1) != 0, np.arange(len(ids), dtype=np.int32), 0))


def window(values: np.ndarray, first: np.ndarray, count: np.ndarray, width: int, step: int = 1) -> np.ndarray:
    """Rows of `count` values from `first` on, going forwards or backwards, padded with 0 to the width."""
    offsets = np.arange(width)
    inside = offsets < count[:, None]
    result = np.zeros(inside.shape, np.int32)
    result[inside] = values[(first[:, None] + step * offsets)[inside]]
    return result


class Timeline:
    """A shown list longer than K becomes several lists, so it loses no click. A shorter one is padded.

    Organic events are in histories and states, and in no list. `taken` marks what `never` bars, if not the positives.
    """

    def __init__(self, events: Events, list_len: int, taken: np.ndarray | None = None) -> None:
        self.events = events
        self.user_start, self.session_start = run_starts(events.user), run_starts(events.session)
        listed = ~events.organic
        position = (np.arange(listed.sum(), dtype=np.int32) - run_starts(events.shown[listed])) % list_len
        is_first = np.zeros(len(listed), bool)
        is_first[listed] = position == 0
        self.list_of = np.cumsum(is_first, dtype=np.int32) - 1  # For an organic event, the last list before it.
        items = np.zeros((is_first.sum(), list_len), np.int32)
        levels = np.full(items.shape, UNSEEN, np.int32)
        place = self.list_of[listed], position
        items[place], levels[place] = events.item[listed], events.level[listed]
        self.lists = Lists(np.flatnonzero(is_first), items, levels)

        positive = events.level > 0
        self.positives, self._skips = events.item[positive], events.item[~positive]
        self._positive_list = self.list_of[positive]
        self.positives_before = np.pad(np.cumsum(positive, dtype=np.int32), (1, 0))
        self._taken, self._taken_before = self.positives, self.positives_before
        if taken is not None and (taken != positive).any():
            self._taken, self._taken_before = events.item[taken], np.pad(np.cumsum(taken, dtype=np.int32), (1, 0))

    def list_starts(self, at: np.ndarray) -> np.ndarray:
        """The first event of each event's list. An organic event stands for itself."""
        return np.where(self.events.shown[at] == NO_LIST, at, self.lists.start[self.list_of[at]])

    def taken(self, at: np.ndarray) -> np.ndarray:
        """All that the user took or rated before each event, newest first."""
        end = self._taken_before[at]
        count = end - self._taken_before[self.user_start[at]]
        return window(self._taken, end - 1, count, count.max(initial=0), -1)

    def history(self, at: np.ndarray, width: int = HISTORY) -> np.ndarray:
        """The user's positives before each event, newest first."""
        end = self.positives_before[at]
        count = end - self.positives_before[self.user_start[at]]
        return window(self.positives, end - 1, count, min(width, count.max(initial=0)), -1)

    def states(self, at: np.ndarray, repeats: str = "always", width: int = HISTORY) -> State:
        """The state before each event. `repeats` bars only what was taken, because the log may show a skip again."""
        end, session_start = self.positives_before[at], self.session_start[at]
        basket = end - self.positives_before[session_start]
        last_list = self.list_of[at] - (self.events.shown[at] != NO_LIST)
        since = last_list[:, None] - window(self._positive_list, end - 1, basket, RECENT, -1)
        if repeats == "never":
            barred = self.taken(at)
        else:
            barred = window(self.positives, end - 1, basket, basket.max(initial=0) if repeats == "session" else 0, -1)
        return State(
            history=fit_history(self.history(at, width)),
            ages=np.where(np.arange(RECENT) < basket[:, None], since.clip(0, LONG_AGO), LONG_AGO).astype(np.int32),
            basket=basket.astype(np.int32),
            skips=window(self._skips, at - end - 1, at - session_start - basket, SKIPS, -1),
            barred=barred,
        )

    def spans(self, owner: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first list, and one past the last, of the user or session (`owner`, by event) of each list."""
        owners = owner[self.lists.start]
        return np.searchsorted(owners, owners[lists]), np.searchsorted(owners, owners[lists], "right")


def with_sampled_skips(events: Events, rng: np.random.Generator) -> Events:
    """Puts skips before each event of a log of positives, drawn by the square root of popularity."""
    copies = rng.geometric(1 / (1 + SAMPLED_SKIPS), len(events.item))
    source = np.repeat(np.arange(len(copies)), copies)
    real = np.diff(source, append=len(copies)) > 0
    weights = np.sqrt(np.bincount(events.item))
    drawn = rng.choice(len(weights), len(source), p=weights / weights.sum()).astype(np.int32)
    wanted = np.zeros(len(source), bool)
    for offset in range(-2, 5):  # What the user took at about that moment is no skip.
        near = (source + offset).clip(0, len(copies) - 1)
        wanted |= (events.item[near] == drawn) & (events.session[near] == events.session[source])
    mixed = records.take(events, source)
    mixed = mixed._replace(item=np.where(real, mixed.item, drawn), level=mixed.level * real, shown=mixed.session)
    return records.take(mixed, real | ~wanted)
