"""The ways into a run. All that can be wrong with the user's input is found here, before TensorFlow loads."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from lird_tf.config import Config
from lird_tf.data.dataset import load_dataset
from lird_tf.errors import InputError
from lird_tf.flags import Command
from lird_tf.io.log import read_log
from lird_tf.options import Options
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training import limits

if TYPE_CHECKING:
    from lird_tf.serving.recommender import Recommender


def train(
    log: pd.DataFrame | str | os.PathLike[str], run_dir: str | os.PathLike[str], **settings: Any
) -> "Recommender":
    """Trains on a DataFrame or a file, as the command line does. The settings are its flags, such as `list_len=6`."""
    frame, path = (log, "") if isinstance(log, pd.DataFrame) else (None, os.fspath(log))
    print(train_run(Config(log=path, run_dir=os.fspath(run_dir), **settings), frame))
    from lird_tf.serving.recommender import Recommender

    return Recommender.load(run_dir)


def train_run(config: Config, frame: pd.DataFrame | None = None) -> str:
    """Trains into the run folder, from where it stands. Returns its report."""
    if not config.log and frame is None:
        raise InputError("give --log, the event log; see --help")
    if config.reuse and not Path(config.reuse).expanduser().is_dir():
        raise InputError(f"--reuse={config.reuse} is not a folder")
    data, folder = load_dataset(config, frame), RunFolder(config.run_dir)
    limits.check_memory(data)
    digest = hashlib.sha256(repr((data.digest, data.log.names, data.log.user_ids)).encode()).hexdigest()
    with folder.claim(data.config, digest):
        print(data.log.summary, flush=True)
        kept_log.write(folder, data)
        if folder.finished(data.config):
            print(f"{folder.path} holds this run, finished; a higher --episodes continues it. Its report:")
        else:
            from lird_tf.training.run import run

            run(data, folder)
        return folder.read_text("report.txt")


def test_run(run_dir: str, options: Options) -> str:
    """Runs the test procedure, and writes test.json and test.txt. Returns the text."""
    folder = RunFolder(run_dir)
    folder.check_policy(options.policy)
    with folder.locked():
        data = kept_log.dataset(folder)
        from lird_tf.training.testing import run

        run(data, folder, options)
        return folder.read_text("test.txt")


def train_command(command: Command) -> None:
    print(train_run(command.config))


def test_command(command: Command) -> None:
    folder, options = RunFolder(command.run_dir), command.options
    config = command.reading(folder.trained())
    if "log" in command.given:
        log, kept = read_log(config), kept_log.read(folder)
        if log.item_ids != kept.item_ids or log.events.item.tobytes() != kept.events.item.tobytes():
            from lird_tf.serving.later_events import score_runs

            print(score_runs([folder, *([RunFolder(options.against)] if options.against else [])], config, options))
            return
    if options.against:
        raise InputError("--against needs --log, with events that came after both runs' logs")
    print(test_run(command.run_dir, options))
