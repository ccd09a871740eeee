"""`--mode=recommend` and `--mode=export`. Files and ids are checked before TensorFlow loads."""

import csv
import difflib
import io
import sys
from pathlib import Path

import numpy as np

from lird_tf.cli import output
from lird_tf.errors import InputError, listing
from lird_tf.flags import Command
from lird_tf.io.items import read_ids
from lird_tf.io.log import Log, read_log
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder, whole_file

_FORMS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}


def recommend_command(command: Command) -> None:
    folder, options = RunFolder(command.run_dir), command.options
    config, target = command.reading(folder.trained()), _new(options.output)
    folder.check_policy(options.policy)
    if {"user", "history"} <= command.given:
        raise InputError("give --user or --history, not both")
    available = read_ids(options.available, config) if "available" in command.given else None
    if "history" in command.given:
        users, ids = [""], _cells(options.history)
        histories = [np.arange(len(ids))]
    else:
        log = read_log(config) if "log" in command.given else kept_log.read(folder)
        (users, histories), ids = _histories(log, options.user if "user" in command.given else None), log.item_ids
        if "log" in command.given:
            print(log.summary, file=sys.stderr)

    from lird_tf.serving.recommender import Recommender

    model = Recommender.load(folder.path, options.policy)
    if available is not None and not any(model.rows(available)):
        raise InputError(f"{options.available} has no item of the run, whose ids look like {listing(model.names, 3)}")
    rows, excluded = np.array(model.rows(ids), np.int32), model.rows(_cells(options.exclude))
    found = model.rank_rows([rows[history] for history in histories], [excluded] * len(users), available)
    for count, what in ((sum(one.unknown for one in found), "histories"), (excluded.count(0), "--exclude")):
        if count:
            print(
                f"Skipped {count:,} unknown items in {what}; ids look like {listing(model.names, 3)}.", file=sys.stderr
            )

    form = _FORMS.get(Path(options.output).suffix.lower(), "table") if options.format == "auto" else options.format
    if target is None:
        output.write(sys.stdout, form, zip(users, found, strict=True), model.names)
        return
    with whole_file(target) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        output.write(text, form, zip(users, found, strict=True), model.names)
        text.detach()
    print(f"Wrote {len(users):,} lists to {target}.", file=sys.stderr)


def export_command(command: Command) -> None:
    folder = RunFolder(command.run_dir)
    command.reading(folder.trained())
    folder.check_policy(command.options.policy)
    versions = [int(path.name) for path in folder.path.glob("export/*") if path.name.isdecimal()]
    target = _new(command.options.output) or folder.path / "export" / str(max(versions, default=0) + 1)

    from lird_tf.serving.export import export

    export(folder, command.options.policy, target)
    print(f"Exported to {target}.")


def _new(path: str) -> Path | None:
    if path and Path(path).expanduser().exists():
        raise InputError(f"{path} exists already; remove it, or give another --output")
    return Path(path).expanduser() if path else None


def _cells(row: str) -> list[str]:
    return [cell for cells in csv.reader(io.StringIO(row), skipinitialspace=True) for cell in cells if cell.strip()]


def _histories(log: Log, user: str | None) -> tuple[list[str], list[np.ndarray]]:
    """The ids and the positives of one user, or of all."""
    positive = log.events.level > 0
    counts = np.bincount(log.events.user[positive], minlength=len(log.user_ids))
    histories = np.split(log.events.item[positive], np.cumsum(counts)[:-1])
    if user is None:
        return log.user_ids, histories
    if (user := user.strip()) not in log.user_ids:
        alike = [known for known in log.user_ids if user in known] or [
            known for known in log.user_ids if user[:3] in known
        ]
        close = difflib.get_close_matches(user, alike[:5000], 3)
        raise InputError(
            f"the log has no user {user!r}; its users are spelled like {listing(close or log.user_ids[:3])}"
        )
    return [user], [histories[log.user_ids.index(user)]]
