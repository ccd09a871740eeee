"""Which sessions train, validate and test."""

import numpy as np
import pandas as pd

from lird_tf.config import Config
from lird_tf.errors import InputError
from lird_tf.io.log import Events, Log
from lird_tf.io.rows import changes

TRAIN, VALIDATION, TEST = 0, 1, 2
FEWEST_GROUPS = 10
HELD_OUT = 0.1  # The share of users who validate, and of those who test.


def split(log: Log, config: Config) -> np.ndarray:
    """Each session's part. Every part has a positive in a shown list."""
    events, group = log.events, "sessions" if config.split == "time" else "users"
    active = np.unique((events.user if group == "users" else events.session)[(events.level > 0) & ~events.organic])
    if len(active) < FEWEST_GROUPS:
        raise InputError(
            f"the log has too little to learn from: {len(active)} {group} with a click or an order"
            f"{' on a shown item' * log.has_impressions}, and at least {FEWEST_GROUPS} are needed"
        )
    if group == "sessions":
        return by_time(events, active)
    return _by_id(log.user_ids, active, config.seed)[events.user[changes(events.session)]]


def by_time(events: Events, active: np.ndarray) -> np.ndarray:
    """70:10:20 of the active sessions, by their start."""
    order = np.argsort(np.minimum.reduceat(events.time, np.flatnonzero(changes(events.session))), kind="stable")
    part = np.zeros(len(order), np.int8)
    part[order] = np.searchsorted([len(active) * 7 // 10, len(active) * 8 // 10], np.cumsum(np.isin(order, active)))
    return part


def _by_id(user_ids: list[str], active: np.ndarray, seed: int) -> np.ndarray:
    """A hash of id and seed, so that a user keeps the part when the log grows. An empty part borrows one user."""
    draw = pd.util.hash_array(np.array(user_ids, object), hash_key=f"{seed:016}", categorize=False) / 2.0**64
    part = np.select([draw < HELD_OUT, draw < 2 * HELD_OUT], [VALIDATION, TEST], TRAIN).astype(np.int8)
    for empty in np.setdiff1d([TRAIN, VALIDATION, TEST], part[active]):
        largest = active[part[active] == np.bincount(part[active]).argmax()]
        part[largest[draw[largest].argmin()]] = empty
    return part
