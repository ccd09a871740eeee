"""DDPG: acting with noise, and the whole update as one session call."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.agent.actor import Actor
from lird_tf.agent.critic import Critic, Situation
from lird_tf.agent.policy import Policy
from lird_tf.agent.replay import Transition
from lird_tf.agent.spaces import Space, item_space, network_inputs
from lird_tf.config import Config
from lird_tf.nets.graph import Function, Parts, Session, Tensor, floats, ints, tf
from lird_tf.simulator.response import EXAMPLE_STATE


class Choice(NamedTuple):
    picks: Tensor  # [B, K] in the item space.
    items: Tensor  # [B, K] their rows.


class Update(NamedTuple):
    errors: Tensor  # [B] y − Q, before the update.
    critic_loss: Tensor
    mean_q: Tensor


def example_batch(space: Space, config: Config) -> tuple[Transition, np.ndarray]:
    """Transitions and importance weights. A fixed batch size spares the gradients most of their ops."""
    view, items = space.example_view, ints(config.list_len)
    transition, size = Transition(view, items, floats(), view, floats(), items), config.batch_size
    return records.apply(lambda empty: np.zeros((size, *empty.shape[1:]), empty.dtype), transition), np.zeros(size, "f")


class Agent:
    """`look(state, belief)` gives a view, `explore(view, noise)` a Choice, `update(batch, importance)` an Update."""

    def __init__(self, sess: Session, parts: Parts, config: Config) -> None:
        self._space = space = item_space(sess, parts, config)
        self.noise_dim = config.list_len * space.width
        self.actor = Actor(
            sess, config.weights_len * config.item_dim, self.noise_dim, config.batch_size, config.gru_units,
            config.weights_len, config.tau, config.actor_lr, list_len=config.list_len, kind=config.actor,
            activation=config.gru_activation, context_dim=space.context_dim, warm_start=parts.get("actor"),
            pull=config.pull, seed=config.seed,
        )  # fmt: skip
        self.critic = Critic(
            sess, self.actor.s_dim, self.actor.a_dim, self.actor.get_num_trainable_vars(), config.weights_len,
            config.gamma, config.tau, config.critic_lr, list_len=config.list_len, kind=config.critic,
            units=config.gru_units, activation=config.gru_activation, context_dim=space.context_dim,
            seed=config.seed,
        )  # fmt: skip
        self.policy = Policy(sess, space, partial(self.actor.network, self.actor.params))
        self.look = Function(sess, "look", space.view, EXAMPLE_STATE, space.example_belief)
        self.explore = Function(sess, "explore", self._explore, space.example_view, floats(self.noise_dim))
        self.update = Function(sess, "update", self._update, *example_batch(space, config))

    def _explore(self, view: Any, noise: Tensor) -> Choice:
        weights = self.actor.network(self.actor.params, *network_inputs(self._space, view))
        weights = tf.reshape(weights, [-1, self._space.width])
        # An actor that gives zeros, as a pooled one does for an empty state, should still explore.
        length = tf.maximum(tf.norm(weights, axis=1, keepdims=True), 1e-6)
        noisy = weights + length * tf.reshape(noise, tf.shape(weights))
        picks = self._space.choose(view, tf.reshape(noisy, [-1, self.noise_dim]))
        return Choice(picks, self._space.items(view, picks))

    def _chosen(self, view: Any, weights: Tensor) -> Tensor:
        """The critic judges real items, never the weights that chose them."""
        return tf.stop_gradient(self._space.action(view, self._space.choose(view, weights)))

    def target_value(self, batch: Transition) -> Tensor:
        """Returns y = r + γ·Q′(s′, a′), with a′ chosen for s′ by the target actor. Shape [B, 1]."""
        inputs = network_inputs(self._space, batch.next_view)
        action = self._chosen(batch.next_view, self.actor.network(self.actor.target_params, *inputs))
        later = self.critic.network(self.critic.target_params, Situation(*inputs, action), action)
        return batch.reward[:, None] + self.critic.gamma * (1 - batch.done[:, None]) * later

    def _update(self, batch: Transition, importance: Tensor) -> Update:
        """The critic learns, the actor follows the new critic's gradient, and then both targets move."""
        actor, critic, inputs = self.actor, self.critic, network_inputs(self._space, batch.view)
        with tf.name_scope("target"):
            target = self.target_value(batch)
        with tf.name_scope("choice"):
            weights = actor.network(actor.params, *inputs)
            at = Situation(*inputs, usual=self._chosen(batch.view, weights))
        with tf.name_scope("critic_step"):
            q_value = critic.network(critic.params, at, self._space.action(batch.view, batch.picks))
            loss, critic_step = critic.descend(q_value, target, importance[:, None])
        with tf.name_scope("actor_step"):
            with tf.control_dependencies([critic_step]):
                learned = {name: variable.read_value() for name, variable in critic.params.items()}
            action = tf.identity(at.usual)
            actor_step = actor.ascend(weights, tf.gradients(critic.network(learned, at, action), action)[0], *inputs)
        with tf.name_scope("soft_update"), tf.control_dependencies([actor_step]):
            moved = [actor.soft_update(), critic.soft_update()]
        with tf.control_dependencies(moved):
            return Update((target - q_value)[:, 0], loss, tf.reduce_mean(q_value))
