"""The Actor: from a state to K weight vectors."""

from dataclasses import dataclass

import numpy as np

from lird_tf.agent.session_head import NO_TOPICS, Layout, head, init_head
from lird_tf.config import Config
from lird_tf.nets import layers
from lird_tf.nets.graph import Params, Session, Tensor, tf, variables
from lird_tf.nets.targets import NetworkPair, optional_input
from lird_tf.randomness import generator
from lird_tf.records import Arrays

HIDDEN = 64


@dataclass(frozen=True)
class ActorNetwork:
    """The network alone, without variables.

    gru: a GRU and a dense head. With a context, a hidden layer that also reads the context stands between them.
         With topics, a session head adds what DDPG learns. The supervised start has none of its parameters.
    pooled: every slot gets the same position-weighted sum of the state, so the list is that vector's top K.
    """

    kind: str
    weights_len: int
    item_dim: int
    list_len: int
    width: int
    units: int
    activation: str
    context_dim: int
    unit_length: bool
    layout: Layout = NO_TOPICS
    gain: float = 1.0  # On the session head.

    def initial(self, rng: np.random.Generator) -> Arrays:
        if self.kind == "pooled":
            return {"position_weights": np.ones(self.weights_len)}
        arrays = layers.init_gru(rng, self.item_dim, self.units)
        if not self.context_dim:
            head = layers.init_dense(rng, "head", self.units, self.list_len * self.width)
            # A bias gives an empty state a direction too.
            return arrays | head | {"head/bias": rng.normal(0, 0.01, self.list_len * self.width)}
        # Zeros, so that what the supervised fit never sees has no effect until DDPG gives it one.
        arrays |= layers.init_dense(rng, "context", self.layout.history or self.context_dim, HIDDEN, gain=0)
        arrays |= layers.init_dense(rng, "hidden", self.units, HIDDEN, bias=0.1)
        arrays |= layers.init_dense(rng, "head", HIDDEN, self.list_len * (self.layout.supervised or self.width), gain=0)
        if self.layout.topics:
            arrays |= init_head(rng, self.layout, self.units + self.context_dim, self.list_len, self.width)
        return arrays

    def __call__(self, params: Params, state: Tensor, len_seq: Tensor, context: Tensor) -> Tensor:
        """Returns the weights, [B, K·W]."""
        weights = self._raw(params, state, len_seq, context)
        if not self.unit_length:
            return weights
        unit = tf.nn.l2_normalize(tf.reshape(weights, [-1, self.width]), 1, epsilon=1e-8)
        return tf.reshape(unit, [-1, self.list_len * self.width])

    def _raw(self, params: Params, state: Tensor, len_seq: Tensor, context: Tensor) -> Tensor:
        items = tf.reshape(state, [-1, self.weights_len, self.item_dim])
        if self.kind == "pooled":
            weights = tf.sequence_mask(len_seq, self.weights_len, tf.float32) * params["position_weights"]
            return tf.tile(tf.reduce_sum(items * weights[:, :, None], 1), [1, self.list_len])
        h = layers.gru(params, items, len_seq, self.activation)
        if not self.context_dim:
            return layers.dense(params, "head", h)
        read = layers.dense(params, "context", context[:, : self.layout.history or None])
        weights = layers.dense(params, "head", tf.nn.relu(layers.dense(params, "hidden", h) + read))
        if not self.layout.topics:
            return weights
        weights = tf.pad(
            tf.reshape(weights, [-1, self.layout.supervised]), [[0, 0], [0, self.width - self.layout.supervised]]
        )
        weights = tf.reshape(weights, [-1, self.list_len * self.width])
        return weights + self.gain * head(params, self.layout, h, context)[1] if "slot_scale" in params else weights


def actor_network(config: Config, width: int, context_dim: int, layout: Layout = NO_TOPICS) -> ActorNetwork:
    return ActorNetwork(
        config.actor, config.weights_len, config.item_dim, config.list_len, width, config.gru_units,
        config.gru_activation, context_dim, config.unit_length, layout,
        1 / config.pull if config.warm_start and layout.topics else 1.0,
    )  # fmt: skip


class Actor(NetworkPair):
    """The policy network and its target, in the session's graph.

    A state is [B, s_dim]: `weights_len` embeddings, oldest first, of which the first `len_seq` count.
    `output_size` is the number of GRU units. An action is [B, a_dim]: `list_len` weight vectors.
    The gradient is averaged over the rows that are fed, whatever `batch_size` is.

    Only a weight vector's direction decides its item, so its length must be held by something. With `unit_length`,
    the default from scratch, each has length 1. From a `warm_start`, a dict of initial values, it is pulled toward what
    those values would give.
    """

    def __init__(
        self, sess: Session, s_dim: int, a_dim: int, batch_size: int, output_size: int, weights_len: int, tau: float,
        learning_rate: float, scope: str = "actor", *, list_len: int = 0, kind: str = "gru", activation: str = "relu",
        context_dim: int = 0, unit_length: bool | None = None, warm_start: Arrays | None = None, pull: float = 1.0,
        layout: Layout = NO_TOPICS, seed: int = 0,
    ) -> None:  # fmt: skip
        item_dim = s_dim // weights_len
        list_len = list_len or max(a_dim // item_dim, 1)
        if s_dim % weights_len or a_dim % list_len:
            raise ValueError(f"s_dim={s_dim} must be a multiple of {weights_len} and a_dim={a_dim} of {list_len}")
        self.s_dim, self.a_dim, self.batch_size = s_dim, a_dim, batch_size
        self.weights_len, self.pull = weights_len, pull
        self.network = ActorNetwork(
            kind,
            weights_len,
            item_dim,
            list_len,
            a_dim // list_len,
            output_size,
            activation,
            context_dim,
            not warm_start if unit_length is None else unit_length,
            layout,
            1 / pull if warm_start else 1.0,
        )
        super().__init__(sess, scope, "actor", self.network.initial(generator(seed, scope)) | (warm_start or {}), tau)
        with sess.graph.as_default():
            self.anchor_params = variables(f"{scope}/warm_start", warm_start or {}, trainable=False)
            with tf.name_scope(f"{scope}/"):
                self._adam = tf.train.AdamOptimizer(learning_rate)
                self.state = tf.placeholder(tf.float32, [None, s_dim], "state")
                self.len_seq = tf.placeholder(tf.int32, [None], "len_seq")
                self.context = optional_input(self.state, context_dim, "context")
                self.a_gradient = tf.placeholder(tf.float32, [None, a_dim], "a_gradient")
                inputs = (self.state, self.len_seq, self.context)
                self.action_weights = self.network(self.params, *inputs)
                self.target_action_weights = self.network(self.target_params, *inputs)
                self.optimizer = self.ascend(self.action_weights, self.a_gradient, *inputs)

    def gradients(self, weights: Tensor, a_gradient: Tensor, *inputs: Tensor) -> list[Tensor]:
        """Builds −∇θ J = −mean ∇ₐQ·∇θ w. With a warm start w₀, J is highest at w = w₀ + ∇ₐQ / pull."""
        if self.anchor_params:
            a_gradient = a_gradient / self.pull - (weights - self.network(self.anchor_params, *inputs))
        return tf.gradients(weights, self.network_params, -a_gradient / tf.cast(tf.shape(weights)[0], tf.float32))

    def ascend(self, weights: Tensor, a_gradient: Tensor, *inputs: Tensor) -> Tensor:
        """Builds one step along the critic's gradient."""
        return self._adam.apply_gradients(
            zip(self.gradients(weights, a_gradient, *inputs), self.network_params, strict=True)
        )

    def train(
        self, state: np.ndarray, a_gradient: np.ndarray, len_seq: np.ndarray, context: np.ndarray | None = None
    ) -> None:
        self._run(
            self.optimizer,
            {self.state: state, self.a_gradient: a_gradient, self.len_seq: len_seq, self.context: context},
        )

    def predict(self, state: np.ndarray, len_seq: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
        return self._run(self.action_weights, {self.state: state, self.len_seq: len_seq, self.context: context})

    def predict_target(self, state: np.ndarray, len_seq: np.ndarray, context: np.ndarray | None = None) -> np.ndarray:
        return self._run(self.target_action_weights, {self.state: state, self.len_seq: len_seq, self.context: context})

    def get_num_trainable_vars(self) -> int:
        """Counts the variables of both networks, as the reference does."""
        return len(self.network_params) + len(self.target_network_params)
