"""Refuses at once a run that would not fit in memory. The sizes are the least that was measured."""

from lird_tf.data.dataset import Dataset
from lird_tf.data.state import HISTORY
from lird_tf.errors import InputError
from lird_tf.io.files import memory

BASE, PER_EVENT, PER_ITEM = 0.8e9, 120, 2500  # Bytes.
PER_CANDIDATE = 65


def check_memory(data: Dataset) -> None:
    config = data.config
    barred = {"always": 0, "session": 0, "never": HISTORY}[config.repeats] + config.episode_len * config.list_len
    candidates = min(max(128, 4 * config.list_len), data.item_rows)
    observation = 4 * config.weights_len + (PER_CANDIDATE * candidates if config.has_shortlist else 4 * barred)
    transitions = min(config.replay_size, config.episodes * config.episode_len)
    needs = {
        "keep fewer events, with --where": PER_EVENT * len(data.log.events.item),
        "keep fewer items, or lower --item_dim": (PER_ITEM + 24 * config.item_dim) * data.item_rows,
        "lower --replay_size": 2 * observation * transitions,
    }
    if (needed := BASE + sum(needs.values())) > memory():
        raise InputError(
            f"this run needs at least {needed / 1e9:.0f} GB, and the machine has {memory() / 1e9:.0f}; "
            + max(needs, key=needs.__getitem__)
        )
