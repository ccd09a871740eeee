import json
import subprocess
import sys
from pathlib import Path

import grocery_world as world
import pytest

from lird_tf import Config, InputError, Recommender, flags
from lird_tf.storage.folder import RunFolder

FLAGS = Path(__file__).parents[1] / "flags"
WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; from lird_tf.main import main; main()"


def without_tensorflow(*words):
    return subprocess.run([sys.executable, "-c", WITHOUT_TENSORFLOW, *words], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--list_lne=3", "did you mean --list_len"),
        ("--gamma=nan", "--gamma=nan must be between -1 and 1"),
        ("--gamma=-0.5", "must be between 0 and 1, or -1 to follow the log"),
        ("--episodes=many", "--episodes=many"),
        ("--log=nowhere.csv", "no file nowhere.csv"),
        ("--flagfile=nowhere.cfg", "nowhere.cfg"),
        ("--item_col=sku", "no column 'sku'"),
        ("--list_len=25", "longer than the catalogue of 24 items"),
    ],
)
def test_a_mistake_is_one_line_before_tensorflow_loads(purchases, tmp_path, flag, cause):
    result = without_tensorflow(f"--log={purchases}", f"--run_dir={tmp_path / 'run'}", flag)
    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--user=7"], "--user needs --mode=recommend"),
        (["--mode=recommend", "--user=7"], "no user '7'; its users are spelled like 'user "),
        (["--mode=recommend", "--list_len=9"], "trained with --list_len=4"),
        (["--mode=recommend", "--output=."], "exists already"),
        (["--mode=export", "--policy=warm_start"], "no policy 'warm_start'"),
        (["--mode=test", "--baselines=SVD"], "--baselines has no 'svd'"),
        (["--mode=test", "--run_dir=nowhere"], "not a run folder"),
        (["--mode=sweep", "--vary=gamma=0,2", "--run_dir=nowhere"], "--gamma=2.0 must be between"),
    ],
)
def test_a_mistake_in_another_mode_is_one_line_too(paper_run, words, cause):
    result = without_tensorflow(f"--run_dir={paper_run}", *words)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert cause in result.stderr


def test_a_run_that_cannot_fit_in_memory_is_refused(lird, purchases, tmp_path, monkeypatch):
    monkeypatch.setattr("lird_tf.training.limits.memory", lambda: 4e9)
    with pytest.raises(InputError, match="machine has 4; lower --replay_size"):
        lird(f"--log={purchases}", f"--run_dir={tmp_path}", "--replay_size=9000000", "--episodes=9000000")


def test_where_may_be_repeated():
    assert flags.parse(["--where=a > 1", "--where=b != x"]).config.where == "a > 1 and b != x"


def test_help_lists_every_setting():
    result = without_tensorflow("--help")
    assert result.returncode == 0
    assert all(f"--{setting.name}=" in result.stdout for setting in flags.SETTINGS.values())


def test_flagfiles_survive_editors_and_nest_by_their_own_folder(tmp_path):
    (tmp_path / "inner.cfg").write_text('--seed = 7\n--log="my log.csv"\n')
    (tmp_path / "outer.cfg").write_bytes(b"\xef\xbb\xbf--list_len=3\r\n  # why\r\n\r\n--flagfile=inner.cfg\r\n--seed=8")
    assert flags.parse([f"--flagfile={tmp_path / 'outer.cfg'}"]).config == Config(list_len=3, seed=8, log="my log.csv")
    (tmp_path / "inner.cfg").write_text("seed=7\n")
    with pytest.raises(InputError, match="inner.cfg, line 1"):
        flags.parse([f"--flagfile={tmp_path / 'outer.cfg'}"])


def test_a_flagfile_may_shout_and_comment_but_not_leave_a_hash_in_doubt(tmp_path):
    path, config = tmp_path / "flags.cfg", Config(gamma=0.5, simulator="grouped", warm_start=False, log="week #2.csv")
    typed = '--GAMMA=0.5 # less\n--simulator=Grouped #paper\n--nowarm_start  # too\n--log="week #2.csv"  # newest'
    for text in (typed, flags.as_flagfile(config)):
        path.write_text(text)
        assert flags.parse([f"--flagfile={path}"]).config == config
    path.write_text("--log=week #2.csv")
    with pytest.raises(InputError, match="line 1: put the value of --log in quotes"):
        flags.parse([f"--flagfile={path}"])


def test_the_example_flagfile_is_the_defaults():
    assert flags.parse([f"--flagfile={FLAGS / 'groceries.cfg'}"]).config == Config(
        log="example:groceries", run_dir="runs/groceries"
    )


@pytest.mark.parametrize("name", ["paper", "reference"])
def test_flagfiles_train_on_any_log(purchases, tmp_path, name):
    (tmp_path / "names.csv").write_text("item,name\n" + "".join(f"{item},\x1b{item.upper()}\n" for item in world.ITEMS))
    words = [f"--flagfile={FLAGS / name}.cfg", f"--log={purchases}", f"--run_dir={tmp_path / 'run'}", "--episodes=3"]
    words += ["--episode_len=4", "--replay_from_log", f"--items={tmp_path / 'names.csv'}"]
    result = subprocess.run([sys.executable, "-m", "lird_tf.main", *words], capture_output=True, text=True, check=True)
    assert "  show   \\x1b" in result.stdout
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["updates"], metrics["shipped"]) == (12, "ddpg")
    assert flags.parse([f"--flagfile={tmp_path / 'run/flags.cfg'}"]).config == RunFolder(tmp_path / "run").config()

    session = Recommender.load(tmp_path / "run").start_session()
    first = session.recommend()
    session.observe(first, ["skip"] * 4)
    assert len(set(first) & set(session.recommend())) == {"paper": 0, "reference": 4}[name]
