"""Times each feature through the interface that users call. Run it on an idle machine.

    python -m experiments.bench [GROUP ...] [--baseline=SCRIPT]

The groups are updates, example, medium, large and million. SCRIPT is another implementation, run side by side:
given a number of items, it prints its updates a second.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from experiments import logs

HOME = logs.RUNS / "bench"


class Process(NamedTuple):
    seconds: float
    gigabytes: float
    last_line: str

    def __str__(self) -> str:
        return f"{self.seconds:.{1 if self.seconds > 1 else 2}f} s, {self.gigabytes:.1f} GB"


def python(*words: object, status: int = 0) -> Process:
    start = time.perf_counter()
    with (HOME / "errors.txt").open("a") as errors:
        child = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE, stderr=errors, text=True)
        output = child.stdout.read()
        _, ended, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        sys.exit(f"{words} failed; see {HOME / 'errors.txt'}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Process(time.perf_counter() - start, peak / 1e9, output.strip().rpartition("\n")[2])


def lird(*flags: object, status: int = 0) -> Process:
    return python("-m", "lird_tf.main", *flags, status=status)


def probe(*words: object) -> Any:
    return json.loads(python("-m", "experiments.probes", *words).last_line)


def row(what: str, figure: object) -> None:
    print(f"| {what} | {figure} |", flush=True)


def train(what: str, name: str, *flags: str) -> Path:
    shutil.rmtree(HOME / name, ignore_errors=True)
    process = lird(*flags, f"--run_dir={HOME / name}")
    scores = json.loads((HOME / name / "metrics.json").read_text())["held_out"]
    lird_score, *others = (score["ndcg"]["mean"] for score in scores.values())
    row(what, f"{process}; NDCG {lird_score:.3f}, best baseline {max(others):.3f}")
    return HOME / name


def serve(run: Path, items: str) -> None:
    one, step = probe("latency", run)
    row(f"`Recommender`, one history, {items} items, median", f"{one:.2f} ms; recommend and observe {step:.2f} ms")


def updates(baseline: str | None) -> None:
    def against(speed: float, items: int) -> str:
        other = float(python(baseline, items).last_line) if baseline else None
        return f"{speed:.0f}" + (f", {speed / other:.1f}x the baseline's {other:.1f}" if other else "")

    for items in (1682, 100_000):
        row(f"Updates a second, {items:,} items", against(probe("updates", items), items))
    flags = ("--flagfile=reference", "--gru_units=32", f"--log={logs.movielens()}")
    run = train("`reference.cfg --gru_units=32` on MovieLens 100K", "reference", *flags)
    first, *_, last = EventAccumulator(str(run)).Reload().Scalars("held_out/ndcg")
    speed = (last.step - first.step) / (last.wall_time - first.wall_time)
    row("Updates a second of its whole loop, with checks and checkpoints", against(speed, 1682))


def example(_: object) -> None:
    row("`--help`", lird("--help"))
    row("A bad flag", lird("--gamma=2", status=1))
    run = train("`make train`", "groceries", "--flagfile=groceries")
    for name in ("learned", "grouped"):
        one, many = probe("simulator_steps", run, name)
        row(f"Steps a second of the {name} simulator", f"{one:,.0f} alone, {many:,.0f} batched: {many / one:.0f}x")
    row("Recall of its shortlist", f"{probe('recall', run):.3f}")
    row("`--mode=export` of it", lird("--mode=export", f"--run_dir={run}"))
    row("`--mode=test` of it, without baselines", lird("--mode=test", f"--run_dir={run}", "--baselines=none"))


def medium(_: object) -> None:
    log = logs.synthetic(10**6, 5000, 100_000)
    row("Reading and preparing 1 million events", python("-m", "experiments.probes", "prepare", log))
    run = train("Training on 1 million events, 5,000 items", "medium", f"--log={log}")
    serve(run, "5,000")
    row("Recall of its shortlist", f"{probe('recall', run):.3f}")
    row("`--mode=recommend`, 100,000 users", lird("--mode=recommend", f"--run_dir={run}", f"--output={run}/lists.csv"))


def large(_: object) -> None:
    log = logs.synthetic(10**7, 200_000, 500_000)
    row("Reading and preparing 10 million events", python("-m", "experiments.probes", "prepare", log))
    run = train("Training on 10 million events, 200,000 items", "large", f"--log={log}")
    serve(run, "200,000")
    row("Recall of its shortlist", f"{probe('recall', run):.3f}")


def million(_: object) -> None:
    log = logs.synthetic(4 * 10**6, 10**6, 200_000)
    serve(train("Training on 4 million events, 1 million items", "million", f"--log={log}"), "1 million")


if __name__ == "__main__":
    groups = {group.__name__: group for group in (updates, example, medium, large, million)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP")
    parser.add_argument("--baseline", metavar="SCRIPT")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"there is no group {min(unknown)}")
    HOME.mkdir(parents=True, exist_ok=True)
    print("| What | Measured |\n|---|---|")
    for chosen in arguments.groups or groups:
        groups[chosen](arguments.baseline)
