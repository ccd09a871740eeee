"""A trained run, asked with the log's own ids."""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.errors import InputError
from lird_tf.policy.loaded import LoadedPolicy
from lird_tf.records import Arrays
from lird_tf.serving.feedback import FeedbackLevels
from lird_tf.serving.ids import ItemRows, listed
from lird_tf.storage import policies
from lird_tf.storage.folder import RunFolder

BATCH = 32
Ids = Iterable[str]
Rows = Sequence[int] | np.ndarray


class Recommendation(NamedTuple):
    items: list[str]
    scores: list[float]  # Each position scores with weights of its own, so they need not fall.
    unknown: int  # Items of the history that the run does not know.


class Recommender:
    """Lists have `list_len` different items, or fewer where fewer are allowed.

    Threads and forked processes may share one. A pickle holds the run's path, and loads the run from there.
    """

    def __init__(self, run_dir: str | os.PathLike[str], policy: str = "shipped") -> None:
        folder = RunFolder(run_dir)
        saved, items = policies.read(folder, policy), folder.read_json("items.json")
        self.config, self._ids = folder.config(), items["ids"]
        self.names: dict[str, str] = dict(zip(self._ids[1:], items["names"][1:], strict=True))
        self._rows, self._levels = ItemRows(self._ids), FeedbackLevels(self.config.rewards)
        self._policy = LoadedPolicy(saved, self.config.list_len)
        self._source = (folder.path.resolve(), policy, (folder.path / policies.FILE).stat().st_mtime_ns)
        learned_from = (folder.read_json("run.json")["digest"], self.config.seed)
        self._mark = hashlib.sha256(repr(learned_from).encode() + saved.graphs["observe"]).hexdigest()[:16]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, self._source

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
        pasts = [self.rows(history) for history in listed(histories)]
        barred = [[]] * len(pasts) if exclude is None else [self.rows(ids) for ids in listed(exclude)]
        if len(barred) != len(pasts):
            raise InputError(f"exclude needs one list for each history, but has {len(barred)} for {len(pasts)}")
        return self.rank_rows(pasts, barred, available)

    def rank_rows(self, pasts: Sequence[Rows], barred: Sequence[Rows], available: Ids | None) -> list[Recommendation]:
        """As `rank`, for ids that `rows` has translated."""
        mask, order = self._mask(available), np.argsort([len(past) for past in pasts], kind="stable")

        def some(part: slice) -> list[Recommendation]:
            known = [np.asarray(pasts[at], np.int32) for at in order[part]]
            lists = self._act(_history(known), [barred[at] for at in order[part]], mask, "start", "begin")
            return [Recommendation(*found, int((rows == 0).sum())) for found, rows in zip(lists, known, strict=True)]

        if len(pasts) <= BATCH:
            batches = list(map(some, records.chunks(len(pasts), BATCH)))
        else:  # Histories of like length share a batch, which is as wide as its longest.
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
                batches = list(threads.map(some, records.chunks(len(pasts), BATCH)))
        return [batches[place // BATCH][place % BATCH] for place in np.argsort(order).tolist()]

    def start_session(self, history: Ids = ()) -> "Session":
        """Follows one user's visit. The history holds the positives of earlier sessions, oldest first."""
        return Session(self, self._policy.run(_history([np.array(self.rows(history), np.int32)]), "start", "begin"))

    def restore_session(self, data: Mapping[str, Any]) -> "Session":
        """Goes on with a session from its `to_dict()`, which may have come from another process."""
        if not isinstance(data, Mapping) or data.get("run") != self._mark:
            raise InputError(
                "this is no to_dict() of a session of this run; start a new session from the user's history"
            )
        return Session(self, {name: np.array([value]) for name, value in data.items() if name != "run"})

    def rows(self, ids: Ids) -> list[int]:
        """The run's own numbers for ids; 0 for an unknown one."""
        return self._rows(ids)

    def _mask(self, available: Ids | None) -> np.ndarray | None:
        if available is None:
            return None
        mask = np.zeros(len(self._ids), bool)
        mask[self.rows(available)] = True
        return mask

    def _act(
        self, values: Arrays, excluded: list[Rows], mask: np.ndarray | None, *before: str
    ) -> list[tuple[list[str], list[float]]]:
        """Runs the policy's functions `before` and then `act`, in one session call."""
        values = values | {"excluded": _padded(excluded)} | ({} if mask is None else {"available": mask})
        slate = self._policy.run(values, *before, "act" if mask is None else "act_among", inline=len(excluded) == BATCH)
        lists, scores = slate["items"], slate["scores"]
        named = ([self._ids[row] for row in rows if row] for rows in lists.tolist())
        return [(items, own[: len(items)]) for items, own in zip(named, scores.tolist(), strict=True)]


class Session:
    """Only `observe` changes a session, so `recommend` gives the same list until then. It can be pickled."""

    def __init__(self, model: Recommender, arrays: Arrays) -> None:
        self._model, self._arrays, self._lock = model, arrays, threading.Lock()

    def recommend(self, exclude: Ids = (), available: Ids | None = None) -> list[str]:
        model = self._model
        return model._act(self._arrays, [model.rows(exclude)], model._mask(available))[0][0]

    def observe(self, items: Ids, feedback: Iterable[object]) -> None:
        """Takes any list that was shown. Feedback is a usual word, such as "click", or what `--rewards` names."""
        rows, labels = self._model.rows(items), listed(feedback)
        if len(labels) != len(rows):
            raise InputError(f"observe needs one feedback for each item, but has {len(labels)} for {len(rows)}")
        shown = np.array([[rows], [list(map(self._model._levels, labels))]], np.int32)
        with self._lock:
            self._arrays = self._model._policy.follow(self._arrays, *shown)

    def to_dict(self) -> dict[str, Any]:
        """All of the session, as numbers and lists that JSON can hold. `Recommender.restore_session` takes it."""
        return {"run": self._model._mark} | {name: array[0].tolist() for name, array in self._arrays.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Recommender.restore_session, (self._model, self.to_dict())


@lru_cache(4)
def _unpickled(path: Path, policy: str, written: int) -> Recommender:
    """A process loads a run once for all the sessions that it unpickles, and again if the run has trained on."""
    return Recommender(path, policy)


def _history(histories: list[np.ndarray]) -> Arrays:
    return {"history": _padded([rows[rows > 0][::-1] for rows in histories])}


def _padded(lists: Sequence[Rows]) -> np.ndarray:
    rows = np.zeros((len(lists), max(map(len, lists))), np.int32)
    for row, values in zip(rows, lists, strict=True):
        row[: len(values)] = values
    return rows
