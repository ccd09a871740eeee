"""The policies that need no simulator: the warm start, and one that keeps to the log's own habits."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from lird_tf import records
from lird_tf.agent.supervised import Supervised, Task, example_of, fit_supervised, ranking, with_weights
from lird_tf.data.dataset import VALIDATION, Dataset
from lird_tf.data.state import EXAMPLE_STATE, UNSEEN, State
from lird_tf.features import history, session
from lird_tf.nets.graph import Frozen, Function, Tensor, ints, new_session, tf
from lird_tf.nets.selection import REMOVED
from lird_tf.simulator.filtering import Forecaster
from lird_tf.simulator.response import ResponseModel

QUERIES, FEWER_QUERIES = 60_000, 12_000
SKIP_WEIGHT = -2.0  # A log of positives cannot teach that a skipped list should change, so the actor starts out so.
LEAST_GAIN = 0.003  # The share of the log loss that the long history must save, to be worth its time at each request.
CHI_SQUARE = 10.8  # A likelihood ratio test of one parameter, at 0.1%.


class WarmStart(NamedTuple):
    fit: Supervised
    reads_history: np.ndarray  # A bool.


def fit_warm_start(data: Dataset, embeddings: np.ndarray) -> WarmStart:
    """For a log of positives or ratings, it ranks by what a user takes next."""
    fit = fit_supervised(data, embeddings, Task(QUERIES, history.shortlist_size(data.item_rows, data.config.list_len)))
    return WarmStart(fit._replace(actor=with_weights(fit.actor, data.config, skipped=SKIP_WEIGHT)), np.array(True))


def fit_on_impressions(data: Dataset, embeddings: np.ndarray, features: session.Parameters) -> WarmStart:
    """It ranks by an item's expected reward when shown, from the session features, which allow for position.

    What a user takes next is mostly what they are shown next. So that fit counts only as far as it helps to predict
    which of the items that validation users were shown they took.
    """
    config, is_large = data.config, data.item_rows > history.WHOLE
    task = Task(QUERIES if is_large else FEWER_QUERIES, history.shortlist_size(data.item_rows, config.list_len))
    fit = fit_supervised(data, embeddings, task)
    weight = _stacking_weight(*_predictions(data, embeddings, features, fit, task.shortlist))
    actor = with_weights(fit.actor, config, weight, log_worth=1)
    return WarmStart(fit._replace(actor=actor), np.array(weight > 0 or is_large))


def fit_habits(data: Dataset, embeddings: np.ndarray) -> Supervised:
    """It draws lists as the log's recommender did after such a history."""
    fit = fit_supervised(data, embeddings, Task(FEWER_QUERIES, habits_size(data), shown=True))
    return fit._replace(actor=with_weights(fit.actor, data.config, noise=1))


def habits_size(data: Dataset) -> int:
    """A shortlist holds what users take, so it must be longer to hold what they are shown."""
    return history.shortlist_size(data.item_rows, data.config.list_len, times=3)


def _predictions(
    data: Dataset, embeddings: np.ndarray, features: session.Parameters, fit: Supervised, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For items shown to validation users: the features' log odds, the fit's score, and whether they were taken."""
    numbers, inside = data.some_sessions(VALIDATION, 6000, 100).lists(100)
    lists = records.take(data.shown.lists, numbers[inside])
    with new_session() as sess:
        model, fitted, vectors = (
            Frozen(sess, "fit", features.model),
            Frozen(sess, "ranker", fit),
            Frozen(sess, "items", embeddings),
        )
        positive = Forecaster(sess, ResponseModel(model.params), data.shown, data.sessions)(numbers[inside]).positive

        def score(state: State, items: Tensor) -> Tensor:
            """Above the last of the shortlist, so that an item off it has 0."""
            example = example_of(data.config, fitted.params.tables, vectors.params, size, state, items)
            scores, _ = ranking(data.config, fitted.params.actor, fitted.params.affinities, vectors.params, example)
            scores -= tf.reduce_min(tf.where_v2(example.candidates > 0, scores, -REMOVED), 1, keepdims=True)
            same = tf.equal(items[:, :, None], example.candidates[:, None]) & (items[:, :, None] > 0)
            return tf.reduce_sum(tf.where_v2(same, scores[:, None], 0.0), 2)

        ask = Function(sess, "score", score, EXAMPLE_STATE, ints(data.config.list_len))
        parts = records.chunks(len(positive), 128)
        scores = np.concatenate([ask(data.shown.states(lists.start[part]), lists.items[part]) for part in parts])
    seen = lists.levels > UNSEEN
    return special.logit(positive[seen].clip(1e-6, 1 - 1e-6)), scores[seen], lists.levels[seen] > 0


def _stacking_weight(log_odds: np.ndarray, scores: np.ndarray, taken: np.ndarray) -> float:
    """The scores' coefficient in a logistic regression beside the log odds, or 0 if they do not earn one."""

    def fit(*columns: np.ndarray) -> optimize.OptimizeResult:
        inputs = np.stack([np.ones(len(taken)), *columns], 1)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = log_odds + inputs @ weights
            return np.mean(np.logaddexp(0, logits) - taken * logits), (special.expit(logits) - taken) @ inputs / len(
                taken
            )

        return optimize.minimize(loss, np.zeros(inputs.shape[1]), jac=True)

    without, both = fit(), fit(scores)
    gain = without.fun - both.fun
    return max(both.x[1], 0) if gain > LEAST_GAIN * without.fun and 2 * len(taken) * gain > CHI_SQUARE else 0.0
