from dataclasses import replace

import numpy as np
import pytest

from lird_tf import records
from lird_tf.data.dataset import TEST, TRAIN
from lird_tf.data.state import begin
from lird_tf.data.timeline import Timeline
from lird_tf.simulator.learned import LearnedModel
from lird_tf.storage.folder import RunFolder


@pytest.fixture(scope="module")
def members(shop_run):
    (file,) = shop_run.glob("stages/simulators-*.npz")
    return RunFolder(shop_run).read_parts(file)


def rows(data, *items):
    return np.array([[data.log.item_ids.index(item) for item in items]], np.int32)


def copies(model, start):
    return records.take(model.begin(np.array([start])), np.zeros(4000, int))


def test_the_ensemble_answers_by_its_mean_and_pays_by_its_minimum(members, shop_data):
    pair = [members["member0"], members["member0"] | {"position": members["member0"]["position"] - 4}]
    state = begin(rows(shop_data, "bread 0").repeat(4000, 0), "always")
    items, answers = rows(shop_data, "bread 1", "milk 0", "eggs 0").repeat(4000, 0), []
    for some in (pair[:1], pair[1:], pair):
        model = LearnedModel(some, shop_data)
        answers.append(model.respond(copies(model, 0), state, items, np.random.default_rng(0))[0])
    hopeful, gloomy, both = ((answer.levels > 0).mean() for answer in answers)
    assert hopeful > gloomy + 0.15
    assert both == pytest.approx((hopeful + gloomy) / 2, abs=0.02)
    np.testing.assert_allclose(answers[2].reward, answers[1].reward)


def test_the_judge_learned_that_substitutes_share_clicks_and_that_orders_are_rare(members, shop_data):
    judge, rng = LearnedModel([members["judge"]], shop_data), np.random.default_rng(0)
    (bread,), timeline = rows(shop_data, "bread 0"), shop_data.shown
    after_bread = np.argmax(timeline.history(timeline.lists.start[:300])[:, 0] == bread)
    hidden, state, first = copies(judge, after_bread), begin(np.tile(bread, (4000, 1)), "always"), []
    for shown in (("bread 1", "milk 0", "eggs 0"), ("bread 1", "bread 2", "bread 3")):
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
