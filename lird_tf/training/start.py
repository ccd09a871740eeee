"""The ways into a run. All that can be wrong with the user's input is found here, before TensorFlow loads."""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd

from lird_tf.config import Config
from lird_tf.data.dataset import Dataset, load_dataset
from lird_tf.errors import InputError
from lird_tf.io.log import read_log
from lird_tf.options import Options
from lird_tf.simulator.external import EnvironmentUsers
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.storage.format1 import training as format1
from lird_tf.training import limits
from lird_tf.training.from_environment import random_dataset


def train_run(config: Config, frame: pd.DataFrame | None = None) -> str:
    """Trains into the run folder, from where it stands. Returns its report."""
    if not config.log and frame is None:
        raise InputError("give --log, the event log; see --help")
    if config.simulator == "environment":
        raise InputError("--simulator=environment needs an environment; call lird_tf.train(env, run_dir) from Python")
    _check_reuse(config)
    if (folder := RunFolder(config.run_dir)).format() == 1:
        return format1.report(folder, config, read_log(config, frame))
    return _train(load_dataset(config, frame))


def train_against(env: Any, config: Config) -> str:
    """As `train_run`, with a Gymnasium environment for a log and for the simulators."""
    _check_reuse(config)
    users = EnvironmentUsers(env, len(config.reward_values))
    return _train(random_dataset(env, users, config), users)


def _check_reuse(config: Config) -> None:
    if config.reuse and not Path(config.reuse).expanduser().is_dir():
        raise InputError(f"--reuse={config.reuse} is not a folder")


def _train(data: Dataset, environment: EnvironmentUsers | None = None) -> str:
    folder = RunFolder(data.config.run_dir)
    limits.check_memory(data)
    digest = hashlib.sha256(repr((data.digest, data.log.names, data.log.user_ids)).encode()).hexdigest()
    with folder.claim(data.config, digest):
        print(data.log.summary, flush=True)
        kept_log.write(folder, data)
        if folder.finished(data.config):
            print(f"{folder.path} holds this run, finished; a higher --episodes continues it. Its report:")
        else:
            from lird_tf.training.run import run

            run(data, folder, environment)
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
