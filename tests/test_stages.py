"""What the stages may know, and the parts that a flagfile combines."""

from dataclasses import replace

import numpy as np
import pytest

from lird_tf import Config, InputError, Recommender, records
from lird_tf.agent import supervised, warm_start
from lird_tf.data.dataset import load_dataset, make_dataset
from lird_tf.data.split import TEST, TRAIN, VALIDATION
from lird_tf.features import cooccurrence
from lird_tf.features.columns import Columns
from lird_tf.io.kind import Kind
from lird_tf.io.log import Events, Log
from lird_tf.nets.graph import tf
from lird_tf.storage.folder import RunFolder
from lird_tf.training.stages import Stages
from lird_tf.training.start import train_run

SMALL = {"weights_len": 1, "item_dim": 4, "gru_units": 2, "list_len": 2, "simulator_steps": 4}


def test_changing_test_users_events_changes_no_fitted_stage(shop_log, tmp_path, monkeypatch):
    monkeypatch.setattr(warm_start, "FEWER_QUERIES", 500)
    data = load_dataset(Config(log=str(shop_log), where="user ~ 0$", **SMALL))
    events, rng = data.log.events, np.random.default_rng(0)
    tested = data.part[events.session] == TEST
    other = events._replace(
        item=np.where(tested, rng.permutation(events.item), events.item),
        level=np.where(tested, rng.permutation(events.level), events.level),
    )
    fitted = []
    for name, some in {"logged": events, "changed": other}.items():
        folder = RunFolder(tmp_path / name)
        stages = Stages(make_dataset(data.config, replace(data.log, events=some), None, data.part), folder)
        predictions = [model.predict(data.lists(VALIDATION)) for model in stages.user_models().values()]
        fitted.append(
            [stages.policy, stages.habits, stages.reward_unit, predictions, len(list(folder.path.glob("stages/*")))]
        )
    assert (events.level != other.level).sum() > 50
    np.testing.assert_equal(*fitted)


def test_the_warm_start_reads_a_user_through_tables_that_have_not_seen_that_user(sess, monkeypatch):
    """Each user takes two items that nobody else takes, so only a table that has seen the user links them."""
    monkeypatch.setattr(cooccurrence, "FEWEST_USERS", 1)
    user, item = np.arange(120, dtype=np.int32) // 2, 1 + np.arange(120, dtype=np.int32)
    ids = ["", *map(str, item)]
    log = Log(
        events=Events(user, user, user, item, np.ones_like(item), np.linspace(0, 1, 120)), item_ids=ids, names=ids,
        user_ids=ids[1:61], kind=Kind.POSITIVES, has_sessions=True, summary="", rewards="", seconds=None,
    )  # fmt: skip
    data = make_dataset(Config(**SMALL), log, None, np.resize([TRAIN] * 8 + [VALIDATION, TEST], 60))
    tables = supervised.fit_tables(data, TRAIN)

    def linked():
        """The share of the second items whose signals differ from those of an item that the user never took."""
        examples, _ = supervised.prepare_examples(sess, data, tables, tf.zeros([121, 4]), supervised.Task(1000, 121))
        examples = records.take(examples, examples.recent.any(1))
        votes = np.abs(examples.signals[:, :, 5:12]).sum(2)
        assert len(votes) == 48
        return ((votes * examples.wanted).sum(1) > 0).mean()

    assert linked() == 0
    monkeypatch.setattr(cooccurrence, "fit_cooccurrence", lambda *_: tables.cooccurrence)
    assert linked() == 1


def test_an_item_of_fewer_than_three_users_has_no_neighbours():
    user, item = np.arange(10) // 2, np.array([1, 2, 1, 2, 1, 2, 3, 4, 3, 4])
    tables = cooccurrence.fit_cooccurrence(Events(user, user, user, item, item * 0 + 1, user), True, 5)
    for slots, rows, weights in (tables.user, tables.basket, tables.near):
        assert weights[slots].any(1).tolist() == rows[slots].any(1).tolist() == [False, True, True, False, False]


def test_columns_go_by_name():
    columns = Columns(first=2, second=1)
    assert columns.vector(second=7).tolist() == [0, 0, 7]
    assert columns.take(np.array([[1, 2, 3]]), "first").tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({}, (True, False, True, True)),
        ({"warm_start": False}, (False, True, False, False)),
        ({"weight_length": "unit", "ship": "ddpg"}, (True, True, True, False)),
        ({"warm_start": False, "item_space": "shortlist", "checkpoint": "judged"}, (True, True, True, False)),
    ],
)
def test_each_part_follows_the_warm_start_unless_it_is_set(settings, parts):
    config = Config(**settings)
    assert (config.has_shortlist, config.unit_length, config.judges_checkpoints, config.has_rule) == parts


@pytest.mark.parametrize("settings", [{"item_space": "catalogue"}, {"warm_start": False, "ship": "rule"}])
def test_parts_that_cannot_work_together_are_refused(settings):
    with pytest.raises(InputError, match="needs --(no)?warm_start"):
        Config(**settings)


def test_an_actor_from_scratch_can_pick_from_a_shortlist_and_be_judged(purchases, tmp_path):
    parts = {"warm_start": False, "item_space": "shortlist", "checkpoint": "judged"}
    budget = {"episodes": 16, "parallel_sessions": 8, "batch_size": 8}
    report = train_run(Config(log=str(purchases), run_dir=str(tmp_path), **SMALL, **parts, **budget))
    assert "No rule checked it" in report
    assert set(RunFolder(tmp_path).read_json("metrics.json")["checkpoints"]) == {"ddpg", "ddpg_last", "shipped"}
    (found,) = Recommender.load(tmp_path).rank([["bread 0"]])
    assert len(set(found.items)) == 2
    assert all(found.scores)
