from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lird_tf import Config, records
from lird_tf.agent.spaces import last_items
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, load_dataset
from lird_tf.data.queries import draw_queries, query_states
from lird_tf.data.state import UNSEEN, advance, begin
from lird_tf.data.timeline import Timeline, with_sampled_skips
from lird_tf.io.log import Events
from lird_tf.nets.graph import tf


def events(item, level=1, user=0, session=None, shown=None, time=None):
    session = user if session is None else session
    columns = (
        user,
        session,
        session if shown is None else shown,
        item,
        level,
        np.arange(len(item)) if time is None else time,
    )
    return Events(*(np.broadcast_to(column, len(item)).astype(np.int32) for column in columns))


def test_a_long_list_loses_no_click_and_a_short_one_is_masked():
    lists = Timeline(events([1, 2, 3, 4, 5, 6], [0, 0, 0, 0, 2, 1], shown=[0, 0, 0, 0, 0, 1]), 3).lists
    assert lists.items.tolist() == [[1, 2, 3], [4, 5, 0], [6, 0, 0]]
    assert lists.levels.tolist() == [[0, 0, 0], [0, 2, UNSEEN], [1, UNSEEN, UNSEEN]]


def test_a_positive_is_appended_and_the_oldest_drops_out(sess):
    state = begin(np.array([[3, 2, 1], [0, 0, 0], [0, 0, 0]], np.int32), "always")
    state = advance(state, np.array([[7, 8, 9]] * 3), np.array([[1, 0, 2], [0, 1, 0], [0, 0, 0]]), "always")
    recent = sess.run(last_items(tf.constant(state.history), 4))
    assert recent.tolist() == [[2, 3, 7, 9], [8, 0, 0, 0], [0, 0, 0, 0]]


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 2), st.integers(0, 12)), min_size=1, max_size=90))
def test_logged_states_equal_those_reached_by_playing_the_lists(rows):
    item, level, cut = np.array(rows).T
    log = events(item, level, user=np.cumsum(cut == 12), session=np.cumsum(cut >= 11), shown=np.cumsum(cut >= 8))
    timeline = Timeline(log, 3)
    for start, items, levels in zip(*timeline.lists, strict=True):
        if start == timeline.user_start[start]:
            state = begin(np.zeros((1, 0), np.int32), "always")
        elif start == timeline.session_start[start]:
            state = begin(state.history, "always")
        np.testing.assert_equal(timeline.states(np.array([start])), state)
        state = advance(state, items[None], levels[None], "always")


def test_sampled_skips_keep_every_positive_and_avoid_its_neighbours():
    log = events(np.random.default_rng(0).integers(1, 200, 3000), user=np.arange(3000) // 30)
    mixed = with_sampled_skips(log, np.random.default_rng(1))
    np.testing.assert_equal(records.take(mixed, mixed.level > 0), log)
    skipped = mixed.level == 0
    assert skipped.mean() == pytest.approx(2 / 3, abs=0.02)
    assert (mixed.item[skipped] != log.item[mixed.time[skipped]]).all()


def test_low_ratings_are_skips_but_free_ddpg_no_more_than_positives_do():
    log = pd.DataFrame({"user": np.arange(200) // 10, "item": np.arange(200) % 17, "rating": np.arange(200) % 5 + 1})
    labelled = log.assign(feedback=np.where(log.rating < 4, "skip", "click")).drop(columns="rating")
    rated, shown, bought = (load_dataset(Config(), frame) for frame in (log, labelled, log[["user", "item"]]))
    assert (rated.log.events.level == 0).sum() == (shown.log.events.level == 0).sum() == 120
    assert (rated.log.has_impressions, shown.log.has_impressions) == (False, True)
    assert rated.config.pull == bought.config.pull > shown.config.pull


def test_held_out_users_are_whole_and_never_trained_on(shop_data):
    users = [set(shop_data.positives(part).user) for part in (TRAIN, VALIDATION, TEST)]
    assert [len(some) for some in users] == pytest.approx([800, 100, 100], abs=25)
    assert len(set.union(*users)) == sum(map(len, users)) == 1000


def parts_by_id(users, seed=0):
    data = load_dataset(Config(seed=seed, list_len=1), pd.DataFrame({"user": users, "item": np.arange(len(users)) % 9}))
    return dict(zip(data.log.user_ids, data.part.tolist(), strict=True))


def test_a_user_keeps_the_part_when_the_log_grows():
    small, grown = parts_by_id(np.arange(200)), parts_by_id(np.arange(500)[::-1])
    assert small.items() < grown.items()
    assert small != parts_by_id(np.arange(200), seed=1)


@pytest.mark.parametrize("seed", range(8))
def test_the_smallest_log_has_users_in_every_part(seed):
    assert set(parts_by_id(np.arange(10), seed).values()) == {TRAIN, VALIDATION, TEST}


def test_time_split_trains_on_the_first_seven_tenths_of_sessions(shop_config):
    data = load_dataset(replace(shop_config, split="time"))
    train, validation, test = (data.positives(part) for part in (TRAIN, VALIDATION, TEST))
    assert len(set(train.session)) == 700
    assert train.time.max() < validation.time.min() < validation.time.max() < test.time.min()


def test_a_query_knows_the_past_and_asks_for_the_future(shop_data):
    log, queries = shop_data.log.events, draw_queries(shop_data, TEST, 50, np.random.default_rng(0))
    assert len(queries.at) > 40
    for at, user, relevant, levels, history in zip(*queries, query_states(shop_data, queries).history, strict=True):
        own = np.flatnonzero((log.user == user) & (log.level > 0))
        assert history[history > 0].tolist() == log.item[own[own < at]][::-1].tolist()
        assert set(relevant) - {0} == set(log.item[own[own >= at][:3]])
        assert levels.max() == log.level[own[own >= at][:3]].max()


def test_a_large_log_gets_sampled_skips_for_some_whole_users_of_each_part(purchases, monkeypatch):
    monkeypatch.setattr("lird_tf.data.dataset.MOST_SIMULATED", 30)
    data = load_dataset(Config(log=str(purchases)))
    log, shown = data.log.events, data.shown.events
    assert len(set(shown.user)) < 10
    assert set(data.part[shown.session]) == {TRAIN, VALIDATION, TEST}
    np.testing.assert_equal(shown.item[shown.level > 0], log.item[np.isin(log.user, shown.user)])
