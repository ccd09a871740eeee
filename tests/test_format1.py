"""Run folders that the first release wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from exported import serve

from lird_tf import InputError, Recommender
from lird_tf.nets.graph import tf

FIXTURES = Path(__file__).with_name("format1")
RELEASED = json.loads((FIXTURES / "released.json").read_text())
ASKED = RELEASED["asked"]
SMALL = ["--item_dim=4", "--gru_units=4", "--weights_len=3", "--batch_size=16"]


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "runs"))
    return Path()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("run", "policy"), [("defaults", "warm_start"), ("defaults", "ddpg_last"), ("paper", "shipped")]
)
def test_a_policy_gives_the_lists_and_scores_of_the_release(runs, run, policy):
    before, released = contents(runs), RELEASED["answers"][run][policy]
    model = Recommender.load(run, policy)
    found = model.rank(ASKED["histories"])
    assert [one.items for one in found] == released["lists"]
    np.testing.assert_allclose([one.scores for one in found], released["scores"], atol=1e-3)
    assert model.recommend(ASKED["histories"], ASKED["exclude"], ASKED["available"]) == released["limited"]
    session = model.start_session(ASKED["histories"][4])
    for items, feedback in zip(released["session"], ASKED["feedback"], strict=True):
        assert session.recommend() == items
        session.observe(items, feedback[: len(items)])
    assert contents(runs) == before


def test_the_export_gives_those_lists_but_holds_no_neighbours_of_rare_items(runs, lird):
    lird("--mode=export", "--run_dir=defaults")
    common = [at for at, history in enumerate(ASKED["histories"]) if not {"saffron", "sumac"} & set(history)]
    history = [([""] * 20 + ASKED["histories"][at])[-20:] for at in common]
    blank = {"shown": [[[""]]] * len(common), "feedback": [[[""]]] * len(common), "exclude": [[""]] * len(common)}
    (answer,) = serve(("defaults/export/1", {"history": history, **blank}))
    assert answer["items"] == [RELEASED["answers"]["defaults"]["shipped"]["lists"][at] for at in common]

    ids, kept = json.loads(Path("defaults/items.json").read_text())["ids"], np.load("defaults/policy.npz")
    exported = tf.train.load_variable("defaults/export/1/variables/variables", "policy/tables/cooccurrence/near/rows")
    saffron, bread = ids.index("saffron"), ids.index("bread 0")
    assert kept["tables:near/rows"][saffron, 0] == ids.index("sumac")
    assert not exported[saffron].any()
    np.testing.assert_equal(exported[bread], kept["tables:near/rows"][bread])


def test_its_users_still_get_their_lists(runs, lird):
    printed = lird("--mode=recommend", "--run_dir=paper", "--format=jsonl").out.splitlines()
    assert len(printed) == 30
    assert all(len(json.loads(line)["items"]) == 4 for line in printed)


@pytest.mark.parametrize("run", ["defaults", "paper"])
def test_the_frozen_policy_is_tested_on_the_users_that_the_release_held_out(runs, lird, run):
    before = contents(runs)
    words = ["--baselines=none", "--judge=grouped", "--test_sessions=2", "--long_session=20"]
    assert "Its frozen policy is tested" in lird("--mode=test", f"--run_dir={run}", *words).out
    logged = json.loads(Path(run, "test.json").read_text())["logged"]["policies"]
    assert logged["LIRD, frozen"]["NDCG"]["mean"] == pytest.approx(RELEASED["test_ndcg"][run])
    assert before.items() <= contents(runs).items()


def test_the_training_command_prints_the_report_and_touches_nothing(runs, lird):
    before, command = contents(runs), ["--flagfile=paper", "--log=taken.csv", "--run_dir=paper", *SMALL, "--episodes=8"]
    for words in (command, ["--flagfile=paper/flags.cfg"]):
        assert Path("paper/report.txt").read_text() in lird(*words).out
    for word, cause in {"--episodes=20": "another --episodes", "--log=shown.csv": "another log"}.items():
        with pytest.raises(InputError, match=f"earlier version's run with {cause}; give a new --run_dir"):
            lird(*command, word)
    assert contents(runs) == before
    Path("paper/metrics.json").unlink()
    with pytest.raises(InputError, match="not finished; give a new --run_dir"):
        lird(*command)
