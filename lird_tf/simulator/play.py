"""The one loop in which anything meets the Simulator: LIRD in training, LIRD under test, and every baseline."""

from typing import NamedTuple, Protocol

import numpy as np

from lird_tf.data.state import UNSEEN, State
from lird_tf.randomness import Luck
from lird_tf.simulator.simulator import Simulator, Step


class Player(Protocol):
    def begin(self, state: State) -> None: ...

    def lists(self, state: State) -> np.ndarray:
        """Item rows [B, K]."""

    def hear(self, state: State, items: np.ndarray, step: Step) -> None:
        """What came of showing the items in the state."""


class Played(NamedTuple):
    """T lists of each session. Those after its end are empty."""

    items: np.ndarray  # [B, T, K]
    levels: np.ndarray  # [B, T, K]
    rewards: np.ndarray  # [B, T]

    @property
    def returns(self) -> np.ndarray:
        return self.rewards.sum(1, dtype=float)


def play(player: Player, simulator: Simulator, starts: np.ndarray, lists: int, luck: Luck) -> Played:
    state, shape = simulator.reset_at(starts), (len(starts), lists, simulator.list_len)
    played = Played(np.zeros(shape, np.int32), np.full(shape, UNSEEN, np.int32), np.zeros(shape[:2], np.float32))
    player.begin(state)
    for index in range(lists):
        if simulator.done.all():
            break
        items = player.lists(state) * ~simulator.done[:, None]
        step = simulator.step(items, luck)
        player.hear(state, items, step)
        played.items[:, index], played.levels[:, index], played.rewards[:, index] = items, step.levels, step.reward
        state = step.state
    return played
