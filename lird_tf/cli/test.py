"""`--mode=test`: on the run's held-out data or, with `--log`, on later events."""

import numpy as np

from lird_tf.cli.later_log import later_settings
from lird_tf.config import Config
from lird_tf.errors import InputError
from lird_tf.flags import Command
from lird_tf.io.log import read_log
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training.start import test_run


def test_command(command: Command) -> None:
    folder, options = RunFolder(command.run_dir), command.options
    trained = folder.trained()
    command.reading(trained)
    if "log" in command.given:
        config = later_settings(command, folder)
        if not _is_training_log(config, folder):
            from lird_tf.serving.later_events import score_runs

            print(score_runs([folder, *([RunFolder(options.against)] if options.against else [])], config, options))
            return
        same = f"{config.log}{' under this --where' * bool(config.where)} has only the events of the run's own log"
        if config.log != trained.log or options.against:
            raise InputError(f"{same}; give later events, or drop --log to test on the run's held-out data")
        print(f"{same}, so this is the test on its held-out data, not on later events.", flush=True)
    if options.against:
        raise InputError("--against needs --log, with events that came after both runs' logs")
    print(test_run(command.run_dir, options))


def _is_training_log(config: Config, folder: RunFolder) -> bool:
    log, kept = read_log(config), kept_log.read(folder)
    same_end = log.seconds is None or log.seconds.max() == folder.read_json("log.json")["last_time"]
    return same_end and log.item_ids == kept.item_ids and np.array_equal(log.events.item, kept.events.item)
