"""Each baseline takes the setting that does best on validation data, by the measure that it is then tested on."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from lird_tf.data.dataset import TEST, VALIDATION, Dataset
from lird_tf.evaluation.baselines import dqn, supervised
from lird_tf.evaluation.baselines.counting import Counting
from lird_tf.evaluation.baselines.greedy import Greedy
from lird_tf.evaluation.baselines.ranker import Ranker, Scorer
from lird_tf.evaluation.evaluator import Evaluator
from lird_tf.evaluation.held_out import QUERIES, HeldOut
from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.features import session as session_features
from lird_tf.simulator.rollout import Policy
from lird_tf.simulator.simulator import Simulator

TUNING_QUERIES = 2000


class Result(NamedTuple):
    ndcg: Estimate
    against_lird: Estimate  # This one's NDCG less LIRD's, paired by query.


def _rankers(scorers: Iterable[Scorer], data: Dataset, with_skips: bool = False) -> Iterator[Policy]:
    for scorer in scorers:
        for avoids_skips in (False, True) if with_skips and data.config.repeats == "always" else (False,):
            yield Ranker(scorer, data.config.list_len, avoids_skips)


def _ndcg(held_out: HeldOut, policy: Policy) -> float:
    return held_out.score(policy).values["NDCG"].mean()


def compare_held_out(lird: Policy, data: Dataset) -> dict[str, Result]:
    """The table that ends a training run."""
    counting, tuning = Counting(data), HeldOut(data, VALIDATION, TUNING_QUERIES, "tuning")
    scorers = {"popularity": counting.popularity(), "own frequency": counting.own_frequency(), "EASE": counting.ease()}
    test = HeldOut(data, TEST, QUERIES, "test")
    scores = {"LIRD": test.score(lird)}
    for name, settings in scorers.items():
        scores[name] = test.score(max(_rankers(settings, data, data.log.has_skips), key=partial(_ndcg, tuning)))
    ndcg, users = {name: score.values["NDCG"] for name, score in scores.items()}, scores["LIRD"].users
    return {name: Result(estimate(own, users), estimate(own - ndcg["LIRD"], users)) for name, own in ndcg.items()}


class Tuner:
    """Tunes any baseline of the test procedure. `evaluator` has validation users."""

    def __init__(
        self,
        data: Dataset,
        embeddings: np.ndarray,
        session: Callable[[], session_features.Parameters],
        simulator: Simulator,
        evaluator: Evaluator,
    ) -> None:
        self._data, self._session, self._evaluator, counting = data, session, evaluator, Counting(data)
        self._held_out = HeldOut(data, VALIDATION, TUNING_QUERIES, "tuning")
        self._scorers: dict[str, Callable[[], Iterator[Scorer]]] = {
            "random": counting.random,
            "popularity": counting.popularity,
            "own frequency": counting.own_frequency,
            "EASE": counting.ease,
            "CF": counting.neighbours,
            **{kind: partial(supervised.settings, kind, data, embeddings) for kind in ("FM", "DNN", "RNN")},
            "DQN": partial(dqn.settings, data, embeddings, simulator),
        }

    def tune(self, name: str) -> tuple[Policy, Policy]:
        """Returns the setting with the best simulated return, and the one with the best NDCG on logged events."""
        if name == "greedy":
            return (greedy := Greedy(self._session(), self._data.item_rows, self._data.config.list_len)), greedy
        best: list[tuple[float, Policy]] = []
        for policy in _rankers(self._scorers[name](), self._data, with_skips=True):
            marks = [(self._evaluator.rollout(policy).returns.mean(), policy), (_ndcg(self._held_out, policy), policy)]
            best = [max(old, new, key=lambda mark: mark[0]) for old, new in zip(best or marks, marks, strict=True)]
        return best[0][1], best[1][1]
