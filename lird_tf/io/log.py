"""A table of events becomes arrays, ordered by user, session and time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.config import EXAMPLE_LOG, Config
from lird_tf.errors import InputError, listing
from lird_tf.io import example, feedback, files, items, owners, shown, times, where
from lird_tf.io.owners import Ids
from lird_tf.io.roles import Roles, find_roles
from lird_tf.io.table import Table, distinct, frame_table, matches, read_table
from lird_tf.randomness import generator
from lird_tf.rewards import Rewards


class Events(NamedTuple):
    """One entry an event. Users, sessions and shown lists are contiguous, and their numbers rise."""

    user: np.ndarray
    session: np.ndarray
    shown: np.ndarray  # The list that the event was shown in. Without a list column, the session.
    item: np.ndarray  # Rows count from 1, because row 0 is padding.
    level: np.ndarray  # 0 is a skip.
    time: np.ndarray  # The share of the log that came before, from 0 to 1.


@dataclass(frozen=True)
class Log:
    events: Events
    item_ids: list[str]  # By row, so the first is "".
    names: list[str]  # By row. An item without a name goes by its id.
    user_ids: list[str]  # By number. A visitor without an id is "session ID".
    has_sessions: bool
    summary: str
    rewards: str  # The text of --rewards that gives these levels.
    seconds: np.ndarray | None  # By event, since the epoch.

    @property
    def has_skips(self) -> bool:
        return bool((self.events.level == 0).any())

    @property
    def has_impressions(self) -> bool:
        """Whether it tells what was shown and passed over. A low rating is a skip, but of an item the user chose."""
        return self.has_skips and not Rewards.parse(self.rewards).thresholds


class _Rows(NamedTuple):
    """The rows that are used."""

    users: Ids
    visits: Ids
    level: np.ndarray
    rewards: str
    summary: str


def read_log(config: Config, frame: pd.DataFrame | None = None) -> Log:
    """Reads the frame or, without one, `config.log`."""
    if frame is not None:
        return _parse(frame_table(frame), config)
    if config.log == EXAMPLE_LOG:
        return _parse(frame_table(example.groceries(), EXAMPLE_LOG), config, f"{example.CREDIT}\n")
    return _parse(read_table(config.log, config), config)


def _parse(table: Table, config: Config, credit: str = "") -> Log:
    roles = find_roles(table, config)
    columns = roles.columns
    for column in roles.unused:
        table.release(column)
    users, visits, level, rewards, summary = _select(table, roles, config)
    seconds, time = None, np.arange(len(table), dtype=np.int32)
    if roles.times:
        seconds, time = times.read_times(table, roles.times, config.time_format)
    lists = owners.read_owner(table, columns["list"]) if "list" in columns else None
    row: np.ndarray | slice = slice(None)
    if "shown" in columns:
        row, item, taken, values, added = shown.unfold(table, columns["item"], columns["shown"])
        level = np.where(taken, level[row], np.int8(0))
        summary += f" Shown lists make {len(item):,} events; {added:,} taken items were not in their list and end it."
        if (wrong := matches(values, r"^\d[.,]\d+[eE]\+\d\d$")[item]).any():
            text = "a spreadsheet has rounded an id in {} or in the item beside it; export the ids again as text"
            raise table.mistake(np.bincount(row[wrong], minlength=len(table)) > 0, columns["shown"], text)
    else:
        item, values = distinct(table.columns[columns["item"]])
        table.check_ids(columns["item"], item, values)
    item, item_ids = _catalogue(item, values, table.source)
    names = items.read_names(config, item_ids, items.logged_names(table, roles, config))
    for column in range(len(table.columns)):
        table.release(column)

    owner = owners.number(users, visits, lists)
    if isinstance(row, np.ndarray):
        owner = owners.Owners(owner.user[row], owner.session[row], row, owner.user_ids)
    time = times.ranks(time[row])
    order = owners.in_order(owner, time, generator(config.seed, "ties"))
    session = _renumber(owner.session[order])
    events = Events(
        user=owner.user[order],
        session=session,
        shown=session if owner.shown is None else _renumber(owner.shown[order]),
        item=item[order],
        level=level[order],
        time=time[order] / len(order),
    )
    summary = (
        f"{credit}{summary} {len(owner.user_ids):,} users, {session[-1] + 1:,} sessions, {len(item_ids) - 1:,} items, "
        f"{(level == 0).sum():,} skips. {roles.summary}"
        + (f" Rewards: {rewards}." if "feedback" in columns else "")
        + _doubts(users, item_ids)
    )
    seconds = None if seconds is None else seconds[row][order]
    return Log(events, item_ids, names, owner.user_ids, "session" in columns, summary, rewards, seconds)


def _select(table: Table, roles: Roles, config: Config) -> _Rows:
    """Drops the rows that are no events from the table, and says why."""
    columns, read, left_out = roles.columns, len(table), []

    def drop(rows: np.ndarray, why: str, always_told: bool = False) -> None:
        if (count := table.drop(rows)) or always_told:
            left_out.append(f"; left out {count:,} {why}")
        if not len(table):
            raise InputError(f"{table.source} has no row to use: read {read:,}{''.join(left_out)}")

    item, owner = columns["item"], columns.get("user", columns.get("session", 0))
    drop(table.equals(item, table.names[item]) & table.equals(owner, table.names[owner]), "that repeat the header")
    for condition in where.parse(config.where):
        drop(~where.passes(table, condition), f"by --where {str(condition)!r}", always_told=True)
    nothing_shown = ~matches(table.columns[columns["shown"]], r"[^|\s\p{Z}]") if "shown" in columns else True
    drop(table.equals(item, "") & nothing_shown, "without an item")

    # The arrays are cut to the remaining rows together, so each row is counted for its first fault.
    users = owners.read_owner(table, columns.get("user"), config.anonymous)
    visits = owners.read_owner(table, columns.get("session"))
    sign = feedback.read_quantities(table, columns["quantity"]) if "quantity" in columns else np.ones(len(table), "i1")
    keep = (users.codes >= 0) | (visits.codes >= 0)
    drop(~keep, "without a user or session")
    drop(sign[keep] < 0, "with a negative quantity")
    keep &= sign >= 0
    level, rewards = feedback.read_levels(table, columns.get("feedback"), config)
    # Exports give a view the quantity 0, and it is a view all the same.
    unbought = (sign[keep] == 0) & (level == len(Rewards.parse(rewards).values) - 1 if "feedback" in columns else True)
    drop(unbought, "with a quantity of 0")
    keep[keep] = ~unbought
    users, visits = Ids(users.codes[keep], users.values), Ids(visits.codes[keep], visits.values)
    summary = f"Read {read:,} rows and used {len(table):,}{''.join(left_out)}."
    if "user" in columns and (anonymous := (users.codes < 0).sum()):
        summary += f" Took {anonymous:,} rows as anonymous, with each session as one visitor."
    return _Rows(users, visits, level[~unbought], rewards, summary)


def _catalogue(codes: np.ndarray, values: pa.Array, source: str) -> tuple[np.ndarray, list[str]]:
    """Gives the items rows in the order of their ids."""
    present = np.flatnonzero(np.bincount(codes))
    if len(present) > files.MOST_ITEMS:
        raise InputError(
            f"{source} has {len(present):,} items and the limit is {files.MOST_ITEMS:,}; "
            "check --item_col, or keep fewer by --where"
        )
    order = present[pc.sort_indices(values.take(present)).to_numpy()]
    rows = np.zeros(len(values), np.int32)
    rows[order] = np.arange(1, len(order) + 1)
    return rows[codes], ["", *values.take(order).to_pylist()]


def _renumber(ids: np.ndarray) -> np.ndarray:
    return np.cumsum(np.diff(ids, prepend=ids[0]) != 0, dtype=np.int32)


def _doubts(users: Ids, item_ids: list[str]) -> str:
    """What is read as it stands but is more likely a fault of the export."""
    text, rows = "", np.bincount(users.codes + 1)[1:]
    if len(rows) > 100 and rows.max() > rows.sum() / 5:
        busiest = listing([users.values[rows.argmax()].as_py()])
        text += f" The user {busiest} has {rows.max():,} rows; if it stands for nobody, add it to --anonymous."
    for kind, ids in (("users", users.values), ("items", pa.array(item_ids))):
        short = pc.utf8_slice_codeunits(ids.filter(pc.ends_with(ids, ".0")), 0, -2)
        if twins := short.filter(pc.is_in(short, ids))[:1].to_pylist():
            text += f" {listing([twins[0], twins[0] + '.0'])} count as two {kind}; if they are one, spell them alike."
    return text
