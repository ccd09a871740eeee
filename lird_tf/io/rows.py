"""Events on their way from a table to a log, and the sorting that groups them."""

from typing import NamedTuple

import numpy as np

NO_LIST = -1


class Rows(NamedTuple):
    """Numbers, one entry an event, in the file's order."""

    user: np.ndarray
    session: np.ndarray
    item: np.ndarray
    level: np.ndarray
    time: np.ndarray  # Ranks.
    seconds: np.ndarray | None = None
    shown: np.ndarray | None = None  # The list, or NO_LIST.
    position: np.ndarray | None = None  # Ranks.
    organic: np.ndarray | None = None  # Whether the user found the item alone.

    def take(self, index: np.ndarray) -> "Rows":
        return Rows._make(None if column is None else column[index] for column in self)


def order_by(*keys: np.ndarray) -> np.ndarray:
    """A stable argsort by int32 keys, of which the first counts most."""
    order = _stable_order(keys[-1])
    for key in keys[-2::-1]:
        order = order[_stable_order(key[order])]
    return order


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Sorting each key with its position in one int64 is several times as fast as an argsort."""
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    return packed.astype(np.int32)


def changes(*keys: np.ndarray) -> np.ndarray:
    """Marks the first entry, and each that differs from the one before it in any key."""
    found = np.ones(len(keys[0]), bool)
    found[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return found


def run_numbers(starts: np.ndarray) -> np.ndarray:
    """Numbers the runs whose starts are marked, from 0."""
    return np.cumsum(starts, dtype=np.int32) - 1


def latest(marked: np.ndarray) -> np.ndarray:
    """For each entry, the last marked one up to it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked), dtype=np.int32), -1))


def unsorted(order: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Puts the values of sorted entries back where the entries came from."""
    result = np.empty_like(values)
    result[order] = values
    return result


def group_minimum(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least value of each group, by the group's number."""
    least = np.full(group.max() + 1, values.max())
    np.minimum.at(least, group, values)
    return least
