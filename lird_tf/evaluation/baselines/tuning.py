"""Each baseline takes the setting that does best on validation data, by the measure that it is then tested on."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lird_tf.agent.policy import Follower
from lird_tf.data.dataset import TEST, VALIDATION, Dataset
from lird_tf.data.state import State
from lird_tf.evaluation.arena import Arena
from lird_tf.evaluation.baselines import dqn, supervised
from lird_tf.evaluation.baselines.counting import Counting
from lird_tf.evaluation.baselines.greedy import Greedy
from lird_tf.evaluation.baselines.ranker import Ranker, Scorer
from lird_tf.evaluation.held_out import QUERIES, HeldOut, Lister
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.nets.graph import Arrays
from lird_tf.simulator.play import Player
from lird_tf.simulator.simulator import ResponseModel

TUNING_QUERIES = 2000


class Result(NamedTuple):
    ndcg: Estimate
    against_lird: Estimate  # This one's NDCG less LIRD's, paired by query.


def first_lists(player: Player, state: State) -> np.ndarray:
    player.begin(state)
    return player.lists(state)


def _rankers(scorers: Iterable[Scorer], data: Dataset, with_skips: bool = False) -> Iterator[Player]:
    for scorer in scorers:
        for avoids_skips in (False, True) if with_skips and data.config.repeats == "always" else (False,):
            yield Ranker(scorer, data.config.list_len, avoids_skips)


def _ndcg(held_out: HeldOut, player: Player) -> float:
    return held_out.score(partial(first_lists, player)).values["NDCG"].mean()


def compare_held_out(lird: Lister, data: Dataset) -> dict[str, Result]:
    """The table that ends a training run."""
    counting, tuning = Counting(data), HeldOut(data, VALIDATION, TUNING_QUERIES, "tuning")
    scorers = {"popularity": counting.popularity(), "own frequency": counting.own_frequency(), "EASE": counting.ease()}
    test = HeldOut(data, TEST, QUERIES, "test")
    scores = {"LIRD": test.score(lird)}
    for name, settings in scorers.items():
        scores[name] = test.score(max(_rankers(settings, data, data.log.has_skips), key=partial(_ndcg, tuning)).lists)
    ndcg, users = {name: score.values["NDCG"] for name, score in scores.items()}, scores["LIRD"].users
    return {name: Result(estimate(own, users), estimate(own - ndcg["LIRD"], users)) for name, own in ndcg.items()}


class Tuner:
    """Tunes any baseline of the test procedure. `arena` has validation users."""

    def __init__(
        self, data: Dataset, embeddings: np.ndarray, guide: Arrays, model: ResponseModel, arena: Arena
    ) -> None:
        self._data, self._guide, self._arena, counting = data, guide, arena, Counting(data)
        self._held_out = HeldOut(data, VALIDATION, TUNING_QUERIES, "tuning")
        self._scorers: dict[str, Callable[[], Iterator[Scorer]]] = {
            "random": counting.random,
            "popularity": counting.popularity,
            "own frequency": counting.own_frequency,
            "EASE": counting.ease,
            "CF": counting.neighbours,
            **{kind: partial(supervised.settings, kind, data, embeddings) for kind in ("FM", "DNN", "RNN")},
            "DQN": partial(dqn.settings, data, embeddings, model),
        }

    def tune(self, name: str) -> tuple[Player, Player]:
        """Returns the setting with the best simulated return, and the one with the best NDCG on logged events."""
        if name == "greedy":
            return (greedy := Follower(Greedy(self._guide, self._data.config))), greedy
        best: list[tuple[float, Player]] = []
        for player in _rankers(self._scorers[name](), self._data, with_skips=True):
            marks = [(self._arena.play(player).returns.mean(), player), (_ndcg(self._held_out, player), player)]
            best = [max(old, new, key=lambda mark: mark[0]) for old, new in zip(best or marks, marks, strict=True)]
        return best[0][1], best[1][1]
