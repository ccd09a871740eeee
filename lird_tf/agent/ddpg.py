"""DDPG: acting with noise, and the whole update as one session call."""

from typing import Any, NamedTuple

from lird_tf.agent.critic import Critic, Situation
from lird_tf.agent.policy import Policy
from lird_tf.agent.replay import Transition
from lird_tf.config import Config
from lird_tf.nets.graph import Function, Session, Tensor, floats, ints, tf
from lird_tf.simulator.response import EXAMPLE_STATE


class Choice(NamedTuple):
    picks: Tensor  # [B, K] in the item space.
    items: Tensor  # [B, K] their rows.


class Update(NamedTuple):
    errors: Tensor  # [B] y − Q, before the update.
    critic_loss: Tensor
    mean_q: Tensor


class Agent:
    """`look(state, belief)` gives a view, `explore(view, noise)` a Choice, `update(batch, importance)` an Update."""

    def __init__(self, sess: Session, policy: Policy, config: Config) -> None:
        self.policy, self.actor, self._space = policy, policy.actor, policy.space
        self.critic = Critic(
            sess, self.actor.s_dim, self.actor.a_dim, self.actor.get_num_trainable_vars(), config.weights_len,
            config.gamma, config.tau, config.critic_lr, list_len=config.list_len, kind=config.critic,
            units=config.gru_units, activation=config.gru_activation, context_dim=self._space.context_dim,
            seed=config.seed,
        )  # fmt: skip
        view = self._space.example_view
        transition = Transition(view, ints(config.list_len), floats(), view, floats())
        self.look = Function(sess, "look", self._space.view, EXAMPLE_STATE, self._space.example_belief)
        self.explore = Function(sess, "explore", self._explore, view, floats(self.actor.a_dim))
        self.update = Function(sess, "update", self._update, transition, floats())

    def _explore(self, view: Any, noise: Tensor) -> Choice:
        weights = tf.reshape(self.actor.weights(self.actor.params, *self.policy.inputs(view)), [-1, self._space.width])
        # An actor that gives zeros, as a pooled one does for an empty state, should still explore.
        length = tf.maximum(tf.norm(weights, axis=1, keepdims=True), 1e-6)
        picks = self._space.choose(view, weights + length * tf.reshape(noise, tf.shape(weights)))
        return Choice(picks, self._space.items(view, picks))

    def _chosen(self, view: Any, weights: Tensor) -> Tensor:
        """The critic judges real items, never the weights that chose them."""
        return tf.stop_gradient(self._space.action(view, self._space.choose(view, weights)))

    def target_value(self, batch: Transition) -> Tensor:
        """Returns y = r + γ·Q′(s′, a′), with a′ chosen for s′ by the target actor. Shape [B, 1]."""
        inputs = self.policy.inputs(batch.next_view)
        action = self._chosen(batch.next_view, self.actor.weights(self.actor.target_params, *inputs))
        later = self.critic.network(self.critic.target_params, Situation(*inputs, action), action)
        return batch.reward[:, None] + self.critic.gamma * (1 - batch.done[:, None]) * later

    def _update(self, batch: Transition, importance: Tensor) -> Update:
        """The critic learns, the actor follows the new critic's gradient, and then both targets move."""
        actor, critic, inputs = self.actor, self.critic, self.policy.inputs(batch.view)
        with tf.name_scope("target"):
            target = self.target_value(batch)
        with tf.name_scope("choice"):
            weights = actor.weights(actor.params, *inputs)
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
