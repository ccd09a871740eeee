"""`--mode=check`: reads the log as training would, and stops."""

import numpy as np
import pandas as pd

from lird_tf.cli.output import Output
from lird_tf.data.repeats import MEANINGS, logged_repeats
from lird_tf.data.split import split
from lird_tf.errors import InputError
from lird_tf.flags import Command
from lird_tf.io.items import read_embeddings
from lird_tf.io.log import Log, read_log
from lird_tf.io.visits import clock
from lird_tf.rewards import Rewards


def check_command(command: Command) -> None:
    config, output = command.config, Output.of(command.options)
    if not config.log:
        raise InputError("give --log, the event log; see --help")
    log = read_log(config)
    if config.embeddings:
        read_embeddings(config, log.item_ids)
    repeats = logged_repeats(log) if config.repeats == "auto" else config.repeats
    print(f"{log.summary}\nRepeats: {repeats}, so {MEANINGS[repeats]}.")
    try:
        split(log, config)
    except InputError as error:  # A sample of an export is worth checking too.
        print(f"Training would stop: {error}.")
    if output.path or "format" in command.given:
        output.write(as_table(log))


def as_table(log: Log) -> pd.DataFrame:
    """One row for each event, in order. An organic event has no list, and a log without times has none."""
    events, time = log.events, log.seconds
    if time is not None and clock(time) is not None:
        time = pd.to_datetime(np.round(time * 1e6).astype(np.int64), unit="us", utc=True)
    return pd.DataFrame(
        {
            "user": pd.Series(log.user_ids).array[events.user],
            "session": events.session,
            "list": pd.arrays.IntegerArray(events.shown, events.organic),
            "item": pd.Series(log.item_ids).array[events.item],
            "time": time,
            "reward": np.array(Rewards.parse(log.rewards).values)[events.level],
        }
    )
