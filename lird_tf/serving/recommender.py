"""A trained run, asked with the log's own ids."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.data.state import State, advance, begin
from lird_tf.errors import InputError
from lird_tf.nets.graph import Tensor, ints, new_session, on_first_use
from lird_tf.rewards import Rewards
from lird_tf.serving.graph import Served
from lird_tf.simulator.response import EXAMPLE_STATE
from lird_tf.storage.folder import RunFolder

BATCH = 32
Ids = Iterable[str]
Rows = Sequence[int] | np.ndarray


class Recommendation(NamedTuple):
    items: list[str]
    scores: list[float]  # Each position scores with weights of its own, so they need not fall.
    unknown: int  # Items of the history that the run does not know.


class Recommender:
    """Lists have `list_len` different items, or fewer where fewer are allowed. Threads may share one."""

    def __init__(self, run_dir: str | os.PathLike[str], policy: str = "shipped") -> None:
        folder, sess = RunFolder(run_dir), new_session()
        served, items = Served(sess, folder, policy), folder.read_json("items.json")
        self.config, self._ids = served.config, items["ids"]
        self.names: dict[str, str] = dict(zip(self._ids[1:], items["names"][1:], strict=True))
        self._rows = {item: row for row, item in enumerate(self._ids)}
        space, function = served.space, partial(on_first_use, sess)  # Each takes about a second to build.
        asked, mask = (EXAMPLE_STATE, space.example_belief, ints(0)), np.zeros(len(self._ids), bool)

        def first_lists(state: State, *rest: Tensor) -> tuple[Tensor, Tensor]:
            return served.lists(state, space.first_belief(state), *rest)

        self._first_belief = function("begin", space.first_belief, EXAMPLE_STATE)
        self._hear = function("hear", space.next_belief, space.example_belief, EXAMPLE_STATE, ints(0), ints(0))
        self._lists = function("lists", served.lists, *asked)
        self._lists_among = function("lists_among", served.lists, *asked, mask)
        self._first_lists = function("first_lists", first_lists, EXAMPLE_STATE, ints(0))

    @classmethod
    def load(cls, run_dir: str | os.PathLike[str], policy: str = "shipped") -> "Recommender":
        """`policy` is "shipped", "warm_start", "ddpg" (the judge's choice) or "ddpg_last"."""
        return cls(run_dir, policy)

    def recommend(
        self, histories: Iterable[Ids], exclude: Iterable[Ids] | None = None, available: Ids | None = None
    ) -> list[list[str]]:
        """One list for each history of positives, oldest first.

        `exclude` has the ids to bar for each history. Its newest items, if they are excluded, are taken to be the
        current basket. `available` has the only ids that may be shown to anyone.
        """
        return [found.items for found in self.rank(histories, exclude, available)]

    def rank(
        self, histories: Iterable[Ids], exclude: Iterable[Ids] | None = None, available: Ids | None = None
    ) -> list[Recommendation]:
        """As `recommend`, with scores and the count of unknown items."""
        pasts = [self.rows(history) for history in _listed(histories)]
        barred = [[]] * len(pasts) if exclude is None else [self.rows(ids) for ids in _listed(exclude)]
        if len(barred) != len(pasts):
            raise InputError(f"exclude needs one list for each history, but has {len(barred)} for {len(pasts)}")
        return self.rank_rows(pasts, barred, available)

    def rank_rows(self, pasts: Sequence[Rows], barred: Sequence[Rows], available: Ids | None) -> list[Recommendation]:
        """As `rank`, for ids that `rows` has translated."""
        mask, order = self._mask(available), np.argsort([len(past) for past in pasts], kind="stable")

        def some(part: slice) -> list[Recommendation]:
            known = [np.asarray(pasts[at], np.int32) for at in order[part]]
            lists = self._ask(self._begin(known), None, [barred[at] for at in order[part]], mask)
            return [Recommendation(*found, int((rows == 0).sum())) for found, rows in zip(lists, known, strict=True)]

        if len(pasts) <= BATCH:
            batches = list(map(some, records.chunks(len(pasts), BATCH)))
        else:  # Histories of like length share a batch, which is as wide as its longest.
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
                batches = list(threads.map(some, records.chunks(len(pasts), BATCH)))
        return [batches[place // BATCH][place % BATCH] for place in np.argsort(order).tolist()]

    def start_session(self, history: Ids = ()) -> "Session":
        """Follows one user's visit. The history holds the positives of earlier sessions, oldest first."""
        return Session(self, self._begin([np.array(self.rows(history), np.int32)]))

    def rows(self, ids: Ids) -> list[int]:
        """The run's own numbers for ids; 0 for an unknown one."""
        return [self._rows.get(str(item).strip(), 0) for item in _listed(ids)]

    def _mask(self, available: Ids | None) -> np.ndarray | None:
        if available is None:
            return None
        mask = np.zeros(len(self._ids), bool)
        mask[self.rows(available)] = True
        return mask

    def _begin(self, histories: list[np.ndarray]) -> State:
        return begin(_padded([rows[rows > 0][::-1] for rows in histories]), self.config.repeats)

    def _ask(
        self, state: State, belief: Any, excluded: list[Rows], mask: np.ndarray | None
    ) -> list[tuple[list[str], list[float]]]:
        """The belief is None where no session has been followed."""
        if belief is None and mask is None:  # The commonest request takes one session call.
            lists, scores = self._first_lists(state, _padded(excluded), inline=len(excluded) == BATCH)
        else:
            asked = (state, self._first_belief(state) if belief is None else belief, _padded(excluded))
            lists, scores = self._lists(*asked) if mask is None else self._lists_among(*asked, mask)
        named = ([self._ids[row] for row in rows if row] for rows in lists.tolist())
        return [(items, own[: len(items)]) for items, own in zip(named, scores.tolist(), strict=True)]


class Session:
    """Only `observe` changes a session, so `recommend` gives the same list until then."""

    def __init__(self, model: Recommender, state: State) -> None:
        self._model, self._now = model, (state, model._first_belief(state))
        self._rewards, self._lock = Rewards.parse(model.config.rewards), threading.Lock()

    def recommend(self, exclude: Ids = (), available: Ids | None = None) -> list[str]:
        model = self._model
        return model._ask(*self._now, [model.rows(exclude)], model._mask(available))[0][0]

    def observe(self, items: Ids, feedback: Iterable[object]) -> None:
        """Hears any list that was shown. Feedback is "skip", "click", "order", or what `--rewards` names."""
        rows, labels = self._model.rows(items), _listed(feedback)
        if len(labels) != len(rows):
            raise InputError(f"observe needs one feedback for each item, but has {len(labels)} for {len(rows)}")
        config, levels = self._model.config, [self._rewards.live_level(label) for label in labels]
        if None in levels:
            raise InputError(
                f"the feedback {labels[levels.index(None)]!r} is not skip, click, order or in {config.rewards}"
            )
        with self._lock:
            for part in records.chunks(len(rows), config.list_len):
                (state, belief), heard = self._now, (np.array([rows[part]], np.int32), np.array([levels[part]]))
                self._now = advance(state, *heard, config.repeats), self._model._hear(belief, state, *heard)


def _listed(values: Iterable) -> list:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"expected a list, but got {values!r}; write, for example, recommend([['bread', 'milk']])")
    return list(values)


def _padded(lists: Sequence[Rows]) -> np.ndarray:
    rows = np.zeros((len(lists), max(map(len, lists))), np.int32)
    for row, values in zip(rows, lists, strict=True):
        row[: len(values)] = values
    return rows
