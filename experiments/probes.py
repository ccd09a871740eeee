"""Measurements that need a Python process of their own. `bench` runs them: python -m experiments.probes NAME ARGS."""

import json
import sys
import time
from collections.abc import Callable
from unittest import mock

import numpy as np

from lird_tf import flags
from lird_tf.quiet import quiet_tensorflow
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder


def _median_seconds(call: Callable[[], object], seconds: float = 4) -> float:
    for _ in range(3):
        call()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def updates(items: str) -> float:
    """Updates a second with prioritised replay, on random transitions, at the reference's sizes with 32 GRU units."""
    from lird_tf.agent.ddpg import Agent
    from lird_tf.agent.policy import PolicyParts
    from lird_tf.agent.replay import Transition
    from lird_tf.agent.spaces import CatalogueObservation
    from lird_tf.agent.trainer import Trainer
    from lird_tf.nets.graph import new_session, tf

    config, rng = flags.parse(["--flagfile=reference", "--gru_units=32"]).config, np.random.default_rng(0)

    def rows(width: int) -> np.ndarray:
        return rng.integers(1, int(items) + 1, (10_000, width), np.int32)

    embeddings = rng.normal(0, config.item_dim**-0.5, (int(items) + 1, config.item_dim)).astype(np.float32)
    with new_session() as sess:
        trainer = Trainer(Agent(sess, PolicyParts(embeddings), config), mock.Mock(), config)
        sess.run(tf.global_variables_initializer())
        now, later = (CatalogueObservation(rows(config.weights_len), rows(0)) for _ in range(2))
        picks, rewards = rows(config.list_len), rng.random(10_000, np.float32)
        trainer.store(Transition(now, picks, rewards, later, 0 * rewards, 0 * picks, picks))
        return 5 / _median_seconds(lambda: [trainer.update() for _ in range(5)], 8)


def simulator_steps(run_dir: str, name: str) -> list[float]:
    """Steps of a session a second: one at a time, and 512 side by side. Each call is a whole session of 20 lists."""
    from lird_tf.data.dataset import TRAIN
    from lird_tf.training.stages import Stages

    folder, rng = RunFolder(run_dir), np.random.default_rng(0)
    data = kept_log.dataset(folder)
    simulator = Stages(data, folder).simulator(name, TRAIN)

    def speed(sessions: int) -> float:
        starts = simulator.draw_starts(rng, sessions)
        lists = rng.integers(1, data.item_rows, (20, sessions, data.config.list_len), np.int32)

        def session() -> None:
            simulator.reset_at(starts)
            for items in lists:
                simulator.step(items, rng)

        return 20 * sessions / _median_seconds(session, 2)

    return [speed(1), speed(512)]


def _histories(run_dir: str, count: int) -> list[list[str]]:
    log = kept_log.read(RunFolder(run_dir))
    users = np.random.default_rng(0).choice(len(log.user_ids), count)
    spans = np.searchsorted(log.events.user, [users, users + 1]).T
    own = (log.events.item[start:end][log.events.level[start:end] > 0] for start, end in spans)
    return [[log.item_ids[row] for row in rows] for rows in own]


def latency(run_dir: str) -> list[float]:
    """Median milliseconds of one history of the log's own, and of observe and recommend in a session."""
    from lird_tf import Recommender

    model, histories, rng = Recommender.load(run_dir), _histories(run_dir, 500), np.random.default_rng(0)
    session = model.start_session(histories[0])
    one = _median_seconds(lambda: model.recommend([histories[rng.integers(500)]]))
    step = _median_seconds(lambda: session.observe(items := session.recommend(), ["skip"] * len(items)), 0.3)
    return [1e3 * one, 1e3 * step]


def recall(run_dir: str) -> float:
    """The share of the lists' items that are also chosen when every item of the catalogue is a candidate."""
    from lird_tf import Recommender
    from lird_tf.agent.policy import save_policy
    from lird_tf.features import history
    from lird_tf.storage import policies
    from lird_tf.training.stages import Stages

    histories = _histories(run_dir, 200)
    folder = RunFolder(run_dir)
    parts = Stages(kept_log.dataset(folder), folder).policy
    parts = parts._replace(shortlist=parts.shortlist._replace(size=len(parts.embeddings)))
    name = folder.read_json("metrics.json")["shipped"].replace("habits", "warm_start")  # Habits draw their lists.
    usual = Recommender.load(run_dir, name).recommend(histories)
    saved = policies.read(folder, name)
    actor = {path.removeprefix("actor/"): array for path, array in saved.weights.items() if path.startswith("actor/")}
    with mock.patch.object(history, "WHOLE", 10**9):
        graphs = save_policy(parts, actor, folder.config()).graphs
    with mock.patch.object(policies, "read", return_value=saved._replace(graphs=graphs)):
        model = Recommender.load(run_dir)
    exact = [model.recommend([one])[0] for one in histories]
    return sum(len(set(a) & set(b)) for a, b in zip(usual, exact, strict=True)) / sum(map(len, exact))


def prepare(log: str) -> int:
    from lird_tf.data.dataset import load_dataset

    return len(load_dataset(flags.parse([f"--log={log}"]).config).digest)


if __name__ == "__main__":
    quiet_tensorflow()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
