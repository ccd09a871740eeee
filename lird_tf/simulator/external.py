"""A user's own Gymnasium environment, in the place of a user model.

An action is K item rows, from 1, and `info["levels"]` has the feedback on each: 0 for a skip, and −1 if unseen.
"""

import copy
from typing import Any

import numpy as np

from lird_tf.config import Config
from lird_tf.data.state import UNSEEN, State
from lird_tf.errors import InputError
from lird_tf.randomness import Rng
from lird_tf.simulator.simulator import Response, Simulator


class EnvironmentUsers:
    """A UserModel. A start is the seed of a reset, and what is hidden is the copy that plays each session."""

    def __init__(self, env: Any, levels: int) -> None:
        space = env.action_space
        if type(space).__name__ != "MultiDiscrete" or space.nvec.ndim != 1:
            raise InputError(f"the environment's actions must be MultiDiscrete, one item row a position, not {space}")
        rows = set((space.start + space.nvec).tolist())
        if len(rows) > 1 or not set(space.start.tolist()) <= {0, 1}:
            raise InputError(f"each position of an action must take all item rows, from 0 or from 1, unlike {space}")
        self.list_len, self.item_rows, self._levels = len(space.nvec), rows.pop(), levels
        self._env, self._copies = env, [env]
        try:
            self._copies = [copy.deepcopy(env)]
        except Exception:  # A lock, a socket, a process and a C pointer each refuse in their own way.
            self.can_be_copied = False
        else:
            self.can_be_copied = True

    def begin(self, starts: np.ndarray) -> np.ndarray:
        self._copies += [copy.deepcopy(self._env) for _ in range(len(starts) - len(self._copies))]
        observations = [env.reset(seed=seed)[0] for env, seed in zip(self._copies, starts.tolist(), strict=False)]
        self.histories = self._histories(observations)
        return np.arange(len(starts))

    def _histories(self, observations: list[Any]) -> np.ndarray:
        """An observation like SimulatorEnv's tells what the user took before. No other is read."""
        if not all(isinstance(one, dict) and "history" in one for one in observations):
            return np.zeros((len(observations), 0), np.int32)
        rows = np.array([one["history"] for one in observations])
        if rows.ndim != 2 or rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < self.item_rows)).all():
            raise InputError("an observation's history must hold item rows, newest first and padded with 0")
        return np.take_along_axis(rows, np.argsort(rows == 0, kind="stable"), 1).astype(np.int32)

    def respond(self, hidden: np.ndarray, state: State, items: np.ndarray, rng: Rng) -> tuple[Response, np.ndarray]:
        levels, reward = np.full(items.shape, UNSEEN, np.int32), np.zeros(len(items), np.float32)
        left, cut_off = np.zeros((2, len(items)), bool)
        for at in np.flatnonzero(items.any(1)):
            _, reward[at], left[at], cut_off[at], info = self._copies[hidden[at]].step(items[at].astype(np.int64))
            if np.shape(info.get("levels")) != (self.list_len,):
                raise InputError(f'each step needs info["levels"], the feedback on its {self.list_len} items')
            levels[at] = info["levels"]
        if levels.min() < UNSEEN or levels.max() >= self._levels:
            raise InputError(
                f'info["levels"] must be from -1 to {self._levels - 1}; '
                'for more, give each level\'s reward, as in rewards="skip:0,click:1,cart:2,order:5"'
            )
        return Response(levels, reward, left, cut_off), hidden


class EnvironmentSimulator(Simulator):
    """Sessions start at resets of the environment, each of a new user."""

    def __init__(self, model: EnvironmentUsers, config: Config) -> None:
        self.model = self._users = model
        self._config, self._item_count, self.list_len = config, model.item_rows - 1, config.list_len
        self.side_by_side = config.parallel_sessions if model.can_be_copied else 1

    def draw_starts(self, rng: np.random.Generator, sessions: int, whole: bool = False) -> np.ndarray:
        return rng.integers(2**31, size=sessions)

    def users(self, starts: np.ndarray) -> np.ndarray:
        return starts

    def _histories(self, starts: np.ndarray) -> np.ndarray:
        return self._users.histories
