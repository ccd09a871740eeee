"""Whose row it is: users, visitors without an id, sessions and shown lists, and the order that they give."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.io.table import Table, distinct, mask, without_zeros

PLACEHOLDERS = (
    *("", "-", "null", "(null)", "\\n", "none", "nil", "n/a", "#n/a", "<na>", "nan"),
    *("undefined", "unknown", "(not set)", "anonymous", "guest"),
)


class Ids(NamedTuple):
    codes: np.ndarray  # By row. -1 is nobody.
    values: pa.Array


class Owners(NamedTuple):
    """Numbers by row. A session's id counts within its user, and a list's within its session."""

    user: np.ndarray
    session: np.ndarray
    shown: np.ndarray | None
    user_ids: list[str]


def read_owner(table: Table, column: int | None, anonymous: str = "") -> Ids:
    """NA can be someone's id, so it stands for nobody only where it is the busiest."""
    if column is None:
        return Ids(np.full(len(table), -1, np.int32), pa.array([], pa.string()))
    codes, values = distinct(table.columns[column])
    words = pa.array([*PLACEHOLDERS, *(word.strip().lower() for word in anonymous.split(","))])
    lower = pc.utf8_lower(values)
    nobody = mask(pc.is_in(without_zeros(lower) if anonymous else lower, without_zeros(words)))
    if (na := mask(pc.equal(lower, "na"))).any():
        rows = np.bincount(codes)
        nobody |= na & (rows > rows[~na & ~nobody].max(initial=0))
    table.check_ids(column, codes, values)
    codes[nobody[codes]] = -1
    return Ids(codes, values)


def number(users: Ids, visits: Ids, lists: Ids | None) -> Owners:
    """A session without a user is a user of its own. A row without a list is a list of its own."""
    user, codes = _factorize(np.where(users.codes < 0, len(users.values) + visits.codes, users.codes))
    visitors = pc.binary_join_element_wise("session", visits.values, " ")
    user_ids = pa.concat_arrays([users.values, visitors]).take(codes).to_pylist()
    session, shown = _factorize(user.astype(np.int64) * (len(visits.values) + 1) + visits.codes)[0], None
    if lists is not None:
        within = session.astype(np.int64) * len(lists.values) + lists.codes
        shown = _factorize(np.where(lists.codes < 0, -1 - np.arange(len(user)), within))[0]
    return Owners(user, session, shown, user_ids)


def _factorize(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, values = pd.factorize(keys, size_hint=1 << 16)
    return codes.astype(np.int32), values


def in_order(owners: Owners, time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows by user, start of session and start of list. `time` holds ranks.

    Order among equal times is an artefact of the export, so it is shuffled. A list keeps the file's order.
    """

    def by_start(group: np.ndarray | None) -> np.ndarray:
        start = time
        if group is not None:
            start = np.full(group.max() + 1, len(time), np.int32)
            np.minimum.at(start, group, time)
        shuffled = rng.permutation(len(start)).astype(np.int32)
        return shuffled[_stable_order(start[shuffled])]

    rows = by_start(owners.shown)
    if owners.shown is not None:
        rows = _stable_order(_places(rows)[owners.shown])
    sessions = by_start(owners.session)
    user = np.empty(len(sessions), np.int32)
    user[owners.session] = owners.user
    sessions = sessions[_stable_order(user[sessions])]
    return rows[_stable_order(_places(sessions)[owners.session[rows]])]


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of int32 keys. Sorting each key with its position in one int64 is several times as fast."""
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    return packed.astype(np.int32)


def _places(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places
