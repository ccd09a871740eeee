"""An id and a feedback mean the same in training, in Python and in an export."""

import numpy as np
import pandas as pd
import pytest
from exported import serve

import lird_tf
from lird_tf import InputError
from lird_tf.nets.graph import tf
from lird_tf.serving.feedback import UNKNOWN, FeedbackLevels
from lird_tf.serving.ids import ItemRows, ItemRowsInGraph, stripped

SPACES = "".join(letter for letter in map(chr, range(0x110000)) if letter.isspace())


def test_a_spelling_finds_the_same_row_in_python_and_in_a_graph(sess):
    ids = ["", "112", "17850.0", "5", "5.0", "007", "a\u00a0b"]
    rows = {
        "112": 1, "112.0": 1, "112\u00a0": 1, f"{SPACES}112{SPACES}": 1, "112.00": 0, "17850": 2, "17850.0": 2, "5": 3,
        "5.0": 4, "7": 0, "007": 5, "a\u00a0b": 6, "a b": 0, "": 0,
    }  # fmt: skip
    in_graph = ItemRowsInGraph(ids)(stripped(tf.constant(list(rows))))
    sess.run(tf.tables_initializer())
    assert ItemRows(ids)(rows) == sess.run(in_graph).tolist() == list(rows.values())
    assert ItemRows(ids)([112.0, np.float32(112), np.int64(112), 17850.0, 5.0, None, np.nan]) == [1, 1, 1, 2, 3, 0, 0]


@pytest.mark.parametrize(
    ("rewards", "levels"),
    [
        ("", {"Skip ": 0, "impression": 0, "pv": 1, "add_to_cart": 1, "Purchase": 2, "love": None, "4": None}),
        ("skip:0,click:1,order:5,cart:2", {"view item": 1, "cart": 2, "Add-To-Cart": 2, "like": 2, "buy": 3}),
        ("4+:1,5+:5", {"3.5": 0, "4": 1, "4.50": 1, "5": 2, "1e1": 2, "-2": 0, "click": 1, "order": 2, "nan": None}),
        ("0:1,1:5,2.5:2", {"0": 1, "1.0": 3, "+2.50": 2, "3": None, "skip": 0, "fav": 2, "": None}),
        ("page_view:0,Größe:7,buy:3", {"Page View": 0, "GRÖSSE": 2, "größe": 2, "buy": 1, "order": 2}),
    ],
)
def test_a_feedback_has_the_same_level_in_python_and_in_a_graph(sess, rewards, levels):
    known = FeedbackLevels(rewards)
    in_graph = known.in_graph(stripped(tf.constant(list(levels))))
    sess.run(tf.tables_initializer())
    assert sess.run(in_graph).tolist() == [UNKNOWN if level is None else level for level in levels.values()]
    for feedback, level in levels.items():
        if level is None:
            with pytest.raises(InputError, match="is not skip, click, order"):
                known(feedback)
        else:
            assert known(feedback) == level


def test_a_run_on_float_ids_and_ratings_serves_them_in_python_and_in_its_export(lird, tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.arange(240) // 8, "item": rng.integers(110, 122, 240) * 1.0})
    small = {"item_dim": 4, "gru_units": 4, "weights_len": 2, "episodes": 1, "repeats": "always"}
    model = lird_tf.train(log.assign(rating=rng.integers(1, 6, 240)), tmp_path, flagfile="paper", **small)
    first, *rest = model.recommend([[112.0]])[0]
    assert model.rank([[112.0]], exclude=[[float(first)]])[0].unknown == 0
    assert first not in model.recommend([[112.0]], exclude=[[float(first)]])[0]
    with pytest.raises(InputError, match="expected an id"):
        model.recommend([[]], available=[rest])

    session = model.start_session(["112\u00a0"])
    session.observe([113.0, 114, "115"], [4.5, 2, "purchase"])
    assert session.to_dict()["state/history"][:4] == [*model.rows([115, 113, 112]), 0]
    lird("--mode=export", f"--run_dir={tmp_path}")
    request = {
        "history": [["112\u00a0"]], "shown": [[["113.0", "114", "115"]]], "feedback": [[["4.5", "2", "purchase"]]],
        "exclude": [[f"{first}.0"]],
    }  # fmt: skip
    changes = ({}, {"feedback": [[["4.5", "2", "love"]]]}, {"available": [rest]})
    good, loved, nested = serve(*((tmp_path / "export/1", request | change) for change in changes))
    assert (good["items"], good["unknown"]) == ([session.recommend([first])], [0])
    assert "feedback must be skip, click, order" in loved["error"]
    assert "available" in nested["error"]
