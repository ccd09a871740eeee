"""A cell that holds a shown list, a|b|c, becomes a row for each impression, and one for each item that was taken."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.io import lists
from lird_tf.io.files import Budget
from lird_tf.io.rows import NO_LIST, Rows
from lird_tf.io.table import Table, distinct, is_placeholder, matches

FILLED = r"[^|\s\p{Z}]"


def unfold(table: Table, rows: Rows, item_column: int, shown_column: int) -> tuple[Rows, pa.Array]:
    """Returns the new rows, and the ids that their items are codes of."""
    cells, taken = table.columns[shown_column], table.columns[item_column]
    if not matches(cells, r"\|").any():
        between = "[,;]" if matches(cells, "[,;]").any() or matches(taken, " ").any() else " +"
        cells = pc.replace_substring_regex(pc.utf8_trim(cells, "[]\"'"), f"[\"']?{between} *[\"']?", "|")
    split = pc.split_pattern(pc.binary_join_element_wise(cells, taken, "|"), "|")
    lengths = pc.list_value_length(split).to_numpy()
    Budget(f"{table.source}, with its shown lists unfolded,").spend(lengths.sum() - len(table), 0)
    item, values = distinct(pc.utf8_trim_whitespace(pc.list_flatten(split)))
    row = np.repeat(np.arange(len(table), dtype=np.int32), lengths)
    if (wrong := matches(values, r"^\d[.,]\d+[eE]\+\d\d$")[item]).any():
        text = "a spreadsheet has rounded an id in {} or in the item beside it; export the ids again as text"
        raise table.mistake(np.bincount(row[wrong], minlength=len(table)) > 0, shown_column, text)
    first_taken = np.cumsum(lengths) - 1 - pc.count_substring(taken, "|").to_numpy()
    is_taken, keep = np.arange(len(item)) >= first_taken[row], ~is_placeholder(values)[item]

    takes, shows = (np.bincount(row[keep & some], minlength=len(table)) > 0 for some in (is_taken, ~is_taken))
    ids = np.full(len(table), NO_LIST, np.int32) if rows.shown is None else rows.shown
    shown = lists.by_cell(rows, ids, np.where(shows, distinct(cells)[0], NO_LIST), takes)
    rows = rows._replace(shown=shown, position=None).take(row[keep])
    return rows._replace(item=item[keep], level=rows.level * is_taken[keep]), values
