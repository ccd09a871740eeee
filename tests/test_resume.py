"""Nothing is lost: a run that is stopped, killed or damaged ends as an unbroken one does."""

import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import lird_tf
from lird_tf import Config, InputError, flags
from lird_tf.agent.trainer import Trainer
from lird_tf.nets.graph import tf, variables
from lird_tf.storage.checkpoints import Checkpoints
from lird_tf.storage.folder import RunFolder
from lird_tf.training.start import train_run


def outcome(run_dir):
    folder = RunFolder(run_dir)
    metrics = folder.read_json("metrics.json")
    reader = tf.train.load_checkpoint(f"{run_dir}/checkpoints/ddpg-{metrics['checkpoints']['ddpg_last']}")
    last = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    return metrics, last, folder.read_parts("policy.npz")


def command(config):
    return [sys.executable, "-m", "lird_tf.main", *flags.as_flagfile(config).splitlines()]


@pytest.fixture
def unbroken(positives_config, positives_run):
    return positives_config


@pytest.fixture
def paper(paper_run, tmp_path):
    """A copy of a finished run, with four more episodes to go."""
    return replace(
        RunFolder(paper_run).config(), run_dir=str(shutil.copytree(paper_run, tmp_path / "run")), episodes=10
    )


def test_a_killed_run_from_a_file_ends_as_an_unbroken_one_even_from_a_dataframe(unbroken, tmp_path, capsys):
    config = replace(unbroken, run_dir=str(tmp_path))
    with subprocess.Popen(command(config), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "checkpoints/ddpg-4.npz").exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    small = {name: value for name, value in asdict(config).items() if value != getattr(Config(), name)}
    model = lird_tf.train(pd.read_csv(small.pop("log")), **small)
    assert "Resuming after round" in capsys.readouterr().out
    np.testing.assert_equal(outcome(tmp_path), outcome(unbroken.run_dir))
    assert len(model.recommend([[]])[0]) == 4


def test_more_episodes_continue_a_run_past_a_truncated_checkpoint(unbroken, tmp_path, capsys):
    config = replace(unbroken, run_dir=str(tmp_path / "runs [new]"), reuse=unbroken.run_dir)
    train_run(replace(config, episodes=40))
    assert capsys.readouterr().out.count("Reusing") == 4
    with (tmp_path / "runs [new]/checkpoints/ddpg-5.data-00000-of-00001").open("r+b") as file:
        file.truncate(100)
    train_run(config)
    assert "Resuming after round 4 of 9" in capsys.readouterr().out
    np.testing.assert_equal(outcome(shutil.move(config.run_dir, tmp_path / "moved")), outcome(unbroken.run_dir))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_round_in_progress(paper, monkeypatch, number):
    run_round = Trainer.run_round
    monkeypatch.setattr(Trainer, "run_round", lambda self: signal.raise_signal(number) or run_round(self))
    with pytest.raises(KeyboardInterrupt):
        train_run(paper)
    assert RunFolder(paper.run_dir).read_parts("checkpoints/ddpg-7.npz")["counts"]["rounds"] == 7


def test_a_full_disk_is_one_line_and_leaves_the_last_checkpoint(paper, capsys):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    result = subprocess.run(command(paper), capture_output=True, text=True, preexec_fn=small_disk)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("lird: cannot write")
    assert "Traceback" not in result.stderr
    train_run(paper)
    assert "Resuming after round 6 of 10" in capsys.readouterr().out


def test_a_loss_that_is_not_finite_stops_the_run_and_is_not_saved(paper, monkeypatch):
    store = Trainer.store
    monkeypatch.setattr(Trainer, "store", lambda self, new: store(self, new._replace(reward=new.reward * np.nan)))
    with pytest.raises(InputError, match="loss is not finite"):
        train_run(paper)
    assert not list(RunFolder(paper.run_dir).path.glob("checkpoints/ddpg-[789]*"))


def test_weights_that_are_not_finite_are_not_saved(sess, tmp_path):
    variables("broken", {"weight": np.array([1, np.nan])})
    sess.run(tf.global_variables_initializer())
    with pytest.raises(InputError, match="not finite"):
        Checkpoints(sess, RunFolder(tmp_path)).save(1, {})
    assert not list(tmp_path.iterdir())


def test_no_run_is_overwritten_or_mixed(unbroken, tmp_path):
    folder = RunFolder(unbroken.run_dir)
    before = (folder.path / "metrics.json").stat().st_mtime_ns
    assert "NDCG@4" in train_run(unbroken)
    pd.read_csv(unbroken.log)[1:].to_csv(tmp_path / "changed.csv", index=False)
    refusals = {
        "holds a run with --gamma=0.9; give a new --run_dir, and --reuse=": {"gamma": 0.5},
        "holds a run with other data": {"log": str(tmp_path / "changed.csv")},
        "has trained for longer; give --episodes=72": {"episodes": 8},
        "files that are not a run": {"run_dir": str(tmp_path)},
    }
    for cause, change in refusals.items():
        with pytest.raises(InputError, match=cause):
            train_run(replace(unbroken, **change))
    with folder.locked(), pytest.raises(InputError, match="another process"):
        train_run(unbroken)
    assert (folder.path / "metrics.json").stat().st_mtime_ns == before


def test_a_run_of_a_later_format_is_refused(paper):
    manifest = RunFolder(paper.run_dir).path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    with pytest.raises(InputError, match="has format 3.*upgrade"):
        lird_tf.Recommender.load(paper.run_dir)
