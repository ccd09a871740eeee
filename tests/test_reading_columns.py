"""No column is guessed: where the cells leave a doubt, one line asks for the flag that settles it."""

import numpy as np
import pandas as pd
import pytest

from lird_tf import Config, InputError
from lird_tf.io.log import read_log

RNG = np.random.default_rng(0)
ROW = np.arange(240)
ITEMS = np.concatenate([RNG.permutation(30)[:12] for _ in range(20)])
LOG = pd.DataFrame({"user_id": ROW // 12, "item_id": ITEMS, "timestamp": 1_700_000_000 + 600 * ROW})
COIN, STARS = RNG.integers(0, 2, 240), RNG.choice([1, 2, 3, 4, 4, 5, 5], 240)
LISTS = LOG.assign(timestamp=LOG.timestamp[ROW // 4 * 4].to_numpy(), event=np.where(ROW % 4 == 1, "click", "skip"))
DATES = pd.to_datetime(LOG.timestamp, unit="s")


def offers(mark):
    return [mark.join(map(str, ITEMS[at // 4 * 4 :][:4])) for at in ROW]


@pytest.mark.parametrize(
    ("log", "flag", "column"),
    [
        (LOG.assign(item_id=5000 + ROW, product_id=ITEMS), "item_col", "product_id"),
        (LOG.assign(item_id=5000 + ROW, variant_sku=ITEMS), "item_col", "variant_sku"),
        (LOG.assign(time=RNG.integers(1, 300, 240)), "time_col", "timestamp"),
        (LOG.rename(columns={"timestamp": "seen"}).assign(time=RNG.integers(1, 300, 240)), "time_col", "seen"),
        (LOG.assign(user_id=LOG.user_id.where(ROW % 3 == 0), user_pseudo_id=ROW // 12), "user_col", "user_pseudo_id"),
        (LOG.assign(user_id=LOG.user_id.where(ROW % 3 == 0), anonymous_id=ROW // 12), "user_col", "anonymous_id"),
        (LOG.assign(session_id=ROW // 12, order_id=ROW // 3), "session_col", "order_id"),
        (LOG.assign(is_clicked=COIN), "feedback_col", "is_clicked"),
        (LOG.assign(was_clicked=np.sort(COIN) == 1), "feedback_col", "was_clicked"),
        (LOG.assign(event="impression", clicked=COIN), "feedback_col", "clicked"),
        (LOG.assign(event="view", rating=STARS), "feedback_col", "rating"),
        (LISTS.assign(slot=ROW % 4)[::-1], "position_col", "slot"),
        (LOG.assign(offer=offers("|")), "shown_col", "offer"),
        (LOG.assign(impressions=offers(", ")), "shown_col", "impressions"),
        (LOG.assign(offer=offers(" ")), "shown_col", "offer"),
    ],
)
def test_a_doubt_is_one_line_whose_flag_settles_it(log, flag, column):
    with pytest.raises(InputError, match=f"^[^\n]*--{flag}='{column}'[^\n]*$"):
        read_log(Config(), log)
    read = read_log(Config(**{flag: column}), log)
    assert f"{flag[:-4]}='{column}'" in read.summary
    assert (len(read.user_ids), len(read.item_ids)) == (20, 31)


@pytest.mark.parametrize("cells", [COIN, np.where(COIN, "yes", "no"), STARS])
def test_feedback_is_noticed_under_any_name(cells):
    with pytest.raises(InputError, match="--feedback_col='x', or --feedback_col=none"):
        read_log(Config(), LOG.assign(x=cells))
    assert read_log(Config(feedback_col="none"), LOG.assign(x=cells)).events.level.all()


@pytest.mark.parametrize(
    "more",
    [
        {"sku": [f"S-{item}" for item in ITEMS], "item_name": ITEMS // 2, "customer_id": -(ROW // 12)},
        {"date": DATES.dt.date, "time": DATES.dt.time, "created_at": DATES},
        {"time": DATES.dt.time},
        {"is_member": ROW // 12 % 2, "is_organic": ITEMS % 2, "later": ROW % 12 > 8, "units": 6 - STARS},
        {"avg_rating": ITEMS % 5 + 1, "price": RNG.random(240), "position": "manager", "impressions": STARS * 7},
        {"note": [f"Size {item}, blue" for item in ITEMS], "tags": "new|sale"},
    ],
)
def test_columns_that_agree_or_describe_ask_nothing(more):
    np.testing.assert_equal(read_log(Config(), LOG.assign(**more)).events, read_log(Config(), LOG).events)


def test_of_two_usual_names_the_one_whose_cells_are_feedback_counts():
    log = read_log(Config(), LOG.assign(type=np.where(ITEMS % 2, "film", "book"), clicked=COIN))
    assert log.events.level.tolist() == COIN.tolist()


@pytest.mark.parametrize("names", [[f"Customer {user}" for user in ROW // 12], [f"#{order}" for order in ROW // 3]])
@pytest.mark.parametrize("items", [ITEMS, ROW, ROW // 12 * 3 + ROW % 3])
def test_a_customer_or_an_order_does_not_name_an_item(names, items):
    log = read_log(Config(), LOG.assign(item_id=items, name=names))
    assert log.names == log.item_ids
    log = read_log(Config(), LOG.assign(item_id=items, name=names, description=[f"Thing {item}" for item in items]))
    assert log.names[1:] == [f"Thing {item}" for item in log.item_ids[1:]]


def test_a_placeholder_is_no_item():
    log = read_log(Config(), pd.DataFrame({"user": 1, "item": ["NULL", r"\N", "(not set)", "None", "NA", "a"]}))
    assert log.item_ids == ["", "NA", "a"]
    assert "left out 4 without an item" in log.summary


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([[{"item_id": item, "price": 2}] for item in ITEMS], "holds records.*json_normalize"),
        ([" ".join(f"N{item}-0" for item in offer.split()) for offer in offers(" ")], "whole lists.*--shown_col"),
        ([offer.split() for offer in offers(" ")], "whole lists"),
        (offers(","), "whole lists"),
    ],
)
def test_records_and_lists_are_no_ids(items, cause):
    with pytest.raises(InputError, match=cause):
        read_log(Config(), LOG.assign(item_id=items))


@pytest.mark.parametrize("form", ["{0}|{1}", "Shoe {0}, size {1}, red", "shoes|{0}|red", "X{0} 64GB"])
def test_an_id_may_have_parts(form):
    log = read_log(Config(), LOG.assign(item_id=[form.format(item, item % 7) for item in ITEMS]))
    assert len(log.item_ids) == 31


@pytest.mark.parametrize("cell", ["a,b,c", "a; b; c", '["a", "b", "c"]', "a b c"])
def test_a_shown_list_may_have_other_separators(cell):
    log = read_log(Config(shown_col="offer"), pd.DataFrame({"user": [1], "item": "b", "offer": cell}))
    assert (log.item_ids, log.events.level.tolist()) == (["", "a", "b", "c"], [0, 1, 0])


def test_feedback_of_skips_alone_names_its_cure():
    with pytest.raises(InputError, match="makes '1' a skip.*--feedback_col=none"):
        read_log(Config(), LOG.assign(rating=1))
