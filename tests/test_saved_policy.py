"""One path from a finished policy to its lists: in evaluation, in other threads and in other processes."""

import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lird_tf import InputError, Recommender
from lird_tf.data.split import TEST
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.policy.loaded import ImportedPolicy, LoadedPolicy
from lird_tf.storage import kept_log, policies
from lird_tf.storage.folder import RunFolder

# A hung child ends by its alarm. The second fork comes after the parent's TensorFlow has started its threads.
FORKING = """
import json, os, pickle, signal, sys
from lird_tf import Recommender

def ask():
    print(json.dumps([model.recommend([["bread 0"]] * 40)[0], model.start_session().recommend()]), flush=True)

def in_child():
    if not (child := os.fork()):
        signal.alarm(60)
        ask()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

model = Recommender.load(sys.argv[1])
in_child()
ask()
in_child()
session = pickle.load(sys.stdin.buffer)
session.observe(["eggs 1"], ["order"])
print(json.dumps(session.to_dict()))
"""
AFTER_OTHER_WORK = """
import os, signal, sys
import tensorflow as tf
from lird_tf import Recommender

tf.config.threading.set_intra_op_parallelism_threads(2)
tf.ones((9, 9)) @ tf.ones((9, 9))
model = Recommender.load(sys.argv[1])
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
model.recommend([[]])
"""


def test_the_lists_that_are_evaluated_are_the_lists_that_are_served(shop_run, shop_data, shop_stages, shop_model):
    policy, ids = LoadedPolicy(policies.read(RunFolder(shop_run), "shipped"), 3), np.array(shop_data.log.item_ids)
    evaluator = Evaluator(shop_stages.simulator("grouped", TEST), shop_data, "test", 6, 5)
    histories, trajectory = evaluator.sessions(slice(6)).state.history, evaluator.rollout(policy)
    for history, lists, levels in zip(histories, trajectory.items, trajectory.levels, strict=True):
        session = shop_model.start_session(ids[history[history > 0][::-1]])
        for items, feedback in zip(ids[lists], np.array(["skip", "click", "order"])[levels], strict=True):
            assert session.recommend() == items.tolist()
            session.observe(items, feedback)


def test_the_reported_ndcg_is_the_saved_policys_before_its_tables_saw_the_test_users(positives_run):
    folder = RunFolder(positives_run)
    evaluated, served = (policies.read(folder, "shipped", use) for use in ("evaluated", "served"))
    scores = HeldOut(kept_log.dataset(folder), TEST, QUERIES, "test").score(LoadedPolicy(evaluated, 4))
    assert scores.values["NDCG"].mean() == folder.read_json("metrics.json")["held_out"]["LIRD"]["ndcg"]["mean"]
    differing = {path for path, array in served.weights.items() if not np.array_equal(array, evaluated.weights[path])}
    assert {path.split("/")[0] for path in differing} == {"tables"}
    assert evaluated.graphs == served.graphs


def test_forked_children_serve_and_another_process_goes_on_with_a_pickled_session(shop_run, shop_model):
    session = shop_model.start_session(["pasta 0"])
    session.observe(["milk 0", "sauce 1"], ["skip", "click"])
    other = subprocess.run([sys.executable, "-c", FORKING, shop_run], input=pickle.dumps(session), capture_output=True)
    assert other.returncode == 0, other.stderr.decode()
    *asked, continued = map(json.loads, other.stdout.splitlines())
    assert asked == [[shop_model.recommend([["bread 0"]])[0], shop_model.recommend([[]])[0]]] * 3
    session.observe(["eggs 1"], ["order"])
    assert continued == session.to_dict()
    assert shop_model.restore_session(continued).recommend() == session.recommend()


def test_a_child_whose_parent_started_tensorflows_threads_says_what_to_do(paper_run):
    child = subprocess.run([sys.executable, "-c", AFTER_OTHER_WORK, paper_run], capture_output=True, text=True)
    assert child.returncode == 1
    assert "after the fork (for gunicorn, drop --preload)" in child.stderr


def test_a_session_of_another_run_is_refused(shop_model, paper_run):
    with pytest.raises(InputError, match="session of this run"):
        Recommender.load(paper_run).restore_session(shop_model.start_session().to_dict())


def test_building_one_graph_holds_up_neither_other_recommenders_nor_built_calls(paper_run, monkeypatch):
    slow, other = Recommender.load(paper_run), Recommender.load(paper_run)
    usual, building, released = slow.recommend([[]]), threading.Event(), threading.Event()
    build = ImportedPolicy.__call__

    def stuck(self, values, *functions):
        if "act_among" in functions:
            building.set()
            assert released.wait(60)
        return build(self, values, *functions)

    monkeypatch.setattr(ImportedPolicy, "__call__", stuck)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(slow.recommend, [[]], available=["milk 0"])
        assert building.wait(60)
        assert other.recommend([[]]) == slow.recommend([[]]) == usual
        released.set()
        assert waiting.result() == [["milk 0"]]
