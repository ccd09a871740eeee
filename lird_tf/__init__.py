"""LIRD: list-wise recommendation by deep reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lird_tf.agent.actor import Actor
    from lird_tf.agent.critic import Critic
    from lird_tf.api import train
    from lird_tf.config import Config
    from lird_tf.errors import InputError
    from lird_tf.serving.recommender import Recommender
    from lird_tf.simulator.simulator import Simulator

__all__ = ["Actor", "Config", "Critic", "InputError", "Recommender", "Simulator", "train"]

# Imported on first use, because TensorFlow takes seconds to load and a bad flag should not wait for it.
_HOMES = {
    "Actor": "agent.actor",
    "Config": "config",
    "Critic": "agent.critic",
    "InputError": "errors",
    "Recommender": "serving.recommender",
    "Simulator": "simulator.simulator",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
