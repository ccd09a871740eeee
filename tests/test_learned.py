from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from lird_tf.data.dataset import TEST, TRAIN
from lird_tf.data.state import UNSEEN, advance, begin
from lird_tf.data.timeline import Timeline
from lird_tf.nets.graph import tf
from lird_tf.simulator import response
from lird_tf.simulator.learned import LearnedModel
from lird_tf.storage.folder import RunFolder


@pytest.fixture(scope="module")
def members(shop_run):
    (file,) = shop_run.glob("stages/simulators-*.npz")
    return RunFolder(shop_run).read_parts(file)


def rows(data, *items):
    return np.array([[data.log.item_ids.index(item) for item in items]], np.int32)


@pytest.mark.parametrize(("attention", "level"), [(1, 1), (0.3, 2), (1, 0), (0.6, 0), (0, 0), (1, UNSEEN)])
def test_belief_moves_as_the_exact_posterior_does(sess, attention, level):
    rng = np.random.default_rng(0)
    mean, covariance, taste = np.array([0.3, -0.2]), np.array([[1.0, 0.4], [0.4, 0.5]]), np.array([1.5, 0.5])
    users = rng.multivariate_normal(mean, covariance, 200_000)
    positive = attention * expit(users @ taste - 0.4)
    weights = np.ones(len(users)) if level == UNSEEN else positive if level else 1 - positive

    def tensors(*arrays):
        return [tf.constant(np.array([array], np.float32)) for array in arrays]

    given = response.Terms(*tensors([taste], [-0.4], [attention], [[1]]))
    belief = response.Belief(*tensors(mean, covariance))
    after, chances = sess.run([response.update(belief, given, tf.constant([[level]])), response.chances(belief, given)])
    assert chances[0, 0, 1] == pytest.approx(positive.mean(), abs=0.01)
    np.testing.assert_allclose(after.mean[0], np.average(users, 0, weights), atol=0.03)
    np.testing.assert_allclose(after.covariance[0], np.cov(users.T, aweights=weights), atol=0.05)


def test_the_ensemble_answers_by_its_mean_and_pays_by_its_minimum(members, shop_data):
    pair = [members["member0"], members["member0"] | {"position": members["member0"]["position"] - 4}]
    state = begin(rows(shop_data, "bread 0").repeat(4000, 0), "always")
    items, answers = rows(shop_data, "bread 1", "milk 0", "eggs 0").repeat(4000, 0), []
    for some in (pair[:1], pair[1:], pair):
        model = LearnedModel(some, shop_data)
        answers.append(model.respond(model.begin(np.zeros(4000, int)), state, items, np.random.default_rng(0))[0])
    hopeful, gloomy, both = ((answer.levels > 0).mean() for answer in answers)
    assert hopeful > gloomy + 0.15
    assert both == pytest.approx((hopeful + gloomy) / 2, abs=0.02)
    np.testing.assert_allclose(answers[2].reward, answers[1].reward)


def test_the_judge_learned_that_substitutes_share_clicks_and_that_orders_are_rare(members, shop_data):
    judge, rng = LearnedModel([members["judge"]], shop_data), np.random.default_rng(0)
    state = advance(begin(np.zeros((1, 0), np.int32), "always"), rows(shop_data, "bread 0"), np.array([[1]]), "always")
    state, first = type(state)(*(part.repeat(4000, 0) for part in state)), []
    for shown in (("bread 1", "milk 0", "eggs 0"), ("bread 1", "bread 2", "bread 3")):
        hidden = judge.begin(np.zeros(4000, int))
        first.append(judge.respond(hidden, state, rows(shop_data, *shown).repeat(4000, 0), rng)[0].levels[:, 0])
    assert (first[0] > 0).mean() == pytest.approx(0.65, abs=0.12)
    assert (first[1] > 0).mean() == pytest.approx(0.65 / 3, abs=0.08)
    assert (first[0] == 2).sum() / (first[0] > 0).sum() == pytest.approx(0.2, abs=0.06)
    assert not np.allclose(members["judge"]["taste"], members["member0"]["taste"], atol=0.01)


def test_a_prediction_knows_nothing_of_its_own_feedback_or_later(members, shop_data):
    lists, events = shop_data.lists(TEST)[:15], shop_data.log.events
    changed = events._replace(level=np.where(shop_data.shown.list_of >= lists[7], 1, events.level))
    honest, altered = (
        LearnedModel([members["judge"]], replace(shop_data, shown=Timeline(some, 3))).predict(lists)
        for some in (events, changed)
    )
    np.testing.assert_equal(honest[:8], altered[:8])
    assert np.abs(honest[8:] - altered[8:]).max() > 0.05


def test_a_training_episode_knows_nothing_of_its_users_held_out_sessions(members, shop_data):
    events, rewards = shop_data.log.events, []
    late = shop_data.shown.list_of % 15 >= 5
    events = events._replace(session=2 * events.user + late)
    state, items = begin(np.zeros((1, 0), np.int32), "always"), rows(shop_data, "bread 1", "milk 0", "eggs 0")
    for changed in (np.zeros_like(late), late, ~late):
        timeline = Timeline(events._replace(level=np.where(changed, 1, events.level)), 3)
        model = LearnedModel(
            [members["judge"]], replace(shop_data, shown=timeline, part=np.resize([TRAIN, TEST], 2000))
        )
        rewards.append(model.respond(model.begin(np.array([0])), state, items, np.random.default_rng(0))[0].reward[0])
    assert rewards[0] == rewards[1] != rewards[2]
