"""Whose row it is: users, visitors without an id, sessions and shown lists, and the order that they give."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.io.rows import NO_LIST, Rows, group_minimum, order_by, unsorted
from lird_tf.io.table import PLACEHOLDERS, Table, distinct, mask, without_zeros

NOBODY = (*PLACEHOLDERS, "unknown", "anonymous", "guest")
VISITOR = "session "  # Starts the id of a visitor who has none.


class Ids(NamedTuple):
    codes: np.ndarray  # By row. -1 is nobody.
    values: pa.Array


def read_owner(table: Table, column: int | None, anonymous: str = "") -> Ids:
    """NA can be someone's id, so it stands for nobody only where it is the busiest."""
    if column is None:
        return Ids(np.full(len(table), -1, np.int32), pa.array([], pa.string()))
    codes, values = distinct(table.columns[column])
    words = pa.array([*NOBODY, *(word.strip().lower() for word in anonymous.split(","))])
    lower = pc.utf8_lower(values)
    nobody = mask(pc.is_in(without_zeros(lower) if anonymous else lower, without_zeros(words)))
    if (na := mask(pc.equal(lower, "na"))).any():
        rows = np.bincount(codes)
        nobody |= na & (rows > rows[~na & ~nobody].max(initial=0))
    table.check_ids(column, codes, values)
    codes[nobody[codes]] = -1
    return Ids(codes, values)


def number(users: Ids, sessions: Ids) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's user and session, and the users' ids. A session without a user is a user of its own."""
    user, codes = _factorize(np.where(users.codes < 0, len(users.values) + sessions.codes, users.codes))
    visitors = pc.binary_join_element_wise(VISITOR, sessions.values, "")
    session = _factorize(user.astype(np.int64) * (len(sessions.values) + 1) + sessions.codes)[0]
    return user, session, pa.concat_arrays([users.values, visitors]).take(codes).to_pylist()


def _factorize(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, values = pd.factorize(keys, size_hint=1 << 16)
    return codes.astype(np.int32), values


def in_order(rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows by user, start of session and start of list. A row without a list is a list of its own.

    Order among equal times is an artefact of the export, so it is shuffled. A list follows its positions, or the file.
    """

    def by_start(start: np.ndarray) -> np.ndarray:
        shuffled = rng.permutation(len(start)).astype(np.int32)
        return shuffled[order_by(start[shuffled])]

    if rows.shown is None:
        order = by_start(rows.time)
    else:
        alone = rows.shown == NO_LIST
        shown = np.where(alone, rows.shown.max() + np.cumsum(alone, dtype=np.int32), rows.shown)
        place = _places(by_start(group_minimum(shown, rows.time)))[shown]
        rows, order = rows._replace(shown=shown), order_by(place, *([] if rows.position is None else [rows.position]))
    sessions = by_start(group_minimum(rows.session, rows.time))
    sessions = sessions[order_by(group_minimum(rows.session, rows.user)[sessions])]
    return rows.take(order[order_by(_places(sessions)[rows.session[order]])])


def _places(order: np.ndarray) -> np.ndarray:
    return unsorted(order, np.arange(len(order), dtype=np.int32))
