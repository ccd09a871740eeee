"""Everything that training needs from the user's files: checked, split, and with the `auto` settings resolved."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lird_tf import records
from lird_tf.config import Config
from lird_tf.data.catalogue import Catalogue
from lird_tf.data.repeats import logged_repeats
from lird_tf.data.sessions import LoggedSessions, logged_sessions, site_limit
from lird_tf.data.split import TEST, TRAIN, VALIDATION, split
from lird_tf.data.timeline import Timeline, with_sampled_skips
from lird_tf.errors import InputError
from lird_tf.io import items
from lird_tf.io.log import Events, Log, read_log
from lird_tf.randomness import generator

LONGER = 4  # A good policy may keep users this many times as long as the log's long sessions.
MOST_EPISODE = 400
BUDGET = 10_000, 130_000  # The fewest and the most transitions that DDPG gets by default.
MOST_SIMULATED = 1_500_000  # Positives that get sampled skips. The simulators would not read more.


@dataclass(frozen=True)
class Dataset:
    config: Config  # Resolved: nothing in it follows the log any more.
    log: Log
    own_embeddings: np.ndarray | None
    part: np.ndarray  # TRAIN, VALIDATION or TEST, by session.
    logged: Timeline  # The events as they were logged.
    shown: Timeline  # What simulators learn from: the same or, for a log of positives, with sampled skips.

    @property
    def item_rows(self) -> int:
        return len(self.log.item_ids)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue.of(self.log)

    def positives(self, *parts: int) -> Events:
        events = self.log.events
        return records.take(events, (events.level > 0) & np.isin(self.part[events.session], parts))

    def lists(self, part: int) -> np.ndarray:
        """The numbers of the shown lists in a part."""
        return np.flatnonzero(self.part[self.shown.events.session[self.shown.lists.start]] == part)

    @cached_property
    def sessions(self) -> LoggedSessions:
        return logged_sessions(self.shown, self.log.has_impressions)

    def some_sessions(self, part: int, most_lists: int, longest: int) -> LoggedSessions:
        """A part's sessions, drawn at random until their first `longest` lists add up to the limit."""
        entries = np.flatnonzero(self.part[self.sessions.number] == part)
        entries = generator(self.config.seed, "some sessions", part).permutation(entries)
        fits = np.cumsum(np.minimum(self.sessions.length[entries], longest)) <= most_lists
        return records.take(self.sessions, np.sort(entries[fits]))

    @cached_property
    def digest(self) -> str:
        """Tells whether two runs learn from the same data."""
        digest = hashlib.sha256(repr((self.log.item_ids, self.log.kind.value, self.log.has_sessions)).encode())
        for array in (*self.log.events, self.part, self.own_embeddings):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()


def load_dataset(config: Config, frame: pd.DataFrame | None = None, catalogue: Catalogue | None = None) -> Dataset:
    """The items of a given catalogue keep their rows, also those that the log lacks."""
    log = read_log(config, frame)
    log = catalogue.renumber(log) if catalogue else log
    if config.list_len >= len(log.item_ids):
        raise InputError(f"--list_len={config.list_len} is longer than the catalogue of {len(log.item_ids) - 1} items")
    own_embeddings = items.read_embeddings(config, log.item_ids) if config.embeddings else None
    return make_dataset(config, log, own_embeddings, split(log, config))


def make_dataset(config: Config, log: Log, own_embeddings: np.ndarray | None, part: np.ndarray) -> Dataset:
    logged = shown = Timeline(log.events, config.list_len, log.taken)
    if not log.has_skips:
        rng = generator(config.seed, "skips")
        shown = Timeline(with_sampled_skips(_some_users(log.events, part, rng), rng), config.list_len)
    return Dataset(_resolve(config, log, shown), log, own_embeddings, part, logged, shown)


def _some_users(events: Events, part: np.ndarray, rng: np.random.Generator) -> Events:
    """Whole users with about MOST_SIMULATED events together, and at least one user of each part."""
    if len(events.user) <= MOST_SIMULATED:
        return events
    draws = rng.random(events.user[-1] + 1)
    kept = draws < MOST_SIMULATED / len(events.user)
    for one in (TRAIN, VALIDATION, TEST):
        users = events.user[(part == one)[events.session]]
        kept[users[draws[users].argmin()]] = True
    return records.take(events, kept[events.user])


def _resolve(config: Config, log: Log, shown: Timeline) -> Config:
    lists, sessions = len(shown.lists.start), logged_sessions(shown, log.has_impressions)
    if log.has_impressions:
        longest = site_limit(sessions.length) or LONGER * np.quantile(sessions.length, 0.99)
        episode_len, transitions = config.episode_len or int(min(longest, MOST_EPISODE)), np.clip(4 * lists, *BUDGET)
        fitting = np.clip(lists // 130, np.clip(lists // 20, 200, 800), 1500)
    else:  # Sampled skips and low ratings say little about whole sessions, so they earn a small budget.
        episode_len, transitions = config.episode_len or int(np.clip(np.median(sessions.length), 5, 20)), BUDGET[0]
        fitting = 200
    leave = sessions.left.any()
    # Training starts with sessions as long as the log's, and may end with ones that fill an episode.
    usual = math.sqrt(min(sessions.length.mean(), episode_len) * episode_len) if leave else episode_len
    return replace(
        config,
        rewards=log.rewards,
        repeats=logged_repeats(log) if config.repeats == "auto" else config.repeats,
        episode_len=episode_len,
        episodes=config.episodes or math.ceil(transitions / usual),
        # On average half of an episode is still to come. Where no one leaves, far lists hardly depend on this one.
        gamma=config.gamma if config.gamma >= 0 else round(max(0.9, 1 - (2 if leave else 5) / episode_len), 4),
        pull=config.pull or (0.02 if log.has_impressions else 1.0),
        simulator_steps=config.simulator_steps or int(fitting),
    )
