"""Simulated sessions of validation users, without exploration or learning."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lird_tf.agent.policy import Policy
from lird_tf.data.dataset import VALIDATION, Dataset
from lird_tf.randomness import generator
from lird_tf.simulator.simulator import ResponseModel, Simulator


class Played(NamedTuple):
    returns: np.ndarray  # [B] the sum of each session's rewards.
    users: np.ndarray  # [B]


class Arena:
    """Each policy meets the same users with the same luck, so that returns can be paired."""

    def __init__(self, model: ResponseModel, data: Dataset, stage: str, sessions: int) -> None:
        self._config, self._stage = data.config, stage
        self._simulator = Simulator(model, data.shown, data.lists(VALIDATION), data.config, data.item_rows - 1)
        self._starts = self._simulator.draw_starts(generator(data.config.seed, f"{stage} starts"), sessions)
        self._users = data.shown.events.user[data.shown.lists.start[self._starts]]

    def play(self, policy: Policy, watch: Callable[..., None] | None = None) -> Played:
        """`watch(state, belief, items)` sees every third list."""
        state = self._simulator.reset_at(self._starts)
        belief, returns = policy.begin(state), np.zeros(len(self._starts))
        for index in range(self._config.episode_len):
            items = policy.lists(state, belief)
            if watch and index % 3 == 0:
                watch(state, belief, items)
            step = self._simulator.step(items, generator(self._config.seed, self._stage, index))
            returns += step.reward
            belief, state = policy.hear(belief, state, items, step.levels), step.state
        return Played(returns, self._users)
