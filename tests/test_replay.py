import numpy as np
import pytest
from scipy import stats

from lird_tf.agent.noise import OrnsteinUhlenbeck
from lird_tf.agent.replay import FLOOR, Replay, Transition


def numbered(numbers):
    numbers = np.array(numbers)
    return Transition(*[numbers] * len(Transition._fields))


@pytest.mark.parametrize("alpha", [0, 0.6, 1])
def test_frequencies_follow_priorities_and_importance_undoes_them(alpha):
    replay, rng = Replay(1000, alpha, beta=1), np.random.default_rng(0)
    replay.add(numbered(range(600)))
    errors = np.repeat([0.1, -1, 4], 200)
    replay.prioritise(np.arange(600), errors)
    sample = replay.sample(30_000, rng)
    np.testing.assert_equal(sample.transitions.reward, sample.slots)
    priorities = (np.array([0.1, 1, 4]) + FLOOR) ** alpha
    np.testing.assert_allclose(np.bincount(sample.slots // 200) / 30_000, priorities / priorities.sum(), atol=0.01)
    np.testing.assert_allclose(np.bincount(sample.slots // 200, sample.importance) / 30_000, 1 / 3, atol=0.02)


def test_new_transitions_replace_the_oldest_and_come_first():
    replay = Replay(4, alpha=1, beta=1)
    replay.add(numbered([0, 1, 2]))
    replay.prioritise(np.arange(3), np.array([9.0, 0, 0]))
    replay.add(numbered([3, 4]))
    counts = np.bincount(replay.sample(2000, np.random.default_rng(0)).transitions.reward)
    assert len(replay) == 4
    assert counts[0] == 0
    assert counts[3:].min() > 900


def test_borrowed_replay_comes_back_as_it_was():
    replay = Replay(4, alpha=1, beta=1)
    replay.add(numbered([0, 1, 2, 3]))
    replay.prioritise(np.arange(4), np.arange(4.0))
    before = replay.sample(50, np.random.default_rng(0))
    with replay.borrowed(3):
        replay.add(numbered([7, 8]))
        replay.prioritise(np.array([3]), np.array([99.0]))
    np.testing.assert_equal(replay.sample(50, np.random.default_rng(0)), before)


def test_noise_is_gaussian_around_zero_and_fades_by_theta():
    rng = np.random.default_rng(0)
    noise = OrnsteinUhlenbeck((20_000,), 0.5, 0.15, rng)
    first, second = [noise.sample(rng) for _ in range(20)][-2:]
    assert stats.kstest(second, stats.norm(0, 0.5).cdf).pvalue > 0.01
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.85, abs=0.01)
