"""Folders, tables of items, and files that are too large."""

import gzip
import resource

import numpy as np
import pandas as pd
import pytest

from lird_tf import Config, InputError
from lird_tf.io import files, items
from lird_tf.io.log import read_log

LOG = pd.DataFrame(
    {"user": ["007", "007", "a/b"], "item": ["1", "2", "1"], "event": ["view", "buy", "view"], "time": [1, 2, 3]}
)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "*/*/*", "**"])
def test_the_folders_of_a_partitioned_table_are_columns(tmp_path, pattern):
    LOG.to_parquet(tmp_path, partition_cols=["event", "user"])
    (tmp_path / "_temporary").mkdir()
    for name in ("_SUCCESS", ".part-0.crc", "_temporary/part-1"):
        (tmp_path / name).write_text("junk")
    log = read_log(Config(log=str(tmp_path / pattern)))
    assert (log.user_ids, log.events.level.tolist()) == (["007", "a/b"], [1, 2, 1])


def test_an_empty_part_is_passed_over_and_an_empty_folder_refused(tmp_path):
    with pytest.raises(InputError, match="no file in"):
        read_log(Config(log=str(tmp_path)))
    (tmp_path / "part-0.csv").touch()
    LOG.to_csv(tmp_path / "part-1.csv")
    assert len(read_log(Config(log=str(tmp_path))).events.item) == 3


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("item_id:token\tmovie_title:token_seq\n1\tUp, Up (1999)\n", ""),
        ("1::Up, Up (1999)::Drama|Comedy\n", "item,name,genres"),
        ("1|Up, Up (1999)\n7|Jaws\n", "item,name"),
    ],
)
def test_names_come_from_tables_with_or_without_a_header(tmp_path, text, columns):
    (tmp_path / "items").write_text(text)
    log = read_log(Config(items=str(tmp_path / "items"), item_columns=columns), LOG)
    assert log.names == ["", "Up, Up (1999)", "2"]
    if columns:
        with pytest.raises(InputError, match="--item_columns"):
            read_log(Config(items=str(tmp_path / "items")), LOG)


@pytest.mark.parametrize("cells", [[[3.0, 4.0], [0.0, -5.0]], ["[3, 4]", "[0, -5e0]"], ["3 4", "0 -5"]])
def test_a_list_column_is_the_vector(tmp_path, cells):
    pd.DataFrame({"item": ["1", "2"], "title": "x", "vector": cells}).to_parquet(path := tmp_path / "vectors")
    vectors = items.read_embeddings(Config(embeddings=str(path), item_dim=2), ["", "2", "1"])
    np.testing.assert_allclose(vectors, [[0, 0], [0, -1], [0.6, 0.8]], 1e-6)
    with pytest.raises(InputError, match="--item_dim=2"):
        items.read_embeddings(Config(embeddings=str(path)), ["", "1"])


def test_an_endless_line_is_refused_at_its_start(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.write(b'{"user": 1, "item": 2}\n{"user": "' + b"a" * 2 * files.BLOCK)
        file.truncate(10**9)  # Reading on would meet NUL characters, which is another error.
    with pytest.raises(InputError, match="a line of over 8 MB"):
        read_log(Config(log=str(tmp_path / "log")))


def test_a_gzip_beyond_the_address_space_is_refused_at_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (4 * 10**9, 4 * 10**9))
    rows = gzip.compress(b"some user,some item,2024-03-01 10:00:00,click\n" * 220_000)
    (tmp_path / "log").write_bytes(gzip.compress(b"user,item,time,event\n") + rows * 100)
    with pytest.raises(InputError, match=r"needs at least .* GB to read and this machine has 1.3 GB"):
        read_log(Config(log=str(tmp_path / "log")))
