import json

import numpy as np
import pandas as pd

from lird_tf import Config
from lird_tf.data.catalogue import Catalogue
from lird_tf.data.dataset import load_dataset
from lird_tf.io.log import read_log
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training.run import run


def test_an_item_keeps_its_row_when_the_log_grows():
    first = pd.DataFrame({"user": "u", "item": list("mzbm"), "time": [3, 2, 2, 1]})
    grown = pd.concat([pd.DataFrame({"user": "v", "item": list("az"), "time": [4, 5]}), first])
    assert read_log(Config(), first).item_ids == ["", "m", "b", "z"]
    assert read_log(Config(), grown).item_ids == ["", "m", "b", "z", "a"]


def test_a_log_takes_the_rows_and_the_names_of_an_earlier_catalogue():
    earlier = Catalogue().extend(["x", "b", "c"], ["Gone", "Bun", "Cake"])
    log = earlier.renumber(
        read_log(Config(), pd.DataFrame({"user": "u", "item": list("abc"), "title": ["", "", "Pie"]}))
    )
    assert (log.item_ids, log.names) == (["", "x", "b", "c", "a"], ["", "Gone", "Bun", "Pie", "a"])
    assert log.events.item.tolist() == [4, 2, 3]
    assert earlier.rows(["c", "a"]).tolist() == [3, 0]


def test_a_user_gets_items_without_events_and_none_that_they_rated_low(lird, tmp_path):
    user, at = np.divmod(np.arange(240), 8)
    ratings = pd.DataFrame({"user": user, "item": (user + at) % 10, "rating": [1, 5] * 120})
    config = Config(run_dir=str(tmp_path), episodes=1, simulator_steps=5, ensemble=1, list_len=5)
    known = Catalogue().extend(["unsold", *"0123456789", "new"])
    data, folder = load_dataset(config, ratings, known), RunFolder(tmp_path)
    with folder.claim(data.config, data.digest):
        kept_log.write(folder, data)
        run(data, folder)
    assert kept_log.dataset(folder).catalogue == known
    shown = json.loads(lird("--mode=recommend", f"--run_dir={tmp_path}", "--user=0", "--format=jsonl").out)["items"]
    assert sorted(one["item"] for one in shown) == ["8", "9", "new", "unsold"]
