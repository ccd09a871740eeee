import gzip

import numpy as np
import pandas as pd
import pytest

from lird_tf import Config, InputError
from lird_tf.io import items
from lird_tf.io.log import read_log
from lird_tf.rewards import Rewards

CLEAN = "user,item,time,feedback\n1,007,30,click\n1,NA,10,order\n2,1234567890123456789,20,skip\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="log.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(tmp_path / name)

    return write


def parse(path, **settings):
    return read_log(Config(log=str(path), **settings))


def spelled(log):
    return [log.item_ids[row] for row in log.events.item]


def test_ids_keep_their_spelling_and_events_follow_time(write):
    log = parse(write(CLEAN))
    assert spelled(log) == ["NA", "007", "1234567890123456789"]
    assert log.events.level.tolist() == [2, 1, 0]
    assert log.events.user.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.upper(),
        CLEAN.replace("user,item,time,feedback", "userId,item_id,timestamp,event"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, text):
    clean, saved = parse(write(CLEAN)), parse(write(text))
    np.testing.assert_equal(saved.events, clean.events)
    assert saved.item_ids == clean.item_ids


def test_parquet_and_gzip_read_like_csv(write, tmp_path):
    frame = pd.read_csv(write(CLEAN), dtype={"item": str}, na_filter=False)
    frame.assign(time=pd.to_datetime(frame.time, unit="s")).to_parquet(tmp_path / "log.parquet")
    for path in (str(tmp_path / "log.parquet"), write(gzip.compress(CLEAN.encode()), "log.csv.gz")):
        np.testing.assert_equal(parse(path).events, parse(write(CLEAN)).events)


def test_column_flags_codes_and_dates_without_a_year(write):
    path = write("who,brand,type,day\nu,a,0,10-1\nu,b,1,6-4\nu,c,2,2-29\n")
    columns = {"user_col": "who", "item_col": "brand", "feedback_col": "type", "time_col": "day"}
    log = parse(path, **columns, rewards="0:1,1:5,2:1", time_format="%m-%d")
    assert spelled(log) == ["c", "b", "a"]
    assert log.events.level.tolist() == [1, 2, 1]


def test_ratings_map_to_levels_by_thresholds():
    rewards = Rewards.parse("4+:1,5+:5")
    assert [rewards.level(rating) for rating in ("1", "3.5", "4.0", "4.5", 5, "good")] == [0, 0, 1, 1, 2, None]
    assert rewards.values == (0, 1, 5)


def test_equal_times_are_shuffled_by_the_seed_except_inside_a_list(write):
    text = "user,item,time,list\n" + "".join(f"u,{item:02},5,{item // 10}\n" for item in range(20))
    in_file, loose = [f"{item:02}" for item in range(20)], write(text.replace("list", "other"), "loose.csv")
    assert spelled(parse(loose)) == spelled(parse(loose)) != spelled(parse(loose, seed=1)) != in_file
    assert spelled(parse(write(text))) in (in_file, in_file[10:] + in_file[:10])
    assert spelled(parse(write(text.replace("time,list", "a,b")))) == in_file


def test_anonymous_visits_are_not_one_user_and_dropped_rows_are_counted(write):
    log = parse(write("user,session,item\n,s1,a\n,s2,b\nNA,s3,c\nNA,s4,d\nu,s5,e\nv,s6,f\n,,g\nw,s6,\n"))
    assert log.events.user.tolist() == [0, 1, 2, 3, 4, 5]
    assert "Read 8 rows and used 6; left out 1 without an item; left out 1 without a user or session" in log.summary


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("order", "wish"), "row 3: --rewards gives no reward to 'wish'.*'click', 'skip', 'wish'"),
        (CLEAN.replace("30", "01/02/2024"), "row 2: cannot read the time '01/02/2024'.*--time_format"),
        (CLEAN.replace(",20,", ",,"), "row 4: cannot read the time ''"),
        (CLEAN.replace("user", "buyer"), "no column 'user'.*--user_col"),
        (CLEAN.replace("time", "item"), "2 columns named 'item'"),
        (CLEAN + "1,2,3,click,5\n", "row 5 has 5 cells"),
        (CLEAN.replace("007", "café").encode("cp1252"), "not utf-8.*--encoding"),
        (CLEAN.encode("utf-16"), "not utf-8.*--encoding"),
        ("user,item\n", "no row"),
        ("", "cannot read"),
    ],
)
def test_a_bad_log_names_the_cause(write, text, cause):
    with pytest.raises(InputError, match=cause):
        parse(write(text))


def test_names_and_embeddings_meet_their_items_by_id_not_by_position(write):
    ids = ["", "1", "10", "2"]
    config = Config(
        items=write("item,name\n2,two\n1,one\n7,seven\n", "names.csv"),
        embeddings=write("item,x,y\n2,0,-6\n7,7,7\n10,3,4\n1,4,0\n", "vectors.csv"),
        item_dim=2,
    )
    assert items.read_names(config, ids, {}) == ["", "one", "10", "two"]
    np.testing.assert_allclose(items.read_embeddings(config, ids), [[0, 0], [0.8, 0], [0.6, 0.8], [0, -1.2]], 1e-6)
    with pytest.raises(InputError, match="no vector for '3'"):
        items.read_embeddings(config, [*ids, "3"])
    with pytest.raises(InputError, match="--item_dim=2"):
        items.read_embeddings(Config(embeddings=config.embeddings), ids)


def test_rewards_without_a_feedback_column_are_refused(write):
    with pytest.raises(InputError, match="--feedback_col"):
        parse(write(CLEAN.replace("feedback", "x").replace("click", "0").replace("skip", "1")), rewards="0:1,1:5")
