"""DDPG updates a second, with prioritised replay, on random transitions.

    python experiments/update_speed.py [--items=1682] [--gru_units=32] [--seconds=8]

The other settings are those of flags/reference.cfg.
"""

import argparse
import os
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np

from lird_tf import Config, flags
from lird_tf.agent.ddpg import Agent
from lird_tf.agent.replay import Replay, Transition
from lird_tf.agent.spaces import CatalogueView
from lird_tf.nets.graph import new_session, tf

TRANSITIONS = 10_000


def updates_per_second(config: Config, items: int, seconds: float) -> float:
    rng = np.random.default_rng(0)

    def rows(width: int) -> np.ndarray:
        return rng.integers(1, items + 1, (TRANSITIONS, width), np.int32)

    replay = Replay(TRANSITIONS, config.priority_alpha, config.priority_beta)
    now, later = (CatalogueView(rows(config.weights_len), rows(0)) for _ in range(2))
    rewards = rng.random(TRANSITIONS, np.float32)
    replay.add(Transition(now, rows(config.list_len), rewards, later, 0 * rewards, 0 * rows(config.list_len)))
    embeddings = rng.normal(0, config.item_dim**-0.5, (items + 1, config.item_dim)).astype(np.float32)
    with new_session() as sess:
        agent = Agent(sess, {"items": {"embeddings": embeddings}}, config)
        sess.run(tf.global_variables_initializer())

        def update() -> None:
            sample = replay.sample(config.batch_size, rng)
            replay.prioritise(sample.slots, agent.update(sample.transitions, sample.importance).errors)

        for _ in range(5):
            update()
        start, count = time.perf_counter(), 0
        while (spent := time.perf_counter() - start) < seconds:
            update()
            count += 1
    return count / spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"--items": 1682, "--gru_units": 32, "--seconds": 8}.items():
        parser.add_argument(name, type=int, default=default)
    arguments = parser.parse_args()
    flagfile = Path(__file__).parents[1] / "flags/reference.cfg"
    settings = flags.parse([f"--flagfile={flagfile}", f"--gru_units={arguments.gru_units}"])
    print(f"{updates_per_second(settings, arguments.items, arguments.seconds):.1f} updates a second")
