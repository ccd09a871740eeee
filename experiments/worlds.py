"""Trains on the log of a simulated site, and sets what ships beside the truth. Results are kept, so it resumes."""

import argparse
import inspect
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from experiments import logs, pages
from experiments.pages import SEEDS
from experiments.unseen_worlds import FEEDBACK, WORLDS, NewPolicy, Policy, Visit, World
from lird_tf.evaluation.metrics import Estimate
from lird_tf.options import Options
from lird_tf.quiet import quiet_tensorflow
from lird_tf.storage.folder import RunFolder
from lird_tf.training.parallel import run_all

HOME = (logs.RUNS / "experiments/worlds").resolve()
LOGGED_USERS, NEW_USERS = 3000, 300
POLICIES = {
    "old": "Old recommender",
    "warm_start": "Warm start",
    "shipped": "LIRD, as shipped",
    "myopic": "Myopic",
    "planner": "Planner",
}
Result = dict[str, Any]


def _train(world: World, users: range, seed: int, folder: RunFolder) -> float | None:
    """Returns the seconds that training took, or None if it was resumed part of the way through."""
    log, run_dir = folder.path / "log.csv", folder.path / "run"
    if not (folder.path / "seconds.json").exists():
        logs.save(world.log(users), log)
        flags = {"log": log, "run_dir": run_dir, "list_len": world.list_len, "repeats": world.repeats, "seed": seed}
        command = [sys.executable, "-m", "lird_tf.main", *(f"--{name}={value}" for name, value in flags.items())]
        resumed, started = run_dir.exists(), time.monotonic()
        with open(folder.path / "output.txt", "a", encoding="utf-8") as output:
            subprocess.run(command, stdout=output, stderr=output, check=True)
        folder.write_json("seconds.json", None if resumed else time.monotonic() - started)
    return json.loads(folder.read_text("seconds.json"))


def _served(run_dir: Path, name: str) -> NewPolicy:
    quiet_tensorflow()
    from lird_tf import Recommender

    model = Recommender.load(run_dir, name)

    def new_policy(_: np.random.Generator) -> Policy:
        session = model.start_session()

        def policy(visit: Visit) -> np.ndarray:
            if visit.lists:
                session.observe(visit.lists[-1], FEEDBACK[visit.levels[-1]])
            return np.array(session.recommend(), int)

        return policy

    return new_policy


def measure(task: tuple[str, int]) -> Result:
    """For a world's name and a seed: each new user's worth under each policy, and what the run says of itself."""
    name, seed = task
    folder = RunFolder(HOME / f"{name}-seed{seed}")
    if not (folder.path / "result.json").exists():
        world, run = WORLDS[name](seed), RunFolder(folder.path / "run")
        users = range(seed * (LOGGED_USERS + NEW_USERS), (seed + 1) * (LOGGED_USERS + NEW_USERS))
        seconds = _train(world, users[:LOGGED_USERS], seed, folder)
        policies = {"old": world.old_recommender, "myopic": world.myopic, "planner": world.planner}
        policies |= {policy: _served(run.path, policy) for policy in ("warm_start", "shipped")}
        worths = {policy: world.worths(new, users[LOGGED_USERS:]).tolist() for policy, new in policies.items()}
        metrics = run.read_json("metrics.json")
        told = {"shipped": metrics["shipped"], "estimate": metrics["rule"]["estimate"]}
        folder.write_json("result.json", {"worths": worths, "seconds": seconds, **told})
    return folder.read_json("result.json")


def describe(result: Result) -> dict[str, str]:
    """The cells of a row. All policies met the same users, so differences are paired."""
    worths = {policy: np.array(values) for policy, values in result["worths"].items()}
    shipped, myopic, planner = (worths[policy].mean() for policy in ("shipped", "myopic", "planner"))
    losses = [worths[policy] - worths["shipped"] for policy in ("old", "warm_start")]
    guess, seconds = result["estimate"] and Estimate(**result["estimate"]), result["seconds"]
    return {
        **{label: f"{worths[one].mean():.1f} ± {stats.sem(worths[one]):.1f}" for one, label in POLICIES.items()},
        "Share of the way": f"{(shipped - myopic) / (planner - myopic):.0%}",
        "Verdict": "HARM" if any(loss.mean() > 2 * stats.sem(loss) for loss in losses) else "no harm",
        "What shipped": result["shipped"],
        "The report's estimate": f"{guess.show(1)} ({guess.mean / shipped - 1:+.0%})" if guess else "cannot tell",
        "Training": "resumed" if seconds is None else f"{seconds:.0f} s",
    }


def worlds(options: Options) -> None:
    tasks = [(name, seed) for name in WORLDS for seed in SEEDS]
    results = dict(zip(tasks, run_all(measure, tasks, HOME, options), strict=True))
    panels, sections = {}, []
    for name, world in WORLDS.items():
        by_seed = [results[name, seed] for seed in SEEDS]
        panels[f"Worth of a session: {name}"] = {
            label: np.array([np.mean(one["worths"][policy]) for one in by_seed]) for policy, label in POLICIES.items()
        }
        columns = [describe(one) for one in by_seed]
        rows = ([label, *(column[label] for column in columns)] for label in columns[0])
        about = f"{inspect.getdoc(world)} It has {world.items} items and lists of {world.list_len}.".replace("\n", " ")
        sections += [f"## {name.capitalize()}", about, pages.table(["", *(f"Seed {seed}" for seed in SEEDS)], rows)]
    pages.write(
        "worlds", "Worlds that the method was not designed for", panels,
        f"In each simulated site an old recommender logs one session for each of {LOGGED_USERS:,} users. LIRD learns "
        "from that file alone, with default settings but for `--list_len`, `--repeats` and `--seed`. Each policy then "
        f"serves the same {NEW_USERS} new users. A session's worth is the sum of its rewards: 0 for a skip, 1 for a "
        "click and 5 for an order. In the tables, a true worth comes with its standard error, and the report's "
        "estimate with its own margin and its distance from the truth.",
        "Two yardsticks know the rules, but must find the user's taste from feedback. The myopic one shows the items "
        "that earn most now, and the planner follows a fixed rule for the whole session, which need not be the best. "
        "The share of the way runs from the first to the second. HARM is to earn less than the old recommender or the "
        "warm start, by more than twice the standard error of the paired difference.",
        "`python -m experiments.worlds WORLD --seed=0` runs one column.",
        *sections, "## Over all seeds",
    )  # fmt: skip


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m experiments.worlds", description=__doc__)
    parser.add_argument("world", choices=WORLDS)
    parser.add_argument("--seed", type=int, default=0, help="draws the site, its users and the training")
    arguments = parser.parse_args()
    cells = describe(measure((arguments.world, arguments.seed)))
    print(f"{arguments.world}, seed {arguments.seed}. " + "; ".join(map(": ".join, cells.items())))
