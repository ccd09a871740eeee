"""`lird_tf.train`: the command line's training, from Python."""

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from lird_tf import flags
from lird_tf.errors import InputError
from lird_tf.training.start import train_against, train_run

if TYPE_CHECKING:
    import gymnasium

    from lird_tf.serving.recommender import Recommender


def train(
    log: "pd.DataFrame | str | os.PathLike[str] | gymnasium.Env", run_dir: str | os.PathLike[str], **settings: Any
) -> "Recommender":
    """Trains on a DataFrame or a file, as the command line does, or against a Gymnasium environment.

    The settings are the flags, such as `list_len=6`. `where` and `flagfile` may be lists. Keywords win over flagfiles,
    except that conditions add up.
    """
    path, gym = log if isinstance(log, str | os.PathLike) else "", sys.modules.get("gymnasium")
    env: Any = log if gym and isinstance(log, gym.Env) else None
    frame = log if isinstance(log, pd.DataFrame) else None
    if env is None and frame is None and not isinstance(log, str | os.PathLike):
        raise InputError(
            f"the log must be a pandas DataFrame or a path, or a Gymnasium environment, not a {type(log).__name__}"
        )
    if not run_dir:
        raise InputError("give run_dir, the folder of the run")
    named = {"flagfile": None} | settings | {"log": path, "run_dir": run_dir}
    command = flags.parse([word for name, value in named.items() for word in _words(name, value)])
    if command.mode != "train":
        raise InputError(f"lird_tf.train only trains; drop --mode={command.mode}")
    if env is not None and "list_len" in settings and env.action_space.shape != (command.config.list_len,):
        raise InputError(f"the environment's actions set the length of a list; drop list_len={settings['list_len']}")
    print(train_run(command.config, frame) if env is None else train_against(env, command.config))
    from lird_tf.serving.recommender import Recommender

    return Recommender.load(run_dir)


def _words(name: str, value: Any) -> Iterator[str]:
    """A keyword as flags, so that both ways in share one parser. None keeps the default."""
    if pd.api.types.is_list_like(value):
        if name not in ("where", "flagfile"):
            raise InputError(f"{name} takes one value, written as for --{name}, not a {type(value).__name__}")
        for one in value:
            yield from _words(name, one)
    elif isinstance(value, os.PathLike):
        yield f"--{name}={os.fspath(value)}"
    elif value is not None:
        yield f"--{name}={int(value) if isinstance(value, float) and value.is_integer() else value!s}"
