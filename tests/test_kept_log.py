import numpy as np
import pandas as pd
import pytest

from lird_tf import Config
from lird_tf.data.dataset import TEST, VALIDATION, load_dataset
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder

RATINGS = pd.DataFrame({"user": np.arange(120) // 4, "item": np.arange(120) % 7, "rating": [1, 4, 5] * 40})


def kept(path, **settings):
    data, folder = load_dataset(Config(**settings), RATINGS), RunFolder(path)
    with folder.claim(data.config, data.digest):
        kept_log.write(folder, data)
    return data, folder


def test_a_kept_log_has_its_kind_and_its_split(tmp_path):
    data, folder = kept(tmp_path, log_kind="impressions")
    again = kept_log.dataset(folder)
    assert (again.log.kind, again.digest) == ("impressions", data.digest)


@pytest.mark.parametrize(("rewards", "kind"), [("", "ratings"), ("1:0,4:1,5:5", "impressions"), ("1+:1", "positives")])
def test_a_log_of_format_1_keeps_the_kind_and_the_split_that_it_was_trained_with(tmp_path, rewards, kind):
    _, folder = kept(tmp_path, rewards=rewards)
    folder.write_parts("log.npz", {"events": folder.read_parts("log.npz")["events"]})
    folder.write_json("log.json", {key: fact for key, fact in folder.read_json("log.json").items() if key != "kind"})
    data = kept_log.dataset(folder)
    assert data.log.kind == kind
    assert [np.flatnonzero(data.part == part).tolist() for part in (VALIDATION, TEST)] == [[2, 3, 14], [12, 19, 21]]
