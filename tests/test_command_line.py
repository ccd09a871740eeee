import json
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import grocery_world as world
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lird_tf import Config, InputError, Recommender, flags
from lird_tf.nets.graph import tf
from lird_tf.run.folder import RunFolder
from lird_tf.run.start import train

FLAGS = Path(__file__).parents[1] / "flags"
WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; from lird_tf.main import main; main()"


def without_tensorflow(*words):
    return subprocess.run([sys.executable, "-c", WITHOUT_TENSORFLOW, *words], capture_output=True, text=True)


def last_checkpoint(run_dir):
    reader = tf.train.load_checkpoint(f"{run_dir}/checkpoints/ddpg_last")
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


@pytest.fixture(scope="module")
def purchases(tmp_path_factory):
    """A log of positives only, in baskets."""
    log, path = world.make_log(users=60), tmp_path_factory.mktemp("purchases") / "log.csv"
    log = log[log.feedback != "skip"].assign(session=log.list // 5).drop_duplicates(["user", "session", "item"])
    log[["user", "session", "item", "time"]].to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--list_lne=3", "did you mean --list_len"),
        ("--gamma=nan", "--gamma=nan must be between 0 and 1"),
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


def test_help_lists_every_setting():
    result = without_tensorflow("--help")
    assert result.returncode == 0
    assert all(f"--{setting.name}=" in result.stdout for setting in fields(Config))


def test_flagfiles_survive_editors_and_nest_by_their_own_folder(tmp_path):
    (tmp_path / "inner.cfg").write_text('--seed = 7\n--log="my log.csv"\n')
    (tmp_path / "outer.cfg").write_bytes(b"\xef\xbb\xbf--list_len=3\r\n  # why\r\n\r\n--flagfile=inner.cfg\r\n--seed=8")
    assert flags.parse([f"--flagfile={tmp_path / 'outer.cfg'}"]) == Config(list_len=3, seed=8, log="my log.csv")
    (tmp_path / "inner.cfg").write_text("seed=7\n")
    with pytest.raises(InputError, match="inner.cfg, line 1"):
        flags.parse([f"--flagfile={tmp_path / 'outer.cfg'}"])


def test_the_example_flagfile_is_the_defaults():
    assert flags.parse([f"--flagfile={FLAGS / 'groceries.cfg'}"]) == Config(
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
    assert flags.parse([f"--flagfile={tmp_path / 'run/flags.cfg'}"]) == RunFolder(tmp_path / "run").config()

    session = Recommender.load(tmp_path / "run").start_session()
    first = session.recommend()
    session.observe(first, ["skip"] * 4)
    assert len(set(first) & set(session.recommend())) == {"paper": 0, "reference": 4}[name]


def test_the_same_seed_gives_the_same_run_and_stages_are_reused(purchases, tmp_path, capsys):
    small = Config(log=str(purchases), weights_len=3, ensemble=1, simulator_steps=10, episodes=40, batch_size=16)
    for name, change in {"first": {}, "again": {}, "other": {"gamma": 0.5, "reuse": str(tmp_path / "first")}}.items():
        train(replace(small, run_dir=str(tmp_path / name), **change))
        assert capsys.readouterr().out.count("Reusing") == (3 if change else 0)
    first, again, other = (last_checkpoint(tmp_path / name) for name in ("first", "again", "other"))
    np.testing.assert_equal(first, again)
    assert (tmp_path / "first/metrics.json").read_text() == (tmp_path / "again/metrics.json").read_text()
    assert all(np.array_equal(first[name], other[name]) for name in first if "warm_start" in name)
    assert not np.array_equal(first["critic/estimator_critic/value/bias"], other["critic/estimator_critic/value/bias"])


def test_tensorboard_gets_the_graph_and_a_rising_return(shop_run):
    events = EventAccumulator(str(shop_run)).Reload()
    assert any(node.name.startswith("actor/estimator_actor/gru") for node in events.Graph().node)
    returns = events.Scalars("return/exploring")
    assert returns[-1].value > 1.2 * returns[0].value
    assert returns[-1].step == json.loads((shop_run / "metrics.json").read_text())["updates"]


def test_no_run_is_overwritten_or_mixed(shop_run, shop_config, purchases, tmp_path):
    before = (shop_run / "metrics.json").stat().st_mtime_ns
    assert "NDCG@3" in train(shop_config)
    with pytest.raises(InputError, match=r"holds a run with --gamma=0.9; give a new --run_dir, and --reuse="):
        train(replace(shop_config, gamma=0.5))
    folder = RunFolder(shop_run)
    with pytest.raises(InputError, match="other data"), folder.claim(folder.config(), "another digest"):
        pass
    assert (shop_run / "metrics.json").stat().st_mtime_ns == before

    with pytest.raises(InputError, match="files that are not a run"):
        train(replace(shop_config, run_dir=str(purchases.parent)))
    with RunFolder(tmp_path).claim(shop_config, ""), pytest.raises(InputError, match="another process"):
        train(replace(shop_config, run_dir=str(tmp_path)))
