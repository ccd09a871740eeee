"""The Simulator: sessions that start where logged ones stood, and answer lists through a user model."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from lird_tf import records
from lird_tf.config import Config
from lird_tf.data.state import UNSEEN, State, advance, begin, items_left
from lird_tf.data.timeline import Timeline
from lird_tf.randomness import Rng

Hidden = Any  # What a user model knows of B users, and the policy does not: a batch of plain arrays (see `records`).


class Response(NamedTuple):
    levels: np.ndarray  # [B, K]
    reward: np.ndarray  # [B]
    left: np.ndarray | bool = False  # [B] the user ends the session after this list.
    cut_off: np.ndarray | bool = False  # [B] the model cannot go on, though the user would.
    hazard: np.ndarray | None = None  # [B] the probability of `left`, if the model knows it.


class UserModel(Protocol):
    """How simulated users answer. Finished sessions are dropped, so a later batch may be a part of the first."""

    def begin(self, starts: np.ndarray) -> Hidden:
        """Starts sessions for the users of these logged lists."""

    def respond(self, hidden: Hidden, state: State, items: np.ndarray, rng: Rng) -> tuple[Response, Hidden]:
        """Answers lists [B, K]."""


class FittedUserModel(UserModel, Protocol):
    """One that was fitted to the log, and can be checked against it."""

    def predict(self, lists: np.ndarray) -> np.ndarray:
        """The probability [n, K] of a positive in these logged lists, knowing only what came before each."""


class Step(NamedTuple):
    reward: np.ndarray  # [B]
    state: State
    levels: np.ndarray  # [B, K]
    terminated: np.ndarray  # [B] the user left, or fewer than K items remain. Nothing more can be earned.
    truncated: np.ndarray  # [B] the session was cut off. The state still has a value.
    ending: np.ndarray  # [B] the probability of `terminated`, which has less noise to learn from.

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated


def list_reward(rewards: np.ndarray, sigma: float) -> np.ndarray:
    """Returns Σ Γ^(k−1)·rₖ over the last axis."""
    return (rewards @ sigma ** np.arange(rewards.shape[-1])).astype(np.float32)


def level_reward(levels: np.ndarray, config: Config) -> np.ndarray:
    """The reward of lists with this feedback. An empty position earns nothing."""
    return list_reward(np.array(config.reward_values)[np.maximum(levels, 0)], config.sigma)


class Simulator:
    """A batch of sessions. `starts` are the logged lists at which one may begin."""

    side_by_side = 256  # The sessions that an evaluation runs at a time.

    def __init__(
        self, model: UserModel, timeline: Timeline, starts: np.ndarray, config: Config, item_count: int
    ) -> None:
        self.model, self._timeline, self._starts = model, timeline, starts
        self._config, self._item_count, self.list_len = config, item_count, config.list_len

    def reset(self, rng: np.random.Generator, sessions: int = 1, lists: float = np.inf) -> State:
        """Sessions are truncated after `lists` lists."""
        return self.reset_at(self.draw_starts(rng, sessions), lists)

    def draw_starts(self, rng: np.random.Generator, sessions: int, whole: bool = False) -> np.ndarray:
        """Half the sessions begin where a logged one began, and half at any logged list, unless all are `whole`."""
        if whole:
            return rng.choice(np.unique(self._timeline.spans(self._timeline.events.session, self._starts)[0]), sessions)
        starts = rng.choice(self._starts, sessions)
        first, _ = self._timeline.spans(self._timeline.events.session, starts)
        return np.where(rng.random(sessions) < 0.5, first, starts)

    def users(self, starts: np.ndarray) -> np.ndarray:
        return self._timeline.events.user[self._timeline.lists.start[starts]]

    def _histories(self, starts: np.ndarray) -> np.ndarray:
        return self._timeline.history(self._timeline.lists.start[starts])

    def reset_at(self, starts: np.ndarray, lists: float = np.inf) -> State:
        self._hidden, self._lists_left = self.model.begin(starts), lists
        self.state = begin(self._histories(starts), self._config.repeats)
        self._terminated, self._truncated = self._exhausted(), np.zeros(len(starts), bool)
        return self.state

    @property
    def done(self) -> np.ndarray:
        return self._terminated | self._truncated

    def step(self, items: np.ndarray, rng: Rng) -> Step:
        """Shows lists of item rows [B, K]. A session that is done earns nothing and stays as it is."""
        live = ~self.done
        items = items * live[:, None]
        response, self._hidden = self.model.respond(self._hidden, self.state, items, rng)
        levels = np.where(items > 0, response.levels, UNSEEN)
        reward = np.where(items.any(1), response.reward, 0)
        self.state = advance(self.state, items, levels, self._config.repeats)
        self._lists_left -= 1
        exhausted = self._exhausted()
        ending = np.maximum(exhausted, response.left if response.hazard is None else response.hazard, dtype=np.float32)
        self._terminated = self._terminated | live & (exhausted | response.left)
        self._truncated = self._truncated | live & ~self._terminated & (response.cut_off | (self._lists_left <= 0))
        return Step(reward, self.state, levels, self._terminated, self._truncated, ending)

    def keep(self, sessions: np.ndarray) -> None:
        """Goes on with only these sessions of the batch."""
        batch = (self._hidden, self.state, self._terminated, self._truncated)
        self._hidden, self.state, self._terminated, self._truncated = records.take(batch, sessions)

    def _exhausted(self) -> np.ndarray:
        return items_left(self.state, self._item_count) < self._config.list_len
