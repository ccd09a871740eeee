"""Fits the learned response models, by variational inference over each logged user's taste."""

from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import TRAIN, VALIDATION, Dataset
from lird_tf.data.state import EXAMPLE_STATE, LONG_AGO, RECENT, UNSEEN
from lird_tf.nets.graph import Frozen, Function, Params, Session, Tensor, ints, new_session, tf, variables
from lird_tf.nets.rows import localise
from lird_tf.progress import steps
from lird_tf.randomness import generator
from lird_tf.records import Arrays
from lird_tf.simulator import response
from lird_tf.simulator.accuracy import log_loss
from lird_tf.simulator.learned import LearnedModel
from lird_tf.simulator.response import HABITS, KIND, TASTE, Moment

BATCH = 512
MOST_LISTS = 300_000
MOST_USERS = 10_000
MOST_OWN = 16_384  # Items with parameters of their own. Rarer ones share a set, and differ by their embeddings.
CHECKS = 3
LEARNING_RATE = 0.04
# The standard deviation of the prior on what an item has of its own, beyond what its embedding implies.
OWN = {"own_taste": 0.5, "own_bias": 0.5, "own_kind": 2.0, "own_grade": 0.5}
KIND_CONTRAST = 6.0  # How sharply items are first sorted into kinds. Much less, and distinct kinds merge for good.


class Examples(NamedTuple):
    now: Moment
    levels: Tensor  # [n, K]
    user: Tensor  # [n]
    share: Tensor  # [n] one over the number of the user's lists, which spreads the user's prior over them.


def fit_models(data: Dataset, embeddings: np.ndarray, names: list[str]) -> dict[str, Arrays]:
    """One model for each name, which keys its start and its batches. They share no parameter."""
    config, timeline, total = data.config, data.shown, data.config.simulator_steps
    checked = data.newest_lists(VALIDATION, 500, 8000)
    seen, happened = timeline.lists.levels[checked] != UNSEEN, timeline.lists.levels[checked] > 0
    with new_session() as sess:
        examples, features = _examples(sess, data), _whitened(embeddings)
        initial = {name: _initial(data, features, examples, generator(config.seed, f"{name} start")) for name in names}
        fitted = {name: variables(name, values) for name, values in initial.items()}
        items = Frozen(sess, "items", {"features": features, "slots": _slots(examples, data.item_rows)}).params
        models = {name: _model(own, items, tf.range(data.item_rows)) for name, own in fitted.items()}

        def update(batches: dict[str, tuple[Examples, Tensor]], rate: Tensor) -> Tensor:
            pairs: list[tuple[Tensor, Tensor]] = []
            for name, own in fitted.items():
                values = {key: variable.read_value() for key, variable in own.items()}
                gradients = tf.gradients(
                    _loss(values, items, *batches[name], len(examples.user)), list(values.values())
                )
                # Adam's dense step is one op, and its sparse step is many.
                pairs += zip(map(tf.convert_to_tensor, gradients), own.values(), strict=True)
            return tf.train.AdamOptimizer(rate, beta2=0.99).apply_gradients(pairs)

        def batches(step: int) -> dict[str, tuple[Examples, np.ndarray]]:
            rngs = {name: generator(config.seed, name, step) for name in names}
            return {
                name: (
                    records.take(examples, rng.integers(len(examples.user), size=BATCH)),
                    rng.standard_normal((BATCH, config.list_len), np.float32),
                )
                for name, rng in rngs.items()
            }

        train = Function(sess, "update", update, batches(0), np.float32(0))
        sess.run(tf.global_variables_initializer())
        best, lowest = sess.run(models), dict.fromkeys(names, np.inf)
        checker = LearnedModel(list(best.values()), data)
        for step in steps("Simulators", total):
            train(batches(step), LEARNING_RATE * min(1, 2 * (1 - step / total)))
            if (step + 1) * CHECKS // total > step * CHECKS // total:
                latest = sess.run(models)
                checker.load(list(latest.values()))
                for name, chance in zip(latest, checker.predict_by_member(checked), strict=True):
                    if (loss := log_loss(chance[seen], happened[seen])) < lowest[name]:
                        best[name], lowest[name] = latest[name], loss
    return best


def _examples(sess: Session, data: Dataset) -> Examples:
    lists = records.take(data.shown.lists, data.newest_lists(TRAIN, MOST_USERS, MOST_LISTS))
    read = Function(sess, "moment", response.moment, EXAMPLE_STATE, ints(data.config.list_len))
    moments = [
        read(data.shown.states(lists.start[part], width=response.PAST), lists.items[part])
        for part in records.chunks(len(lists.start), 512)
    ]
    _, user, counts = np.unique(data.shown.events.user[lists.start], return_inverse=True, return_counts=True)
    return Examples(records.join(moments), lists.levels, user.astype(np.int32), (1 / counts[user]).astype(np.float32))


def _slots(examples: Examples, item_rows: int) -> np.ndarray:
    """Where each item finds its own parameters."""
    counts = np.bincount(examples.now.items.ravel(), minlength=item_rows)
    head = np.sort(np.argsort(-counts[1:], kind="stable")[: MOST_OWN - 1]) + 1
    slots = np.zeros(item_rows, np.int32)
    slots[head] = 1 + np.arange(len(head))
    return slots


def _whitened(embeddings: np.ndarray) -> np.ndarray:
    """The embeddings on their principal axes, centred, with a mean length of 1."""
    centred = embeddings[1:] - embeddings[1:].mean(0)
    turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    turned /= max(np.linalg.norm(turned, axis=1).mean(), 1e-6)
    return np.pad(turned, ((1, 0), (0, 0))).astype(np.float32)


def _initial(data: Dataset, features: np.ndarray, examples: Examples, rng: np.random.Generator) -> Arrays:
    rows, width, users = min(len(features), MOST_OWN), features.shape[1], examples.user.max() + 1
    counts = np.bincount(examples.levels[examples.levels != UNSEEN], minlength=len(data.config.reward_values)) + 0.01
    return {
        "lead_by_rank": 0.7 ** np.arange(RECENT),
        "habit": np.zeros(HABITS),
        "grade_habit": np.zeros((HABITS, len(counts) - 1)),
        "position": np.full(data.config.list_len, 1.5),
        "crowding": np.full(2, 0.05),
        "by_rank": np.linspace(2, -1, RECENT),
        "by_age": np.linspace(2, -2, LONG_AGO + 1),
        "fatigue": np.array([0.0, 1.0]),
        "recovery": np.linspace(0, -3, LONG_AGO + 1),
        "log_gain": np.zeros(()),
        "to_taste": np.eye(width, TASTE) + rng.normal(0, 0.1, (width, TASTE)),
        "to_kind": KIND_CONTRAST * _far_apart(features[1:], rng).T,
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


def _far_apart(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """KIND items, each as far as can be from those before it. The kinds start around them."""
    chosen, distances = [rng.integers(len(features))], np.inf
    while len(chosen) < KIND:
        distances = np.minimum(distances, np.linalg.norm(features - features[chosen[-1]], axis=1))
        chosen.append(np.argmax(distances))
    return features[chosen]


def _model(own: Params, items: Params, rows: Tensor) -> Params:
    """The tables that `response` reads, for these item rows. The population of fitted tastes is the prior."""
    features, slots = (tf.gather(items[name], rows) for name in ("features", "slots"))
    own = own | {key: tf.gather(tf.convert_to_tensor(own[key]), slots) for key in OWN}
    gain = tf.exp(own["log_gain"])
    mean = tf.reduce_mean(own["user_mean"], 0)
    apart = own["user_mean"] - mean
    between = tf.matmul(apart, apart, transpose_a=True) / apart.shape[0]
    return {key: value for key, value in own.items() if not key.startswith(("to_", "base_", "own_", "user_"))} | {
        "taste": gain * (features @ own["to_taste"] + own["own_taste"] + own["base_taste"]),
        "bias": gain * (own["own_bias"] + own["base_bias"]),
        "kind": tf.nn.softmax(features @ own["to_kind"] + own["own_kind"]),
        "leads_to": features @ own["to_lead"] / 4,
        "grade": own["own_grade"] + own["base_grade"],
        "prior_mean": mean,
        "prior_covariance": between + tf.linalg.diag(tf.reduce_mean(tf.exp(2 * own["user_log_std"]), 0)),
    }


def _loss(own: Params, items: Params, batch: Examples, noise: Tensor, list_count: int) -> Tensor:
    """The negative evidence lower bound of a list, with a Gaussian over each user's taste."""
    rows, (recent, shown) = localise([tf.reshape(part, [1, -1]) for part in (batch.now.recent, batch.now.items)])
    now = batch.now._replace(recent=tf.reshape(recent, [BATCH, -1]), items=tf.reshape(shown, [BATCH, -1]))
    given = response.terms(_model(own, items, rows[0]), now)
    mean, log_std = tf.gather(own["user_mean"], batch.user), tf.gather(own["user_log_std"], batch.user)
    variance = tf.exp(2 * log_std)
    deviation = tf.sqrt(tf.reduce_sum(tf.square(given.taste) * variance[:, None], 2) + 1e-6)
    appeal = tf.reduce_sum(given.taste * mean[:, None], 2) + given.offset + deviation * noise
    positive = given.attention * tf.sigmoid(appeal)
    grade = tf.reduce_sum(given.grades * tf.one_hot(batch.levels - 1, given.grades.shape[2]), 2)
    misfit = -tf.reduce_sum(tf.log(tf.where_v2(batch.levels > 0, positive * grade, 1 - positive) + 1e-5), 1)
    divergence = tf.reduce_sum((tf.square(mean) + variance) / 2 - log_std, 1)
    item_prior = tf.add_n([tf.nn.l2_loss(own[key]) / std**2 for key, std in OWN.items()])
    return tf.reduce_mean(misfit + batch.share * divergence) + item_prior / list_count
