"""What the kept log of a format 1 run does not store, by the rules that held when it was trained."""

import numpy as np

from lird_tf.config import Config
from lird_tf.data.split import TEST, VALIDATION, by_time
from lird_tf.io.kind import Kind
from lird_tf.io.log import Events
from lird_tf.io.rows import changes
from lird_tf.randomness import generator
from lird_tf.rewards import Rewards


def kind(events: Events, config: Config) -> Kind:
    if events.level.all():
        return Kind.POSITIVES
    return Kind.RATINGS if Rewards.parse(config.rewards).thresholds else Kind.IMPRESSIONS


def split(events: Events, config: Config) -> np.ndarray:
    """Each session's part. The users who were held out were a draw among those with a positive."""
    if config.split == "time":
        return by_time(events, np.unique(events.session[events.level > 0]))
    active, part = np.unique(events.user[events.level > 0]), np.zeros(events.user[-1] + 1, np.int8)
    held_out = generator(config.seed, "split").permutation(active)[: len(active) // 10 * 2]
    part[held_out[::2]], part[held_out[1::2]] = VALIDATION, TEST
    return part[events.user[changes(events.session)]]
