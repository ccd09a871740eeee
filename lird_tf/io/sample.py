"""What a column holds, as far as some of its rows tell."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from lird_tf.errors import InputError
from lird_tf.io.rows import changes, order_by
from lird_tf.io.table import Table, distinct, is_placeholder, matches, numbers
from lird_tf.io.times import read_times
from lird_tf.io.visits import DAY

STRETCHES, STRETCH = 5, 10_000  # Neighbouring rows show users and lists, and distant ones the whole of a sorted file.
_TIME = r"^(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d|1\d{9}(\d{3}){0,3}$)"
_SEPARATOR = r"""[\s\[\]"']*[|,;][\s\[\]"']*"""


class Sample:
    def __init__(self, table: Table) -> None:
        step = max(STRETCH, len(table) // STRETCHES + 1)
        parts = [slice(start, start + STRETCH) for start in range(0, len(table) or 1, step)]
        columns = [
            pa.chunked_array([chunk for part in parts for chunk in cells[part].chunks], pa.string())
            for cells in table.columns
        ]
        self.table = replace(table, columns=columns, rows=np.concatenate([table.rows[part] for part in parts]))

    def filled(self, at: int) -> np.ndarray:
        return ~is_placeholder(self.table.columns[at])

    def values(self, at: int) -> pa.Array:
        """The distinct cells that are not blank."""
        return self.table.columns[at].filter(self.filled(at)).unique()

    def share(self, at: int, pattern: str) -> float:
        """Of the cells that are not blank, those that match."""
        return _mean(matches(self.table.columns[at], pattern)[self.filled(at)])

    def codes(self, at: int) -> np.ndarray:
        return distinct(self.table.columns[at])[0]

    def agree(self, first: int, second: int) -> bool:
        """Whether the second column tells nearly the same rows apart as the first, and fills none of its blanks."""
        both = self.filled(first) & self.filled(second)
        pairs = pd.DataFrame({"first": self.codes(first), "second": self.codes(second)})[both].drop_duplicates()
        fills = _mean(self.filled(second) & ~both) > 0.01
        return not fills and len(pairs) <= 1.05 * pairs.nunique().min()

    def seconds(self, columns: list[int], layout: str) -> np.ndarray | None:
        """None if the columns hold no times."""
        table = replace(self.table, columns=list(self.table.columns))
        table.drop(~self.filled(columns[0]))
        if not len(table):
            return None
        try:
            read = read_times(table, columns, layout).seconds
        except InputError:
            return None
        seconds = np.full(len(self.table), np.nan)
        seconds[self.filled(columns[0])] = read
        return seconds

    def looks_like_time(self, at: int) -> bool:
        return len(self.values(at)) > 1 and self.share(at, _TIME) > 0.9

    def repeats_within(self, at: int, group: int, unless: int | None = None) -> float:
        """How often a cell equals the one before it in its group. Rows that are alike in `unless` do not count."""
        rows = np.flatnonzero(self.filled(at) & self.filled(group))
        rows = rows[order_by(self.codes(group)[rows])]
        pairs = ~changes(self.codes(group)[rows]) & (unless is None or changes(self.codes(unless)[rows]))
        return _mean(~changes(self.codes(at)[rows])[pairs], np.nan)

    def is_of_events(self, at: int, groups: list[int]) -> bool:
        """Whether the cells change from row to row within each group, as an attribute of users or items would not."""
        counts = np.bincount(self.codes(at)[self.filled(at)])
        by_chance = 1 - np.square(counts / counts.sum()).sum()
        return not any(1 - self.repeats_within(at, group) < by_chance / 2 for group in groups)

    def is_small_count(self, at: int) -> bool:
        return _mean(np.isin(numbers(self.table.columns[at]), np.arange(100))[self.filled(at)]) > 0.5

    def is_position(self, at: int, keys: list[int], item: int) -> bool:
        """Whether it counts the items of the rows that share the keys, in another order than the file's."""
        if not self.is_small_count(at):
            return False
        rows = pd.DataFrame({f"key {key}": self.codes(key) for key in keys})
        names = list(rows)
        rows = rows.assign(item=self.codes(item), place=numbers(self.table.columns[at])).dropna()
        places = rows.drop_duplicates([*names, "item"]).groupby(names).place
        lists = places.agg(["size", "nunique", "min", "max"]).query("size > 1")
        counts = (lists["nunique"] == lists["size"]) & (lists["min"] <= 1) & (lists["max"] <= 2 * lists["size"])
        return _mean(counts.to_numpy()) > 0.8 and bool((places.diff() < 0).any())

    def lists(self, at: int) -> pd.Series:
        """The cells of a column that mostly holds lists, one entry for each part, by row. Otherwise, nothing."""
        cells = self.table.columns[at].to_pandas()[self.filled(at)][:STRETCH].str.strip("[]\"' ")
        if self.share(at, "[|,;]") > 0.5:
            return cells.str.split(re.compile(_SEPARATOR)).explode()
        # Names have spaces too, but not a digit in every word.
        return cells.str.split().explode() if self.share(at, r"^\S*\d\S*( \S*\d\S*)+$") > 0.5 else cells[:0]

    def is_shown_list(self, at: int, item: int) -> bool:
        """Whether its lists hold the row's item, and other items too."""
        if (parts := self.lists(at)).empty:
            return False
        items = self.table.columns[item].to_pandas()
        own = parts == items[parts.index].to_numpy()
        holds = own.groupby(level=0).any()[lambda rows: self.filled(item)[rows.index]]
        return _mean(holds.to_numpy()) > 0.5 and _mean(parts[~own].isin(items).to_numpy()) > 0.02

    def holds_lists(self, at: int) -> bool:
        """Whether its cells are lists of ids. The parts of one id or name keep their places, and these do not."""
        parts = self.lists(at)
        later = parts.index.duplicated()
        is_varied = later.sum() > 1.1 * (~later).sum() or parts.index.value_counts().nunique() > 1
        return is_varied and _mean(parts[later].isin(parts[~later]).to_numpy()) > 0.5


def same_times(first: np.ndarray, second: np.ndarray) -> bool:
    """A date agrees with a time of that day in any zone, and a count with the times that it follows."""
    both = ~np.isnan(first + second)
    first, second = first[both], second[both]
    falls = np.diff(second[np.lexsort((second, first))]) < 0
    return _mean(np.abs(first - second) < 1.6 * DAY) > 0.9 or _mean(falls) < 0.01


def _mean(flags: np.ndarray, otherwise: float = 0) -> float:
    return float(flags.mean()) if len(flags) else otherwise
