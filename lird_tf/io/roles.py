"""Which column of a log plays which role."""

from dataclasses import dataclass

import pyarrow.compute as pc

from lird_tf.config import Config
from lird_tf.errors import InputError, listing
from lird_tf.io import where
from lird_tf.io.names import DATE_AND_TIME, ROLES
from lird_tf.io.table import Table, matches
from lird_tf.rewards import USUAL, Rewards, usual_reward

SAMPLE = 10_000  # The rows that tell what a column holds.
_TIME = r"^(\d{4}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d|1\d{9}(\d{3})?$)"


@dataclass(frozen=True)
class Roles:
    columns: dict[str, int]
    times: list[int]
    unused: list[int]
    summary: str


def find_roles(table: Table, config: Config) -> Roles:
    """Flags come first, then usual names. The flag's value `none` says that no column has the role."""
    flags = {role: getattr(config, f"{role}_col") for role in ROLES}
    if config.items and table.named(config.name_col) is None:
        flags["name"] = ""
    found = {role: _flagged(table, role, name) for role, name in flags.items() if name}
    for role in (role for role in ROLES if role not in found):
        taken = tuple(at for columns in found.values() for at in columns)
        pairs = ([table.named(name) for name in pair] for pair in DATE_AND_TIME if role == "time")
        choices = (*pairs, [table.usual(role, taken)])
        found[role] = next(([at for at in ats if at is not None] for ats in choices if not {None, *taken} & {*ats}), [])
    # A column of impressions may as well count them.
    if found["shown"] and not flags["shown"] and not matches(table.columns[found["shown"][0]], r"\|").any():
        found["shown"] = []
    # Where only purchases have an order id, it does not part visits.
    if found["user"] and found["session"] and not flags["session"]:
        (at,) = found["session"]
        if "session" not in table.names[at].lower() and table.equals(at, "").sum() > len(table) / 10:
            found["session"] = []
    _check(table, config, found)

    used = {at for columns in found.values() for at in columns}
    used |= {where.column_of(table, condition) for condition in where.parse(config.where)}
    unused = [at for at in range(len(table.names)) if at not in used]
    summary = "Columns: " + ", ".join(
        f"{role}={','.join(table.names[at] for at in found[role])!r}" for role in ROLES if found[role]
    )
    named = [table.names[at] for at in unused if table.names[at]]
    summary += f"; not used: {listing(named, 30)}." if named else "."
    for at in unused:
        values, name = pc.unique(table.columns[at][:SAMPLE]), table.names[at]
        if not found["feedback"] and not flags["feedback"]:
            words = [value for value in values.to_pylist()[:20] if usual_reward(value) is not None]
            if len(words) > max(1, len(values) / 2):
                raise InputError(
                    f"{table.source}: the column {name!r} holds {listing(words)}, which looks like feedback; "
                    f"set --feedback_col={name!r}, or --feedback_col=none to take every row for a click"
                )
        if not found["time"] and not flags["time"] and len(values) > 1 and matches(values, _TIME).mean() > 0.9:
            summary += f" The file's order counts, but {name!r} looks like a time; if it is, name it with --time_col."
    return Roles({role: columns[0] for role, columns in found.items() if columns}, found["time"], unused, summary)


def _flagged(table: Table, role: str, flag: str) -> list[int]:
    whole = table.named(flag)
    if whole is None and flag.lower() == "none":
        return []
    columns = []
    for name in flag.split(",", 1) if whole is None and role == "time" else [flag]:
        if (at := table.named(name)) is None:
            raise table.missing(name, f"correct --{role}_col or, if the file has no header, give --columns")
        columns.append(at)
    return columns


def _check(table: Table, config: Config, found: dict[str, list[int]]) -> None:
    if not found["item"]:
        raise table.missing(
            "item", "name it with --item_col or, if the file has no header, name all columns, as in --columns=user,item"
        )
    if not found["user"] and not found["session"]:
        raise table.missing("user", "name it with --user_col, visits with --session_col, or all columns with --columns")
    if found["item"] in (found["user"], found["session"]):
        raise InputError(f"{table.source}: --item_col names the same column as --user_col or --session_col")
    if config.time_format and not found["time"]:
        raise table.missing("time", "name it with --time_col, or drop --time_format")
    rewards = Rewards.parse(config.rewards)
    if not found["feedback"] and rewards != Rewards.parse(USUAL) and not (found["shown"] and rewards.level("click")):
        raise table.missing("feedback", "name it with --feedback_col, or drop --rewards")
