"""The paper's item-wise DQN: the Critic scores every item alone, and the list is the top K."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lird_tf.agent.critic import Critic, CriticInputs
from lird_tf.agent.ddpg import Choice, Update, example_batch
from lird_tf.agent.replay import Transition
from lird_tf.agent.spaces import CatalogueObservation, Space, WholeCatalogue, sequence
from lird_tf.agent.trainer import Trainer
from lird_tf.config import Config
from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.evaluation.baselines.ranker import Scorer
from lird_tf.nets.graph import Function, Params, Session, Tensor, floats, frozen_in, ints, new_session, present, tf
from lird_tf.nets.rows import count_in, lookup
from lird_tf.nets.selection import REMOVED, select
from lird_tf.records import Arrays
from lird_tf.simulator.rollout import Memoryless, NoMemory, Policy
from lird_tf.simulator.simulator import Simulator

RECALLED = 500  # It chooses among this many items, the most popular, because each costs a pass through the critic.
LEARNING_RATES = (0.001, 0.005)
STOPS = 3
MOST_UPDATES = 1500


class Dqn(Memoryless):
    """A Learner, like DDPG's Agent. Each item of a list is a transition, with its own reward."""

    def __init__(self, sess: Session, embeddings: np.ndarray, rows: np.ndarray, config: Config) -> None:
        self._config, self._rows = config, np.r_[0, rows].astype(np.int32)
        self.space: Space = WholeCatalogue(frozen_in(sess), embeddings, config)
        self.policy: Policy = self
        self.noise_dim, space = len(self._rows), self.space
        self.critic = Critic(
            sess, config.weights_len * config.item_dim, config.item_dim, 0, config.weights_len, config.gamma,
            config.tau, config.critic_lr, units=config.gru_units, activation=config.gru_activation, seed=config.seed,
        )  # fmt: skip
        self.observation = Function(sess, "observation", space.observation, EXAMPLE_STATE, NoMemory())
        self.explore = Function(sess, "explore", self._explore, space.example_observation, floats(self.noise_dim))
        self.update = Function(sess, "update", self._update, *example_batch(space, config))

    def act(self, state: State, memory: NoMemory) -> np.ndarray:
        return self.explore(self.observation(state, memory), np.zeros((len(state.history), self.noise_dim))).items

    def values(self, params: Params, recent: Tensor, items: Tensor = None) -> Tensor:
        """Q [B, n] of items [B, n], or of all recalled items. The GRU runs once for all of them."""
        network, embeddings = self.critic.network, self.space.embeddings
        vectors = tf.gather(embeddings, self._rows[None] if items is None else items)
        for_state, for_item = tf.split(params["hidden0/kernel"], [network.units, -1])
        state = network.encode(params, CriticInputs(*sequence(embeddings, recent), None, None)) @ for_state
        first = (state + params["hidden0/bias"])[:, None] + tf.tensordot(vectors, for_item, 1)
        last = network.deepen(params, tf.reshape(first, [-1, first.shape[2]]))
        return tf.reshape(last @ params["value/kernel"] + params["value/bias"], [-1, first.shape[1]])

    def _allowed(self, observation: CatalogueObservation) -> tuple[Tensor, Tensor]:
        rows = tf.tile(self._rows[None], [tf.shape(observation.recent)[0], 1])
        return rows, (rows > 0) & tf.equal(count_in(rows, [observation.barred])[0], 0)

    def _explore(self, observation: CatalogueObservation, noise: Tensor) -> Choice:
        values, (rows, allowed) = self.values(self.critic.params, observation.recent), self._allowed(observation)
        noisy = values + 10 * tf.math.reduce_std(values, 1, keepdims=True) * noise
        items = lookup(rows, select([noisy] * self._config.list_len, allowed))
        return Choice(items, items, items)

    def _update(self, batch: Transition, importance: Tensor) -> Update:
        critic, (_, allowed) = self.critic, self._allowed(batch.next_observation)
        later = tf.where_v2(allowed, self.values(critic.target_params, batch.next_observation.recent), REMOVED)
        later = tf.reduce_max(later, 1) * (1 - batch.terminated) * tf.cast(tf.reduce_any(allowed, 1), tf.float32)
        rewards = tf.gather(tf.constant(self._config.reward_values), tf.maximum(batch.levels, 0))
        target, shown = rewards + critic.gamma * later[:, None], present(batch.picks)
        q_value = self.values(critic.params, batch.observation.recent, batch.picks)
        loss, step = critic.descend(q_value, target, importance[:, None] * shown)
        with tf.control_dependencies([step]), tf.control_dependencies([critic.soft_update()]):
            return Update(tf.reduce_mean(tf.abs(target - q_value) * shown, 1), loss, tf.reduce_mean(q_value))


def settings(data: Dataset, embeddings: np.ndarray, simulator: Simulator) -> Iterator[Scorer]:
    """It trains against the run's own simulator, on as many sessions as LIRD did, up to MOST_UPDATES updates."""
    counts = np.bincount(data.positives(TRAIN).item, minlength=data.item_rows)
    rows = 1 + np.sort(np.argsort(-counts[1:], kind="stable")[:RECALLED])
    for rate in LEARNING_RATES:
        config, sess = replace(data.config, critic_lr=rate), new_session()
        with sess.graph.as_default():
            dqn = Dqn(sess, embeddings, rows, config)
            sess.run(tf.global_variables_initializer())
            ask = Function(sess, "values", dqn.values, dqn.critic.values(), ints(config.weights_len))
        trainer = Trainer(dqn, simulator, config)
        total = min(config.rounds, -(-MOST_UPDATES // (config.episode_len * config.updates_per_step)))
        for stop in range(1, STOPS + 1):
            while trainer.rounds < stop * total / STOPS:
                trainer.run_round()
            yield partial(_score, dqn, ask, dqn.critic.values(), rows)


def _score(dqn: Dqn, ask: Function, values: Arrays, rows: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray]:
    return rows, ask(values, dqn.observation(state, NoMemory()).recent)[:, 1:]
