"""The parts of the learned user model, each against another way to the same numbers."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from lird_tf import records
from lird_tf.data.sessions import PILE_UP, logged_sessions
from lird_tf.data.state import RECENT, UNSEEN
from lird_tf.data.timeline import Lists, Timeline
from lird_tf.io.log import Events
from lird_tf.nets.graph import Frozen, Function, ints, tf
from lird_tf.simulator import fitting, parameters, taste
from lird_tf.simulator.response import TASTE, Logits, ResponseModel
from lird_tf.simulator.topics import topic_axes

ITEMS, LIST_LEN = 20, 3


def random_model(sess, list_len=LIST_LEN, **fixed):
    """Every parameter is moved from its start, so that none hides a path by being 0."""
    rng, shown = np.random.default_rng(0), np.arange(1, ITEMS + 1)[:, None]
    items = parameters.item_features(rng.normal(size=(ITEMS + 1, 10)), Lists(shown[:, 0], shown, shown % 3))
    start = parameters.initial(items, np.array([8.0, 2, 1]), list_len, 0.1, rng)
    learned = {name: tf.constant(value + rng.normal(0, 0.2, value.shape), tf.float32) for name, value in start.items()}
    centre = parameters.session_centre(np.array([3, 9]), 0.5)
    params = sess.run(parameters.model_params(learned, learned["own_mean"], items, tf.range(ITEMS + 1), centre))
    arrays = {name: np.asarray(value, np.float32) for name, value in (params | fixed).items()}
    return ResponseModel(Frozen(sess, "model", arrays).params)


def test_a_whole_session_at_once_equals_a_list_at_a_time(sess):
    model, rng, (count, lists) = random_model(sess), np.random.default_rng(1), (4, 14)
    history = rng.integers(1, ITEMS + 1, (count, RECENT)) * (np.arange(RECENT) < [[0], [3], [RECENT], [RECENT]])
    items = rng.integers(1, ITEMS + 1, (count, lists, LIST_LEN))
    items[:, ::3, -1] = 0
    levels = np.where(items > 0, rng.integers(3, size=items.shape), UNSEEN)
    levels[2, 1:] = np.minimum(levels[2, 1:], 0)  # So that positives grow old.

    def unroll(history, *lists):
        return model.unroll(model.begin(history)[0], *lists, most=20)

    def step(traces, items, levels):
        return model.effects(traces), model.advance(traces, items, levels)

    examples = [ints(0, width) for width in (LIST_LEN, LIST_LEN, RECENT, RECENT)]
    newest = fitting._newest(history, items, levels)
    at_once = Function(sess, "unroll", unroll, ints(RECENT), *examples)(history, items, levels, *newest)
    traces, _ = Function(sess, "begin", model.begin, ints(RECENT))(history)
    step = Function(sess, "step", step, model.example_traces, ints(LIST_LEN), ints(LIST_LEN))
    for at in range(lists):
        np.testing.assert_equal((traces.recent, traces.ages), (newest[0][:, at], newest[1][:, at]))
        effects, traces = step(traces, items[:, at], levels[:, at])
        for stepped, unrolled in zip(effects, records.take(at_once, slice(at, None, lists)), strict=True):
            np.testing.assert_allclose(stepped, unrolled, atol=1e-3)
    assert min(part.std(0).min() for part in at_once) > 0.05


@pytest.mark.parametrize(
    ("attention", "levels"), [(1, [1]), (0.3, [2]), (1, [0]), (0.6, [0]), (0, [0]), (0.8, [1, 0, 0, 1, 1, 0, 1, 1])]
)
def test_belief_moves_as_the_exact_posterior_does(sess, attention, levels):
    rng, levels = np.random.default_rng(0), np.array(levels)
    mean, covariance, tastes = np.zeros(TASTE), np.eye(TASTE), np.zeros((len(levels), TASTE))
    mean[:2], covariance[:2, :2] = [0.3, -0.2], [[1.0, 0.4], [0.4, 0.5]]
    tastes[:, :2] = np.resize([[1.5, 0.5], [-0.5, 1], [0.3, -1]], (len(levels), 2))
    users = rng.multivariate_normal(mean[:2], covariance[:2, :2], 200_000)
    positive = attention * expit(users @ tastes[:, :2].T - 0.4)
    weights = np.where(levels > 0, positive, 1 - positive).prod(1)

    model, each = random_model(sess, 1, position=[30]), tf.ones([len(levels), 1])
    logits = Logits(tf.constant(tastes[:, None], tf.float32), -0.4 * each, attention * each, None)
    before = taste.Belief(*(tf.constant(part[None], tf.float32) for part in (mean, covariance)))
    after = sess.run(taste.posterior(model, logits, tf.constant(levels[:, None]), before, before, 2))
    np.testing.assert_allclose(after.mean[0, :2], np.average(users, 0, weights), atol=0.03)
    np.testing.assert_allclose(after.covariance[0, :2, :2], np.cov(users.T, aweights=weights), atol=0.05)


def sessions_of(lengths, starts, has_impressions=True):
    """Each session shows a list of one item at each tick from its start."""
    user = np.arange(len(lengths)).repeat(lengths)
    time = np.concatenate([start + np.arange(length) for start, length in zip(starts, lengths, strict=True)])
    events = Events(user, user, np.arange(len(user)), 0 * user + 1, 0 * user, time / 1024)
    return logged_sessions(Timeline(events, 1), has_impressions)


def test_a_session_that_is_open_where_the_log_ends_is_not_a_user_who_left():
    found = sessions_of([3, 5, 2, 4, 2], [0, 10, 96, 97, 98])  # The last three end at 97, 100 and 99.
    assert (found.first.tolist(), found.length.tolist()) == ([0, 3, 8, 10, 14], [3, 5, 2, 4, 2])
    assert found.left.tolist() == [True, True, True, False, False]
    assert not sessions_of([3, 5, 2], [0, 10, 96], has_impressions=False).left.any()


@pytest.mark.parametrize(("longest", "left"), [(PILE_UP, False), (PILE_UP - 1, True)])
def test_sessions_that_pile_up_at_one_length_were_ended_by_the_site(longest, left):
    found = sessions_of([5, 1, *[6] * longest, 2], 50 * np.arange(longest + 3))
    assert found.left.tolist() == [True, True, *[left] * longest, False]


@pytest.mark.parametrize("count", [8, 13])
def test_planted_topics_are_found_and_counted(count):
    rng = np.random.default_rng(0)
    planted, centres = rng.integers(count, size=600), np.linalg.qr(rng.normal(size=(30, count)))[0].T
    vectors = centres[planted] + rng.normal(0, 0.08, (600, 30))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    axes = topic_axes(vectors)
    found = (vectors @ axes).argmax(1)
    assert axes.shape[1] == len(set(found)) == len(set(zip(planted, found, strict=True))) == count


def test_two_broad_topics_start_as_several_that_fitting_can_pull_apart():
    rng, planted = np.random.default_rng(0), np.arange(200) % 2
    vectors = np.eye(30)[planted] + rng.normal(0, 0.04, (200, 30))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    members = softmax(vectors @ topic_axes(vectors), 1)
    alike = members @ members.T
    assert members.mean(0) == pytest.approx([1 / 8] * 8, abs=0.04)
    assert alike[planted[:, None] != planted].max() < 0.01
