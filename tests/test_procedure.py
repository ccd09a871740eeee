"""`--mode=test` and `--mode=sweep`."""

import json
import shutil
from dataclasses import replace

import grocery_world as world
import numpy as np
import pandas as pd
import pytest

from lird_tf import InputError, records
from lird_tf.agent.ddpg import Agent
from lird_tf.data.dataset import TEST
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.procedure import rollout_learning
from lird_tf.nets.graph import tf
from lird_tf.options import BASELINES
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training.ddpg_stage import make_trainer
from lird_tf.training.stages import Stages


def test_a_session_learns_and_leaves_nothing_for_the_next(sess, paper_run):
    data = kept_log.dataset(RunFolder(paper_run))
    data = replace(data, config=replace(data.config, actor_lr=0.05, replay_size=20))
    stages = Stages(data, RunFolder(paper_run))
    agent = Agent(sess, stages.policy, data.config)
    sess.run(tf.global_variables_initializer())
    trainer, evaluator = (
        make_trainer(agent, stages, data),
        Evaluator(stages.simulator("grouped", TEST), data, "test", 4, 5),
    )
    for _ in range(5):
        trainer.run_round()
    before = sess.run(tf.global_variables()), trainer.progress()

    forwards, backwards = (rollout_learning(sess, trainer, evaluator, order) for order in ([0, 1, 2, 3], [3, 2, 1, 0]))
    np.testing.assert_equal(forwards, records.take(backwards, slice(None, None, -1)))
    np.testing.assert_equal((sess.run(tf.global_variables()), trainer.progress()), before)
    frozen = evaluator.rollout(agent.policy)
    np.testing.assert_equal(forwards.items[:, 0], frozen.items[:, 0])
    assert (forwards.items[:, 1:] != frozen.items[:, 1:]).any()


def test_every_baseline_learns_the_planted_shop_and_whole_lists_beat_them(lird, shop_run, tmp_path, monkeypatch):
    monkeypatch.setattr("lird_tf.evaluation.baselines.supervised.STOPS", (100,))
    monkeypatch.setattr("lird_tf.evaluation.baselines.dqn.MOST_UPDATES", 90)
    run = shutil.copytree(shop_run, tmp_path / "run")
    before = {file.name: file.read_bytes() for file in run.glob("checkpoints/*")}
    printed = lird("--mode=test", f"--run_dir={run}", "--frozen", "--short_session=6", "--long_session=18").out
    assert "judge simulator, which helped to choose" in printed
    assert {file.name: file.read_bytes() for file in run.glob("checkpoints/*")} == before

    results = json.loads((run / "test.json").read_text())
    short, long, logged = (results[key]["policies"] for key in ("short", "long", "logged"))
    assert list(long) == ["LIRD, frozen", *BASELINES]
    assert 2 < long["random"]["return"]["mean"] / short["random"]["return"]["mean"] < 4
    for name in BASELINES:
        gap = long[name]["return"]["gap"]
        assert gap["mean"] + gap["margin"] < 0, name
    for name in set(BASELINES) - {"random", "popularity"}:
        assert logged[name]["NDCG"]["mean"] > 1.2 * logged["random"]["NDCG"]["mean"], name


def test_later_events_score_runs_on_the_same_queries(lird, shop_run, paper_run, shop_log, tmp_path):
    old = pd.read_csv(shop_log)
    new = old[:4500].assign(time=old.time + 10**6, user="new " + old.user, item=old.item.replace("milk 0", "oat milk"))
    pd.concat([old[:900], new]).to_csv(tmp_path / "later.csv", index=False)
    printed = lird(
        "--mode=test", f"--run_dir={shop_run}", f"--log={tmp_path / 'later.csv'}", f"--against={paper_run}"
    ).out
    assert "4,500 events came after the training logs" in printed
    assert next(line for line in printed.splitlines() if line.startswith(f"  {paper_run}")).endswith("worse")
    assert float(printed.splitlines()[-1].split("%")[0]) == pytest.approx(100 / len(world.ITEMS), abs=2)

    old[:900].to_csv(tmp_path / "part.csv", index=False)
    with pytest.raises(InputError, match="no click or order later than"):
        lird("--mode=test", f"--run_dir={shop_run}", f"--log={tmp_path / 'part.csv'}")


def test_a_sweep_gives_each_value_the_run_that_it_gets_alone(lird, paper_run, tmp_path):
    words = [
        f"--flagfile={paper_run / 'flags.cfg'}",
        f"--run_dir={tmp_path}",
        "--test_sessions=2",
        "--simulator_steps=20",
    ]
    printed = lird("--mode=sweep", *words, "--vary=gamma=0.75,0.1", "--long_session=20").out
    same, other = json.loads((tmp_path / "sweep.json").read_text())
    assert same["metrics"] == RunFolder(paper_run).read_json("metrics.json")
    assert other["flags"] == {"gamma": "0.1"}
    assert RunFolder(tmp_path / "gamma=0.1").config().gamma == 0.1
    assert f"{other['test']['long']['policies']['LIRD']['return']['mean']:.4f}" in printed
