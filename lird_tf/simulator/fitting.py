"""Fits the learned response models, by variational inference over each logged user's taste."""

from functools import partial

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import TRAIN, VALIDATION, Dataset
from lird_tf.data.state import LONG_AGO, RECENT, UNSEEN
from lird_tf.evaluation.metrics import log_loss
from lird_tf.nets.graph import Arrays, Function, Params, Session, Tensor, floats, ints, new_session, tf, variables
from lird_tf.progress import steps
from lird_tf.randomness import generator
from lird_tf.simulator import response
from lird_tf.simulator.learned import LearnedModel
from lird_tf.simulator.response import HABITS, KIND, TASTE, Moment

BATCH = 512
MOST_LISTS = 300_000
MOST_USERS = 10_000
CHECKS = 5
LEARNING_RATE = 0.03
# The standard deviation of the prior on what an item has of its own, beyond what its embedding implies.
OWN = {"own_taste": 0.5, "own_bias": 0.5, "own_kind": 0.5, "own_grade": 0.5}


def fit_models(data: Dataset, embeddings: np.ndarray, names: list[str]) -> dict[str, Arrays]:
    """One model for each name, which keys its start, its users and its batches. They share no parameter."""
    config, timeline = data.config, data.shown
    lists = data.newest_lists(TRAIN, MOST_USERS, MOST_LISTS)
    checked = data.newest_lists(VALIDATION, 500, 10_000)
    user = np.unique(timeline.events.user[timeline.lists.start[lists]], return_inverse=True)[1].astype(np.int32)
    levels, share = timeline.lists.levels[lists], (1 / np.bincount(user)[user]).astype(np.float32)
    features = _whitened(embeddings)
    with new_session() as sess:
        moments = _moments(sess, data, lists)
        fits = [_Fit(sess, name, data, features, levels, user.max() + 1) for name in names]
        example = (records.take(moments, slice(0)), ints(config.list_len), ints(), floats(), floats(config.list_len))

        def update(batches: list[Tensor], rate: Tensor) -> list[Tensor]:
            return [fit.update(rate, *batch) for fit, batch in zip(fits, batches, strict=True)]

        train = Function(sess, "update", update, [example] * len(fits), np.float32(0))
        sess.run(tf.global_variables_initializer())
        checker = LearnedModel([fits[0].arrays()], timeline, config)
        best = [(np.inf, fit.arrays()) for fit in fits]
        total = config.simulator_steps
        for step in steps("Simulators", total):
            batches = []
            for name in names:
                rng = generator(config.seed, name, step)
                at = rng.integers(len(lists), size=BATCH)
                noise = rng.standard_normal((BATCH, config.list_len), np.float32)
                batches.append((records.take(moments, at), levels[at], user[at], share[at], noise))
            train(batches, LEARNING_RATE * min(1, 2 * (1 - step / total)))
            if (step + 1) * CHECKS // total > step * CHECKS // total:
                for index, fit in enumerate(fits):
                    checker.load([arrays := fit.arrays()])
                    seen = timeline.lists.levels[checked]
                    loss = log_loss(checker.predict(checked)[seen != UNSEEN], seen[seen != UNSEEN] > 0)
                    if loss < best[index][0]:
                        best[index] = (loss, arrays)
    return {name: arrays for name, (_, arrays) in zip(names, best, strict=True)}


def _moments(sess: Session, data: Dataset, lists: np.ndarray) -> Moment:
    build = partial(response.moment, item_rows=data.item_rows)
    read = Function(sess, "moment", build, response.EXAMPLE_STATE, ints(data.config.list_len))
    logged = (records.take(data.shown.lists, lists[part]) for part in records.chunks(len(lists), 512))
    return records.join([read(data.shown.states(some.start, width=response.PAST), some.items) for some in logged])


def _whitened(embeddings: np.ndarray) -> np.ndarray:
    """The embeddings on their principal axes, centred, with a mean length of 1 and at least TASTE numbers."""
    centred = embeddings[1:] - embeddings[1:].mean(0)
    turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    turned /= max(np.linalg.norm(turned, axis=1).mean(), 1e-6)
    return np.pad(turned, ((1, 0), (0, max(TASTE - turned.shape[1], 0)))).astype(np.float32)


class _Fit:
    """The variables of one model, and the Gaussian over each of its users' taste."""

    def __init__(
        self, sess: Session, name: str, data: Dataset, features: np.ndarray, levels: np.ndarray, users: int
    ) -> None:
        self._sess, self._lists = sess, len(levels)
        rng = generator(data.config.seed, f"{name} start")
        rows, width = features.shape
        counts = np.bincount(levels[levels != UNSEEN], minlength=len(data.config.reward_values)) + 0.01
        shared = {
            "lead_by_rank": 0.7 ** np.arange(RECENT),
            "habit": np.zeros(HABITS),
            "grade_habit": np.zeros((HABITS, len(counts) - 1)),
            "position": np.full(data.config.list_len, 1.5),
            "likeness": np.array([2.0, 0.6]),
            "crowding": np.full(2, 0.05),
            "by_rank": np.linspace(2, -1, RECENT),
            "by_age": np.linspace(2, -2, LONG_AGO + 1),
            "fatigue": np.array([0.0, 1.0]),
            "recovery": np.linspace(0, -3, LONG_AGO + 1),
        }
        hidden = {
            "to_taste": np.eye(width, TASTE) + rng.normal(0, 0.1, (width, TASTE)),
            "to_kind": np.eye(width, KIND) + rng.normal(0, 0.05, (width, KIND)),
            "to_lead": np.zeros((width, TASTE)),
            "base_taste": np.zeros(TASTE),
            "base_bias": np.log(counts[1:].sum() / counts[0]),
            "base_grade": np.log(counts[1:]),
            "own_taste": np.zeros((rows, TASTE)),
            "own_kind": np.zeros((rows, KIND)),
            "own_bias": np.zeros(rows),
            "own_grade": np.zeros((rows, len(counts) - 1)),
            "user_mean": np.zeros((users, TASTE)),
            "user_log_std": np.full((users, TASTE), -1.0),
        }
        own = self._variables = variables(name, {**shared, **hidden})
        features = tf.constant(features)
        self._params: Params = {
            **{key: own[key] for key in shared},
            "taste": features @ own["to_taste"] + own["own_taste"] + own["base_taste"],
            "kind": tf.nn.l2_normalize(4 * features @ own["to_kind"] + own["own_kind"], 1, epsilon=1e-6),
            "leads_to": features @ own["to_lead"] / 4,
            "bias": own["own_bias"] + own["base_bias"],
            "grade": own["own_grade"] + own["base_grade"],
        }

    def update(self, rate: Tensor, now: Moment, levels: Tensor, user: Tensor, share: Tensor, noise: Tensor) -> Tensor:
        """One step down the negative evidence lower bound. `share` spreads a user's prior over the user's lists."""
        own, given = self._variables, response.terms(self._params, now)
        mean, log_std = tf.gather(own["user_mean"], user), tf.gather(own["user_log_std"], user)
        variance = tf.exp(2 * log_std)
        deviation = tf.sqrt(tf.reduce_sum(tf.square(given.taste) * variance[:, None], 2) + 1e-6)
        appeal = tf.reduce_sum(given.taste * mean[:, None], 2) + given.offset + deviation * noise
        positive = given.attention * tf.sigmoid(appeal)
        grade = tf.reduce_sum(given.grades * tf.one_hot(levels - 1, given.grades.shape[2]), 2)
        misfit = -tf.reduce_sum(tf.log(tf.where_v2(levels > 0, positive * grade, 1 - positive) + 1e-5), 1)
        divergence = tf.reduce_sum((tf.square(mean) + variance) / 2 - log_std, 1)
        item_prior = tf.add_n([tf.nn.l2_loss(own[key]) / std**2 for key, std in OWN.items()])
        loss = tf.reduce_mean(misfit + share * divergence) + item_prior / self._lists
        gradients = [tf.convert_to_tensor(gradient) for gradient in tf.gradients(loss, list(own.values()))]
        return tf.train.AdamOptimizer(rate, beta2=0.99).apply_gradients(zip(gradients, own.values(), strict=True))

    def arrays(self) -> Arrays:
        """The model, with the population of fitted tastes as its prior."""
        arrays, mean, log_std = self._sess.run(
            [self._params, self._variables["user_mean"], self._variables["user_log_std"]]
        )
        covariance = np.cov(mean.T, bias=True) + np.diag(np.exp(2 * log_std).mean(0))
        return {**arrays, "prior_mean": mean.mean(0), "prior_covariance": covariance.astype(np.float32)}
