"""How well each simulator knows users that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lird_tf.data.dataset import TEST, TRAIN, Dataset
from lird_tf.data.state import UNSEEN
from lird_tf.randomness import generator, subset
from lird_tf.simulator import accuracy
from lird_tf.simulator.simulator import FittedUserModel, Simulator, level_reward

SESSIONS = 128


class Fidelity(NamedTuple):
    log_loss: float
    auc: float | None
    calibration_error: float
    simulated_return: float
    calibration: list[list[float]]


class Report(NamedTuple):
    base_rate_log_loss: float
    logged_return: float
    simulators: dict[str, Fidelity]


def measure(models: dict[str, FittedUserModel], data: Dataset) -> Report:
    """Skip or positive is predicted list by list. For the returns, logged sessions' lists are shown again in order."""
    config, logged = data.config, data.shown.lists
    lists = data.newest_lists(TEST, 500, 10_000)
    seen = logged.levels[lists] != UNSEEN
    happened = logged.levels[lists][seen] > 0
    trained_on = logged.levels[data.lists(TRAIN)]
    base_rate = (trained_on > 0).sum() / (trained_on != UNSEEN).sum()

    first, end = data.shown.spans(data.shown.events.session, lists)
    chosen = subset(generator(config.seed, "fidelity sessions"), np.unique(first, return_index=True)[1], SESSIONS)
    first, end = first[chosen], end[chosen]
    numbers = first + np.arange(min(config.episode_len, (end - first).max()))[:, None]  # [steps, sessions]
    inside, numbers = (numbers < end)[:, :, None], np.minimum(numbers, end - 1)

    results = {}
    for name, model in models.items():
        chance = model.predict(lists)[seen]
        simulator = Simulator(model, data.shown, first, replace(config, repeats="always"), data.item_rows - 1)
        simulator.reset_at(first)
        steps = enumerate(logged.items[numbers] * inside)
        rewards = [simulator.step(items, generator(config.seed, "fidelity", index)).reward for index, items in steps]
        results[name] = Fidelity(
            accuracy.log_loss(chance, happened),
            accuracy.auc(chance, happened),
            accuracy.calibration_error(chance, happened),
            float(np.sum(rewards) / len(first)),
            accuracy.calibration_curve(chance, happened),
        )
    logged_return = float(level_reward(logged.levels[numbers] * inside, config).sum() / len(first))
    return Report(accuracy.log_loss(np.full(len(happened), base_rate), happened), logged_return, results)
