"""Policies in simulated sessions. One loop serves LIRD and every baseline."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from lird_tf import records
from lird_tf.data.state import UNSEEN, State
from lird_tf.randomness import Rng, Streams
from lird_tf.records import Record
from lird_tf.simulator.simulator import Simulator, Step

Memory = Any  # What a policy keeps of B sessions beside their state: a batch of plain arrays (see `records`).


class Policy(Protocol):
    def begin(self, state: State) -> Memory: ...

    def act(self, state: State, memory: Memory) -> np.ndarray:
        """Item rows [B, K]."""

    def observe(self, memory: Memory, state: State, items: np.ndarray, levels: np.ndarray) -> Memory:
        """The memory after the items were shown in the state, and got this feedback."""


class NoMemory(NamedTuple):
    pass


class Memoryless:
    """The base of a policy that knows nothing but the state."""

    def begin(self, state: State) -> NoMemory:
        return NoMemory()

    def observe(self, memory: NoMemory, state: State, items: Any, levels: Any) -> NoMemory:
        return memory


def first_lists(policy: Policy, state: State) -> np.ndarray:
    """Lists for states whose sessions have not been followed."""
    return policy.act(state, policy.begin(state))


class Trajectory(NamedTuple):
    """T lists of each session. Those after its end are empty."""

    items: np.ndarray  # [B, T, K]
    levels: np.ndarray  # [B, T, K]
    rewards: np.ndarray  # [B, T]
    terminated: np.ndarray  # [B] else it was truncated.

    @property
    def returns(self) -> np.ndarray:
        return self.rewards.sum(1, dtype=float)

    @property
    def lengths(self) -> np.ndarray:
        return self.items.any(2).sum(1)


class Sessions:
    """Sessions side by side, until the last has ended. One that ends leaves the batch, and costs nothing more."""

    def __init__(self, simulator: Simulator, starts: np.ndarray, lists: int, rng: Rng) -> None:
        self._simulator, self._rng, shape = simulator, rng, (len(starts), lists, simulator.list_len)
        simulator.reset_at(starts, lists)
        self.trajectory = Trajectory(
            np.zeros(shape, np.int32), np.full(shape, UNSEEN, np.int32), np.zeros(shape[:2], "f"), simulator.done
        )
        self.steps, self.live = 0, np.arange(len(starts))  # The numbers of the sessions that go on.
        self._drop_finished()

    def __len__(self) -> int:
        return len(self.live)

    @property
    def state(self) -> State:
        return self._simulator.state

    def step(self, items: np.ndarray) -> Step:
        """The step is of the sessions that were live before it."""
        step, kept, at = self._simulator.step(items, self._rng), self.trajectory, (self.live, self.steps)
        kept.items[at], kept.levels[at], kept.rewards[at] = items, step.levels, step.reward
        kept.terminated[self.live] = step.terminated
        self.steps += 1
        self._drop_finished()
        return step

    def still_live(self, batch: Record) -> Record:
        """Drops from a batch the sessions that the last step ended."""
        return batch if self._going.all() else records.take(batch, self._going)

    def _drop_finished(self) -> None:
        self._going = going = ~self._simulator.done
        if not going.all():
            self._simulator.keep(going)
            self.live = self.live[going]
            if isinstance(self._rng, Streams):
                self._rng.keep(going)


def rollout(policy: Policy, sessions: Sessions) -> Trajectory:
    memory = policy.begin(sessions.state) if sessions else None
    while sessions:
        state = sessions.state
        items = policy.act(state, memory)
        step = sessions.step(items)
        memory = sessions.still_live(policy.observe(memory, state, items, step.levels))
    return sessions.trajectory
