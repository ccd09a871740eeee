"""Where a batch of sessions stands, and how a list and its feedback move it on.

Shapes, here and everywhere: B sessions, N items in a state, K items in a list, I item rows (row 0 is padding),
D numbers in an embedding, C candidates, W numbers in a weight vector, L feedback levels.
"""

from typing import NamedTuple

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


def begin(history: np.ndarray, repeats: str) -> State:
    """A new session for customers whose earlier positives are given."""
    count = len(history)
    return State(
        history=fit_history(history),
        ages=np.full((count, RECENT), LONG_AGO, np.int32),
        basket=np.zeros(count, np.int32),
        skips=np.zeros((count, SKIPS), np.int32),
        barred=history if repeats == "never" else history[:, :0],
    )


def advance(state: State, items: np.ndarray, levels: np.ndarray, repeats: str) -> State:
    """The state after lists [B, K] got their feedback. Each positive is appended, in the list's order."""
    newest, levels = items[:, ::-1], levels[:, ::-1]
    taken = (levels > 0) & (newest > 0)
    return State(
        history=fit_history(_push(state.history, newest, taken)),
        ages=_push(np.minimum(state.ages + 1, LONG_AGO), np.zeros_like(newest), taken)[:, :RECENT],
        basket=state.basket + taken.sum(1, dtype=np.int32),
        skips=_push(state.skips, newest, (levels == 0) & (newest > 0))[:, :SKIPS],
        barred=state.barred if repeats == "always" else np.hstack([state.barred, items]),
    )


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


def items_left(state: State, item_count: int) -> np.ndarray:
    """How many of the catalogue's items each session may still show. Shape [B]."""
    return item_count - (np.diff(np.sort(state.barred, 1), axis=1, prepend=0) > 0).sum(1)
