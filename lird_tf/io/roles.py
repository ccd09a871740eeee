"""Which column of a log plays which role."""

from dataclasses import dataclass

from lird_tf.config import Config
from lird_tf.errors import InputError, listing
from lird_tf.io import questions, where
from lird_tf.io.names import DATE_AND_TIME, ROLES, plain, usual
from lird_tf.io.sample import Sample, same_times
from lird_tf.io.table import NUMBER, Table
from lird_tf.rewards import USUAL, Rewards, usual_reward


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
    sample = Sample(table)
    for role in (role for role in ROLES if role not in found):
        found[role] = _choose(sample, role, _candidates(table, role, found), found, config)
    _check(table, config, found)
    questions.check_item(sample, found["item"][0], bool(found["shown"]))

    used = {at for columns in found.values() for at in columns}
    used |= {where.column_of(table, condition) for condition in where.parse(config.where)}
    unused = [at for at in range(len(table.names)) if at not in used]
    summary = "Columns: " + ", ".join(
        f"{role}={','.join(table.names[at] for at in found[role])!r}" for role in ROLES if found[role]
    )
    named = [table.names[at] for at in unused if table.names[at]]
    summary += f"; not used: {listing(named, 30)}." if named else "."
    for at in unused:
        questions.check_unused(sample, at, found, config)
        if not found["time"] and not flags["time"] and sample.looks_like_time(at):
            name = table.names[at]
            summary += f" The file's order counts, but {name!r} looks like a time; if it is, name it with --time_col."
    return Roles({role: columns[0] for role, columns in found.items() if columns}, found["time"], unused, summary)


def _candidates(table: Table, role: str, found: dict[str, list[int]]) -> list[list[int]]:
    """The free columns that have one of the role's usual names, the best first."""
    taken, choices = {None, *(at for columns in found.values() for at in columns)}, []
    for names in (*(DATE_AND_TIME if role == "time" else ()), *([name] for name in usual(role))):
        columns = [table.named(name) for name in names]
        if not taken & {*columns}:
            choices.append([at for at in columns if at is not None])
            taken |= {*columns}
    return choices


def _choose(
    sample: Sample, role: str, choices: list[list[int]], found: dict[str, list[int]], config: Config
) -> list[int]:
    """The best of the columns whose cells suit the role. If they disagree, only the user can choose."""
    table = sample.table
    if role in ("shown", "position", "name", "session") or len(choices) > 1:
        suited = [columns for columns in choices if _suits(sample, role, columns, found, config)]
        # A column that a log can hardly do without is read all the same, so that the error names its cell.
        choices = suited or choices[: role in ("user", "item", "time", "feedback")]
    for rival in choices[1:] if role not in ("name", "quantity") else ():
        if role == "time":
            first, second = (sample.seconds(columns, config.time_format) for columns in (choices[0], rival))
            agree = first is None or (second is not None and same_times(first, second))
        else:
            agree = sample.agree(choices[0][0], rival[0])
        if not agree:
            one, other = (",".join(table.names[at] for at in columns) for columns in (choices[0], rival))
            raise InputError(
                f"{table.source}: {one!r} and {other!r} could each be the {role}, and they disagree; "
                f"set --{role}_col={one!r} or --{role}_col={other!r}"
            )
    return choices[0] if choices else []


def _suits(sample: Sample, role: str, columns: list[int], found: dict[str, list[int]], config: Config) -> bool:
    at, name = columns[0], plain(sample.table.names[columns[0]])
    match role:
        case "item":
            return name not in usual("name") and bool(sample.filled(at).any())
        case "time":  # A clock time alone is none.
            return sample.share(at, r"\d") > 0.5 and sample.share(at, r"^\d\d?:\d\d\S*( ?[AaPp][Mm])?$") < 0.5
        case "feedback":
            rewards, values = Rewards.parse(config.rewards), sample.values(at)[:100].to_pylist()
            known = any(rewards.level(value) is not None or usual_reward(value) is not None for value in values)
            return known or sample.share(at, f"(?i){NUMBER}|^(true|false)$") > 0.5
        case "session":  # Where only purchases have an order id, it does not part visits.
            return "session" in name or not found.get("user") or (~sample.filled(at)).sum() <= len(sample.table) / 10
        case "shown":  # A column of impressions may as well count them.
            return sample.share(at, r"\|") > 0
        case "position":  # It may be a job, or a place in a video.
            return sample.is_small_count(at)
        case "name":  # It may name the customer, the order or a review.
            owners, items = found["user"] or found["session"], found["item"]
            if not owners or not items:
                return False
            of_item, of_owner = sample.repeats_within(at, items[0]), sample.repeats_within(at, owners[0], items[0])
            return not (of_item < 0.5 or (of_owner > 0.5 and not of_item > of_owner))
    return bool(sample.filled(at).any())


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
