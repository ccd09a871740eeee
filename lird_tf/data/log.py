"""A table of events becomes arrays, ordered by user, session and time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from lird_tf.config import Config
from lird_tf.data.table import Table
from lird_tf.errors import InputError, listing
from lird_tf.randomness import generator
from lird_tf.rewards import Rewards

ANONYMOUS = ("", "na", "n/a", "nan", "null", "none")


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
    has_sessions: bool
    summary: str

    @property
    def has_skips(self) -> bool:
        return bool((self.events.level == 0).any())


def parse_log(table: Table, config: Config) -> Log:
    roles = ("user", "item", "time", "feedback", "session", "list")
    found = {role: table.find(role, getattr(config, f"{role}_col")) for role in roles}
    columns = {role: column for role, column in found.items() if column is not None}
    if "item" not in columns:
        raise table.missing("item", "name it with --item_col")
    if "user" not in columns and "session" not in columns:
        raise table.missing("user", "name it with --user_col, or a column of visits with --session_col")
    if config.time_format and "time" not in columns:
        raise table.missing("time", "name it with --time_col, or drop --time_format")
    if config.rewards != Config.rewards and "feedback" not in columns:
        raise table.missing("feedback", "name it with --feedback_col, or drop --rewards")

    blank = pd.Series("", table.cells.index, dtype=str)
    no_item = columns["item"] == ""
    no_owner = ~no_item & (columns.get("user", blank) == "") & (columns.get("session", blank) == "")
    used = {role: column[~(no_item | no_owner)] for role, column in columns.items()}
    if used["item"].empty:
        raise InputError(f"{table.source} has no row with an item and a user or session")

    count = len(used["item"])
    item, item_ids = pd.factorize(used["item"], sort=True)
    level = _levels(used["feedback"], config, table.source) if "feedback" in used else np.ones(count, np.int8)
    time = _times(used["time"], config, table.source) if "time" in used else np.arange(count)
    user, session, shown = _owners(used)
    order = _order(user, session, shown, time, generator(config.seed, "ties"))
    events = Events(
        user=_renumber(user[order]),
        session=_renumber(session[order]),
        shown=_renumber((shown if "list" in used else session)[order]),
        item=(item[order] + 1).astype(np.int32),
        level=level[order],
        time=np.searchsorted(np.sort(time), time[order]) / count,
    )
    left_out = {"without an item": no_item.sum(), "without a user or session": no_owner.sum()}
    unused = [name for name in table.cells.columns if name not in {column.name for column in columns.values()}]
    summary = (
        f"Read {len(blank):,} rows and used {count:,}"
        + "".join(f"; left out {rows:,} {why}" for why, rows in left_out.items() if rows)
        + f". {events.user[-1] + 1:,} users, {events.session[-1] + 1:,} sessions, {len(item_ids):,} items, "
        + f"{(level == 0).sum():,} skips. Columns: "
        + ", ".join(f"{role}={column.name!r}" for role, column in columns.items())
        + (f"; not used: {listing(unused)}." if unused else ".")
    )
    return Log(events, ["", *item_ids], "session" in used, summary)


def _owners(columns: dict[str, pd.Series]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Numbers the users, sessions and lists. A session's id counts within its user, a list's within its session."""
    blank = pd.Series("", columns["item"].index, dtype=str)
    users, sessions, lists = (columns.get(role, blank) for role in ("user", "session", "list"))
    visit = pd.factorize(sessions)[0]
    anonymous = users.str.lower().isin(ANONYMOUS) & (sessions != "")
    user = pd.factorize(np.where(anonymous, -1 - visit, pd.factorize(users)[0]))[0]
    session = pd.factorize(user * len(user) + visit)[0]
    alone = -1 - np.arange(len(user))
    shown = pd.factorize(np.where(lists == "", alone, session * len(user) + pd.factorize(lists)[0]))[0]
    return user, session, shown


def _order(
    user: np.ndarray, session: np.ndarray, shown: np.ndarray, time: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Order among equal times is an artefact of the export, so it is shuffled. A list keeps the file's order."""

    def rank(group: np.ndarray) -> np.ndarray:
        start = pd.Series(time).groupby(group).min().to_numpy()
        shuffled = rng.permutation(len(start))
        ranks = np.empty(len(start), np.int64)
        ranks[shuffled[np.argsort(start[shuffled], kind="stable")]] = np.arange(len(start))
        return ranks[group]

    return np.lexsort((rank(shown), rank(session), user))


def _renumber(ids: np.ndarray) -> np.ndarray:
    return np.cumsum(np.diff(ids, prepend=ids[0]) != 0, dtype=np.int32)


def _levels(column: pd.Series, config: Config, source: str) -> np.ndarray:
    rewards = Rewards.parse(config.rewards)
    codes, values = pd.factorize(column, sort=True)
    levels = [rewards.level(value) for value in values]
    if None in levels:
        unknown = values[levels.index(None)]
        raise InputError(
            f"{source}, row {(column == unknown).idxmax()}: --rewards gives no reward to {unknown!r}. The column "
            f"{column.name!r} holds {listing(values)}; "
            "give each one, as in --rewards=view:1,buy:5 or, for ratings, 4+:1,5+:5"
        )
    return np.array(levels, np.int8)[codes]


def _times(column: pd.Series, config: Config, source: str) -> np.ndarray:
    """Returns numbers that sort as the times do. Their unit does not matter."""
    codes, values = pd.factorize(column)
    layout = config.time_format or "ISO8601"
    if not config.time_format and np.isfinite(pd.to_numeric(values[:1], errors="coerce")[0]):
        times = pd.to_numeric(values, errors="coerce").to_numpy()
        bad = ~np.isfinite(times)
    else:
        if config.time_format and "%y" not in layout.lower():  # A leap year, so that 29 February is a date.
            values, layout = "2000 " + values, "%Y " + layout
        try:
            dates = pd.to_datetime(values, format=layout, errors="coerce", utc=True)
        except ValueError:
            raise InputError(
                f"--time_format={config.time_format!r} is not a strptime format such as %d/%m/%Y"
            ) from None
        times, bad = dates.asi8, dates.isna()
    if bad.any():
        at = bad[codes].argmax()
        raise InputError(
            f"{source}, row {column.index[at]}: cannot read the time {column.iloc[at]!r}; "
            "correct it, or give the format, as in --time_format='%d/%m/%Y %H:%M'"
        )
    return times[codes]
