"""A run's Simulator as a Gymnasium environment, for other agents. It needs the extra `lird_tf[gym]`."""

import copy
import os
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, MultiDiscrete

from lird_tf.data.dataset import TEST, TRAIN
from lird_tf.data.state import SKIPS, resize
from lird_tf.errors import InputError
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training.stages import Stages

Observation = dict[str, np.ndarray]


class SimulatorEnv(gymnasium.Env[Observation, np.ndarray]):
    """One session an episode. Items are rows of `item_ids`, `names` and `embeddings`; row 0 is padding.

    An action is K rows. Row 0, or one that is repeated or barred by `--repeats`, leaves its position empty.
    An observation has the last N positives and the recent skips, newest first.
    `simulator` is one that `--simulator` takes, or "judge", which plays the test users.
    """

    def __init__(self, run_dir: str | os.PathLike[str], simulator: str = "") -> None:
        folder = RunFolder(run_dir)
        self._config, data = folder.trained(), kept_log.dataset(folder)
        name = simulator or ("learned" if self._config.simulator == "environment" else self._config.simulator)
        stages = Stages(data, folder)
        self._simulator = stages.simulator(name, TEST if name == "judge" else TRAIN)
        self.item_ids, self.names, self.embeddings = data.log.item_ids, data.log.names, stages.embeddings
        self.action_space = MultiDiscrete([data.item_rows] * self._config.list_len)
        self._widths = {"history": self._config.weights_len, "skips": SKIPS}
        self.observation_space: Any = Dict(
            {key: MultiDiscrete([data.item_rows] * size) for key, size in self._widths.items()}
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self._simulator.reset(self.np_random)
        self._lists = 0
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict]:
        items = np.asarray(action)
        if not self.action_space.contains(items):
            raise InputError(f"an action is {self._config.list_len} item rows from 0 to {len(self.item_ids) - 1}")
        repeated = np.tril(items[:, None] == items, -1).any(1) | np.isin(items, self._simulator.state.barred)
        step = self._simulator.step(np.where(repeated, 0, items)[None].astype(np.int32), self.np_random)
        self._lists += 1
        ended = bool(step.terminated[0]), self._lists >= self._config.episode_len
        return self._observation(), float(step.reward[0]), *ended, {"levels": step.levels[0]}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy has a session and a generator of its own, and shares what was fitted."""
        twin = copy.copy(self)
        twin._simulator, twin._np_random = copy.copy(self._simulator), copy.deepcopy(self._np_random, memo)
        return twin

    def _observation(self) -> Observation:
        state = self._simulator.state._asdict()
        return {key: resize(state[key], size)[0].astype(np.int64) for key, size in self._widths.items()}
