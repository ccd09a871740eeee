"""The default agent: DDPG with a critic that learns apart what a list earns now and what it does to the session."""

from typing import cast

import numpy as np

from lird_tf.agent.critic import CriticInputs
from lird_tf.agent.ddpg import Agent, Choice, Update
from lird_tf.agent.policy import PolicyParts
from lird_tf.agent.replay import Transition
from lird_tf.agent.shortlist import Shortlist
from lird_tf.agent.spaces import Observation, network_inputs
from lird_tf.config import Config
from lird_tf.nets.graph import Session, Tensor, tf, variables

# What it is worth, in positives, to know how a user likes a kind of item. The critic can hardly learn this: simulated
# tastes are Gaussian, so nearly any topic will do for them, while real users tend to have a few clear favourites.
CURIOSITY = 4.0
HALVING = 1000  # Learning rates and exploration fall as 1 / (1 + updates / this), whatever --episodes is.
FIRM, LOOSE = 1.0, 0.005  # Ridge penalties.


def make_agent(sess: Session, parts: PolicyParts, config: Config) -> Agent:
    return (SessionAgent if parts.shortlist and config.critic == "per_item" else Agent)(sess, parts, config)


class SessionAgent(Agent):
    """Plain DDPG learns an item's long-term effect from the small changes that exploration makes, under all the noise
    of who happened to click. Here that noise is the signal: as in SlateQ (Ie et al., 2019), the slopes on what an item
    leaves behind are fitted to what was really taken, and the actor then weighs them by the probability of that.
    """

    _keeps_greedy = True

    def _prepare(self, sess: Session, config: Config) -> tuple[Tensor, np.ndarray]:
        self._shortlist = space = cast(Shortlist, self.space)
        with sess.graph.as_default():
            (self._updates,) = variables("schedule", {"updates": np.zeros(())}, trainable=False).values()
            self._pace = 1 / (1 + self._updates / HALVING)
        by_position = config.sigma ** np.arange(config.list_len, dtype=np.float32)
        self._known_slopes = np.outer(by_position, space.columns.vector(worth=1, information=CURIOSITY)).ravel()
        return self._pace, self._known_slopes

    def _explore(self, observation: Observation, noise: Tensor) -> Choice:
        """The noise has a log-normal size, so most lists stay near the policy and a few go far from it."""
        size = tf.exp(noise[:, :1] / (tf.math.reduce_std(noise, 1, keepdims=True) + 1e-9))
        return super()._explore(observation, noise * size * self._pace)

    def _by_column(self, **values: float) -> np.ndarray:
        return np.tile(self._shortlist.columns.vector(**values), self.critic.network.list_len)

    def _later_value(self, batch: Transition, without_news: bool = False) -> Tensor:
        """Returns γ·Q′(s′, a′) for the greedy a′, which is γ·V′(s′), if the user stays. Shape [B, 1]."""
        later, critic = batch.next_observation, self.critic
        later = self._shortlist.without_news(batch.observation, later) if without_news else later
        at = CriticInputs(*network_inputs(self.space, later), None)
        value = critic.network.dueling(critic.target_params, at, critic.network.encode(critic.target_params, at)).value
        return critic.gamma * (1 - batch.terminated[:, None]) * value

    def _penalty(self, slopes: Tensor) -> Tensor:
        """Exploration alone teaches these slopes, so they are shrunk toward the known ones. Shape [B, 1]."""
        ridge = self._by_column(supervised=FIRM, information=FIRM, worth=LOOSE, positive=LOOSE, competition=LOOSE)
        return tf.reduce_sum(ridge * tf.square(slopes - self._known_slopes), 1, keepdims=True)

    def _update(self, batch: Transition, importance: Tensor) -> Update:
        actor, critic, space = self.actor, self.critic, self._shortlist
        inputs, lasting = network_inputs(space, batch.observation), self._by_column(shown=1, taken=1, topics=1)
        with tf.name_scope("target"):
            target = batch.reward[:, None] + self._later_value(batch)
            # A click also tells of a good user. That is no effect of it, so the slopes' target leaves it out.
            caused = self._later_value(batch, without_news=True)
        with tf.name_scope("choice"):
            greedy = space.action(batch.observation, batch.greedy)
            planned = space.action(batch.observation, batch.picks) - greedy
            happened = space.action(batch.observation, batch.picks, batch.levels) - greedy
        with tf.name_scope("critic_step"):
            at = CriticInputs(*inputs, greedy)
            value, immediate, slopes = now = critic.network.dueling(
                critic.params, at, critic.network.encode(critic.params, at)
            )
            # V moves so that Q(s, a) nears y. The slopes explain y's two parts: what lasts, and the rest.
            error = target - now._replace(slopes=tf.stop_gradient(slopes)).q_value(planned)
            later = caused - now._replace(value=tf.stop_gradient(value - immediate)).q_value(happened * lasting)
            rest = target - caused - now._replace(value=immediate).q_value(planned * (1 - lasting))
            misfit = importance[:, None] * (tf.square(error) + tf.square(later) + tf.square(rest))
            critic_step = critic.minimize(tf.reduce_mean(misfit + self._penalty(slopes)))
        # Q is linear in the list, so ∇ₐQ is the slopes, and they flow into the weights.
        with tf.name_scope("actor_step"):
            actor_step = actor.ascend(actor.network(actor.params, *inputs), tf.stop_gradient(slopes), *inputs)
        with tf.name_scope("soft_update"), tf.control_dependencies([critic_step, actor_step]):
            moved = [actor.soft_update(), critic.soft_update(), self._updates.assign_add(1.0)]
        with tf.control_dependencies(moved):
            return Update(error[:, 0], tf.reduce_mean(importance[:, None] * tf.square(error)), tf.reduce_mean(value))
