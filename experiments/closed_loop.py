"""What each part of the method earns in truth. SARDINE (Deffayet et al., 2024) makes the log and scores the lists."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments import logs, pages
from experiments.pages import SEEDS
from lird_tf import Config
from lird_tf.options import Options
from lird_tf.storage import kept_log
from lird_tf.storage.folder import RunFolder
from lird_tf.training.parallel import run_all
from lird_tf.training.sweep import Job, run_job

HOME = (logs.RUNS / "experiments/sardine").resolve()
LOGGED_USERS, NEW_USERS, LIST_LEN = 600, 60, 10
RUNS: dict[str, dict[str, Any]] = {"full": {}, "myopic": {"gamma": 0.0}, "ensemble": {"ensemble": 3}}
POLICIES = {
    "Top-K by the simulator": ("full", "top_k"),
    "The warm start": ("full", "warm_start"),
    "DDPG with γ = 0": ("myopic", "ddpg"),
    "DDPG with three simulators": ("ensemble", "ddpg"),
    "LIRD, the full method": ("full", "shipped"),
}
Visit = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Hears a list and its clicks, and gives the next list.


def _world() -> Any:
    import gymnasium
    import sardine  # noqa: F401  It registers its environments.

    return gymnasium.make("sardine/SlateTopK-Bored-v0").unwrapped


def _session(world: Any, user: int, visit: Visit) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The world shows the first list itself."""
    now, over = world.reset(seed=user)[0], False
    while not over:
        yield now["slate"], now["clicks"]
        now, _, over, *_ = world.step(visit(now["slate"], now["clicks"]))
    yield now["slate"], now["clicks"]


def _old_recommender(world: Any, rng: np.random.Generator) -> Visit:
    """Items near the last 20 clicks, with a share of random ones that differs from user to user."""
    liked, chance = np.zeros(0, int), rng.uniform(0.1, 0.9)

    def visit(items: np.ndarray, clicks: np.ndarray) -> np.ndarray:
        nonlocal liked
        liked = np.r_[liked, items[clicks > 0]][-20:]
        closeness = world.item_embedd @ world.item_embedd[liked].sum(0)
        near = rng.permutation(np.argsort(-closeness)[:50])[: rng.binomial(LIST_LEN, 1 - chance) * bool(len(liked))]
        others = np.setdiff1d(np.arange(world.num_items), near)
        return rng.permutation(np.r_[near, rng.choice(others, LIST_LEN - len(near), replace=False)])

    return visit


def _log() -> Path:
    path = HOME / "log.csv"
    if not path.exists():
        world, rng = _world(), np.random.default_rng(0)
        rows = [
            (user, step, item, "click" if click else "skip", 1000 * user + step)
            for user in range(LOGGED_USERS)
            for step, shown in enumerate(_session(world, user, _old_recommender(world, rng)))
            for item, click in zip(*shown, strict=True)
        ]
        logs.save(pd.DataFrame(rows, columns=["user", "list", "item", "feedback", "time"]), path)
    return path


def _trained(run_dir: Path, policy: str) -> Callable[[], Visit]:
    from lird_tf import Recommender

    def visit(session: Any, items: np.ndarray, clicks: np.ndarray) -> np.ndarray:
        session.observe(items, np.where(clicks, "click", "skip"))
        return np.array(session.recommend(), int)

    model = Recommender.load(run_dir, policy)
    return lambda: partial(visit, model.start_session())


def _top_k(run_dir: Path) -> Callable[[], Visit]:
    from lird_tf.data.state import advance, begin
    from lird_tf.evaluation.baselines.greedy import Greedy
    from lird_tf.training.stages import Stages

    folder = RunFolder(run_dir)
    data = kept_log.dataset(folder)
    greedy, ids = Greedy(Stages(data, folder).session_features, data.item_rows, LIST_LEN), data.log.item_ids
    rows = {item: row for row, item in enumerate(ids)}

    def start() -> Visit:
        state = begin(np.zeros((1, 0), np.int32), "always")
        memory = greedy.begin(state)

        def visit(items: np.ndarray, clicks: np.ndarray) -> np.ndarray:
            nonlocal state, memory
            shown = np.array([[rows.get(str(item), 0) for item in items]]), clicks[None].astype(int)
            state, memory = advance(state, *shown, "always"), greedy.observe(memory, state, *shown)
            return np.array([ids[row] for row in greedy.act(state, memory)[0]], int)

        return visit

    return start


def _seed(seed: int) -> dict[str, float]:
    """True clicks a session, of users that are not in the log."""
    for name, changed in RUNS.items():
        run_dir, settings = str(HOME / f"{name}-seed{seed}"), {"list_len": LIST_LEN, "repeats": "always", **changed}
        run_job(Job(Config(log=str(_log()), run_dir=run_dir, reuse=str(HOME), seed=seed, **settings), None))
    world, clicks = _world(), {}
    for label, (name, policy) in POLICIES.items():
        run_dir = HOME / f"{name}-seed{seed}"
        kept = run_dir / f"true_clicks_{policy}.json"
        if not kept.exists():
            start = _top_k(run_dir) if policy == "top_k" else _trained(run_dir, policy)
            sessions = (list(_session(world, 10**6 + user, start()))[1:] for user in range(NEW_USERS))
            RunFolder(run_dir).write_json(kept.name, sum(int(c.sum()) for one in sessions for _, c in one) / NEW_USERS)
        clicks[label] = json.loads(kept.read_text())
    return clicks


def closed_loop(options: Options) -> None:
    _log()
    by_seed = run_all(_seed, SEEDS, HOME, options)
    clicks = {label: np.array([one[label] for one in by_seed]) for label in POLICIES}
    full = list(POLICIES)[-1]
    shipped = [RunFolder(HOME / f"full-seed{seed}").read_json("metrics.json")["shipped"] for seed in SEEDS]
    rows = [
        [label, pages.over_seeds(own).show(0), ", ".join(f"{one:.0f}" for one in own)]
        + ["" if label == full else pages.leads(clicks, full, [label])]
        for label, own in clicks.items()
    ]
    pages.write(
        "closed_loop", "What each part earns in a closed loop", {"True clicks a session": clicks},
        "SARDINE's `SlateTopK-Bored-v0` (Deffayet et al., 2024) has users who tire of a topic. An old recommender "
        f"logs {LOGGED_USERS} sessions of 100 lists of {LIST_LEN}, a log reduced to keep the experiment short. Each "
        f"policy learns from that file alone, and then serves {NEW_USERS} new users. These are true clicks, not "
        "estimates. The user model was developed on this world, among others.",
        pages.table(["", "Clicks a session", "By seed", "The full method is ahead"], rows),
        f"The full method shipped, by seed: {', '.join(shipped)}.",
    )  # fmt: skip
