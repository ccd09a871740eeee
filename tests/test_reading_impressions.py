"""One showing is one event, however the log spells it."""

from dataclasses import replace

import grocery_world
import numpy as np
import pandas as pd
import pytest

from lird_tf import Config, InputError
from lird_tf.data.dataset import TEST, TRAIN, VALIDATION, load_dataset
from lird_tf.data.queries import draw_queries
from lird_tf.data.timeline import Timeline
from lird_tf.io.log import read_log

START = 1_700_000_000


def read(rows, columns="user item event time", **settings):
    frame = pd.DataFrame([row.split(",") for row in rows.split()], columns=columns.split())
    if "time" in frame:
        frame["time"] = frame.time.astype(int) + START
    return read_log(Config(**settings), frame)


def spelled(log):
    """Lists are parted by spaces and sessions by /. An item has a ! for each level, and an organic one a *."""
    text, last = "", (0, 0)
    for session, shown, item, level in np.transpose(log.events[1:5]).tolist():
        text += " / " if session != last[0] else " " * (shown != last[1] or shown < 0)
        text, last = text + "*" * int(shown < 0) + log.item_ids[item] + "!" * level, (session, shown)
    return text.strip()


@pytest.fixture(scope="module")
def shop():
    log = grocery_world.make_log(users=60)
    return log.assign(time=START + 20 * log.time)


def with_later_rows(log, label="impression"):
    clicks = log[log.feedback != "skip"].assign(feedback="click", time=log.time + 5)
    orders = log[log.feedback == "order"].assign(time=log.time + 9)
    return pd.concat([log.assign(feedback=label), clicks, orders]).sort_values("time", kind="stable")


@pytest.mark.parametrize(
    "respell",
    [
        with_later_rows,
        lambda log: with_later_rows(log).drop(columns="list"),
        lambda log: with_later_rows(log, "skip").drop(columns="list"),
        lambda log: with_later_rows(log).assign(list=lambda rows: rows.list.where(rows.feedback == "impression")),
        lambda log: with_later_rows(log).assign(list="Home"),
        lambda log: with_later_rows(log).sort_values(
            "feedback", key=lambda label: label != "impression", kind="stable"
        ),
        lambda log: log.drop(columns="list"),
        lambda log: log.replace("skip", "impression").drop(columns="list"),
        lambda log: log.assign(list="Home"),
        lambda log: log.assign(position=np.arange(len(log)) % 3).sort_values(["time", "item"]),
    ],
)
def test_every_spelling_of_the_planted_shop_gives_the_same_events(shop, respell):
    plain, other = read_log(Config(), shop), read_log(Config(), respell(shop))
    assert len(plain.events.item) == 60 * 45
    np.testing.assert_equal(vars(replace(other, summary="", rewards="")), vars(replace(plain, summary="", rewards="")))


def test_a_feed_keeps_a_skip_that_is_clicked_on_its_next_showing(shop):
    feed = shop.drop(columns="list").assign(time=shop.time + np.arange(len(shop)) % 3)
    plain, later = read_log(Config(), feed), read_log(Config(), with_later_rows(feed))
    assert plain.events.level.tolist() == feed.feedback.map({"skip": 0, "click": 1, "order": 2}).tolist()
    np.testing.assert_equal(later.events, plain.events)


@pytest.mark.parametrize(("apart", "respell"), [(0, with_later_rows), (0.25, with_later_rows), (0, lambda log: log)])
def test_showings_keep_their_clicks_though_half_of_all_are_organic(shop, apart, respell):
    shown = shop.drop(columns="list").assign(time=shop.time + apart * (np.arange(len(shop)) % 3))
    found = shown[shown.feedback != "skip"].assign(item=lambda rows: rows.index % 50)
    found["time"] += 12 + found.index % 3
    events = read_log(Config(), pd.concat([respell(shown), found])).events
    assert events.level[~events.organic].tolist() == read_log(Config(), shop).events.level.tolist()
    assert events.organic.sum() == len(found)


def test_a_click_that_opens_the_next_list_still_joins_its_impression():
    log = read("u,a,shown,0 u,b,shown,0 u,b,click,9 u,c,shown,9 u,d,shown,9 u,c,click,20 u,e,shown,20 u,f,shown,20")
    assert spelled(log) == "ab! c!d ef"


def test_a_positive_that_answers_no_impression_is_organic():
    log = read(
        "u,a,shown,0 u,b,shown,0 u,b,click,5 u,z,click,20 u,c,shown,30 u,a,shown,30 u,a,order,4000 u,b,order,200000"
    )
    assert spelled(log) == "ab! *z! ca!! / *b!!"
    assert "6 events, 1 users, 2 sessions, 4 items, 2 skips, 2 positives that answer no impression" in log.summary
    timeline, z, b = Timeline(log.events, 2), log.item_ids.index("z"), log.item_ids.index("b")
    assert timeline.lists.levels.tolist() == [[0, 1], [0, 2]]
    state = timeline.states(timeline.lists.start[1:])
    assert (state.history[0, :3].tolist(), state.ages[0, :2].tolist()) == ([z, b, 0], [0, 0])


def test_a_list_id_joins_an_order_however_late_it_comes():
    rows = "u,a,skip,0,1 u,b,click,0,1 u,a,click,60,2 u,c,skip,60,2 u,b,order,900000,1 u,z,order,70,"
    assert spelled(read(rows, "user item event time list")) == "ab!! a!c *z!!"


def test_simulators_learn_from_no_organic_event(shop):
    found = shop[shop.list == 3].drop_duplicates("user").assign(item="z", feedback="click", list=None)
    data = load_dataset(Config(list_len=3), pd.concat([with_later_rows(shop), found.assign(time=found.time + 12)]))
    row = data.log.item_ids.index("z")
    assert sum(len(data.lists(part)) for part in (TRAIN, VALIDATION, TEST)) == 60 * 15
    assert row not in data.shown.lists.items
    assert (data.logged.history(data.shown.lists.start[4::15])[:, 0] == row).all()
    queries = draw_queries(data, TRAIN, 10_000, np.random.default_rng(0))
    assert (data.log.events.item[queries.at] == row).sum() == (data.part == TRAIN).sum()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("u,a,0,a|b|c u,b,0,a|b|c", "a!b!c"),
        ("u,a|c,0,a|b|c", "a!bc!"),
        ("u,,0,a|b|c u,b,9,a|b|c u,c,60,a|b|c", "ab!c!"),
        ("u,,0,a|b u,b,9,", "ab!"),
        ("u,,0,a|b u,,60,a|b u,c,70,c|d", "ab ab c!d"),
        ("u,a,0,a|b u,a,1,a|b u,a,60,a|b", "a!b a!b"),
        ("u,a,0,a|b u,c,9,c|d u,,19,e|f u,z,20,e|f u,y,30,", "a!b c!d ef *z! *y!"),
        ("u,y,0,a|b u,z,9,c|d", "aby! cdz!"),
    ],
)
def test_rows_that_share_a_shown_cell_are_one_list(rows, expected):
    assert spelled(read(rows, "user item time shown")) == expected


def test_the_id_of_a_place_joins_only_rows_of_one_time():
    rows = " ".join(f"{user},a,skip,0,Home {user},b,click,60,Search {user},c,skip,120,Home" for user in "uv")
    assert spelled(read(rows, "user item event time list")) == "a b! c / a b! c"
    rows = "u,a,skip,0,r1 u,b,click,90,r1 u,c,skip,20,r1 v,a,skip,0,r2 v,b,skip,30,r2"
    assert spelled(read(rows, "user item event time list")) == "ab!c / ab"


def test_positions_that_start_again_start_a_list():
    log = read("u,a,skip,1e0 u,b,click,2.00 u,c,skip,1 u,d,skip,2 u,e,skip,3", "user item event position")
    assert spelled(log) == "ab! cde"
    with pytest.raises(InputError, match="row 0: the position 'top'.*--position_col=none"):
        read("u,a,click,top", "user item event position", position_col="position")


def test_a_long_pause_ends_a_session_of_impressions_only():
    rows = "u,a,skip,0 u,b,click,1800 u,c,click,3601 u,d,skip,3700"
    assert spelled(read(rows)) == "ab! / c!d"
    assert spelled(read(rows.replace("skip", "click"))) == "a!b!c!d!"


@pytest.mark.parametrize(
    ("column", "values", "settings", "kind", "skips"),
    [
        ("event", ["click"] * 199 + ["impression"], {}, "positives", 0),
        ("event", ["click"] * 199 + ["impression"], {"log_kind": "impressions"}, "impressions", 1),
        ("event", ["click", "skip"] * 100, {}, "impressions", 100),
        ("event", ["click", "skip"] * 100, {"log_kind": "positives"}, "positives", 0),
        ("rating", [1, 2, 3, 4, 5] * 40, {}, "ratings", 120),
        ("rating", [1, 2, 3, 4, 5] * 40, {"rewards": "1:0,2:0,3:0,4:1,5:5"}, "ratings", 120),
        ("label", [1, 2, 3, 4, 5] * 40, {"rewards": "1:0,2:0,3:0,4:1,5:5"}, "ratings", 120),
        ("rating", [5] * 199 + [1], {}, "positives", 1),
        ("label", [0, 1] * 100, {"rewards": "1+:1"}, "impressions", 100),
        ("label", [0, 1, 2, 3] * 50, {"rewards": "0:0,1:1,2:2,3:5"}, "impressions", 50),
    ],
)
def test_the_bulk_of_the_rows_tells_the_kind(column, values, settings, kind, skips):
    log = read_log(Config(**settings), pd.DataFrame({"user": np.arange(200) // 10, "item": range(200), column: values}))
    assert (log.kind, (log.events.level == 0).sum()) == (kind, skips)
    assert f"A log of {kind}" in log.summary


def test_one_bot_does_not_make_a_log_of_impressions():
    people = " ".join(f"u{user},a,click,0" for user in range(30))
    log = read(people + "".join(f" bot,{item},impression,{item}" for item in range(500)))
    assert (log.kind, len(log.user_ids), log.item_ids) == ("positives", 30, ["", "a"])


def test_the_kind_keys_the_stages():
    frame = pd.DataFrame({"user": np.arange(200) // 10, "item": range(200), "rating": [1, 5] * 100})
    rated, shown = (load_dataset(Config(log_kind=kind), frame) for kind in ("ratings", "impressions"))
    np.testing.assert_equal(rated.log.events, shown.log.events)
    assert rated.digest != shown.digest


def test_never_bars_what_was_rated_low_but_not_what_was_skipped():
    frame = pd.DataFrame({"user": np.arange(60) // 3, "item": list("abcdef") * 10, "rating": [1, 5, 5] * 20})
    for kind, expected in (("ratings", "ab"), ("impressions", "b")):
        data = load_dataset(Config(log_kind=kind), frame)
        barred = data.logged.states(np.array([2]), "never").barred[0]
        assert "".join(sorted(data.log.item_ids[row] for row in barred)) == expected
        assert "".join(data.log.item_ids[row] for row in data.log.items_by_user(data.log.taken)[0]) == expected + "c"
