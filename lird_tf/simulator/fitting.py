"""Fits user models to whole logged sessions, by variational inference over users' tastes and items' own parameters."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.data.dataset import TRAIN, VALIDATION, Dataset
from lird_tf.data.sessions import LoggedSessions, shown_in
from lird_tf.data.state import EXAMPLE_STATE, LONG_AGO, RECENT, UNSEEN, resize
from lird_tf.nets.graph import Frozen, Function, Params, Session, Tensor, floats, ints, new_session, tf, variables
from lird_tf.progress import steps
from lird_tf.randomness import generator
from lird_tf.records import Arrays
from lird_tf.simulator import parameters, taste
from lird_tf.simulator.accuracy import log_loss
from lird_tf.simulator.filtering import Forecaster
from lird_tf.simulator.response import HABITS, PAST, TASTE, Effects, Logits, ResponseModel, any_before, habits
from lird_tf.simulator.taste import EXAMPLE_BELIEF, Belief

BATCH = 1024  # Lists, in sessions of like length.
MOST_LISTS = 300_000
LONGEST = 200  # The lists of one session that are read.
LEARNING_RATE = 0.03
DRIFTS = (0.0, 0.02, 0.08, 0.25)  # Tried in turn on validation users, while each does better than the last.


class Batch(NamedTuple):
    """Whole sessions. Each ends with at least one empty list, before which the user may have left."""

    recent: Tensor  # [B, T, RECENT] the newest positives before each list.
    ages: Tensor  # [B, T, RECENT]
    items: Tensor  # [B, T, K]
    levels: Tensor  # [B, T, K]
    habits: Tensor  # [B, T, K, HABITS]
    left: Tensor  # [B, T] before this list: 1 or 0, or −1 where the log does not tell.


def example_batch(list_len: int) -> Batch:
    return Batch(
        ints(0, RECENT), ints(0, RECENT), ints(0, list_len), ints(0, list_len), floats(0, list_len, HABITS), ints(0)
    )


class Batcher:
    """Turns logged sessions into a Batch."""

    def __init__(self, sess: Session, data: Dataset) -> None:
        self._timeline = data.shown
        self._count = Function(sess, "habits", habits, EXAMPLE_STATE, ints(data.config.list_len))

    def habits(self, sessions: LoggedSessions) -> np.ndarray:
        """Of each list that is read, session after session."""
        lengths = np.minimum(sessions.length, LONGEST)
        numbers = np.repeat(sessions.first - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        lists = (records.take(self._timeline.lists, numbers[part]) for part in records.chunks(len(numbers), 1024))
        return np.concatenate([self._count(self._timeline.states(one.start, width=PAST), one.items) for one in lists])

    def __call__(self, sessions: LoggedSessions, counts: np.ndarray, offsets: np.ndarray) -> Batch:
        """Each session's habits start at its offset in `counts`."""
        numbers, inside = sessions.lists(LONGEST, beyond=1)
        step = np.arange(inside.shape[1])
        left = np.where(inside & (step > 0), 0, -1) + 2 * ((step == sessions.length[:, None]) & sessions.left[:, None])
        history = resize(self._timeline.history(self._timeline.lists.start[sessions.first], RECENT), RECENT)
        items, levels = shown_in(self._timeline, numbers, inside)
        return Batch(*_newest(history, items, levels), items, levels, counts[(offsets[:, None] + step) * inside], left)


def _newest(history: np.ndarray, items: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What `push_positives` gives, for all lists [B, T, K] at once."""
    (count, steps, list_len), taken = items.shape, levels > 0
    order = np.argsort(~taken.reshape(count, -1), 1, kind="stable")
    positives = np.hstack([history[:, ::-1], np.take_along_axis(items.reshape(count, -1), order, 1)])
    taken_in = np.hstack([0 * history + np.arange(-RECENT, 0), order // list_len])
    before = np.cumsum(taken.sum(2), 1) - taken.sum(2)
    at = np.arange(count)[:, None, None], before[:, :, None] + np.arange(RECENT)[::-1]
    return positives[at], np.minimum(np.arange(steps)[:, None] - 1 - taken_in[at], LONG_AGO)


def offsets_of(sessions: LoggedSessions) -> np.ndarray:
    lengths = np.minimum(sessions.length, LONGEST)
    return np.cumsum(lengths) - lengths


def read_sessions(model: ResponseModel, batch: Batch) -> tuple[Belief, Effects, Logits, Tensor]:
    """The prior on each session's taste and, for all its lists as [B·T, ...], the effects, logits and levels."""
    start, mean = model.begin(batch.recent[:, 0])
    effects = model.unroll(start, batch.items, batch.levels, batch.recent, batch.ages, LONGEST + 1)
    items, levels = (tf.reshape(part, [-1, model.list_len]) for part in (batch.items, batch.levels))
    logits = model.in_list(effects, items, tf.reshape(batch.habits, [-1, model.list_len, HABITS]))
    return taste.prior(model, mean), effects, logits, levels


def _misfit(model: ResponseModel, batch: Batch, guess: Belief, seed: Tensor) -> tuple[Tensor, Belief]:
    """The sessions' negative evidence lower bound, but for constants, and the belief about each taste."""
    prior, effects, logits, levels = read_sessions(model, batch)
    belief = records.apply(tf.stop_gradient, taste.posterior(model, logits, levels, prior, guess, 2))
    drawn = taste.sample(belief, tf.random.stateless_normal(tf.shape(belief.mean), [seed, 1]))
    by_taste = tf.reshape(logits.taste, [tf.shape(drawn)[0], -1, TASTE]) @ drawn[:, :, None]
    liking = tf.sigmoid(model.appeal(logits, tf.reshape(by_taste, [-1, model.list_len])))
    positive = model.noticed(logits, any_before(levels > 0)) * liking
    grade = tf.reduce_sum(logits.grades * tf.one_hot(levels - 1, logits.grades.shape[2]), 2)
    feedback = -tf.reduce_sum(tf.log(tf.where_v2(levels > 0, positive * grade, 1 - positive) + 1e-5))
    left = tf.cast(tf.reshape(batch.left, [-1]), tf.float32)
    leaving = tf.nn.sigmoid_cross_entropy_with_logits(labels=left, logits=effects.leaving)
    apart, spread = tf.square(belief.mean - prior.mean) + tf.linalg.diag_part(belief.covariance), model.params["spread"]
    divergence = tf.reduce_sum(apart / (2 * tf.square(spread)) + tf.log(spread))
    return feedback + tf.reduce_sum(tf.where_v2(left >= 0, leaving, 0.0)) + divergence, belief


class _Fit:
    """One graph, on which each model is fitted in a TensorFlow session of its own."""

    def __init__(self, sess: Session, data: Dataset, embeddings: np.ndarray) -> None:
        self._data, self._sessions = data, data.some_sessions(TRAIN, MOST_LISTS, LONGEST)
        self._lengths, self._batcher = np.minimum(self._sessions.length, LONGEST), Batcher(sess, data)
        self._habits, self._offsets = self._batcher.habits(self._sessions), offsets_of(self._sessions)
        lists = records.take(data.shown.lists, data.lists(TRAIN))
        self._items = parameters.item_features(embeddings, lists)
        self._counts = np.bincount(lists.levels[lists.levels > UNSEEN], minlength=len(data.config.reward_values)) + 0.01
        centre = parameters.session_centre(self._lengths, self._counts[1:].sum() / len(lists.start))
        self._frozen = Frozen(sess, "items", self._items)
        self._learned = variables("model", self._initial(""))

        def model(learned: Params, own: Tensor, rows: Tensor) -> Params:
            return parameters.model_params(learned, own, self._frozen.params, rows, centre)

        def update(rows: Tensor, batch: Batch, guess: Belief, seed: Tensor, progress: Tensor) -> Belief:
            learned = {name: variable.read_value() for name, variable in self._learned.items()}
            deviation = tf.exp(learned["own_log_deviation"])
            own = learned["own_mean"] + deviation * tf.random.stateless_normal(deviation.shape, [seed, 0])
            misfit, belief = _misfit(ResponseModel(model(learned, own, rows)), batch, guess, seed)
            share = tf.count_nonzero(batch.items[:, :, 0], dtype=tf.float32) / float(self._lengths.sum())
            # At first the prior stays wide, or it would close on effects before they are found.
            loss = (misfit + share * parameters.penalty(learned, tf.maximum(0.1 - progress / 5, 1e-4))) / BATCH
            # Adam's dense step is one op, and its sparse step is many.
            gradients = map(tf.convert_to_tensor, tf.gradients(loss, list(learned.values())))
            rate = LEARNING_RATE * tf.minimum(tf.minimum(40 * progress, 1.0), 2 * (1 - progress))
            adam = tf.train.AdamOptimizer(rate, beta2=0.99)
            with tf.control_dependencies([adam.apply_gradients(zip(gradients, self._learned.values(), strict=True))]):
                return records.apply(tf.identity, belief)

        examples = (ints(), example_batch(data.config.list_len), EXAMPLE_BELIEF, np.int32(0), np.float32(0))
        self._update = Function(sess, "update", update, *examples)
        self._result = model(self._learned, self._learned["own_mean"], tf.range(data.item_rows))
        self._start, self._graph = tf.global_variables_initializer(), sess.graph

    def _initial(self, name: str) -> Arrays:
        config, leaving = self._data.config, self._sessions.left.sum() / self._sessions.length.sum()
        return parameters.initial(self._items, self._counts, config.list_len, leaving, generator(config.seed, name))

    def _batches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        while True:
            order = np.argsort(np.log(self._lengths + 2) + rng.normal(0, 0.15, len(self._lengths)))
            groups = np.split(order, np.flatnonzero(np.diff(np.cumsum(self._lengths[order] + 1) // BATCH)) + 1)
            yield from (groups[at] for at in rng.permutation(len(groups)))

    def __call__(self, name: str, title: str) -> Arrays:
        total, rng = self._data.config.simulator_steps, generator(self._data.config.seed, f"{name} batches")
        count = len(self._lengths)
        beliefs = Belief(np.zeros((count, TASTE), np.float32), np.tile(np.eye(TASTE, dtype=np.float32), (count, 1, 1)))
        with new_session(self._graph) as sess:
            self._frozen.load(self._items, sess)
            initial, update = self._initial(name), self._update.on(sess)
            sess.run(self._start, {one.initializer.inputs[1]: initial[key] for key, one in self._learned.items()})
            for step, some in zip(steps(title, total) if title else range(total), self._batches(rng), strict=False):
                batch = self._batcher(records.take(self._sessions, some), self._habits, self._offsets[some])
                # A step works on the items of its batch alone, however large the catalogue is.
                rows = np.union1d(batch.recent[:, 0], batch.items)
                batch = batch._replace(recent=rows.searchsorted(batch.recent), items=rows.searchsorted(batch.items))
                guess = records.take(beliefs, some)
                beliefs.mean[some], beliefs.covariance[some] = update(
                    rows, batch, guess, rng.integers(2**31), (step + 0.5) / total
                )
            return {key: np.asarray(value) for key, value in sess.run(self._result).items()}


def fit_models(data: Dataset, embeddings: np.ndarray, names: list[str], title: str) -> dict[str, Arrays]:
    """One model for each name, which keys its start and its batches. They share no parameter."""
    with new_session() as sess, ThreadPoolExecutor(min(len(names), os.cpu_count() or 1)) as threads:
        fit = _Fit(sess, data, embeddings)
        others = threads.map(fit, names[1:], [""] * len(names))
        models = dict(zip(names, [fit(names[0], title), *others], strict=True))
    drift = _best_drift(data, models[names[0]]) if data.log.has_impressions else 0.0
    return {name: model | {"drift": np.array(drift, np.float32)} for name, model in models.items()}


def _best_drift(data: Dataset, model: Arrays) -> float:
    """Fitting holds a taste still for a session, so how fast it drifts is found afterwards."""
    numbers, inside = data.some_sessions(VALIDATION, 8000, LONGEST).lists(LONGEST)
    lists = numbers[inside]
    levels, best, lowest = data.shown.lists.levels[lists], 0.0, np.inf
    with new_session() as sess:
        frozen = Frozen(sess, "model", model)
        forecast = Forecaster(sess, ResponseModel(frozen.params), data.shown, data.sessions)
        for drift in DRIFTS:
            frozen.load({"drift": np.array(drift, np.float32)})
            if (loss := log_loss(forecast(lists).positive[levels > UNSEEN], levels[levels > UNSEEN] > 0)) >= lowest:
                break
            best, lowest = drift, loss
    return best
