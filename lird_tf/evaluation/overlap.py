"""What real held-out sessions say of a policy, where the log happened to show items that it would have shown too."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from lird_tf import records
from lird_tf.data.dataset import VALIDATION, Dataset
from lird_tf.data.sessions import LoggedSessions, shown_in
from lird_tf.data.state import UNSEEN
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.simulator.filtering import Forecast
from lird_tf.simulator.rollout import Policy

LISTS, LONGEST = 8000, 200
FADING = 0.8  # From list to list, of the weight that taking a favoured item gives to what follows.
FEWEST = 100  # Favoured items, below which the log cannot tell.


class Overlap(NamedTuple):
    items: int  # That were shown and favoured.
    reward: float  # Their mean.
    reward_error: Estimate  # The user model's prediction less the real reward, for each of them.
    leaving: float  # The rate at which users left in the lists after taking one.
    leaving_error: Estimate
    gain: Estimate  # Of the rest of a session, when the policy gives one list in place of the log. It uses no model.


def held_out_lists(data: Dataset) -> np.ndarray:
    """The lists that `measure` needs a forecast of."""
    numbers, inside = data.some_sessions(VALIDATION, LISTS, LONGEST).lists(LONGEST)
    return numbers[inside]


def measure(policy: Policy, data: Dataset, forecast: Forecast) -> Overlap | None:
    """None if too few of the policy's items were shown."""
    sessions, values = data.some_sessions(VALIDATION, LISTS, LONGEST), np.array(data.config.reward_values)
    numbers, inside = sessions.lists(LONGEST)
    favoured, levels = _favoured(policy, data, sessions), shown_in(data.shown, numbers, inside)[1]
    if favoured.sum() < FEWEST:
        return None
    users, rewards = data.shown.events.user[data.shown.lists.start[numbers[inside]]], values[levels.clip(0)]
    left = (sessions.left[:, None] & (np.arange(1, inside.shape[1] + 1) == sessions.length[:, None]))[inside]
    gain = _gain(favoured.sum(2), levels, rewards.sum(2), inside, users, data.config.gamma)
    exposure = _faded((favoured & (levels > 0)).sum(2), FADING)[inside] + 1e-9
    favoured, rewards, exposure = favoured[inside], rewards[inside], exposure / exposure.mean()
    errors = (forecast.levels @ values[1:] - rewards)[favoured]
    return Overlap(
        len(errors), float(rewards[favoured].mean()), estimate(errors, np.repeat(users, favoured.sum(1))),
        float(np.mean(exposure * left)), estimate(exposure * (forecast.leaving - left), users), gain,
    )  # fmt: skip


def _faded(values: np.ndarray, decay: float) -> np.ndarray:
    """The sums of values [B, T] up to each list, with the earlier ones fading."""
    return signal.lfilter([1.0], [1, -decay], values, axis=1)


def _favoured(policy: Policy, data: Dataset, sessions: LoggedSessions) -> np.ndarray:
    """Marks the logged items [B, T, K] that the policy, having followed the session, would have shown or shown next."""
    timeline, (numbers, inside) = data.shown, sessions.lists(LONGEST)
    favoured = np.zeros((*numbers.shape, data.config.list_len), bool)
    for part in records.chunks(len(numbers), 256):
        live = np.arange(len(numbers))[part]
        memory = policy.begin(timeline.states(timeline.lists.start[sessions.first[part]]))
        for step in range(inside[part].sum(1).max()):
            live, memory = records.take((live, memory), inside[live, step])
            logged = records.take(timeline.lists, numbers[live, step])
            state = timeline.states(logged.start, data.config.repeats)
            best = policy.act(state, memory)
            both = np.hstack([best, policy.act(state._replace(barred=np.hstack([state.barred, best])), memory)])
            favoured[live, step] = (logged.items[:, :, None] == both[:, None]).any(2) & (logged.items > 0)
            memory = policy.observe(memory, state, logged.items, logged.levels)
    return favoured


def _gain(
    favoured: np.ndarray, levels: np.ndarray, rewards: np.ndarray, inside: np.ndarray, users: np.ndarray, gamma: float
) -> Estimate:
    """Regresses the real discounted return from each list [B, T] on how many favoured items it had.

    It allows for how the session had gone before, which the log's recommender could see too. The slope is scaled to a
    list of nothing but favoured items.
    """
    to_go, positives = _faded(rewards[:, ::-1], gamma)[:, ::-1], (levels > 0).sum(2)
    step, shown = np.arange(inside.shape[1]) + 0 * rewards, (levels > UNSEEN).sum(2)
    pasts = [_faded(positives, decay) - positives for decay in (0.3, 0.7, 0.9, 1)]
    controls = np.stack([step**0, step, step**2, np.log1p(step), shown, *pasts, pasts[-1] / (step + 1)], 2)[inside]
    both = np.stack([favoured[inside], to_go[inside]], 1)
    cause, effect = (both - controls @ np.linalg.lstsq(controls, both)[0]).T
    variance = max(np.mean(cause**2), 1e-9)
    slope = np.mean(cause * effect) / variance
    missing = levels.shape[2] - favoured[inside].mean()
    return estimate(missing * (slope + cause * (effect - slope * cause) / variance), users)
