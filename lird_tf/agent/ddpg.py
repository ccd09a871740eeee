"""DDPG: acting with noise, and the whole update as one session call."""

from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.agent.actor import Actor
from lird_tf.agent.critic import Critic, CriticInputs
from lird_tf.agent.policy import ActorGraph, LearningPolicy, PolicyParts, item_space
from lird_tf.agent.replay import Transition
from lird_tf.agent.spaces import Observation, Space, network_inputs
from lird_tf.config import Config
from lird_tf.data.state import EXAMPLE_STATE
from lird_tf.nets.graph import Function, Session, Tensor, floats, frozen_in, ints, tf
from lird_tf.simulator.rollout import Policy


class Choice(NamedTuple):
    picks: Tensor  # [B, K] in the item space.
    items: Tensor  # [B, K] their rows.
    greedy: Tensor  # [B, K] the picks without noise, if the agent learns from them.


class Update(NamedTuple):
    errors: Tensor  # [B] y − Q, before the update.
    critic_loss: Tensor
    mean_q: Tensor


def example_batch(space: Space, config: Config) -> tuple[Transition, np.ndarray]:
    """Transitions and importance weights. A fixed batch size spares the gradients most of their ops."""
    observation, items = space.example_observation, ints(config.list_len)
    transition, size = Transition(observation, items, floats(), observation, floats(), items, items), config.batch_size
    return records.apply(lambda empty: np.zeros((size, *empty.shape[1:]), empty.dtype), transition), np.zeros(size, "f")


class Agent:
    """The Actor and the Critic in an item space, as a Learner for the Trainer."""

    _keeps_greedy = False

    def __init__(self, sess: Session, parts: PolicyParts, config: Config) -> None:
        self.space = space = item_space(frozen_in(sess), parts, config)
        self.noise_dim = config.list_len * space.width
        pace, known_slopes = self._prepare(sess, config)
        self.actor = Actor(
            sess, config.weights_len * config.item_dim, self.noise_dim, config.batch_size, config.gru_units,
            config.weights_len, config.tau, pace * config.actor_lr, list_len=config.list_len, kind=config.actor,
            activation=config.gru_activation, context_dim=space.context_dim, unit_length=config.unit_length,
            warm_start=parts.warm_start, pull=config.pull, layout=space.layout, seed=config.seed,
        )  # fmt: skip
        self.critic = Critic(
            sess, self.actor.s_dim, self.actor.a_dim, self.actor.get_num_trainable_vars(), config.weights_len,
            config.gamma, config.tau, pace * config.critic_lr, list_len=config.list_len, kind=config.critic,
            units=config.gru_units, activation=config.gru_activation, context_dim=space.context_dim,
            layout=space.layout, known_slopes=known_slopes, seed=config.seed,
        )  # fmt: skip
        self.policy: Policy = LearningPolicy(sess, ActorGraph(space, self.actor.network, self.actor.params))
        self.observation = Function(sess, "observation", space.observation, EXAMPLE_STATE, space.example_memory)
        self.explore = Function(sess, "explore", self._explore, space.example_observation, floats(self.noise_dim))
        self.update = Function(sess, "update", self._update, *example_batch(space, config))

    def _prepare(self, sess: Session, config: Config) -> tuple[Tensor, np.ndarray | float]:
        """A factor on both learning rates, and the part of ∇ₐQ that is known beforehand."""
        return 1.0, 0.0

    def _explore(self, observation: Observation, noise: Tensor) -> Choice:
        weights = self.actor.network(self.actor.params, *network_inputs(self.space, observation))
        vectors = tf.reshape(weights, [-1, self.space.width])
        noisy = vectors + self.space.noise_scale(vectors) * tf.reshape(noise, tf.shape(vectors))
        picks = self.space.choose(observation, tf.reshape(noisy, [-1, self.noise_dim]))
        greedy = self.space.choose(observation, weights) if self._keeps_greedy else picks
        return Choice(picks, self.space.items(observation, picks), greedy)

    def _chosen(self, observation: Observation, weights: Tensor) -> Tensor:
        """The critic judges real items, never the weights that chose them."""
        return tf.stop_gradient(self.space.action(observation, self.space.choose(observation, weights)))

    def target_value(self, batch: Transition) -> Tensor:
        """Returns y = r + γ·Q′(s′, a′), with a′ chosen for s′ by the target actor. Shape [B, 1]."""
        inputs = network_inputs(self.space, batch.next_observation)
        action = self._chosen(batch.next_observation, self.actor.network(self.actor.target_params, *inputs))
        later = self.critic.network(self.critic.target_params, CriticInputs(*inputs, action), action)
        return batch.reward[:, None] + self.critic.gamma * (1 - batch.terminated[:, None]) * later

    def _update(self, batch: Transition, importance: Tensor) -> Update:
        actor, critic, inputs = self.actor, self.critic, network_inputs(self.space, batch.observation)
        with tf.name_scope("target"):
            target = self.target_value(batch)
        with tf.name_scope("choice"):
            weights = actor.network(actor.params, *inputs)
            at = CriticInputs(*inputs, greedy=self._chosen(batch.observation, weights))
        # The critic moves Q(s, a) toward y.
        with tf.name_scope("critic_step"):
            q_value = critic.network(critic.params, at, self.space.action(batch.observation, batch.picks))
            loss, critic_step = critic.descend(q_value, target, importance[:, None])
        # The new critic's ∇ₐQ, at the items that the actor picks now, flows into the weights that picked them.
        with tf.name_scope("actor_step"):
            with tf.control_dependencies([critic_step]):
                learned = {name: variable.read_value() for name, variable in critic.params.items()}
            action = tf.identity(at.greedy)
            (a_gradient,) = tf.gradients(critic.network(learned, at, action), action)
            actor_step = actor.ascend(weights, a_gradient, *inputs)
        # Both targets move by τ.
        with tf.name_scope("soft_update"), tf.control_dependencies([actor_step]):
            moved = [actor.soft_update(), critic.soft_update()]
        with tf.control_dependencies(moved):
            return Update((target - q_value)[:, 0], loss, tf.reduce_mean(q_value))
