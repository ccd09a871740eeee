"""What an actor picks from. The paper's item space is the whole catalogue; `shortlist` has the default one."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from lird_tf.agent.session_head import NO_TOPICS, Layout
from lird_tf.config import Config
from lird_tf.data.state import HISTORY, State, resize
from lird_tf.nets.graph import Freeze, Tensor, ints, tf
from lird_tf.nets.selection import also_barred, select_from_catalogue
from lird_tf.simulator.rollout import Memory, Memoryless, NoMemory

Observation = Any  # All that the networks know of B states, as a named tuple. Its `recent` [B, N] is the paper's state.


class Space(Protocol):
    """Graph builders, but for `for_replay`."""

    width: int  # W
    context_dim: int
    layout: Layout
    embeddings: Tensor
    example_memory: Memory
    example_observation: Observation

    @property
    def begin(self) -> Callable[[State], Memory]: ...

    @property
    def observe(self) -> Callable[[Memory, State, Tensor, Tensor], Memory]:
        """As a Policy's."""

    def observation(self, state: State, memory: Memory, available: Tensor = None) -> Observation:
        """`available` is a mask [I] of the items that may be shown."""

    def for_replay(self, observation: Observation) -> Observation:
        """Gives the arrays of every observation the same shapes."""

    def context(self, observation: Observation) -> Tensor: ...

    def noise_scale(self, weights: Tensor) -> Tensor:
        """What an exploration noise of 1 adds to weight vectors [n, W]."""

    def choose(self, observation: Observation, weights: Tensor) -> Tensor:
        """Turns weights [B, K·W] into picks [B, K]."""

    def items(self, observation: Observation, picks: Tensor) -> Tensor:
        """The item rows of picks."""

    def action(self, observation: Observation, picks: Tensor) -> Tensor:
        """The vectors of picks, [B, K·W]."""


def last_items(history: Tensor, count: int) -> Tensor:
    """The paper's state: the last N positives, oldest first, then padding. Shape [B, N]."""
    newest = tf.ensure_shape(tf.pad(history[:, :count], [[0, 0], [0, count]])[:, :count], [None, count])
    return tf.reverse_sequence(newest, tf.count_nonzero(newest, 1), seq_axis=1)


def sequence(embeddings: Tensor, recent: Tensor) -> tuple[Tensor, Tensor]:
    """The networks' `state` [B, N·D] and `len_seq` [B]."""
    flat = tf.reshape(tf.gather(embeddings, recent), [-1, recent.shape[1] * embeddings.shape[1]])
    return flat, tf.count_nonzero(recent, 1, dtype=tf.int32)


class CatalogueObservation(NamedTuple):
    recent: Tensor  # [B, N]
    barred: Tensor  # [B, any]


class WholeCatalogue(Memoryless):
    """A Space in which every item is a candidate, and its vector is its embedding."""

    context_dim = 0
    layout = NO_TOPICS
    example_memory = NoMemory()

    def __init__(self, freeze: Freeze, embeddings: np.ndarray, config: Config) -> None:
        self._config, self.width = config, embeddings.shape[1]
        self.embeddings = freeze("embeddings", embeddings)
        self.example_observation = CatalogueObservation(ints(config.weights_len), ints(0))

    def observation(self, state: State, memory: NoMemory, available: Tensor = None) -> CatalogueObservation:
        barred = also_barred(state.barred, available)
        return CatalogueObservation(last_items(state.history, self._config.weights_len), barred)

    def for_replay(self, observation: CatalogueObservation) -> CatalogueObservation:
        """Keeps as many of the newest barred items as a training episode can have."""
        shown = self._config.episode_len * self._config.list_len
        width = {"always": 0, "session": shown, "never": shown + HISTORY}[self._config.repeats]
        return observation._replace(barred=resize(observation.barred[:, ::-1], width))

    def context(self, observation: CatalogueObservation) -> None:
        return None

    def noise_scale(self, weights: Tensor) -> Tensor:
        """An actor that gives zeros, as a pooled one does for an empty state, should still explore."""
        return tf.maximum(tf.norm(weights, axis=1, keepdims=True), 1e-6)

    def choose(self, observation: CatalogueObservation, weights: Tensor) -> Tensor:
        weights = tf.reshape(weights, [-1, self._config.list_len, self.width])
        return select_from_catalogue(weights, self.embeddings, observation.barred)

    def items(self, observation: CatalogueObservation, picks: Tensor) -> Tensor:
        return picks

    def action(self, observation: CatalogueObservation, picks: Tensor) -> Tensor:
        return tf.reshape(tf.gather(self.embeddings, picks), [-1, self._config.list_len * self.width])


def network_inputs(space: Space, observation: Observation) -> tuple[Tensor, Tensor, Tensor]:
    """Builds the networks' state, len_seq and context."""
    return *sequence(space.embeddings, observation.recent), space.context(observation)
