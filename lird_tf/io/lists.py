"""Which rows were shown together. A list is what one user was shown at one time."""

import numpy as np

from lird_tf.io.rows import NO_LIST, Rows, changes, order_by, run_numbers, unsorted
from lird_tf.io.table import Table, distinct, is_placeholder, numbers
from lird_tf.io.times import ranks
from lird_tf.io.visits import DAY, PAUSE, clock, pauses

MOMENT = 5  # The seconds by which the rows of one list, or the halves of a double click, may lie apart.


def read_positions(table: Table, column: int) -> np.ndarray:
    """Each row's position, as a rank. A blank comes last."""
    codes, values = distinct(table.columns[column])
    places = np.where(is_placeholder(values), np.inf, numbers(values))
    if (wrong := np.isnan(places)).any():
        raise table.mistake(
            wrong[codes], column, "the position {} is no number; correct it, or set --position_col=none"
        )
    return ranks(places)[codes]


def by_id(rows: Rows, ids: np.ndarray, displayed: np.ndarray) -> np.ndarray:
    """Numbers the lists, of which one id may stand for several. `displayed` marks the rows that bear their time.

    An id that many sessions share, most of them at several times, names a place such as the home page.
    """
    shown, named = np.full(len(ids), NO_LIST, np.int32), np.flatnonzero(ids != NO_LIST)
    if not len(named):
        return shown
    order = named[order_by(rows.session[named], ids[named], rows.time[named])]
    new_id = changes(rows.session[order], ids[order])
    new_time = new_id | changes(rows.time[order])
    first = np.flatnonzero(new_time)  # From here on, an entry is the rows of one id at one time.
    size, cut, dated = np.diff(first, append=len(order)), new_id[first], np.maximum.reduceat(displayed[order], first)
    if rows.seconds is not None:
        group, code, seconds = run_numbers(cut), ids[order[first]], rows.seconds[order[first]]
        reused = (np.bincount(group, dated) > 1)[group] & (np.bincount(code, cut) > 1)[code]
        if np.average(reused, weights=size) > 0.5:
            cut |= (pauses(seconds) > MOMENT) | ((size > 1) & (pauses(seconds) >= 1))
        elif dated.any() and clock(seconds) is not None:
            cut[dated] |= (pauses(seconds[dated]) > PAUSE) & ~changes(group[dated])
    shown[order] = np.repeat(run_numbers(cut), size)
    return shown


def by_cell(rows: Rows, ids: np.ndarray, cells: np.ndarray, takes: np.ndarray) -> np.ndarray:
    """Numbers the lists where a cell holds each. A row that takes more from the list before it is no new showing."""
    shown, filled = np.full(len(cells), NO_LIST, np.int32), np.flatnonzero(cells != NO_LIST)
    order = filled[order_by(rows.session[filled], ids[filled], rows.time[filled])]
    pause = np.zeros(len(order)) if rows.seconds is None else pauses(rows.seconds[order])
    takes_more = takes[order] & (changes(rows.item[order], rows.level[order]) | (pause <= MOMENT))
    goes_on = ~changes(rows.time[order]) | (takes_more & ((pause <= PAUSE) | (ids[order] != NO_LIST)))
    shown[order] = run_numbers(changes(rows.session[order], ids[order], cells[order]) | ~goes_on)
    return shown


def by_time(rows: Rows) -> np.ndarray:
    """Numbers the lists of rows without an id: those of one time or, with positions, those in which they rise."""
    order = order_by(rows.session, rows.time)
    starts = changes(rows.session[order], rows.time[order])
    if rows.seconds is not None and clock(rows.seconds) is not None and not (rows.seconds % DAY).any():
        starts[:] = True  # A date without a clock time joins nothing.
    if rows.position is not None and starts[rows.level[order] == 0].mean() > 0.9:
        starts = changes(rows.session[order]) | (np.diff(rows.position[order], prepend=0) <= 0)
    return unsorted(order, run_numbers(starts))
