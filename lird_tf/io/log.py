"""A table of events becomes arrays, ordered by user, session and time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.config import EXAMPLE_LOG, Config
from lird_tf.errors import InputError, listing
from lird_tf.io import example, files, items, kind, lists, owners, responses, shown, times, visits
from lird_tf.io.kind import Kind
from lird_tf.io.owners import Ids
from lird_tf.io.roles import Roles, find_roles
from lird_tf.io.rows import NO_LIST, Rows, changes, group_minimum, order_by, run_numbers
from lird_tf.io.selection import select
from lird_tf.io.table import Table, distinct, frame_table, read_table
from lird_tf.randomness import generator


class Events(NamedTuple):
    """One entry an event. Users, sessions and shown lists are contiguous, and their numbers rise."""

    user: np.ndarray
    session: np.ndarray
    shown: np.ndarray  # The list that the event was shown in, or NO_LIST. In a log without lists, the session.
    item: np.ndarray  # Rows count from 1, because row 0 is padding.
    level: np.ndarray  # 0 is a skip.
    time: np.ndarray  # The share of the log that came before, from 0 to 1.

    @property
    def organic(self) -> np.ndarray:
        """Marks the positives that users found alone. They belong to a history, and to no shown list."""
        return self.shown == NO_LIST


@dataclass(frozen=True)
class Log:
    events: Events
    item_ids: list[str]  # By row, so the first is "".
    names: list[str]  # By row. An item without a name goes by its id.
    user_ids: list[str]  # By number. A visitor without an id is "session ID".
    kind: Kind
    has_sessions: bool  # Whether the log names them. Pauses may part a log of impressions all the same.
    summary: str
    rewards: str  # The text of --rewards that gives these levels.
    seconds: np.ndarray | None  # By event, since the epoch.

    @property
    def has_skips(self) -> bool:
        return self.kind != Kind.POSITIVES

    @property
    def has_impressions(self) -> bool:
        """Whether it tells what was shown and passed over. A low rating is a skip, but of an item the user chose."""
        return self.kind == Kind.IMPRESSIONS

    @property
    def taken(self) -> np.ndarray:
        """Marks the events that `--repeats=never` bars: the positives, and what was rated low."""
        return (self.events.level > 0) | (not self.has_impressions)

    def items_by_user(self, marked: np.ndarray) -> list[np.ndarray]:
        """The item rows of each user's marked events, oldest first."""
        counts = np.bincount(self.events.user[marked], minlength=len(self.user_ids))
        return np.split(self.events.item[marked], np.cumsum(counts)[:-1])


def read_log(config: Config, frame: pd.DataFrame | None = None) -> Log:
    """Reads the frame or, without one, `config.log`."""
    try:
        if frame is not None:
            return _parse(frame_table(frame), config)
        if config.log == EXAMPLE_LOG:
            return _parse(frame_table(example.groceries(), EXAMPLE_LOG), config, f"{example.CREDIT}\n")
        return _parse(read_table(config.log, config), config)
    except MemoryError:
        raise InputError(f"the log does not fit in memory; {files.SMALLER}, or fewer columns") from None


def _parse(table: Table, config: Config, credit: str = "") -> Log:
    roles = find_roles(table, config)
    columns = roles.columns
    for column in roles.unused:
        table.release(column)
    users, sessions, feedback, summary = select(table, roles, config)
    user, session, user_ids = owners.number(users, sessions)
    item, values = distinct(table.columns[columns["item"]])
    table.check_ids(columns["item"], item, values)
    rows = Rows(user, session, item, feedback.level, time=np.arange(len(table), dtype=np.int32))
    rows = _with_times_and_lists(rows, table, roles, config)
    if "shown" in columns:
        rows, values = shown.unfold(table, rows, columns["item"], columns["shown"])
    logged_names = items.logged_names(table, roles)
    for column in range(len(table.columns)):
        table.release(column)

    log_kind = kind.decide(rows, feedback.rated and "shown" not in columns, config.log_kind)
    if log_kind == Kind.POSITIVES and not feedback.rated and not rows.level.all():
        summary += f" Left out {(rows.level == 0).sum():,} skips; --log_kind=impressions would learn from them."
        rows = rows.take(rows.level > 0)
    if rows.shown is not None and "shown" not in columns:
        displayed = (rows.level == 0) | (log_kind != Kind.IMPRESSIONS)
        rows = rows._replace(shown=lists.by_id(rows, rows.shown, displayed))
    if log_kind == Kind.IMPRESSIONS:
        count, rows = len(rows.item), responses.join(rows, feedback.says_shown or "shown" in columns)
        if (joined := count - len(rows.item)) and "shown" not in columns:
            summary += f" Joined {joined:,} clicks, orders or repeated rows to their impressions."
        if "session" not in columns:
            rows = rows._replace(session=visits.by_pause(rows))

    item, item_ids = _item_rows(rows, values, table.source)
    names = items.read_names(config, item_ids, logged_names)
    rows = owners.in_order(rows._replace(item=item), generator(config.seed, "ties"))
    events, user_ids = _events(rows), [user_ids[user] for user in rows.user[changes(rows.user)].tolist()]
    summary = (
        f"{credit}{summary} A log of {log_kind}: {len(item):,} events, {len(user_ids):,} users, "
        f"{events.session[-1] + 1:,} sessions, {len(item_ids) - 1:,} items, {(events.level == 0).sum():,} skips"
        + (f", {events.organic.sum():,} positives that answer no impression" if events.organic.any() else "")
        + f". {roles.summary}"
        + (f" Rewards: {feedback.rewards}." if "feedback" in columns else "")
        + _doubts(users, item_ids)
    )
    has_sessions = "session" in columns
    return Log(events, item_ids, names, user_ids, log_kind, has_sessions, summary, feedback.rewards, rows.seconds)


def _with_times_and_lists(rows: Rows, table: Table, roles: Roles, config: Config) -> Rows:
    if roles.times:
        seconds, key = times.read_times(table, roles.times, config.time_format)
        rows = rows._replace(time=times.ranks(key), seconds=seconds)
    if "list" in roles.columns:
        rows = rows._replace(shown=owners.read_owner(table, roles.columns["list"]).codes)
    if "position" in roles.columns:
        rows = rows._replace(position=lists.read_positions(table, roles.columns["position"]))
    return rows


def _events(rows: Rows) -> Events:
    """Numbers the users, sessions and lists of ordered rows from 0."""
    session = run_numbers(changes(rows.session))
    listed = slice(None) if rows.organic is None else ~rows.organic
    shown = np.full(len(session), NO_LIST, np.int32)
    shown[listed] = run_numbers(changes((session if rows.shown is None else rows.shown)[listed]))
    at_once = np.bincount(rows.time)
    time = ((np.cumsum(at_once) - at_once) / len(session))[rows.time]
    return Events(run_numbers(changes(rows.user)), session, shown, rows.item, rows.level, time)


def _item_rows(rows: Rows, values: pa.Array, source: str) -> tuple[np.ndarray, list[str]]:
    """Numbers the items by their first event and then by id, so that later events move no item."""
    present = np.flatnonzero(np.bincount(rows.item))
    if len(present) > files.MOST_ITEMS:
        raise InputError(
            f"{source} has {len(present):,} items and the limit is {files.MOST_ITEMS:,}; "
            "check --item_col, or keep fewer by --where"
        )
    order = present[pc.sort_indices(values.take(present)).to_numpy()]
    order = order[order_by(group_minimum(rows.item, rows.time)[order])]
    numbers = np.zeros(len(values), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers[rows.item], ["", *values.take(order).to_pylist()]


def _doubts(users: Ids, item_ids: list[str]) -> str:
    """What is read as it stands but is more likely a fault of the export."""
    text, rows = "", np.bincount(users.codes + 1)[1:]
    if len(rows) > 100 and rows.max() > rows.sum() / 5:
        busiest = listing([users.values[rows.argmax()].as_py()])
        text += f" The user {busiest} has {rows.max():,} rows; if it stands for nobody, add it to --anonymous."
    for what, ids in (("users", users.values), ("items", pa.array(item_ids))):
        short = pc.utf8_slice_codeunits(ids.filter(pc.ends_with(ids, ".0")), 0, -2)
        if twins := short.filter(pc.is_in(short, ids))[:1].to_pylist():
            text += f" {listing([twins[0], twins[0] + '.0'])} count as two {what}; if they are one, spell them alike."
    return text
