"""Asks about a column that looks as if it had another role than it got."""

import re

import numpy as np

from lird_tf.config import Config
from lird_tf.errors import InputError, listing
from lird_tf.io.feedback import NO, YES
from lird_tf.io.sample import Sample
from lird_tf.io.table import numbers
from lird_tf.io.visits import clock
from lird_tf.rewards import usual_reward

_ACTION = re.compile("(?i)click|like|purchased|bought|conver|rating|score|stars|reward|label|target")
_ITEM = re.compile("(?i)(product|item|article|variant).*(id|code|number|key)$|sku")
_VISITOR = re.compile("(?i)(user|anon|device|cookie|visitor|client|guest).*id$")


def check_item(sample: Sample, item: int, has_shown: bool) -> None:
    table, name = sample.table, sample.table.names[item]
    if sample.share(item, r"^\[?\{.*:") > 0.5:
        raise InputError(
            f"{table.source}: the column {name!r} holds records, not ids; flatten them to one item a row, "
            f"by UNNEST in SQL or pandas.json_normalize, and name the column of ids with --item_col"
        )
    if not has_shown and sample.holds_lists(item):
        raise InputError(
            f"{table.source}: the column {name!r} holds whole lists, as in {listing(sample.values(item)[:1])}; give "
            "each item a row with its own feedback, or name the shown list by --shown_col and the taken by --item_col"
        )


def check_unused(sample: Sample, at: int, found: dict[str, list[int]], config: Config) -> None:
    """A role that has its flag is not asked about."""
    name, (item,), owners = sample.table.names[at], found["item"], [*found["user"], *found["session"]]

    def ask(what: str, role: str, otherwise: str) -> InputError:
        cells = listing(sample.values(at)[:5])
        return InputError(
            f"{sample.table.source}: the column {name!r} holds {cells}, which looks like {what}; "
            f"set --{role}_col={name!r}, or {otherwise}"
        )

    def instead(role: str, meaning: str = "") -> str:
        used = ",".join(sample.table.names[column] for column in found[role])
        return f"--{role}_col={used!r} to keep that column" if used else f"--{role}_col=none {meaning}"

    if not config.shown_col and not found["shown"] and sample.is_shown_list(at, item):
        raise ask("a shown list", "shown", "--shown_col=none to learn nothing from it")
    is_item = not config.item_col and _ITEM.search(name)
    if is_item and len(sample.values(item)) == len(sample.table) > 1.5 * len(sample.values(at)):
        raise ask("an item, unlike the item column, in which no id comes twice", "item", instead("item"))
    is_visitor = not config.user_col and not found["session"] and _VISITOR.search(name)
    if is_visitor and (sample.filled(at) & ~sample.filled(owners[0])).mean() > 0.1:
        raise ask("a user where the user column is blank", "user", instead("user"))
    keys = found["list"] or found["time"]
    has_lists = keys and (found["feedback"] or found["list"]) and not found["shown"]
    if has_lists and not config.position_col and not found["position"] and sample.is_position(at, owners + keys, item):
        raise ask("a position in a list", "position", "--position_col=none to follow the order of the rows")
    lacks_feedback = not found["shown"] and all(len(sample.values(column)) < 2 for column in found["feedback"])
    if not config.feedback_col and lacks_feedback and _is_feedback(sample, at, [*owners, item]):
        raise ask("feedback", "feedback", instead("feedback", "to take every row for a click"))
    if not config.time_col and found["time"] and sample.looks_like_time(at):
        seconds = sample.seconds(found["time"], config.time_format)
        is_attribute = any(sample.repeats_within(at, group) > 0.9 for group in (*found["user"], item))
        if seconds is not None and clock(np.nan_to_num(seconds)) is None and not is_attribute:
            raise ask("a date, unlike the time column", "time", instead("time"))


def _is_feedback(sample: Sample, at: int, groups: list[int]) -> bool:
    """Usual words; or yes and no, or grades that lean high as ratings do, which belong to neither user nor item."""
    values = sample.values(at)
    if not 2 <= len(values) <= 20:
        return False
    if sum(usual_reward(value) is not None for value in values.to_pylist()) > max(1, len(values) / 2):
        return True
    is_binary, amounts = sample.share(at, f"{YES}|{NO}") == 1, numbers(sample.table.columns[at])[sample.filled(at)]
    if _ACTION.search(sample.table.names[at]) and not sample.repeats_within(at, groups[-1]) > 0.99:
        return is_binary or bool(np.isfinite(amounts).all())
    is_stars = np.isin(amounts, np.arange(1, 11) / 2).all() and amounts.max() == 5 and amounts.mean() > 2.75
    return bool(is_binary or is_stars) and sample.is_of_events(at, groups)
