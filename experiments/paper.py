"""The paper's experiments, on MovieLens 100K."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from experiments import logs, pages
from experiments.pages import SEEDS, BySeed
from lird_tf import flags
from lird_tf.options import Options
from lird_tf.quiet import quiet_tensorflow
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training.parallel import run_all
from lird_tf.training.sweep import Job, run_job

HOME = (logs.RUNS / "experiments/movielens").resolve()
# The defaults, but with the paper's data protocol and sizes, so that both variants meet the same judge and users.
DEFAULTS = ("--weights_len=10", "--item_dim=50", "--split=time", "--repeats=session")
PAPER, OURS = "LIRD, paper.cfg", "LIRD, defaults"
SESSIONS = 60
DATA = (
    "The log is all of MovieLens 100K (GroupLens), split by time: a rating of 4 is a click, 5 an order, and the rest "
    f"are skips. Simulated figures are estimates by the learned judge, over {SESSIONS} sessions of test users a seed, "
    "with learning within a session. Short sessions show 20 items and long ones 100. The paper's data is private, so "
    "only the order of its results can be compared."
)


def _job(seed: int, paper: bool = True, **changed: Any) -> Job:
    config = flags.parse(["--flagfile=paper"] if paper else list(DEFAULTS)).config
    config = replace(config, log=str(logs.movielens()), reuse=str(HOME), seed=seed, **changed)
    name = f"paper-K{config.list_len}-alpha{config.alpha}" if paper else "defaults"
    options = Options(test_sessions=SESSIONS, baselines="none" if paper else "all")
    return Job(replace(config, run_dir=str(HOME / f"{name}-seed{seed}")), options)


def _tests(jobs: dict[str, list[Job]], options: Options) -> dict[str, list[dict]]:
    results = iter(run_all(run_job, [job for some in jobs.values() for job in some], HOME, options))
    return {name: [next(results)["test"] for _ in some] for name, some in jobs.items()}


def _column(tests: dict[str, list[dict]], section: str, measure: str) -> BySeed:
    """LIRD under each name, and then any baselines."""
    column, baselines = {}, {}
    for name, by_seed in tests.items():
        policies = [test[section]["policies"] for test in by_seed]
        means = {policy: np.array([one[policy][measure]["mean"] for one in policies]) for policy in policies[0]}
        column[name] = next(iter(means.values()))
        baselines |= {policy: values for policy, values in means.items() if not policy.startswith("LIRD")}
    return column | baselines


def comparison(options: Options) -> None:
    tests = _tests({OURS: [_job(seed, False) for seed in SEEDS], PAPER: [_job(seed) for seed in SEEDS]}, options)
    names = ("return", "MAP", "NDCG", "diversity", "coverage")
    short, long, logged = ({name: _column(tests, key, name) for name in names} for key in ("short", "long", "logged"))
    rivals = ("CF", "FM", "DNN", "RNN", "DQN")
    claims = [
        *(
            (f"In long sessions, {name} leads the five baselines", pages.leads(long["NDCG"], name, rivals))
            for name in tests
        ),
        ("In long sessions, DQN leads RNN", pages.leads(long["NDCG"], "DQN", ["RNN"])),
        ("In long sessions, RNN leads CF, FM and DNN", pages.leads(long["NDCG"], "RNN", rivals[:3])),
        *(
            (f"In short sessions, RNN, DQN and {name} tie", pages.ties(short["NDCG"], ["RNN", "DQN", name]))
            for name in tests
        ),
    ]
    panels = {
        "NDCG, short sessions (estimate)": short["NDCG"],
        "NDCG, long sessions (estimate)": long["NDCG"],
        "NDCG, held-out logged events": logged["NDCG"],
    }
    pages.write(
        "comparison", "LIRD against the baselines", panels, DATA,
        f"The defaults run with `{' '.join(DEFAULTS)}`. The judge helped to choose their checkpoint and to tune the "
        "baselines, on validation users. Greedy and DQN use the defaults' simulator.",
        "## The paper's claims, by NDCG", pages.table(["Claim", "Here"], claims),
        "## Short sessions (estimates)", pages.measures("", short),
        "## Long sessions (estimates)", pages.measures("", long),
        "## The next list, on held-out logged events", pages.measures("", logged),
    )  # fmt: skip


def _sweep(name: str, symbol: str, best: object, values: tuple, note: str, options: Options) -> None:
    jobs = {f"{symbol} = {value}": [_job(seed, **{name: value}) for seed in SEEDS] for value in values}
    tests = _tests(jobs, options)
    columns = {f"{measure}, long": _column(tests, "long", measure) for measure in ("MAP", "NDCG", "hit rate")}
    columns["NDCG, logged events"] = _column(tests, "logged", "NDCG")
    verdicts = [(label, pages.leads(column, f"{symbol} = {best}", column)) for label, column in columns.items()]
    panels = {f"{label} sessions (estimate)": columns[label] for label in ("NDCG, long", "hit rate, long")}
    pages.write(
        name, f"The sweep over {symbol}, with paper.cfg", panels, DATA, note, pages.measures("", columns),
        f"## The paper's claim that {symbol} = {best} is best", pages.table(["By", "Here"], verdicts),
    )  # fmt: skip


def list_len(options: Options) -> None:
    note = (
        "Each K has its own judge. A list without a positive scores 0, so MAP and NDCG rise with K for any policy; "
        "the hit rate, positives an item shown, does not."
    )
    _sweep("list_len", "K", 4, (1, 2, 4, 8), note, options)


def alpha(options: Options) -> None:
    _sweep("alpha", "α", 0.2, (0.0, 0.2, 0.5, 1.0), "α changes the training simulator, and not the judge.", options)


def _seconds(job: Job) -> dict[str, float]:
    """Seconds for 1,000 steps of the training loop, from 200 that follow the first updates."""
    quiet_tensorflow()
    from lird_tf.agent.ddpg import Agent
    from lird_tf.evaluation.baselines.dqn import Dqn
    from lird_tf.nets.graph import new_session, tf
    from lird_tf.training.ddpg_stage import make_trainer
    from lird_tf.training.stages import Stages

    folder, seconds = RunFolder(job.config.run_dir), {}
    data = kept_log.dataset(folder)
    stages, rows = Stages(data, folder), np.arange(1, data.item_rows)
    for name, some in {"LIRD": None, "DQN": rows, "DQN, 500 items": rows[:500], "DQN, 100 items": rows[:100]}.items():
        with new_session() as sess:
            embeddings = stages.embeddings
            agent = (
                Agent(sess, stages.policy, data.config) if some is None else Dqn(sess, embeddings, some, data.config)
            )
            sess.run(tf.global_variables_initializer())
            trainer = make_trainer(agent, stages, data)
            while not trainer.updates:
                trainer.run_round()
            start, before = time.perf_counter(), trainer.updates
            while trainer.updates < before + 200:
                trainer.run_round()
            seconds[name] = 1000 * (time.perf_counter() - start) / (trainer.updates - before)
    return seconds


def dqn_time(options: Options) -> None:
    jobs = [_job(seed) for seed in SEEDS]
    run_all(run_job, jobs, HOME, options)
    timed = run_all(_seconds, jobs, HOME, Options(jobs=1))
    seconds = {name: np.array([one[name] for one in timed]) for name in timed[0]}
    pages.write(
        "dqn_time", "Training time against DQN", {"Seconds for 1,000 updates": seconds},
        "Both train with paper.cfg's settings on MovieLens 100K, in the same loop, with the same critic, one at a "
        "time. LIRD scores all 1,682 items with a dot product. DQN passes each item through the critic's hidden "
        "layers, after one GRU pass for all; the last rows let it choose among fewer.",
        pages.measures("", {"Seconds for 1,000 updates": seconds}),
        "The paper's claim that LIRD trains faster than DQN, for the same number of updates: "
        + pages.leads({name: -values for name, values in seconds.items()}, "LIRD", ["DQN"]),
    )  # fmt: skip
