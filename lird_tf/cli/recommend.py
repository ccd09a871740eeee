"""`--mode=recommend`. Files and ids are checked before TensorFlow loads."""

import csv
import difflib
import io
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lird_tf.cli.later_log import later_settings
from lird_tf.cli.output import Output
from lird_tf.errors import InputError, listing
from lird_tf.flags import Command
from lird_tf.io.items import read_ids
from lird_tf.io.log import Log, read_log
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder

if TYPE_CHECKING:
    from lird_tf.serving.recommender import Recommendation


def recommend_command(command: Command) -> None:
    folder, options = RunFolder(command.run_dir), command.options
    config, output = command.reading(folder.trained()), Output.of(options)
    folder.check_policy(options.policy)
    if {"user", "history"} <= command.given:
        raise InputError("give --user or --history, not both")
    available = read_ids(options.available, config) if "available" in command.given else None
    if "history" in command.given:
        users, ids = [""], _cells(options.history)
        histories, disliked = [np.arange(len(ids))], [np.arange(0)]
    else:
        log = read_log(later_settings(command, folder)) if "log" in command.given else kept_log.read(folder)
        chosen = _user(log, options.user) if "user" in command.given else slice(None)
        users, ids, positive = log.user_ids[chosen], log.item_ids, log.events.level > 0
        histories = log.items_by_user(positive)[chosen]
        disliked = log.items_by_user(log.taken & ~positive & (config.repeats == "never"))[chosen]
        if "log" in command.given:
            print(log.summary, file=sys.stderr)

    from lird_tf.serving.recommender import Recommender

    model = Recommender.load(folder.path, options.policy)
    if available is not None and not any(model.rows(available)):
        raise InputError(f"{options.available} has no item of the run, whose ids look like {listing(model.names, 3)}")
    rows, excluded = np.array(model.rows(ids), np.int32), model.rows(_cells(options.exclude))
    barred = [[*excluded, *rows[some]] for some in disliked]
    found = model.rank_rows([rows[history] for history in histories], barred, available)
    for count, what in ((sum(one.unknown for one in found), "histories"), (excluded.count(0), "--exclude")):
        if count:
            print(
                f"Skipped {count:,} unknown items in {what}; ids look like {listing(model.names, 3)}.", file=sys.stderr
            )

    _write(output, list(zip(users, found, strict=True)), model.names)
    if output.path:
        print(f"Wrote {len(users):,} lists to {output.path}.", file=sys.stderr)


def _write(output: Output, lists: list[tuple[str, "Recommendation"]], names: dict[str, str]) -> None:
    """JSON Lines has a row for each user, and the other forms one for each item."""

    def ranked(found: "Recommendation") -> Iterator[tuple[int, str, str, float]]:
        for rank, (item, score) in enumerate(zip(found.items, found.scores, strict=True), 1):
            yield rank, item, names[item], round(score, 4)

    def lines() -> Iterator[str]:
        for user, found in lists:
            yield f"For {user or 'this history'}{'' if found.items else ': no item is allowed'}"
            for rank, item, name, score in ranked(found):
                yield f"{rank:4} {score:8.3f}  {item}{'' if name == item else f'  {name}'}"

    if output.form == "table":
        output.write_lines(lines())
    elif output.form == "jsonl":
        nested = [
            (user, [{"item": item, "name": name, "score": score} for _, item, name, score in ranked(one)], one.unknown)
            for user, one in lists
        ]
        output.write(pd.DataFrame(nested, columns=["user", "items", "unknown"]))
    else:
        rows = [(user, *row) for user, found in lists for row in ranked(found)]
        output.write(pd.DataFrame(rows, columns=["user", "rank", "item", "name", "score"]))


def _cells(row: str) -> list[str]:
    return [cell for cells in csv.reader(io.StringIO(row), skipinitialspace=True) for cell in cells if cell.strip()]


def _user(log: Log, user: str) -> slice:
    if (user := user.strip()) not in log.user_ids:
        alike = [known for known in log.user_ids if user in known] or [
            known for known in log.user_ids if user[:3] in known
        ]
        close = difflib.get_close_matches(user, alike[:5000], 3)
        raise InputError(
            f"the log has no user {user!r}; its users are spelled like {listing(close or log.user_ids[:3])}"
        )
    at = log.user_ids.index(user)
    return slice(at, at + 1)
