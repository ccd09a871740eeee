"""`--mode=recommend`, `--mode=export` and the Gymnasium environment."""

import copy
import csv
import json

import grocery_world as world
import numpy as np
import pandas as pd
import pytest
from exported import serve
from gymnasium.utils.env_checker import check_env

from lird_tf import Recommender
from lird_tf.environment import SimulatorEnv


def test_every_user_gets_the_list_of_the_python_api(lird, shop_run, shop_log, shop_model):
    lines = [
        json.loads(line)
        for line in lird("--mode=recommend", f"--run_dir={shop_run}", "--format=jsonl").out.splitlines()
    ]
    histories = pd.read_csv(shop_log).query("feedback != 'skip'").groupby("user").item.agg(list)
    assert len(lines) == 1000
    expected = shop_model.recommend([histories[line["user"]] for line in lines])
    assert [[one["item"] for one in line["items"]] for line in lines] == expected
    one = json.loads(lird("--mode=recommend", f"--run_dir={shop_run}", "--format=jsonl", "--user=user 7").out)
    assert [item["item"] for item in one["items"]] == expected[7]


def test_new_users_exclusions_and_stock_give_a_csv_that_runs_no_formula(lird, paper_run, tmp_path):
    (tmp_path / "new.csv").write_text("user,item\n=cmd|x,caviar\n=cmd|x,bread 0\n007,milk 2\n")
    (tmp_path / "stock.txt").write_text("milk 0\nbread 3\nbread 1\n")
    files = [
        f"--log={tmp_path / 'new.csv'}",
        f"--available={tmp_path / 'stock.txt'}",
        f"--output={tmp_path / 'out.csv'}",
    ]
    assert "Skipped 1 unknown" in lird("--mode=recommend", f"--run_dir={paper_run}", "--exclude=bread 1", *files).err
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = {(row["user"], row["item"], row["name"]) for row in csv.DictReader(file)}
    assert rows == {
        (user, *item) for user in ("'=cmd|x", "007") for item in (("milk 0", "'=1+1"), ("bread 3", "line\nbreak"))
    }


def test_a_typed_history_prints_a_table_of_one_line_an_item(lird, paper_run):
    printed = lird("--mode=recommend", f"--run_dir={paper_run}", '--history=bread 0, "milk, whole"')
    assert len(printed.out.splitlines()) == 5
    assert all(item in printed.out for item in Recommender.load(paper_run).recommend([["bread 0"]])[0])
    assert "Skipped 1 unknown" in printed.err


def test_plain_tensorflow_serves_the_export_with_the_recommenders_lists(lird, shop_run, paper_run, tmp_path):
    rng, words = np.random.default_rng(0), [*world.ITEMS, "caviar", ""]
    history, shown, exclude = (
        rng.choice(words, (30, 20)),
        rng.choice(words[:-1], (30, 3, 5)),
        rng.choice(words, (30, 2)),
    )
    feedback = rng.choice(["skip", "skip", "click", "order"], shown.shape)
    history[:3], shown[:10], shown[10:15, 1], exclude[:5] = "", "", "", history[:5, -2:].copy()
    inputs = {"history": history, "shown": shown, "feedback": feedback, "exclude": exclude, "available": words[::2]}
    runs = {str(tmp_path / "shop"): shop_run, str(tmp_path / "paper"): paper_run}
    for folder, run in runs.items():
        lird("--mode=export", f"--run_dir={run}", f"--output={folder}")
    plain = {name: value for name, value in inputs.items() if name != "available"}
    answers = iter(serve(*((folder, request) for folder in runs for request in (plain, inputs))))

    for model in map(Recommender.load, runs.values()):
        sessions = [model.start_session(past) for past in history]
        for session, lists, labels in zip(sessions, shown, feedback, strict=True):
            for items, heard in zip(lists, labels, strict=True):
                session.observe(items[items != ""], heard[items != ""])
        for available in (None, words[::2]):
            items, scores, unknown = map(next(answers).get, ("items", "scores", "unknown"))
            assert items == [
                session.recommend(*limits, available) for session, *limits in zip(sessions, exclude, strict=True)
            ]
            assert unknown == (history == "caviar").sum(1).tolist()
            first = model.rank(history[:10], exclude[:10], available)
            np.testing.assert_allclose(scores[:10], [found.scores for found in first], atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*Not able to test alternative render modes")
def test_the_environment_passes_check_env_and_pays_for_a_whole_meal(shop_run):
    env = SimulatorEnv(shop_run)
    check_env(env)

    def earned(*items):
        env.reset(seed=0)
        steps = [env.step(np.array([env.item_ids.index(item) for item in items])) for _ in range(15)]
        assert [step[3] for step in steps] == [False] * 14 + [True]
        return sum(step[1] for step in steps), steps[0][4]["levels"]

    (meal, _), (repeated, levels) = earned("bread 0", "milk 0", "eggs 0"), earned("bread 0", "bread 0", "bread 0")
    assert meal > 1.3 * repeated
    assert levels[1:].tolist() == [-1, -1]


def test_a_copy_of_the_environment_goes_its_own_way(shop_run):
    env, action = SimulatorEnv(shop_run), np.array([1, 2, 3])
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    np.testing.assert_equal([env.step(action) for _ in range(5)], [twin.step(action) for _ in range(5)])
