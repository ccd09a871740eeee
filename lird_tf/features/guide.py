"""Session features: what a session's feedback so far says of each candidate, and what a list's items do to each other.

They know only what a live recommender would know. They read a response model of their own, which no simulator uses.
"""

from typing import NamedTuple

import numpy as np

from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.state import LONG_AGO, RECENT, UNSEEN, State
from lird_tf.features.columns import Columns
from lird_tf.nets.graph import Params, Tensor, floats, present, tf
from lird_tf.nets.rows import lookup
from lird_tf.records import Arrays
from lird_tf.simulator import response
from lird_tf.simulator.fitting import fit_models

SIGNALS = Columns(
    skipped=1,  # How often the item was skipped in this session.
    liked=1,  # The probability that it is taken if it is noticed.
    near=1,  # The load of newest positives like it.
    worth=1,  # Its expected reward.
    information=1,  # What showing it would teach.
    more_of_the_same=3,
)
SLATE = 5
CONTEXT = LONG_AGO + 12

Memory = response.Belief
EXAMPLE_MEMORY = Memory(floats(response.TASTE), floats(response.TASTE, response.TASTE))


class Parameters(NamedTuple):
    model: Arrays
    worths: np.ndarray  # [L − 1] the reward of each positive level, as a share of the mean positive's.


def mean_positive(data: Dataset) -> float:
    """The mean reward of the training users' positives."""
    return float(np.array(data.config.reward_values, np.float32)[data.positives(TRAIN).level].mean())


def fit(data: Dataset, embeddings: np.ndarray) -> Parameters:
    (model,) = fit_models(data, embeddings, ["member0"]).values()
    return Parameters(model, np.array(data.config.reward_values, np.float32)[1:] / mean_positive(data))


class SessionFeatures:
    """Graph builders, on Parameters that are tensors."""

    def __init__(self, parameters: Parameters) -> None:
        self._params, self._worths = parameters

    def begin(self, state: State) -> Memory:
        """The prior, after the newest positives of the history."""
        count, recent = tf.shape(state.history)[0], tf.ensure_shape(state.history[:, :RECENT], [None, RECENT])
        prior = Memory(
            tf.tile(self._params["prior_mean"][None], [count, 1]),
            tf.tile(self._params["prior_covariance"][None], [count, 1, 1]),
        )
        given = response.Terms(
            tf.gather(self._params["taste"], recent), tf.gather(self._params["bias"], recent), present(recent), None
        )
        return response.update(prior, given, tf.where_v2(recent > 0, 1, UNSEEN))

    def observe(self, memory: Memory, state: State, items: Tensor, levels: Tensor) -> Memory:
        """An item that the log never had teaches nothing."""
        given = response.terms(self._params, response.moment(state, items))
        return response.update(memory, given, tf.where_v2(items > 0, levels, UNSEEN))

    def retrieval_score(self, memory: Memory, state: State, pool: Tensor) -> Tensor:
        """From 0 to 1, and cheap: how the appeal of items [B or 1, P] compares with the best. Shape [B, P]."""
        taste = memory.mean + response.craving(self._params, state.history[:, :RECENT])
        appeal = tf.matmul(taste[:, None], tf.gather(self._params["taste"], pool), transpose_b=True)[:, 0]
        liked = tf.sigmoid((appeal + tf.gather(self._params["bias"], pool)) / 4)
        return liked / (tf.reduce_max(liked, 1, keepdims=True) + 1e-9)

    def read(self, memory: Memory, state: State, candidates: Tensor) -> tuple[Params, Tensor]:
        """Returns the candidates' SIGNALS by name, each [B, C, ·], and the session's context [B, CONTEXT]."""
        now = response.moment(state, candidates)
        taste, offset = response.appeal(self._params, now)
        variance = response.spread(memory, taste)
        liked = response.liking(memory, taste, offset, variance) * present(candidates)
        worth = liked * tf.reduce_sum(response.grades(self._params, now) * self._worths, 2)
        information = 4 * liked * (1 - liked) * (1 - response.softening(variance))

        kinds, recent_kinds = tf.gather(self._params["kind"], candidates), tf.gather(self._params["kind"], now.recent)
        # By the end of the next list, the recent positives will be older and some newer ones will stand before them.
        fresh = response.freshness(self._params, now.recent, tf.minimum(now.ages + 1, LONG_AGO))
        newest = fresh * tf.sigmoid(5.5 - tf.range(RECENT, dtype=tf.float32))
        weights = tf.stack([newest, fresh], 2) / 3
        near, load = tf.unstack(response.likeness(kinds, recent_kinds) @ weights, axis=2)
        signals = {
            "skipped": now.habits[:, :, -1:],
            "liked": liked[:, :, None],
            "near": near[:, :, None],
            "worth": worth[:, :, None],
            "information": information[:, :, None],
            "more_of_the_same": tf.stack([liked * near, liked * load, liked * near * near], 2),
        }

        mass = tf.reduce_sum(liked, 1) + 1e-3
        best = tf.nn.top_k(liked, min(16, liked.shape[1])).values
        summary = [
            response.engagement(self._params, now.recent, now.ages),
            tf.log(tf.linalg.trace(memory.covariance) / tf.linalg.trace(self._params["prior_covariance"]) + 1e-3) / 2,
            tf.log1p(mass) / 3,
            tf.norm(tf.reduce_sum(liked[:, :, None] * kinds, 1), axis=1) / mass,
            best[:, 0],
            tf.reduce_mean(best, 1),
            tf.reduce_sum(fresh, 1) / 6,
            tf.reduce_sum(liked * load, 1) / mass,
            tf.reduce_max(load, 1),
            tf.reduce_max(near, 1),
            tf.reduce_max(liked * tf.exp(-3 * near), 1),
        ]
        return signals, tf.concat([tf.stack(summary, 1), tf.one_hot(now.ages[:, 0], LONG_AGO + 1)], 1)

    def slate(self, items: Tensor, liked: Tensor, near: Tensor) -> "SlateFeatures":
        noticed = tf.sigmoid(self._params["position"])
        return SlateFeatures(tf.gather(self._params["kind"], items), noticed, liked, near)


class SlateFeatures:
    """What their place in a list adds to the vectors of items [B, n].

    An item's crowd is the number of positives expected from the items like it that stand before it.
    """

    def __init__(self, kinds: Tensor, noticed: Tensor, liked: Tensor, near: Tensor) -> None:
        self._kinds, self._noticed, self._liked, self._near = kinds, noticed, liked, near
        self._crowd = tf.zeros_like(liked)

    def add(self, slot: int, pick: Tensor) -> None:
        """The items' column `pick` [B, 1] takes the slot."""
        alike = response.likeness(lookup(self._kinds, pick), self._kinds)[:, 0]
        self._crowd += self._noticed[slot] * lookup(self._liked, pick) * alike

    def of_next(self) -> list[Tensor]:
        """SLATE tensors [B, n], for each item if it took the next slot."""
        return self._features(self._crowd)

    def as_list(self) -> Tensor:
        """[B, K, SLATE], where the items are the list."""
        before = response.likeness(self._kinds, self._kinds) * np.tri(self._noticed.shape[0], k=-1, dtype=np.float32)
        return tf.stack(self._features(tf.reduce_sum(before * (self._liked * self._noticed)[:, None], 2)), 2)

    def _features(self, crowd: Tensor) -> list[Tensor]:
        liked, near = self._liked, self._near
        rivalry, total = liked * crowd, near + crowd / 3
        return [
            rivalry / 2,
            rivalry * crowd / 6,
            rivalry * near,
            liked * tf.tanh(2 * crowd),
            liked * tf.sigmoid(8 * (total - 1)),
        ]
