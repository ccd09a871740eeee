"""A trained run, asked with the log's own ids."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from lird_tf import records
from lird_tf.agent.policy import Policy
from lird_tf.config import Config
from lird_tf.data.state import State, advance, begin
from lird_tf.errors import InputError, listing
from lird_tf.nets.graph import new_session
from lird_tf.rewards import Rewards
from lird_tf.run.checkpoints import BEST, LAST, WARM_START, Checkpoints
from lird_tf.run.folder import RunFolder

BATCH = 128
Ids = Iterable[str]


class Recommender:
    """Lists have `list_len` different items, or fewer where fewer are allowed. Unknown ids are passed over."""

    def __init__(self, policy: Policy, config: Config, item_ids: list[str], names: list[str]) -> None:
        self.config, self.names = config, dict(zip(item_ids[1:], names[1:], strict=True))
        self._policy, self._ids = policy, item_ids
        self._rows = {item: row for row, item in enumerate(item_ids)}

    @classmethod
    def load(cls, run_dir: str | os.PathLike[str], policy: str = "shipped") -> "Recommender":
        """`policy` is "shipped", "warm_start", "ddpg" (the judge's choice) or "ddpg_last"."""
        folder = RunFolder(run_dir)
        config = folder.config()
        if not folder.finished:
            raise InputError(f"the run in {folder.path} is not finished; run its training command again")
        kept = ("shipped", WARM_START, BEST, LAST) if config.warm_start else ("shipped", LAST)
        if policy not in kept:
            raise InputError(f"{folder.path} has no policy {policy!r}, only {listing(kept)}")
        sess, items = new_session(), folder.read_json("items.json")
        built = Policy(sess, folder.read_parts("policy.npz"), config)
        Checkpoints(sess, folder).restore(
            folder.read_json("metrics.json")["checkpoint"] if policy == "shipped" else policy
        )
        sess.graph.finalize()
        return cls(built, config, items["ids"], items["names"])

    def recommend(self, histories: Iterable[Ids], exclude: Iterable[Ids] | None = None) -> list[list[str]]:
        """One list for each history of positives, oldest first. `exclude` has the ids to bar for each.

        The newest items of a history that are also excluded are taken to be the current basket.
        """
        pasts = [self._known(history) for history in _listed(histories)]
        barred = [[]] * len(pasts) if exclude is None else [self._known(ids) for ids in _listed(exclude)]
        if len(barred) != len(pasts):
            raise InputError(f"exclude needs one list for each history, but has {len(barred)} for {len(pasts)}")
        lists = []
        for part in records.chunks(len(pasts), BATCH):
            state = _without(self._begin(pasts[part]), barred[part])
            lists += self._named(self._policy.first_lists(state))
        return lists

    def start_session(self, history: Ids = ()) -> "Session":
        """Follows one user's visit. The history holds the positives of earlier sessions, oldest first."""
        return Session(self, self._begin([self._known(history)]))

    def _begin(self, histories: list[list[int]]) -> State:
        return begin(_padded([rows[::-1] for rows in histories]), self.config.repeats)

    def _lookup(self, ids: Ids) -> list[int]:
        return [self._rows.get(str(item).strip(), 0) for item in _listed(ids)]

    def _known(self, ids: Ids) -> list[int]:
        return [row for row in self._lookup(ids) if row]

    def _named(self, lists: np.ndarray) -> list[list[str]]:
        return [[self._ids[row] for row in rows if row] for rows in lists.tolist()]


class Session:
    """Only `observe` changes a session, so `recommend` gives the same list until then."""

    def __init__(self, model: Recommender, state: State) -> None:
        self._model, self._policy, self._state = model, model._policy, state
        self._belief = self._policy.begin(state)
        self._rewards = Rewards.parse(model.config.rewards)

    def recommend(self, exclude: Ids = ()) -> list[str]:
        state = _without(self._state, [self._model._known(exclude)])
        return self._model._named(self._policy.lists(state, self._belief))[0]

    def observe(self, items: Ids, feedback: Iterable[object]) -> None:
        """Hears any list that was shown. Feedback is "skip", "click", "order", or what `--rewards` names."""
        rows, labels = self._model._lookup(items), _listed(feedback)
        if len(labels) != len(rows):
            raise InputError(f"observe needs one feedback for each item, but has {len(labels)} for {len(rows)}")
        config, levels = self._model.config, [self._rewards.live_level(label) for label in labels]
        if None in levels:
            raise InputError(
                f"the feedback {labels[levels.index(None)]!r} is not skip, click, order or in {config.rewards}"
            )
        for part in records.chunks(len(rows), config.list_len):
            shown, heard = np.array([rows[part]], np.int32), np.array([levels[part]], np.int32)
            self._belief = self._policy.hear(self._belief, self._state, shown, heard)
            self._state = advance(self._state, shown, heard, config.repeats)


def _listed(values: Iterable) -> list:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"expected a list, but got {values!r}; write, for example, recommend([['bread', 'milk']])")
    return list(values)


def _padded(lists: Sequence[list[int]]) -> np.ndarray:
    rows = np.zeros((len(lists), max(map(len, lists))), np.int32)
    for row, values in zip(rows, lists, strict=True):
        row[: len(values)] = values
    return rows


def _without(state: State, excluded: Sequence[list[int]]) -> State:
    """Bars the excluded rows. The run of them at the newest end of a history is in the basket."""
    basket = state.basket.copy()
    for index, (history, rows) in enumerate(zip(state.history.tolist(), excluded, strict=True)):
        left, count = set(rows), 0
        while count < len(history) and history[count] in left:
            left.remove(history[count])
            count += 1
        basket[index] = max(basket[index], count)
    return state._replace(basket=basket, barred=np.hstack([state.barred, _padded(excluded)]))
