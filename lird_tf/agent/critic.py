"""The Critic: from a state and a list to its value, Q."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lird_tf.agent.session_head import NO_TOPICS, UNITS, Layout, head, init_head
from lird_tf.nets import layers
from lird_tf.nets.graph import Params, Session, Tensor, tf
from lird_tf.nets.targets import NetworkPair, optional_input
from lird_tf.randomness import generator
from lird_tf.records import Arrays

HIDDEN = {"gru": (32, 16), "lstm": (64, 64, 64, 64)}


class CriticInputs(NamedTuple):
    """All that the critic reads besides the action."""

    state: Tensor  # [B, s_dim]
    len_seq: Tensor  # [B]
    context: Tensor  # [B, context_dim]
    greedy: Tensor  # [B, a_dim] the list that the policy shows here when it does not explore.


class Dueling(NamedTuple):
    value: Tensor  # [B, 1] V(s).
    immediate: Tensor  # [B, 1] the part of V that the next list earns, or tells.
    slopes: Tensor  # [B, a_dim] g(s).

    def q_value(self, deviation: Tensor) -> Tensor:
        """Q [B, 1] of lists that differ from the greedy ones by [B, a_dim]."""
        return self.value + tf.reduce_sum(self.slopes * deviation, 1, keepdims=True)


@dataclass(frozen=True)
class CriticNetwork:
    """The network alone, without variables.

    gru, lstm: hidden layers read the recurrent state beside the action.
    per_item: Q = V(s) + Σₖ gₖ(s)·(aₖ − greedyₖ), a dueling network. A list of likely clicks shows that the state is
    good, whatever the list adds. V takes that credit, so that g learns only what changing an item does.
    """

    kind: str
    weights_len: int
    item_dim: int
    list_len: int
    width: int
    units: int
    activation: str
    context_dim: int
    horizon: float  # About how many rewards a value adds up.
    layout: Layout
    known_slopes: Any  # [a_dim] the part of g that need not be learned, or 0.

    def initial(self, rng: np.random.Generator) -> Arrays:
        arrays = (layers.init_lstm if self.kind == "lstm" else layers.init_gru)(rng, self.item_dim, self.units)
        if self.kind == "per_item":
            arrays |= init_head(rng, self.layout, self.units + self.context_dim, self.list_len, self.width)
            return arrays | layers.init_dense(rng, "value", UNITS, 2, gain=0)
        sizes = (self.units + self.context_dim + self.list_len * self.width, *HIDDEN[self.kind])
        for depth, (inputs, outputs) in enumerate(pairwise(sizes)):
            arrays |= layers.init_dense(rng, f"hidden{depth}", inputs, outputs)
        return arrays | layers.init_dense(rng, "value", sizes[-1], 1)

    def __call__(self, params: Params, at: CriticInputs, action: Tensor) -> Tensor:
        """Returns Q, [B, 1]."""
        if self.kind == "per_item":
            return self.dueling(params, at, self.encode(params, at)).q_value(action - at.greedy)
        x = tf.concat([self.encode(params, at), *([at.context] if self.context_dim else []), action], 1)
        return layers.dense(params, "value", self.deepen(params, layers.dense(params, "hidden0", x)))

    def dueling(self, params: Params, at: CriticInputs, recurrent: Tensor) -> Dueling:
        hidden, slopes = head(params, self.layout, recurrent, at.context if self.context_dim else None)
        value, immediate = tf.split(layers.dense(params, "value", hidden), 2, 1)
        return Dueling(self.horizon * value, immediate, slopes + self.known_slopes)

    def encode(self, params: Params, at: CriticInputs) -> Tensor:
        items = tf.reshape(at.state, [-1, self.weights_len, self.item_dim])
        if self.kind == "lstm":
            return layers.lstm(params, items, at.len_seq)
        return layers.gru(params, items, at.len_seq, self.activation)

    def deepen(self, params: Params, first: Tensor) -> Tensor:
        """From the first hidden layer, before its ReLU, to the last."""
        x = tf.nn.relu(first)
        for depth in range(1, len(HIDDEN[self.kind])):
            x = tf.nn.relu(layers.dense(params, f"hidden{depth}", x))
        return x


class Critic(NetworkPair):
    """The value network and its target, in the session's graph.

    States are as for the Actor. An action is [B, a_dim]: the vectors of the chosen items. `num_actor_vars` is accepted
    as in the reference and not needed, because variables pair by name. The methods take the optional inputs
    `context` and `greedy` of a CriticInputs by name.
    """

    def __init__(
        self, sess: Session, s_dim: int, a_dim: int, num_actor_vars: int, weights_len: int, gamma: float, tau: float,
        learning_rate: float, scope: str = "critic", *, list_len: int = 1, kind: str = "gru", units: int = 32,
        activation: str = "relu", context_dim: int = 0, layout: Layout = NO_TOPICS, known_slopes: Any = 0.0,
        seed: int = 0,
    ) -> None:  # fmt: skip
        if s_dim % weights_len or a_dim % list_len:
            raise ValueError(f"s_dim={s_dim} must be a multiple of {weights_len} and a_dim={a_dim} of {list_len}")
        self.s_dim, self.a_dim, self.weights_len, self.gamma = s_dim, a_dim, weights_len, gamma
        self.network = CriticNetwork(
            kind, weights_len, s_dim // weights_len, list_len, a_dim // list_len, units, activation, context_dim,
            1 / max(1 - gamma, 1 / 30), layout, known_slopes,
        )  # fmt: skip
        super().__init__(sess, scope, "critic", self.network.initial(generator(seed, scope)), tau)
        with sess.graph.as_default(), tf.name_scope(f"{scope}/"):
            self._adam = tf.train.AdamOptimizer(learning_rate)
            self.state = tf.placeholder(tf.float32, [None, s_dim], "state")
            self.action = tf.placeholder(tf.float32, [None, a_dim], "action")
            self.len_seq = tf.placeholder(tf.int32, [None], "len_seq")
            self.context = optional_input(self.state, context_dim, "context")
            self.greedy = optional_input(self.state, a_dim, "greedy")
            self.importance = optional_input(self.state, 1, "importance", fill=1)
            self.predicted_q_value = tf.placeholder(tf.float32, [None, 1], "predicted_q_value")
            at = CriticInputs(self.state, self.len_seq, self.context, self.greedy)
            self.q_value = self.network(self.params, at, self.action)
            self.target_q_value = self.network(self.target_params, at, self.action)
            self.loss, self.optimizer = self.descend(self.q_value, self.predicted_q_value, self.importance)
            self.a_gradient = tf.gradients(self.q_value, self.action)[0]

    def descend(self, q_value: Tensor, target: Tensor, importance: Tensor) -> tuple[Tensor, Tensor]:
        """Builds the loss, mean w·(y − Q)², and one step down it."""
        loss = tf.reduce_mean(importance * tf.square(tf.stop_gradient(target) - q_value))
        return loss, self.minimize(loss)

    def minimize(self, loss: Tensor) -> Tensor:
        return self._adam.minimize(loss, var_list=self.network_params)

    def train(
        self,
        state: np.ndarray,
        action: np.ndarray,
        predicted_q_value: np.ndarray,
        len_seq: np.ndarray,
        **optional: np.ndarray,
    ) -> list[Any]:
        """Also takes `importance` [B, 1]. Returns Q, the loss and None, as the reference does."""
        fetches = [self.q_value, self.loss, self.optimizer]
        return self._ask(fetches, state, action, len_seq, predicted_q_value=predicted_q_value, **optional)

    def predict(self, state: np.ndarray, action: np.ndarray, len_seq: np.ndarray, **optional: np.ndarray) -> np.ndarray:
        return self._ask(self.q_value, state, action, len_seq, **optional)

    def predict_target(
        self, state: np.ndarray, action: np.ndarray, len_seq: np.ndarray, **optional: np.ndarray
    ) -> np.ndarray:
        return self._ask(self.target_q_value, state, action, len_seq, **optional)

    def action_gradients(
        self, state: np.ndarray, action: np.ndarray, len_seq: np.ndarray, **optional: np.ndarray
    ) -> np.ndarray:
        """Returns ∇ₐQ as one array, [B, a_dim]."""
        return self._ask(self.a_gradient, state, action, len_seq, **optional)

    def _ask(
        self, fetches: Any, state: np.ndarray, action: np.ndarray, len_seq: np.ndarray, **named: np.ndarray
    ) -> Any:
        feeds = {getattr(self, name): value for name, value in named.items()}
        return self._run(fetches, {self.state: state, self.action: action, self.len_seq: len_seq, **feeds})
