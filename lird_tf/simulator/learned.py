"""The learned simulator: user models that answer by their mean, pay by their minimum and leave by their maximum."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lird_tf import records
from lird_tf.data.dataset import Dataset
from lird_tf.data.state import EXAMPLE_STATE, RECENT, UNSEEN, State, resize
from lird_tf.nets.graph import Frozen, Function, Tensor, floats, ints, new_session, tf
from lird_tf.randomness import Rng, generator
from lird_tf.records import Arrays
from lird_tf.simulator import fitting, taste
from lird_tf.simulator.filtering import Forecast, Forecaster
from lird_tf.simulator.response import TASTE, ResponseModel, Traces, any_before, habits
from lird_tf.simulator.simulator import Response, list_reward
from lird_tf.simulator.taste import EXAMPLE_BELIEF, Belief

NEWTON_CALLS = 4  # Of three steps each, for the taste of a whole logged session.


class User(NamedTuple):
    """What one member knows of B simulated users."""

    traces: Traces
    taste: Tensor  # [B, Z]


class LearnedModel:
    """A simulated user has a taste drawn from what the logged session of a real one says of it.

    The policy does not know this taste, so it has to find it, as it must with real users. A click reveals the taste
    and does not change it.
    """

    def __init__(self, members: list[Arrays], data: Dataset) -> None:
        self._data, sess, lists = data, new_session(), ints(data.config.list_len)
        self._models = models = [ResponseModel(Frozen(sess, "member", member).params) for member in members]
        self._forecasters = [Forecaster(sess, model, data.shown, data.sessions) for model in models]
        self._batcher, beliefs = fitting.Batcher(sess, data), [EXAMPLE_BELIEF] * len(models)
        self._infer = Function(sess, "infer", self._build_infer, fitting.example_batch(lists.shape[1]), beliefs)
        self._begin = Function(sess, "begin", self._build_begin, ints(RECENT), beliefs, floats(TASTE))
        users = [User(model.example_traces, floats(TASTE)) for model in models]
        draws = (floats(2, lists.shape[1]), floats(TASTE))
        self._respond = Function(sess, "respond", self._build_respond, users, EXAMPLE_STATE, lists, *draws)
        sess.graph.finalize()

    def _build_infer(self, batch: fitting.Batch, guesses: list[Belief]) -> list[Belief]:
        beliefs = []
        for model, guess in zip(self._models, guesses, strict=True):
            prior, _, logits, levels = fitting.read_sessions(model, batch)
            beliefs.append(taste.posterior(model, logits, levels, prior, guess, 3))
        return beliefs

    def _build_begin(self, history: Tensor, beliefs: list[Belief], normal: Tensor) -> list[User]:
        pairs = zip(self._models, beliefs, strict=True)
        return [User(model.begin(history)[0], taste.sample(belief, normal)) for model, belief in pairs]

    def _build_respond(
        self, users: list[User], state: State, items: Tensor, uniform: Tensor, normal: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, list[User]]:
        """The levels, each member's expected rewards [members, B, K] and probability of leaving, and the users."""
        counts, answers = habits(state, items), []
        for model, user in zip(self._models, users, strict=True):
            logits = model.in_list(model.effects(user.traces), items, counts)
            liking = tf.sigmoid(model.appeal(logits, tf.reduce_sum(logits.taste * user.taste[:, None], 2)))
            answers.append((*model.probabilities(logits, liking), logits.grades))
        first, further, positive, grades = map(tf.stack, zip(*answers, strict=True))
        rewards = positive * tf.reduce_sum(grades * self._data.config.reward_values[1:], 3)
        first, further, grades = (tf.reduce_mean(part, 0) for part in (first, further, grades))
        taken = uniform[:, 0] < tf.where_v2(any_before(uniform[:, 0] < first) > 0, further, first)
        grade = tf.count_nonzero(tf.cumsum(grades, 2, exclusive=True) <= uniform[:, 1, :, None], 2, dtype=tf.int32)
        levels = tf.where_v2(items > 0, grade * tf.cast(taken, tf.int32), UNSEEN)
        later = []
        for model, user in zip(self._models, users, strict=True):
            drift, spread = model.params["drift"], model.params["spread"]
            drifted = tf.sqrt(1 - drift) * user.taste + tf.sqrt(drift) * spread * normal
            later.append(User(model.advance(user.traces, items, levels), drifted))
        leaving = [model.effects(user.traces).leaving for model, user in zip(self._models, later, strict=True)]
        return levels, rewards, tf.sigmoid(tf.stack(leaving)), later

    def forecast(self, lists: np.ndarray) -> Forecast:
        """The members' mean, for logged lists that rise."""
        return records.apply(lambda *own: np.mean(own, 0), *(forecast(lists) for forecast in self._forecasters))

    def predict(self, lists: np.ndarray) -> np.ndarray:
        return self.forecast(lists).positive

    def begin(self, starts: np.ndarray) -> list[User]:
        timeline, sessions = self._data.shown, records.take(self._data.sessions, self._data.sessions.of(starts))
        batch = self._batcher(sessions, self._batcher.habits(sessions), fitting.offsets_of(sessions))
        beliefs = [Belief(np.zeros((len(starts), TASTE)), np.tile(np.eye(TASTE) / 4, (len(starts), 1, 1)))]
        beliefs *= len(self._models)
        for _ in range(NEWTON_CALLS):
            beliefs = self._infer(batch, beliefs)
        normal = [generator(self._data.config.seed, "taste", start).standard_normal(TASTE) for start in starts.tolist()]
        return self._begin(
            resize(timeline.history(timeline.lists.start[starts], RECENT), RECENT), beliefs, np.array(normal)
        )

    def respond(self, hidden: list[User], state: State, items: np.ndarray, rng: Rng) -> tuple[Response, list[User]]:
        """The reward is the least that any member expects, which has less noise than the drawn feedback."""
        count, list_len = items.shape
        feedback, drift, stay = np.split(rng.random((count, 2 * list_len + TASTE + 1)), [2 * list_len, -1], 1)
        draws = feedback.reshape(count, 2, list_len), ndtri(drift.clip(1e-9))
        levels, rewards, leaving, later = self._respond(hidden, state, items, *draws)
        reward, hazard = list_reward(rewards, self._data.config.sigma).min(0), leaving.max(0)
        hazard *= self._data.sessions.left.any()
        return Response(levels, reward, stay[:, 0] < hazard, hazard=hazard), later
