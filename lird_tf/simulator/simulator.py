"""The Simulator: sessions that start where logged ones stood, and answer lists through a response model."""

from typing import NamedTuple, Protocol

import numpy as np

from lird_tf.config import Config
from lird_tf.data.state import UNSEEN, State, advance, begin, items_left
from lird_tf.data.timeline import Timeline
from lird_tf.randomness import Luck


class Response(NamedTuple):
    levels: np.ndarray  # [B, K]
    reward: np.ndarray  # [B]


class ResponseModel(Protocol):
    """How simulated users answer. It follows one batch of sessions at a time."""

    def begin(self, starts: np.ndarray) -> None:
        """Starts sessions for the users of these logged lists."""

    def respond(self, state: State, items: np.ndarray, rng: Luck) -> Response:
        """Answers lists [B, K]."""

    def predict(self, lists: np.ndarray) -> np.ndarray:
        """The chance [n, K] of a positive in these logged lists, knowing only what came before each."""


class Step(NamedTuple):
    reward: np.ndarray  # [B]
    state: State
    levels: np.ndarray  # [B, K]
    done: np.ndarray  # [B] fewer than K items remain.


def list_reward(rewards: np.ndarray, sigma: float) -> np.ndarray:
    """Returns Σ Γ^(k−1)·rₖ over the last axis."""
    return (rewards @ sigma ** np.arange(rewards.shape[-1])).astype(np.float32)


def level_reward(levels: np.ndarray, config: Config) -> np.ndarray:
    """The reward of lists with this feedback. An empty position earns nothing."""
    return list_reward(np.array(config.reward_values)[np.maximum(levels, 0)], config.sigma)


class Simulator:
    """A batch of sessions. `starts` are the logged lists at which one may begin."""

    def __init__(
        self, model: ResponseModel, timeline: Timeline, starts: np.ndarray, config: Config, item_count: int
    ) -> None:
        self.model, self._timeline, self._starts = model, timeline, starts
        self._config, self._item_count, self.list_len = config, item_count, config.list_len

    def reset(self, rng: np.random.Generator, sessions: int = 1) -> State:
        return self.reset_at(self.draw_starts(rng, sessions))

    def draw_starts(self, rng: np.random.Generator, sessions: int) -> np.ndarray:
        """Half the sessions begin where a logged session began, and half at any logged list."""
        starts = rng.choice(self._starts, sessions)
        first, _ = self._timeline.spans(self._timeline.events.session, starts)
        return np.where(rng.random(sessions) < 0.5, first, starts)

    def reset_at(self, starts: np.ndarray) -> State:
        self.model.begin(starts)
        self.state = begin(self._timeline.history(self._timeline.lists.start[starts]), self._config.repeats)
        self.done = self._exhausted()
        return self.state

    def step(self, items: np.ndarray, rng: Luck) -> Step:
        """Shows lists of item rows [B, K]. A session that is done earns nothing and stays as it is."""
        items = np.where(self.done[:, None], 0, items)
        response = self.model.respond(self.state, items, rng)
        levels = np.where(items > 0, response.levels, UNSEEN)
        reward = np.where(items.any(1), response.reward, 0)
        self.state = advance(self.state, items, levels, self._config.repeats)
        self.done = self._exhausted()
        return Step(reward, self.state, levels, self.done)

    def _exhausted(self) -> np.ndarray:
        return items_left(self.state, self._item_count) < self._config.list_len
