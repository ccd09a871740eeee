"""The next list, against what held-out users really took."""

import numpy as np

from lird_tf import records
from lird_tf.config import Config
from lird_tf.data.dataset import Dataset
from lird_tf.data.queries import Queries, draw_queries, query_states
from lird_tf.evaluation import metrics
from lird_tf.evaluation.metrics import Scores
from lird_tf.randomness import generator
from lird_tf.simulator.rollout import Policy, first_lists
from lird_tf.simulator.simulator import list_reward

QUERIES = 4000


def measure(lists: np.ndarray, queries: Queries, config: Config) -> dict[str, np.ndarray]:
    """An item of a list [n, K] earns the reward that the user gave it later, if any."""
    possible = np.array(config.reward_values)[queries.levels]
    gains = ((lists[:, :, None] == queries.relevant[:, None]) * possible[:, None]).sum(2)
    return {
        "return": list_reward(gains, config.sigma).astype(float),
        "MAP": metrics.average_precision(gains, possible),
        "NDCG": metrics.ndcg(gains, possible),
        "hit rate": (gains > 0).mean(1),
    }


class HeldOut:
    """Asks each policy the same queries."""

    def __init__(self, data: Dataset, part: int, most: int, stage: str) -> None:
        self._data, self._queries = data, draw_queries(data, part, most, generator(data.config.seed, stage))
        parts = records.chunks(len(self._queries.at), 128)
        self._states = [query_states(data, records.take(self._queries, part)) for part in parts]

    def score(self, policy: Policy, embeddings: np.ndarray | None = None) -> Scores:
        lists = np.concatenate([first_lists(policy, state) for state in self._states])
        values = measure(lists, self._queries, self._data.config)
        if embeddings is not None:
            values["diversity"] = metrics.diversity(lists, embeddings)
        return Scores(values, self._queries.user, metrics.coverage(lists, self._data.item_rows))
