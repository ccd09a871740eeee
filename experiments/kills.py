"""Kills a small run at random moments, and checks that the same command ends as an unbroken run does.

    python -m experiments.kills [KILLS]

A run is killed again and again until it finishes, and then the next one starts.
"""

import itertools
import shutil
import subprocess
import sys
import time

import numpy as np

from experiments import logs
from lird_tf.storage.folder import RunFolder

HOME = logs.RUNS / "kills"
FLAGS = "--episodes=320 --parallel_sessions=16 --batch_size=32 --replay_size=300 --simulator_steps=30"


def attempt(name: str, seconds: float | None) -> bool:
    """Whether the run finished before it was killed."""
    flags = [f"--log={logs.synthetic(2000, 100, 100)}", f"--run_dir={HOME / name}", *FLAGS.split()]
    try:
        subprocess.run([sys.executable, "-m", "lird_tf.main", *flags], capture_output=True, timeout=seconds, check=True)
    except subprocess.TimeoutExpired:  # `run` has sent SIGKILL.
        return False
    return True


def outcome(name: str) -> tuple:
    """The served policy, the figures, and all variables of the last checkpoint with their optimiser slots."""
    folder = RunFolder(HOME / name)
    metrics = folder.read_json("metrics.json")
    last = folder.path / f"checkpoints/ddpg-{metrics['checkpoints']['ddpg_last']}.data-00000-of-00001"
    return folder.read_parts("policy.npz"), metrics, last.read_bytes()


def main(wanted: int) -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    start, rng, kills = time.monotonic(), np.random.default_rng(0), 0
    attempt("unbroken", None)
    whole = time.monotonic() - start
    for name in map(str, itertools.count()):
        while not attempt(name, seconds := rng.uniform(0.1, 0.7) * whole if kills < wanted else None):
            kills += 1
            reached = max(HOME.glob(f"{name}/**/*.*"), key=lambda path: path.stat().st_mtime, default="nothing")
            print(f"Kill {kills}, after {seconds:.1f} s; the last file was {reached}", flush=True)
        np.testing.assert_equal(outcome(name), outcome("unbroken"))
        print(f"Run {name} equals the unbroken one, bit for bit.", flush=True)
        if kills >= wanted:
            return


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
