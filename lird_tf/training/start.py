"""The ways into a run. All that can be wrong with the user's input is found here, before TensorFlow loads."""

import hashlib
from pathlib import Path

import pandas as pd

from lird_tf.config import Config
from lird_tf.data.dataset import load_dataset
from lird_tf.errors import InputError
from lird_tf.options import Options
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training import limits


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
            folder.record_results()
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
