"""Where a batch of sessions stands, and how a list and its feedback move it on.

Shapes, here and everywhere: B sessions, N items in a state, K items in a list, I item rows (row 0 is padding),
D numbers in an embedding, C candidates, W numbers in a weight vector, L feedback levels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

HISTORY = 1024  # Positives that a state remembers.
RECENT = 16  # Positives whose age it remembers.
SKIPS = 32  # Skips that it remembers.
LONG_AGO = 9  # The age, in lists, from which all ages are alike. Earlier sessions have it.
UNSEEN = -1  # The level of an empty position in a short list.


class State(NamedTuple):
    """Item rows, newest first, padded with 0."""

    history: np.ndarray  # [B, RECENT to HISTORY] the positives.
    ages: np.ndarray  # [B, RECENT] how many lists came after each of the newest positives.
    basket: np.ndarray  # [B] how many of the positives belong to this session.
    skips: np.ndarray  # [B, SKIPS] the skips of this session.
    barred: np.ndarray  # [B, any] what may not be shown, in no order.


EXAMPLE_STATE = State(*(np.zeros(shape, np.int32) for shape in ((0, 0), (0, RECENT), 0, (0, SKIPS), (0, 0))))


def _push(old: np.ndarray, new: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Puts the chosen entries of each new row in front of the old row."""
    count, width = old.shape
    result = np.zeros((count, width + new.shape[1]), np.int32)
    front = np.arange(new.shape[1]) < chosen.sum(1, keepdims=True)
    result[:, : new.shape[1]][front] = new[chosen]
    np.lib.stride_tricks.sliding_window_view(result, width, 1, writeable=True)[np.arange(count), front.sum(1)] = old
    return result


def fit_history(history: np.ndarray) -> np.ndarray:
    return resize(history, int(np.clip(history.any(0).sum(), RECENT, HISTORY)))


def resize(rows: np.ndarray, width: int) -> np.ndarray:
    """Cuts or pads each row to the width."""
    result = np.zeros((len(rows), width), np.int32)
    result[:, : rows.shape[1]] = rows[:, :width]
    return result


class Ops(NamedTuple):
    """The array operations that `begin` and `advance` need, so that they also run in a graph (`nets.state_ops`)."""

    push: Callable[..., Any]
    fit_history: Callable[..., Any]
    count: Callable[..., Any]  # The true entries of each row.
    fill: Callable[..., Any]  # A row of this shape and value for each row of a batch.
    concat: Callable[..., Any]
    minimum: Callable[..., Any]


IN_NUMPY = Ops(
    push=_push,
    fit_history=fit_history,
    count=lambda chosen: chosen.sum(1, dtype=np.int32),
    fill=lambda batch, shape, value: np.full((len(batch), *shape), value, np.int32),
    concat=np.concatenate,
    minimum=np.minimum,
)


def begin(history: np.ndarray, repeats: str, ops: Ops = IN_NUMPY) -> State:
    """A new session for customers whose earlier positives are given."""
    return State(
        history=ops.fit_history(history),
        ages=ops.fill(history, [RECENT], LONG_AGO),
        basket=ops.fill(history, [], 0),
        skips=ops.fill(history, [SKIPS], 0),
        barred=history if repeats == "never" else history[:, :0],
    )


def advance(state: State, items: np.ndarray, levels: np.ndarray, repeats: str, ops: Ops = IN_NUMPY) -> State:
    """The state after lists [B, K] got their feedback. Each positive is appended, in the list's order.

    A list of which nothing was seen is no list, and makes nothing older.
    """
    history, ages = push_positives(state.history, state.ages, items, levels, ops)
    skipped = (levels > UNSEEN) & (levels <= 0) & (items > 0)
    return State(
        history=ops.fit_history(history),
        ages=ages,
        basket=state.basket + ops.count((levels > 0) & (items > 0)),
        skips=ops.push(state.skips, items[:, ::-1], skipped[:, ::-1])[:, :SKIPS],
        barred=state.barred if repeats == "always" else ops.concat([state.barred, items], 1),
    )


def push_positives(
    history: np.ndarray, ages: np.ndarray, items: np.ndarray, levels: np.ndarray, ops: Ops = IN_NUMPY
) -> tuple[np.ndarray, np.ndarray]:
    """The history, K wider, and the ages after lists [B, K]."""
    newest, taken = items[:, ::-1], ((levels > 0) & (items > 0))[:, ::-1]
    older = ages + ops.minimum(ops.count(levels > UNSEEN), 1)[:, None]
    return ops.push(history, newest, taken), ops.push(ops.minimum(older, LONG_AGO), 0 * newest, taken)[:, :RECENT]


def items_left(state: State, item_count: int) -> np.ndarray:
    """How many of the catalogue's items each session may still show. Shape [B]."""
    return item_count - (np.diff(np.sort(state.barred, 1), axis=1, prepend=0) > 0).sum(1)
