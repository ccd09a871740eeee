"""DDPG and the DQN baseline from scratch, in a world where the best list depends on the state."""

import numpy as np
import pytest

from lird_tf import Config, Simulator
from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import PolicyParts
from lird_tf.agent.trainer import Trainer
from lird_tf.data.timeline import Timeline
from lird_tf.evaluation.baselines.dqn import Dqn
from lird_tf.io.log import Events
from lird_tf.nets.graph import tf
from lird_tf.simulator.rollout import first_lists
from lird_tf.simulator.simulator import Response, level_reward

GROUPS, SIZE = 4, 3
EMBEDDINGS = np.eye(GROUPS * SIZE + 1, GROUPS * SIZE, -1, np.float32)
CONFIG = Config(
    weights_len=2, item_dim=GROUPS * SIZE, list_len=2, gru_units=16, warm_start=False, critic="gru", repeats="always",
    episodes=640, episode_len=10, parallel_sessions=8, updates_per_step=2, batch_size=64, gamma=0.5, noise=0.4,
    critic_lr=0.003,
)  # fmt: skip


class Ring:
    """A user clicks just the items of the group that follows the group of the last click."""

    def begin(self, starts):
        return ()

    def respond(self, hidden, state, items, rng):
        wanted = ((state.history[:, :1] - 1) // SIZE + 1) % GROUPS
        levels = ((items - 1) // SIZE == wanted).astype(np.int32)
        return Response(levels, level_reward(levels, CONFIG)), hidden


def mean_return(policy, simulator):
    rng = np.random.default_rng(0)
    state, total = simulator.reset(rng, 200), 0
    for _ in range(CONFIG.episode_len):
        step = simulator.step(first_lists(policy, state), rng)
        state, total = step.state, total + step.reward.mean()
    return total


def ddpg(sess):
    return Agent(sess, PolicyParts(EMBEDDINGS), CONFIG)


def dqn(sess):
    return Dqn(sess, EMBEDDINGS, np.arange(1, len(EMBEDDINGS)), CONFIG)


@pytest.mark.parametrize("make", [ddpg, dqn])
def test_learning_from_scratch_reaches_nine_tenths_of_the_best_return(sess, make):
    count = GROUPS * SIZE
    # Each user has one earlier session with one click, and then a session in which episodes start.
    user, session, item = np.arange(2 * count) // 2, np.arange(2 * count), np.arange(2 * count) // 2 + 1
    timeline = Timeline(Events(user, session, session, item, np.ones_like(item), session), CONFIG.list_len)
    simulator = Simulator(Ring(), timeline, session[1::2], CONFIG, count)
    agent = make(sess)
    trainer = Trainer(agent, simulator, CONFIG)
    sess.run(tf.global_variables_initializer())
    best = CONFIG.episode_len * (1 + CONFIG.sigma)

    assert mean_return(agent.policy, simulator) < 0.4 * best
    for _ in range(CONFIG.rounds):
        trainer.run_round()
    assert mean_return(agent.policy, simulator) >= 0.9 * best
