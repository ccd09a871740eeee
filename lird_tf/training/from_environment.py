"""A run against a Gymnasium environment starts with a log of its own making, from which the usual stages learn."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from lird_tf import records
from lird_tf.config import Config
from lird_tf.data.dataset import Dataset, make_dataset
from lird_tf.data.split import split
from lird_tf.data.state import UNSEEN, State
from lird_tf.errors import InputError
from lird_tf.evaluation.baselines.ranker import Ranker
from lird_tf.io.formats import spell_id
from lird_tf.io.kind import Kind
from lird_tf.io.log import Events, Log
from lird_tf.randomness import generator
from lird_tf.rewards import USUAL
from lird_tf.simulator.external import EnvironmentSimulator, EnvironmentUsers
from lird_tf.simulator.rollout import Sessions, Trajectory, rollout

FEWEST_SESSIONS = 100  # So that there are users to hold out.
ENDLESS = 200  # The random policy stops after this many lists, if neither the user nor the environment has.
LONGER = 5  # A good policy may keep users this many times as long as the random one kept any.
MOST_STEPS = 5000  # Of DDPG, by default, however few sessions run side by side.
DRAWN = 512  # The items that the random policy draws a list from.


def random_dataset(env: Any, users: EnvironmentUsers, config: Config) -> Dataset:
    """The log of a random policy, with the settings that follow the environment resolved."""
    if users.list_len >= users.item_rows:
        raise InputError(f"the environment's lists of {users.list_len} are longer than its catalogue")
    config = replace(
        config, simulator="environment", list_len=users.list_len,
        repeats="always" if config.repeats == "auto" else config.repeats,
        parallel_sessions=config.parallel_sessions if users.can_be_copied else 1,
    )  # fmt: skip
    ids = _by_row(env, "item_ids", [str(row) for row in range(1, users.item_rows)])
    if len(set(ids)) < len(ids):
        raise InputError("the environment's item_ids must differ from each other, and none may be blank")
    shown = _random_sessions(users, config)
    steps = min(4 * config.random_lists, MOST_STEPS * config.parallel_sessions)
    config = replace(
        config,
        episode_len=config.episode_len or int(shown.lengths.max()) * (LONGER if shown.terminated.any() else 1),
        episodes=config.episodes or math.ceil(steps / max(shown.lengths.mean(), 1)),
    )
    session, number, _ = places = np.nonzero(shown.levels > UNSEEN)
    seen, user = np.unique(session, return_inverse=True)
    lists = np.unique(session * shown.items.shape[1] + number, return_inverse=True)[1]
    columns = [column.astype(np.int32) for column in (user, user, lists, shown.items[places], shown.levels[places])]
    events = Events._make([*columns, lists / (lists.max(initial=0) + 1)])
    if not events.level.any():
        raise InputError(
            'a random policy got no level above 0 in info["levels"]; raise random_lists, or check the levels'
        )
    summary = (
        f"A random policy showed {shown.lengths.sum():,} lists of {config.list_len} in {len(seen):,} sessions of the "
        f"environment, and earned {shown.returns.mean():.2f} a session."
    )
    log = Log(
        events=events, item_ids=ids, names=_by_row(env, "names", ids[1:]), user_ids=[str(one) for one in seen],
        kind=Kind.IMPRESSIONS, has_sessions=False, summary=summary, rewards=config.rewards or USUAL, seconds=None,
    )  # fmt: skip
    return make_dataset(config, log, None, split(log, config))


def _by_row(env: Any, name: str, default: list[str]) -> list[str]:
    """A list that the environment may have, with or without an entry for the padding row."""
    given = list(getattr(env, name, getattr(env.unwrapped, name, default)))
    if len(given) - len(default) not in (0, 1):
        raise InputError(f"the environment has {len(default)} items, but {len(given)} {name}")
    return ["", *(spell_id(one) for one in given[-len(default) :])]


def _random_sessions(users: EnvironmentUsers, config: Config) -> Trajectory:
    simulator, rng, count = (
        EnvironmentSimulator(users, config),
        generator(config.seed, "random policy"),
        users.item_rows - 1,
    )

    def score(state: State) -> tuple[np.ndarray, np.ndarray]:
        rows = 1 + np.sort(rng.choice(count, min(count, DRAWN + state.barred.shape[1]), replace=False))
        return rows, rng.random((len(state.history), len(rows)))

    parts: list[Trajectory] = []
    lists, batch = 0, min(simulator.side_by_side, 16)
    for done in itertools.count(batch, batch):
        sessions = Sessions(simulator, simulator.draw_starts(rng, batch), config.episode_len or ENDLESS, rng)
        parts.append(rollout(Ranker(score, config.list_len), sessions))
        lists += parts[-1].lengths.clip(1).sum()
        if lists >= config.random_lists and done >= FEWEST_SESSIONS:
            break
    return records.join(parts)
