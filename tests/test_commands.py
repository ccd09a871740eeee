"""What the commands and `lird_tf.train` do around training: later logs, lost files, dead workers and keywords."""

import json
import multiprocessing
import operator
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import MultiDiscrete

import lird_tf
from lird_tf import InputError, Recommender, flags
from lird_tf.cli.later_log import later_settings
from lird_tf.environment import SimulatorEnv
from lird_tf.nets.graph import new_session, tf
from lird_tf.options import Options
from lird_tf.progress import steps
from lird_tf.quiet import quiet_tensorflow
from lird_tf.storage.folder import RunFolder
from lird_tf.training.parallel import run_all
from lird_tf.training.start import train_run


@pytest.fixture(scope="module")
def cut_run(tmp_path_factory):
    """20 users take an item a day for 10 days and pay postage. The run knows the first 7 days."""
    home = tmp_path_factory.mktemp("cut")
    rows = [(f"u{user}", item, day, price) for user in range(20) for day in range(10)
            for item, price in ((f"i{(user + day) % 20}", 1), ("POST", 99))]  # fmt: skip
    log = pd.DataFrame(rows, columns=["user", "item", "nth", "price"])
    log.assign(time=1_700_000_000 + 86_400 * log.nth).to_csv(home / "log.csv", index=False)
    where = ["item != POST", f"time < {1_700_000_000 + 86_400 * 7}"]
    lird_tf.train(home / "log.csv", home / "run", flagfile="paper", where=where, episodes=np.int64(2), weights_len=3)
    return home / "run"


def test_a_later_log_is_cleaned_but_not_cut(lird, cut_run):
    words = [f"--run_dir={cut_run}", f"--log={cut_run.with_name('log.csv')}"]
    printed = lird("--mode=test", *words)
    assert "60 events came after the training log" in printed.out
    assert "applying: item != POST. Not applying its cut in time: time < " in printed.err
    found = json.loads(lird("--mode=recommend", "--user=u0", "--format=jsonl", *words).out)
    (expected,) = Recommender.load(cut_run).rank([[f"i{day}" for day in range(10)]])
    assert [one["score"] for one in found["items"]] == pytest.approx(expected.scores, abs=1e-4)
    assert found["unknown"] == 0


def test_a_bound_on_another_column_is_a_cut_only_if_it_parts_old_from_new(cut_run, tmp_path):
    folder = RunFolder(shutil.copytree(cut_run, tmp_path / "run"))
    manifest = folder.read_json("run.json")
    manifest["config"]["where"] = "price < 50 and nth <= 6"
    folder.write_json("run.json", manifest)
    command = flags.parse(["--mode=test", f"--log={cut_run.with_name('log.csv')}"])
    assert later_settings(command, folder).where == "'price' < '50'"


def test_a_log_without_later_events_never_silently_gets_another_test(lird, paper_run, purchases, tmp_path, monkeypatch):
    monkeypatch.setattr("lird_tf.cli.test.test_run", lambda *_: "")
    words = ["--mode=test", f"--run_dir={paper_run}"]
    assert "held-out data, not on later events" in lird(*words, f"--log={purchases}").out
    with pytest.raises(InputError, match="has only the events of the run's own log"):
        lird(*words, f"--log={shutil.copy(purchases, tmp_path)}")


@pytest.mark.parametrize("name", ["policy.npz", "report.txt", "checkpoints/ddpg-2.index"])
def test_a_damaged_or_lost_result_is_rebuilt_without_symlinks(cut_run, tmp_path, monkeypatch, name):
    monkeypatch.setattr(Path, "symlink_to", Mock(side_effect=PermissionError))
    folder = RunFolder(shutil.copytree(cut_run, tmp_path / "run [1]"))
    config, file = replace(folder.config(), run_dir=str(folder.path)), folder.path / name
    assert folder.finished(config)
    whole = file.read_bytes()
    file.unlink() if name == "report.txt" else file.write_bytes(whole[:200] + b"damage" + whole[206:])
    train_run(config)
    assert file.read_bytes() == whole


def test_train_takes_keywords_as_python_spells_them(tmp_path, monkeypatch):
    monkeypatch.setattr("lird_tf.api.train_run", trained := Mock())
    monkeypatch.setattr(Recommender, "load", Mock())
    given = {"list_len": np.int32(6), "items": Path("a b.csv"), "where": ["a > 1", "b != x"], "episodes": 1e3}
    lird_tf.train("log.csv", tmp_path, **given, gamma=np.float32(0.3), flagfile="paper")
    expected = {"list_len": 6, "items": "a b.csv", "where": "a > 1 and b != x", "episodes": 1000, "gamma": 0.3}
    paper = flags.parse(["--flagfile=paper"]).config
    assert trained.call_args.args[0] == replace(paper, log="log.csv", run_dir=str(tmp_path), **expected)
    for cause, wrong in {"mean --list_len": {"list_lne": 3}, "2.5": {"seed": 2.5}, "only": {"mode": "test"}}.items():
        with pytest.raises(InputError, match=cause):
            lird_tf.train("log.csv", tmp_path, **wrong)


def test_a_flagfile_may_be_at_home_and_name_a_bundled_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.cfg").write_text("--flagfile=paper\n--flagfile=~/b.cfg")
    (tmp_path / "b.cfg").write_text("--seed=5")
    assert flags.parse(["--flagfile=~/a.cfg"]).config == flags.parse(["--flagfile=paper", "--seed=5"]).config


def test_a_killed_worker_stops_the_sweep_and_its_other_workers(tmp_path):
    assert run_all(abs, [-1, -2, -3], tmp_path, Options(jobs=2)) == [1, 2, 3]
    with pytest.raises(InputError, match="run 2 of 2 died with exit code -9"):
        run_all(operator.call, [partial(time.sleep, 3600), partial(signal.raise_signal, 9)], tmp_path, Options(jobs=2))
    assert not multiprocessing.active_children()


def test_a_ray_cluster_of_another_version_is_one_line(tmp_path, monkeypatch):
    said = "Version mismatch: The cluster was started with:\n    Ray: 2.40.0\nThis process has:\n    Ray: 2.50.0\n"
    monkeypatch.setitem(sys.modules, "ray", Mock(init=Mock(side_effect=RuntimeError(said))))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    with pytest.raises(InputError, match="Ray: 2.40.0 This process has: Ray: 2.50.0; install the cluster's"):
        run_all(abs, [1], tmp_path, Options(ray_address="auto"))


def test_a_full_disk_under_tensorboard_is_one_line(tmp_path):
    program = """if True:
        import resource, sys
        from lird_tf import main
        def fill(command):
            from lird_tf.storage.folder import RunFolder
            from lird_tf.training.board import Board
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            with Board(RunFolder(command.run_dir)) as board:
                board.image("large", bytes(1_000_000), 0)
        main.dispatch = fill
        main.main()"""
    result = subprocess.run([sys.executable, "-c", program, f"--run_dir={tmp_path}"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("lird: "), "Traceback" in result.stderr) == (1, 1, False)
    assert re.match("lird: cannot write .*tfevents.*: File too large; mend", result.stderr.splitlines()[-1])


def test_a_session_neither_takes_nor_reserves_a_gpu(monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: ["a GPU"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", growth := Mock())
    with new_session() as sess:
        assert dict(sess._config.device_count) == {"GPU": 0}
    growth.assert_called_once_with("a GPU", True)


def test_the_command_line_hides_the_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    quiet_tensorflow()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "-1"


def test_progress_in_a_file_is_whole_lines(capsys):
    assert list(steps("Work", 4, 1)) == [1, 2, 3]
    printed = capsys.readouterr().err
    assert "\r" not in printed
    assert [line.split()[1] for line in printed.splitlines()] == ["25%", "100%"]


def test_action_0_leaves_a_position_empty(cut_run):
    env = SimulatorEnv(cut_run)
    assert env.action_space == MultiDiscrete([len(env.item_ids)] * 4)
    env.reset(seed=0)
    assert env.step(np.zeros(4, int))[1] == 0
    levels = env.step(np.array([0, env.item_ids.index("i3"), 0, len(env.item_ids) - 1]))[4]["levels"]
    assert levels[[0, 2]].tolist() == [-1, -1]
