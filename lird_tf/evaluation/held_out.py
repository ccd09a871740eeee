"""NDCG of the next list on held-out logged events: the policy beside the baselines."""

from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.agent.policy import Policy
from lird_tf.data.dataset import TEST, VALIDATION, Dataset
from lird_tf.data.queries import Queries, draw_queries, query_states
from lird_tf.data.state import State
from lird_tf.evaluation.baselines import Baselines, Lister
from lird_tf.evaluation.metrics import Estimate, estimate, ndcg
from lird_tf.randomness import generator

QUERIES = 4000
TUNING_QUERIES = 2000


class Result(NamedTuple):
    ndcg: Estimate
    against_lird: Estimate  # This one's NDCG less LIRD's, paired by query.


def _batches(data: Dataset, queries: Queries) -> list[tuple[State, np.ndarray]]:
    some = (records.take(queries, part) for part in records.chunks(len(queries.at), 128))
    return [(query_states(data, batch), batch.relevant) for batch in some]


def _score(lister: Lister, batches: list[tuple[State, np.ndarray]]) -> np.ndarray:
    return np.concatenate([ndcg(lister(state), relevant) for state, relevant in batches])


def score(lister: Lister, data: Dataset, queries: Queries) -> np.ndarray:
    return _score(lister, _batches(data, queries))


def compare(policy: Policy, data: Dataset) -> dict[str, Result]:
    """Each baseline takes the setting that does best on validation data. All are then scored on test data."""
    rng = generator(data.config.seed, "held out")
    tuning = _batches(data, draw_queries(data, VALIDATION, TUNING_QUERIES, rng))
    listers: dict[str, Lister] = {"LIRD": policy.first_lists}
    for name, settings in Baselines(data).settings().items():
        listers[name] = max(settings, key=lambda lister: _score(lister, tuning).mean())
    queries = draw_queries(data, TEST, QUERIES, rng)
    test = _batches(data, queries)
    scores = {name: _score(lister, test) for name, lister in listers.items()}
    return {
        name: Result(estimate(values, queries.user), estimate(values - scores["LIRD"], queries.user))
        for name, values in scores.items()
    }
