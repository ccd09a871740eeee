"""Leaves out the rows that are no events, and says why."""

from typing import NamedTuple

import numpy as np

from lird_tf.config import Config
from lird_tf.errors import InputError
from lird_tf.io import feedback, owners, shown, where
from lird_tf.io.feedback import Feedback
from lird_tf.io.owners import Ids
from lird_tf.io.roles import Roles
from lird_tf.io.table import Table, is_placeholder, matches
from lird_tf.rewards import Rewards


class Selection(NamedTuple):
    """The rows that are used."""

    users: Ids
    sessions: Ids
    feedback: Feedback
    summary: str


def select(table: Table, roles: Roles, config: Config) -> Selection:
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
    nothing_shown = ~matches(table.columns[columns["shown"]], shown.FILLED) if "shown" in columns else True
    drop(is_placeholder(table.columns[item]) & nothing_shown, "without an item")

    # The arrays are cut to the remaining rows together, so each row is counted for its first fault.
    users = owners.read_owner(table, columns.get("user"), config.anonymous)
    sessions = owners.read_owner(table, columns.get("session"))
    sign = feedback.read_quantities(table, columns["quantity"]) if "quantity" in columns else np.ones(len(table), "i1")
    keep = (users.codes >= 0) | (sessions.codes >= 0)
    drop(~keep, "without a user or session")
    drop(sign[keep] < 0, "with a negative quantity")
    keep &= sign >= 0
    given = feedback.read_levels(table, columns.get("feedback"), config)
    # Exports give a view the quantity 0, and it is a view all the same.
    highest = len(Rewards.parse(given.rewards).values) - 1
    unbought = (sign[keep] == 0) & (given.level == highest if "feedback" in columns else True)
    drop(unbought, "with a quantity of 0")
    keep[keep] = ~unbought
    users, sessions = Ids(users.codes[keep], users.values), Ids(sessions.codes[keep], sessions.values)
    summary = f"Read {read:,} rows and used {len(table):,}{''.join(left_out)}."
    if "user" in columns and (anonymous := (users.codes < 0).sum()):
        summary += f" Took {anonymous:,} rows as anonymous, with each session as one visitor."
    return Selection(users, sessions, given._replace(level=given.level[~unbought]), summary)
