"""How a trained run reads a later `--log`: cleaned as its own was, but without its cut in time."""

import sys
from dataclasses import replace

from lird_tf.config import EXAMPLE_LOG, Config
from lird_tf.errors import printable
from lird_tf.flags import Command
from lird_tf.io import example, where
from lird_tf.io.log import read_log
from lird_tf.io.roles import find_roles
from lird_tf.io.table import frame_table, read_table
from lird_tf.io.where import Condition
from lird_tf.storage.folder import RunFolder

_UPPER_BOUNDS = ("<", "<=")


def later_settings(command: Command, folder: RunFolder) -> Config:
    """Says which conditions apply. A `--where` that is given replaces the run's, and applies in full."""
    trained = folder.trained()
    config = command.reading(trained)
    if not trained.where:
        return config
    if "where" in command.given:
        note = f"Applying the given --where ({config.where}), in place of the run's ({trained.where})."
    else:
        conditions = where.parse(trained.where)
        cuts = _cuts(conditions, config, folder.read_json("log.json")["last_time"])
        kept = [one for one in conditions if one not in cuts]
        config = _only(kept, config)
        note = f"Of the run's --where, applying: {' and '.join(map(str, kept)) or 'nothing'}."
        note += f" Not applying its cut in time: {' and '.join(map(str, cuts))}." * bool(cuts)
    print(printable(note), file=sys.stderr, flush=True)
    return config


def _cuts(conditions: list[Condition], config: Config, last_time: float | None) -> list[Condition]:
    """Those that end or pick a period, by the time column or by another that rises with it, such as a week's number."""
    table = frame_table(example.groceries()) if config.log == EXAMPLE_LOG else read_table(config.log, config)
    times = find_roles(table, config).times
    on_time = [one for one in conditions if where.column_of(table, one) in times]
    del table
    cuts = [one for one in on_time if one.sign in (*_UPPER_BOUNDS, "==", "~")]
    bounds = [one for one in conditions if one.sign in _UPPER_BOUNDS and one not in on_time]
    for bound in bounds if times and last_time is not None else ():
        others = [one for one in conditions if one not in (*cuts, bound)]
        without, within = (read_log(_only(some, config)).seconds for some in (others, [*others, bound]))
        if without is not None and within is not None and (without <= last_time).sum() == len(within) < len(without):
            cuts.append(bound)  # It leaves out all that is new, and nothing else.
    return cuts


def _only(conditions: list[Condition], config: Config) -> Config:
    def quoted(text: str) -> str:
        return next((mark + text + mark for mark in "'\"`" if mark not in text), text)

    return replace(
        config, where=" and ".join(f"{quoted(one.column)} {one.sign} {quoted(one.value)}" for one in conditions)
    )
