"""`--repeats=auto` follows what most users do from one visit to the next."""

import grocery_world
import numpy as np
import pandas as pd
import pytest

from lird_tf import Config
from lird_tf.data.dataset import load_dataset

DAY = 86400


def visits(again, noise=True, users=80, apart=3 * DAY):
    """Each of a visit's items is an old one with the chance `again`."""
    rng, rows = np.random.default_rng(0), []
    for user in range(users):
        new, old = iter(rng.permutation(300)), []
        for visit in range(5):
            start, items = (
                visit * apart,
                [rng.choice(old) if old and rng.random() < again else next(new) for _ in "abcd"],
            )
            for at, item in enumerate(items):
                rows.append((user, visit, item, start + 200 * at, "view"))
                for chance, delay, event in ((0.3, 1, "view"), (0.3, 90, "view"), (0.3, 120, "like")) * noise:
                    rows += [(user, visit, item, start + 200 * at + delay, event)] * (rng.random() < chance)
            if noise:  # A second look in the visit, and a tab that is opened again some hours later.
                rows += [(user, visit, items[0], start + 900, "view")]
                rows += [(user, f"{visit} tab", items[-1], start + 9000, "view")] * (rng.random() < 0.5)
            old += items
    rows += [(f"bot {bot}", at // 50, at % 20, at // 50 * DAY + at, "view") for bot in range(3) for at in range(2000)]
    log = pd.DataFrame(rows, columns=["user", "session", "item", "time", "event"])
    return log.assign(time=log.time + 1_700_000_000).sort_values("time", kind="stable")


def rule(log):
    return load_dataset(Config(), log).config.repeats


@pytest.mark.parametrize("without", [[], ["session"], ["event"], ["session", "event"]])
def test_reloads_likes_and_bots_do_not_bring_back_an_article(without):
    log = visits(again=0.05)
    assert log.duplicated(["user", "item"]).mean() > 0.7
    assert rule(log.drop(columns=without)) == "never"


@pytest.mark.parametrize(
    ("without", "expected"),
    [([], "session"), (["time"], "session"), (["session"], "always"), (["session", "time"], "always")],
)
def test_what_most_users_take_again_on_later_visits_may_come_back(without, expected):
    assert rule(visits(again=0.4, noise=False).drop(columns=without)) == expected


def test_visits_may_be_an_hour_apart():
    assert rule(visits(again=0.4, noise=False, apart=3600)) == "session"


def test_a_purchase_on_the_visit_after_a_view_is_no_repeat():
    views = visits(again=0, noise=False).drop(columns="session")
    assert rule(pd.concat([views, views.assign(time=views.time + DAY, event="buy")])) == "never"


def test_bots_that_alone_come_back_decide_nothing():
    assert rule(visits(again=0, noise=False, apart=0).drop(columns="session")) == "never"


def test_impressions_repeat_within_a_session_only_if_users_click_again():
    log = grocery_world.make_log(users=40)
    assert rule(log) == "always"
    clicked_before = log[log.feedback != "skip"].duplicated(["user", "item"]).reindex(log.index, fill_value=False)
    assert rule(log.assign(feedback=log.feedback.mask(clicked_before, "skip"))) == "never"
