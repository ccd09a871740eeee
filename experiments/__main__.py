"""Runs the experiments and writes docs/experiments/. Runs are kept in runs/experiments, so it resumes."""

import argparse

from experiments import closed_loop, paper, worlds
from lird_tf.options import Options

EXPERIMENTS = {
    one.__name__: one
    for one in (paper.comparison, paper.list_len, paper.alpha, paper.dqn_time, closed_loop.closed_loop, worlds.worlds)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(EXPERIMENTS)}; all by default")
    parser.add_argument("--jobs", type=int, default=0, help="runs at a time; one for each core by default")
    parser.add_argument("--ray_address", default="", help="a running Ray cluster that shares this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {min(unknown)}")
    for name in arguments.names or EXPERIMENTS:
        EXPERIMENTS[name](Options(jobs=arguments.jobs, ray_address=arguments.ray_address))
