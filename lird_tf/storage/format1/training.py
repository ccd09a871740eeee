"""What a training command does with a format 1 folder, which it can neither continue nor rebuild."""

from dataclasses import fields

from lird_tf.config import FILES, LOG, Config
from lird_tf.errors import InputError
from lird_tf.io.log import Log
from lird_tf.storage.folder import RunFolder


def report(folder: RunFolder, config: Config, log: Log) -> str:
    """The report, if this is the command that finished the run. Defaults may have changed since, and do not count."""
    trained, facts = folder.read_json("run.json")["config"], folder.read_json("log.json")
    changed = [
        f"--{one.name}"
        for one in fields(config)
        if (one.name == "rewards" or one.metadata["group"] not in (FILES, LOG))
        and getattr(config, one.name) not in (one.default, trained.get(one.name))
    ]
    last_time = None if log.seconds is None else float(log.seconds.max())
    kept = (set(facts["users"]), set(folder.read_json("items.json")["ids"]), facts["last_time"])
    if (set(log.user_ids), set(log.item_ids), last_time) != kept:
        changed.append("log")
    if changed or not (folder.path / "metrics.json").is_file():
        why = f"with another {' and '.join(changed)}" if changed else "that is not finished"
        raise InputError(f"{folder.path} holds an earlier version's run {why}; give a new --run_dir")
    print(f"{folder.path} holds an earlier version's run, finished; to train again, give a new --run_dir. Its report:")
    return folder.read_text("report.txt")
