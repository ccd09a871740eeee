"""A cell that holds a shown list, a|b|c, becomes one event for each item."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.io.files import Budget
from lird_tf.io.table import Table, distinct, mask, matches


class Listed(NamedTuple):
    """By event, in the order of the rows and then as shown."""

    row: np.ndarray
    item: np.ndarray  # A code among the values.
    taken: np.ndarray
    values: pa.Array
    added: int  # The taken items that their lists lacked.


def unfold(table: Table, item_column: int, shown_column: int) -> Listed:
    """A taken item that its list lacks joins the end of it."""
    cells, taken = table.columns[shown_column], table.columns[item_column]
    if not matches(cells, r"\|").any() and (wrong := matches(cells, r"[,;\[]|\d \d")).any():
        raise table.mistake(wrong, shown_column, "the shown list {} must have | between its items, as in a|b|c")
    lists = pc.split_pattern(pc.binary_join_element_wise(cells, taken, "|"), "|")
    if (wrong := matches(taken, r"\|")).any():
        raise table.mistake(wrong, item_column, "the item {} holds |, which parts a shown list; give one item a row")
    lengths = pc.list_value_length(lists).to_numpy()
    Budget(f"{table.source}, with its shown lists unfolded,").spend(lengths.sum() - len(table), 0)
    item, values = distinct(pc.utf8_trim_whitespace(pc.list_flatten(lists)))
    row, last = np.repeat(np.arange(len(table), dtype=np.int32), lengths), np.cumsum(lengths) - 1
    hits = np.flatnonzero(item == item[last][row])
    is_taken = np.zeros(len(item), bool)
    is_taken[hits[np.diff(row[hits], prepend=-1) > 0]] = True
    keep = np.ones(len(item), bool)
    keep[last] = is_taken[last]
    keep &= mask(pc.not_equal(values, ""))[item]
    added = int((keep[last] & ~table.equals(shown_column, "")).sum())
    return Listed(row[keep], item[keep], is_taken[keep], values, added)
