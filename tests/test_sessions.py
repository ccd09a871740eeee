"""Simulated sessions whose users leave, and the state's transition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lird_tf import Config, InputError, Simulator, records
from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import PolicyParts
from lird_tf.agent.trainer import Trainer
from lird_tf.data.state import EXAMPLE_STATE, HISTORY, advance, begin
from lird_tf.data.timeline import Timeline
from lird_tf.io.log import Events
from lird_tf.nets.graph import Function, ints, new_session, tf
from lird_tf.nets.state_ops import IN_GRAPH
from lird_tf.randomness import Streams
from lird_tf.simulator.rollout import Memoryless, Sessions, rollout
from lird_tf.simulator.simulator import Response

CONFIG = Config(
    weights_len=2, item_dim=3, list_len=1, gru_units=2, warm_start=False, critic="gru", repeats="always",
    episode_len=4, parallel_sessions=12, batch_size=4,
)  # fmt: skip


class Patience:
    """The user of the logged list n leaves after n + 1 lists, and pays a random reward for each."""

    def __init__(self):
        self.batches, self.extra = [], 0

    def begin(self, starts):
        return starts + 1 + self.extra

    def respond(self, hidden, state, items, rng):
        self.batches.append(len(items))
        return Response(np.ones_like(items), rng.random((len(items), 1))[:, 0], left=hidden == 1), hidden - 1


class First(Memoryless):
    def act(self, state, memory):
        return np.ones((len(state.history), 1), np.int32)


@pytest.fixture
def simulator():
    user = np.arange(6)
    return Simulator(Patience(), Timeline(Events(user, user, user, user + 1, user * 0 + 1, user), 1), user, CONFIG, 6)


def test_a_step_tells_a_user_who_left_from_a_session_that_was_cut_off(simulator):
    simulator.reset_at(np.arange(3), lists=2)
    steps = [simulator.step(np.ones((3, 1), np.int32), np.random.default_rng(0)) for _ in range(3)]
    assert [step.terminated.tolist() for step in steps] == [[True, False, False], *[[True, True, False]] * 2]
    assert [step.truncated.tolist() for step in steps] == [[False] * 3, *[[False, False, True]] * 2]
    assert [np.count_nonzero(step.reward) for step in steps] == [3, 2, 0]


def test_a_finished_session_costs_nothing_and_changes_no_other(simulator):
    def run(numbers):
        return rollout(First(), Sessions(simulator, np.array(numbers), 4, Streams(0, "test", numbers)))

    together = run([0, 5, 2])
    assert simulator.model.batches == [3, 2, 2, 1]
    assert (together.lengths.tolist(), together.terminated.tolist()) == ([1, 4, 3], [True, False, True])
    np.testing.assert_equal(together, records.join([run([number]) for number in (0, 5, 2)]))


def test_replay_ends_the_value_of_those_who_left_and_resumes_with_sessions_of_any_length(sess, simulator):
    agent = Agent(sess, PolicyParts(np.random.default_rng(0).normal(size=(7, 3)).astype("f")), CONFIG)
    sess.run(tf.global_variables_initializer())
    trainer, resumed = Trainer(agent, simulator, CONFIG), Trainer(agent, simulator, CONFIG)
    starts = []
    simulator.model.begin = lambda some, begin=simulator.model.begin: starts.extend(some) or begin(some)
    trainer.run_round()
    sample = trainer.replay.sample(5000, np.random.default_rng(0))
    stored = dict(zip(sample.slots, sample.transitions.terminated, strict=True))
    assert len(stored) == sum(min(start + 1, 4) for start in starts)
    assert sum(stored.values()) == sum(start < 4 for start in starts) < 12

    resumed.resume(trainer.progress())
    np.testing.assert_equal(resumed.replay.sample(5000, np.random.default_rng(0)), sample)
    simulator.model.extra = 1
    with pytest.raises(InputError, match="answer the same seeds otherwise"):
        Trainer(agent, simulator, CONFIG).resume(trainer.progress())


@pytest.fixture(scope="module")
def in_graph():
    sess = new_session()
    start = Function(sess, "begin", lambda history: begin(history, "never", IN_GRAPH), ints(0))
    return start, Function(
        sess, "advance", lambda *given: advance(*given, "never", IN_GRAPH), EXAMPLE_STATE, ints(0), ints(0)
    )


@given(seed=st.integers(0, 999), past=st.sampled_from([0, 3, 40, HISTORY - 1, HISTORY + 9]))
def test_a_graph_moves_the_state_as_numpy_does(in_graph, seed, past):
    rng = np.random.default_rng(seed)
    history = rng.integers(1, 9, (3, past), np.int32) * (np.arange(past) < [[past], [past // 2], [0]])
    ours, theirs = begin(history, "never"), in_graph[0](history)
    for _ in range(12):
        shown = (
            rng.integers(9, size=(3, 4), dtype=np.int32),
            rng.integers(-1, 3, (3, 4)) | -(rng.random((3, 1)) < 0.2).astype(int),
        )
        np.testing.assert_equal(ours, theirs)
        ours, theirs = advance(ours, *shown, "never"), in_graph[1](theirs, *shown)
