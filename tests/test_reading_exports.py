"""Logs as shops, databases and notebooks export them."""

import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lird_tf import Config, InputError
from lird_tf.io import files, items, where
from lird_tf.io.log import read_log

CLEAN = "user,item,time,feedback\n1,007,30,click\n1,NA,10,order\n2,1234567890123456789,20,skip\n"
MARCH_14 = 1710374400  # 2024-03-14 00:00 UTC


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_log(Config(log=str(tmp_path / name), **settings))

    return read


def spelled(log):
    return [log.item_ids[row] for row in log.events.item]


def assert_same(log, other):
    np.testing.assert_equal(vars(replace(log, summary="")), vars(replace(other, summary="")))


def timed(*times):
    return "user;item;time\n" + "".join(f"u;{at};{time}\n" for at, time in enumerate(times))


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        ("Product\nExported today, by Ann\n\n" + CLEAN, {}),
        ("Item,all,,\n" + CLEAN, {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",007", ', "007"'), {}),
        (CLEAN.replace("\n", "\n  \n"), {}),
        (CLEAN.replace("\n", ",\n").replace("feedback,", "feedback"), {}),
        (CLEAN.replace("\n2,", "\nuser,item,time,feedback\n2,"), {}),
        (CLEAN.partition("\n")[2], {"columns": "user,item,time,feedback"}),
        (CLEAN.partition("\n")[2].replace(",", "::"), {"columns": "user,item,time,feedback"}),
        (CLEAN, {"columns": "user,item,time,feedback"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress(CLEAN.encode(), mtime=0), {}),
        (bz2.compress(CLEAN.encode()), {}),
        (lzma.compress(CLEAN.encode()), {}),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True), {}),
        (
            '{"user": 1, "item": "007", "time": 30, "feedback": "click", "page": {"n": 1}}\n\n'
            '{"item": "NA", "user": "1", "time": 10.0, "feedback": "order", "page": null}\r\n'
            '{"user": 2, "item": 1234567890123456789, "time": 20, "feedback": "skip"}',
            {},
        ),
    ],
)
def test_every_form_of_a_file_gives_the_same_log(read, monkeypatch, data, settings):
    monkeypatch.setattr(files, "BLOCK", 50)
    assert_same(read(data, **settings), read(CLEAN))


def test_a_row_is_not_taken_for_a_header_nor_prose_for_a_row(read):
    assert spelled(read("u,a,book,view\nu,b,movie,click\n", columns="user,item,kind,event")) == ["a", "b"]
    assert spelled(read('user,item,review\nu,a,"Good\nsoft, warm, cheap\nthanks"\nu,b,\n')) == ["a", "b"]


def test_a_glob_joins_columns_by_name_and_files_by_number(read, tmp_path):
    (tmp_path / "part-10.csv").write_text("Item;User\nc;u\n")
    with zipfile.ZipFile(tmp_path / "part-2.zip", "w") as archive:
        archive.writestr("log.csv", "user,item\nu,a\nu,b\n")
    config = Config(log=str(tmp_path / "part-*"))
    assert spelled(read_log(config)) == ["a", "b", "c"]
    assert spelled(read("user,item\nu,z\n", "log[1].csv")) == ["z"]
    (tmp_path / "part-11.csv").write_text("user,item\nu,d\nu,1.2E+18\n")
    with pytest.raises(InputError, match=r"part-11.csv, row 3: the id '1.2E\+18'.*spreadsheet"):
        read_log(config)
    (tmp_path / "part-11.csv").write_text("buyer,item\nu,d\n")
    with pytest.raises(InputError, match="part-11.csv has no column 'user'"):
        read_log(config)


def test_a_frame_keeps_ids_that_became_floats_or_refuses_them():
    frame = pd.DataFrame({"user": [12345678901234, None, 7], "session": [1, 2, 3], "item": ["007", 7, 2**63 + 1]})
    log = read_log(Config(), frame.assign(time=pd.to_datetime(["2024-03-14 01:00"] * 3).tz_localize("Europe/Paris")))
    assert log.user_ids == ["12345678901234", "session 2", "7"]
    assert spelled(log) == ["007", "7", "9223372036854775809"]
    assert log.seconds.tolist() == [MARCH_14] * 3
    for users in ([2**53 + 1, None, 7], np.array([2**24 + 1, 1, 2], np.float32)):
        with pytest.raises(InputError, match="row 0: .* has lost digits"):
            read_log(Config(), frame.assign(user=users))


@pytest.mark.parametrize(
    "times",
    [
        (MARCH_14 + 46800, MARCH_14),
        ((MARCH_14 + 46800) * 1000, MARCH_14 * 1000),
        ((MARCH_14 + 46800) * 10**9, MARCH_14 * 10**9),
        (MARCH_14 + 46800, MARCH_14 * 1000),
        ("2024-03-14T14:00:00+01:00", "2024-03-14T00:00:00Z"),
        ("2024-03-14 13:00:00 UTC", "2024-03-14"),
        ("14.03.2024 13:00", "14.03.2024 00:00"),
        ("3/14/2024 1:00 PM", "3/14/2024 12:00 AM"),
        ("14 Mar 2024 13:00", "March 14, 2024"),
        (20240314130000, 20240314000000),
        (45365.541666667, 45365),
        ("Thu Mar 14 2024 14:00:00 GMT+0100 (Central European Standard Time)", "Wed Mar 13 2024 19:00:00 GMT-0500"),
        ("14 Mar 2024 18:30 UTC+5:30", "14 Mar 2024 01:00 GMT+1"),
        ("2024-03-14 14:00:00 GMT+01:00", "2024-03-13 19:00:00 UTC-5"),
    ],
)
def test_times_become_seconds_since_the_epoch(read, times):
    log = read(timed(*times))
    assert log.seconds.tolist() == [MARCH_14, MARCH_14 + 46800]
    assert spelled(log) == ["1", "0"]


def test_a_spreadsheets_whole_days_are_dates(read):
    assert read(timed(45366, 45365)).seconds.tolist() == [MARCH_14, MARCH_14 + 86400]


def test_day_and_month_are_never_guessed(read):
    assert spelled(read(timed("01/02/2024", "02/01/2024", "13/01/2024"))) == ["1", "2", "0"]
    assert spelled(read(timed("01/02/2024", "02/01/2024", "01/13/2024"))) == ["0", "2", "1"]
    with pytest.raises(InputError, match="row 3: .*'01/02/2024'.*--time_format"):
        read(timed("01/01/2024", "01/02/2024"))
    with pytest.raises(InputError, match="row 2: .*'14-03-24'.*--time_format"):
        read(timed("14-03-24"))
    assert spelled(read(timed("01/02/2024", "02/01/2024"), time_format="%d/%m/%Y")) == ["1", "0"]


def test_a_date_takes_a_clock_time_or_an_offset(read):
    text = "user,item,Date,Time\nu,a,15-03-2024,1:00\nu,b,14-03-2024,10:00\nu,c,14-03-2024,9:00\n"
    for settings in ({}, {"time_format": "%d-%m-%Y"}, {"time_col": "Date,Time", "time_format": "%d-%m-%Y %H:%M"}):
        assert ((read(text, **settings).seconds - MARCH_14) / 3600).tolist() == [9, 10, 25]
    log = read(text.replace(":00", "000000"))
    assert spelled(log) == ["c", "b", "a"]
    assert log.seconds.tolist() == [MARCH_14, MARCH_14, MARCH_14 + 86400]


def test_placeholders_are_nobody_and_na_only_if_busiest(read):
    text = "user,session,item\nNA,1,a\nu,2,a\nu,3,a\nGuest,4,a\nnull,5,a\n0.0,6,a\nnull,,a\n"
    log = read(text, anonymous="0")
    assert log.user_ids == ["NA", "u", "session 4", "session 5", "session 6"]
    assert "left out 1 without a user or session. Took 3 rows as anonymous" in log.summary
    assert read(text + "NA,7,a\nNA,7,b\n").user_ids[0] == "session 1"
    assert read("basket,item\n7,a\n8,b\n7,c\n").user_ids == ["session 7", "session 8"]


def test_an_order_id_that_only_purchases_have_is_no_session(read):
    log = read("user,item,event,order_id\nu,a,view,\nu,b,buy,1\nu,c,view,\n")
    assert (spelled(log), log.has_sessions) == (["a", "b", "c"], False)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("item != NONE", "ac"),
        ("Unit Price > 0 AND 'item' !~ '^N'", "a"),
        ("`unit price` == 2.5", "a"),
        ("kind == 'salt and pepper'", "a"),
        ("kind != '' and kind ~ ^(tea|jam)$", "c"),
        ("day<=2024-01-31 and item!=NONE", "a"),
    ],
)
def test_where_keeps_the_rows_that_pass(read, condition, kept):
    text = (
        "user,item,Unit Price,kind,day\nu,a,2.50,salt and pepper,2024-01-31 10:00\n"
        "u,NONE,1,,2024-01-01 10:00\nu,c,,tea,2024-02-01 10:00\n"
    )
    log = read(text, where=condition)
    assert spelled(log) == list(kept)
    assert f"Read 3 rows and used {len(kept)}; left out" in log.summary


@pytest.mark.parametrize(
    "text", ["a", "a = 1", "a ==", "a == 1 and", "a == 1 or b == 2", "a ~ (", "a < b", "a == 'x", "a == and b == 1"]
)
def test_where_refuses_bad_grammar(text):
    with pytest.raises(InputError, match="--where"):
        where.parse(text)


def test_no_quantity_is_no_purchase_but_may_be_a_view(read):
    log = read("user,item,qty\nu,a,2\nu,b,-1\nu,c,0\nu,d,\nu,e,1-\n")
    assert spelled(log) == ["a", "d"]
    assert "left out 2 with a negative quantity; left out 1 with a quantity of 0" in log.summary
    assert spelled(read("user,item,qty,event\nu,a,0,view\nu,b,0,buy\nu,c,1,buy\nu,d,-1,refund\n")) == ["a", "c"]


def test_a_shown_list_becomes_skips_around_the_taken_item(read):
    log = read("user,item,impressions\nu,b,a| b|c\nu,z,a|b\nu,,c|a\nu,y,\nu,,|\n")
    assert "".join(spelled(log)) == "abcabzcay"
    assert log.events.level.tolist() == [0, 1, 0, 0, 0, 1, 0, 0, 1]
    assert log.events.shown.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, -1]
    log = read('{"user": 1, "item": 2, "offer": [1, 2], "event": "order"}\n', shown_col="offer")
    assert log.events.level.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("column", "cells", "rewards", "levels"),
    [
        ("behavior", ("PV", "add_to_cart", "buy"), "skip:0,click:1,order:5,pv:1,add_to_cart:2,buy:5", [1, 2, 3]),
        ("rating", ("3", "4,5", "5.0"), "4+:1,5+:5", [0, 1, 2]),
        ("colour", ("red", "red", "blue"), "skip:0,click:1,order:5", [1, 1, 1]),
    ],
)
def test_the_resolved_rewards_give_the_same_log_again(read, column, cells, rewards, levels):
    text = f"user;item;{column}\n" + "".join(f"u;a;{cell}\n" for cell in cells)
    log = read(text)
    assert (log.rewards, log.events.level.tolist(), log.seconds) == (rewards, levels, None)
    np.testing.assert_equal(vars(read(text, rewards=rewards)), vars(log))


def test_an_item_takes_its_commonest_name(read, tmp_path):
    text = "user,item,Description\nu,1,damaged\nu,1,Mug\nu,1,Mug\nu,1,\nu,1,\nu,1,\nu,2,\nu,3,Jug\n"
    assert read(text).names == ["", "Mug", "2", "Jug"]
    (tmp_path / "names.csv").write_text("sku,text\n3,Large jug\n")
    assert read(text, items=str(tmp_path / "names.csv"), name_col="text").names == ["", "Mug", "2", "Large jug"]


@pytest.mark.parametrize(
    "text",
    ["007\r\n\nSalt, coarse\nNA\n007\n", 'item\n007\n"Salt, coarse"\nNA', "n;sku\n1;007\n2;Salt, coarse\n3;NA\n"],
)
def test_ids_come_from_lines_or_from_a_table(tmp_path, text):
    (tmp_path / "ids").write_text(text)
    assert items.read_ids(str(tmp_path / "ids"), Config(columns="a,b,c")) == ["007", "Salt, coarse", "NA"]


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("1,2,pv\n3,4,pv\n", {}, "--columns"),
        ("1,2,pv\n", {"columns": "user,item"}, "row 1 has 3 cells"),
        ("user,item,type\nu,a,0\nu,b,1\n", {}, "row 2: .*holds '0', '1'"),
        ("user,item,rating\nu,a,4\nu,b,9\n", {}, "holds '4', '9'"),
        ("user,item,what\nu,a,view\nu,b,buy\n", {}, "--feedback_col='what'"),
        ('user,item\n\n \nu,"a\nu,b\nu,c\n', {}, "row 4: a quote is not closed"),
        ('user,item,note\nu,a,"x\nu,b,y"\nu,c,z\n', {}, "row 2: a quote is not closed"),
        ('{"user": 1, "item": 2}\n{"user": 1,\n', {}, "row 2: bad JSON"),
        ("user,item,n\nu,a,x\n", {"where": "n > 0"}, "row 2: 'x' is not a number"),
        ("user,item\nu,a\n", {"where": "item == b"}, "no row to use: read 1; left out 1 by --where"),
        ("user,item\nu,a\nu,é\n".encode("cp1252"), {}, "row 3: .*--encoding"),
        (CLEAN, {"encoding": "rot13"}, "not an encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cannot read"),
        (timed("1.71E+12"), {}, "row 2: a spreadsheet has rounded"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_cause(read, text, settings, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text, **settings)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MOST_ROWS", 2, "more than 2 rows"), ("MOST_ITEMS", 2, "3 items"), ("memory", lambda: 100, "this machine has")],
)
def test_a_log_beyond_the_limits_is_refused(read, monkeypatch, limit, value, cause):
    monkeypatch.setattr(files, limit, value)
    with pytest.raises(InputError, match=cause):
        read(CLEAN)


def test_events_follow_user_then_session_start_then_time():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": rng.integers(0, 9, 500), "session": rng.integers(0, 5, 500), "item": range(500)})
    frame["time"] = rng.permutation(500)
    start = frame.groupby(["user", "session"]).time.transform("min")
    expected = frame.iloc[np.lexsort((frame.time, start, pd.factorize(frame.user)[0]))]
    log = read_log(Config(), frame)
    assert spelled(log) == expected.item.astype(str).tolist()
    assert [log.user_ids[user] for user in log.events.user] == expected.user.astype(str).tolist()
    assert log.events.time.tolist() == (expected.time / 500).tolist()


def test_rewards_need_no_numpy():
    subprocess.run([sys.executable, "-c", "import sys, lird_tf.rewards; assert 'numpy' not in sys.modules"], check=True)
