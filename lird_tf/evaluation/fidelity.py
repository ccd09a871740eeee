"""How well user models know users that they have not seen, beside the best simple predictor."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.sessions import shown_in
from lird_tf.data.state import UNSEEN, advance, begin
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.randomness import generator, subset
from lird_tf.simulator import accuracy
from lird_tf.simulator.learned import LearnedModel
from lird_tf.simulator.simulator import FittedUserModel, level_reward

LISTS, LONGEST = 12_000, 200  # That are predicted, in all and of one session.
REPLAYED = 128  # Sessions.
PRIOR_SHOWINGS = (2, 8, 32, 128, 512, np.inf)  # How far an item's rate may be shrunk toward the mean.


class Fidelity(NamedTuple):
    log_loss: float
    log_loss_saved: Estimate  # For each list, against each item's rate by position and a steady rate of leaving.
    auc: float | None
    calibration_error: float
    simulated_return: float
    return_error: Estimate  # Simulated less logged, paired by session.
    simulated_length: float | None  # None if the model's users never leave.
    length_error: Estimate | None
    calibration: list[list[float]]


class Report(NamedTuple):
    base_rate_log_loss: float
    item_rate_log_loss: float
    logged_return: float
    logged_length: float
    simulators: dict[str, Fidelity]


def measure(models: Mapping[str, FittedUserModel], data: Dataset, part: int) -> Report:
    """Skip or positive is predicted list by list. For the returns, logged sessions' lists are shown again in order."""
    sessions, timeline = data.some_sessions(part, LISTS, LONGEST), data.shown
    numbers, inside = sessions.lists(LONGEST)
    lists, owners = (
        records.take(timeline.lists, numbers[inside]),
        timeline.events.user[timeline.lists.start[sessions.first]],
    )
    seen, lengths = lists.levels > UNSEEN, inside.sum(1)
    happened, list_of = lists.levels[seen] > 0, np.nonzero(seen)[0]
    base_rate, by_item = _simple_predictions(data, lists.items, lists.levels)
    simple = accuracy.log_losses(by_item, happened)
    chosen = subset(generator(data.config.seed, "fidelity sessions"), np.arange(len(lengths)), REPLAYED)
    items, levels = shown_in(timeline, *records.take(sessions, chosen).lists(min(data.config.episode_len, LONGEST)))
    logged, left = level_reward(levels, data.config).sum(1), sessions.left & (sessions.length <= LONGEST)

    def fidelity(model: FittedUserModel) -> Fidelity:
        forecast = model.forecast(numbers[inside]) if isinstance(model, LearnedModel) else None
        chance = (forecast.positive if forecast else model.predict(numbers[inside]))[seen]
        returns, length, length_error = _replay(model, data, sessions.first[chosen], items), None, None
        saved = np.bincount(list_of, simple - accuracy.log_losses(chance, happened), len(seen))
        if forecast and left.any():
            ended = np.isin(np.arange(1, len(seen) + 1), np.cumsum(lengths)[left])
            saved += accuracy.log_losses(np.full(len(ended), ended.mean()), ended) - accuracy.log_losses(
                forecast.leaving, ended
            )
            # Sessions are as much too long as too few of them are expected to end, along the logged lists.
            ends = np.add.reduceat(forecast.leaving, np.cumsum(lengths) - lengths) + ~left
            length = float(lengths.sum() / ends.sum())
            length_error = estimate((1 - ends) * length, owners)
        return Fidelity(
            accuracy.log_loss(chance, happened), estimate(saved, timeline.events.user[lists.start]),
            accuracy.auc(chance, happened), accuracy.calibration_error(chance, happened),
            float(returns.mean()), estimate(returns - logged, owners[chosen]), length, length_error,
            accuracy.calibration_curve(chance, happened),
        )  # fmt: skip

    return Report(
        accuracy.log_loss(np.full(len(happened), base_rate), happened), float(simple.mean()), float(logged.mean()),
        float(lengths.mean()), {name: fidelity(model) for name, model in models.items()},
    )  # fmt: skip


def _simple_predictions(data: Dataset, items: np.ndarray, levels: np.ndarray) -> tuple[float, np.ndarray]:
    """The training users' rate of positives and, for each item seen, its own rate times its position's.

    The shrinkage is the best for these very lists, which favours this predictor a little.
    """
    known, seen = records.take(data.shown.lists, data.lists(TRAIN)), levels > UNSEEN
    shown, taken = known.levels > UNSEEN, known.levels > 0
    rate = taken.sum() / shown.sum()
    by_position = (taken.sum(0) + rate) / (shown.sum(0) + 1)
    expected, got = (
        np.bincount(known.items.ravel(), part.ravel(), data.item_rows) for part in (shown * by_position, taken)
    )
    rates = (1 + (got - expected) / (expected + prior * rate) for prior in PRIOR_SHOWINGS)
    chances = ((lift[items] * by_position)[seen].clip(1e-4, 1 - 1e-4) for lift in rates)
    return rate, min(chances, key=lambda chance: accuracy.log_loss(chance, levels[seen] > 0))


def _replay(model: FittedUserModel, data: Dataset, starts: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The return of each session's lists [B, T, K]. The logged users stayed for them, so no simulated one leaves."""
    hidden, state = model.begin(starts), begin(data.shown.history(data.shown.lists.start[starts]), "always")
    returns = np.zeros(len(starts))
    for step, shown in enumerate(items.swapaxes(0, 1)):
        response, hidden = model.respond(hidden, state, shown, generator(data.config.seed, "fidelity", step))
        returns += response.reward * shown.any(1)
        state = advance(state, shown, np.where(shown > 0, response.levels, UNSEEN), "always")
    return returns
