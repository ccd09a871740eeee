"""The session features of format 1: a Gaussian belief about the user's taste, under one learned response model."""

from typing import NamedTuple

import numpy as np

from lird_tf.data.state import LONG_AGO, RECENT, UNSEEN, State
from lird_tf.nets.graph import Params, Tensor, floats, present, tf
from lird_tf.nets.rows import count_in

TASTE = 16
SIGNALS = 8  # Recent skips, liked, near, and five more.
SLATE = 5


class Belief(NamedTuple):
    mean: Tensor  # [B, T]
    covariance: Tensor  # [B, T, T]


class Guide:
    example_memory = Belief(floats(TASTE), floats(TASTE, TASTE))

    def __init__(self, params: Params, worths: np.ndarray) -> None:
        self._params, self._worths, self.noticed = params, worths, tf.sigmoid(params["position"])

    def of(self, name: str, items: Tensor) -> Tensor:
        return tf.gather(self._params[name], items)

    def begin(self, state: State) -> Belief:
        count, recent = tf.shape(state.history)[0], _recent(state)
        prior = Belief(
            tf.tile(self._params["prior_mean"][None], [count, 1]),
            tf.tile(self._params["prior_covariance"][None], [count, 1, 1]),
        )
        levels = tf.where_v2(recent > 0, 1, UNSEEN)
        return _update(prior, self.of("taste", recent), self.of("bias", recent), present(recent), levels)

    def observe(self, belief: Belief, state: State, items: Tensor, levels: Tensor) -> Belief:
        kinds, shown, recent = self.of("kind", items), present(items), _recent(state)
        rivals = tf.reduce_sum(likeness(kinds, kinds) * shown[:, None] * (1 - tf.eye(items.shape[1])), 2)
        load = tf.reduce_sum(likeness(kinds, self.of("kind", recent)) * self._fresh(recent, state.ages)[:, None], 2)
        rivalry, satiety = tf.unstack(tf.abs(self._params["crowding"]))
        attention = self.noticed * tf.exp(-rivalry * tf.log1p(rivals) - satiety * tf.square(load / 16))
        attention *= self._engagement(state)[:, None]
        taste, offset = self._appeal(state, items, _habits(state, items))
        return _update(belief, taste, offset, attention * shown, tf.where_v2(items > 0, levels, UNSEEN))

    def retrieval_score(self, belief: Belief, state: State, pool: Tensor) -> Tensor:
        taste = belief.mean + self._interest(state)
        appeal = tf.matmul(taste[:, None], self.of("taste", pool), transpose_b=True)[:, 0]
        liked = tf.sigmoid((appeal + self.of("bias", pool)) / 4)
        return 12.0 * (liked / (tf.reduce_max(liked, 1, keepdims=True) + 1e-9))

    def read(self, belief: Belief, state: State, items: Tensor) -> tuple[Tensor, Tensor]:
        """The signals [B, C, SIGNALS] of the candidates, and the session's context."""
        habits, recent, kinds = _habits(state, items), _recent(state), self.of("kind", items)
        taste, offset = self._appeal(state, items, habits)
        softening = _softening(tf.reduce_sum((taste @ belief.covariance) * taste, 2))
        liked = tf.sigmoid(softening * (tf.reduce_sum(taste * belief.mean[:, None], 2) + offset)) * present(items)
        grades = tf.nn.softmax(self.of("grade", items) + tf.tensordot(habits, self._params["grade_habit"], 1))
        fresh = self._fresh(recent, tf.minimum(state.ages + 1, LONG_AGO))
        weights = tf.stack([fresh * tf.sigmoid(5.5 - tf.range(RECENT, dtype=tf.float32)), fresh], 2) / 3
        near, load = tf.unstack(likeness(kinds, self.of("kind", recent)) @ weights, axis=2)
        signals = [
            habits[:, :, -1], liked, near, liked * tf.reduce_sum(grades * self._worths, 2),
            4 * liked * (1 - liked) * (1 - softening), liked * near, liked * load, liked * near * near,
        ]  # fmt: skip
        mass, best = tf.reduce_sum(liked, 1) + 1e-3, tf.nn.top_k(liked, min(16, liked.shape[1])).values
        doubt = tf.linalg.trace(belief.covariance) / tf.linalg.trace(self._params["prior_covariance"])
        summary = [
            self._engagement(state), tf.log(doubt + 1e-3) / 2, tf.log1p(mass) / 3,
            tf.norm(tf.reduce_sum(liked[:, :, None] * kinds, 1), axis=1) / mass, best[:, 0], tf.reduce_mean(best, 1),
            tf.reduce_sum(fresh, 1) / 6, tf.reduce_sum(liked * load, 1) / mass, tf.reduce_max(load, 1),
            tf.reduce_max(near, 1), tf.reduce_max(liked * tf.exp(-3 * near), 1),
        ]  # fmt: skip
        return tf.stack(signals, 2), tf.concat([tf.stack(summary, 1), tf.one_hot(state.ages[:, 0], LONG_AGO + 1)], 1)

    def _fresh(self, recent: Tensor, ages: Tensor) -> Tensor:
        by_rank, by_age = (tf.sigmoid(self._params[name]) for name in ("by_rank", "by_age"))
        return present(recent) * by_rank * tf.gather(by_age, ages)

    def _engagement(self, state: State) -> Tensor:
        recent, idle, fatigue = _recent(state), state.ages[:, 0], self._params["fatigue"]
        kinds, then = self.of("kind", recent), tf.where_v2(state.ages < LONG_AGO, state.ages - idle[:, None], LONG_AGO)
        loads = tf.reduce_sum(likeness(kinds[:, :6], kinds) * self._fresh(recent, then)[:, None], 2)
        tired = tf.sigmoid(tf.exp(fatigue[0]) * (tf.reduce_max(loads, 1) - 4 * fatigue[1]))
        return 1 - tired * tf.gather(tf.sigmoid(self._params["recovery"]), idle)

    def _interest(self, state: State) -> Tensor:
        return tf.reduce_sum(self.of("leads_to", _recent(state)) * self._params["lead_by_rank"][:, None], 1)

    def _appeal(self, state: State, items: Tensor, habits: Tensor) -> tuple[Tensor, Tensor]:
        taste = self.of("taste", items)
        offset = self.of("bias", items) + tf.reduce_sum(taste * self._interest(state)[:, None], 2)
        return taste, offset + tf.reduce_sum(habits * self._params["habit"], 2)


def likeness(these: Tensor, those: Tensor) -> Tensor:
    return tf.matmul(these, those, transpose_b=True)


def slate_features(liked: Tensor, near: Tensor, crowd: Tensor) -> list[Tensor]:
    rivalry, sated = liked * crowd, tf.sigmoid(8 * (near + crowd / 3 - 1))
    return [rivalry / 2, rivalry * crowd / 6, rivalry * near, liked * tf.tanh(2 * crowd), liked * sated]


def _recent(state: State) -> Tensor:
    return tf.ensure_shape(state.history[:, :RECENT], [None, RECENT])


def _habits(state: State, items: Tensor) -> Tensor:
    counts = count_in(items, (state.history[:, :4], state.history[:, :128], state.skips[:, :8], state.skips))
    return tf.log1p(tf.stack(counts, 2))


def _softening(variance: Tensor) -> Tensor:
    return tf.rsqrt(1 + np.pi / 8 * tf.maximum(variance, 0))


def _update(belief: Belief, *positions: Tensor) -> Belief:
    """Assumed-density filtering. The positions are taste [B, K, T], and offset, attention and level [B, K]."""
    mean, covariance = belief
    for taste, offset, attention, level in zip(*(tf.unstack(one, axis=1) for one in positions), strict=True):
        direction = tf.reduce_sum(covariance * taste[:, None], 2)
        scale = _softening(tf.reduce_sum(direction * taste, 1))
        liked = tf.sigmoid(scale * (tf.reduce_sum(mean * taste, 1) + offset))
        if_skipped = -attention * liked / tf.maximum(1 - attention * liked, 1e-6)
        slope = scale * (1 - liked) * tf.where_v2(level > 0, 1.0, if_skipped) * tf.cast(level > UNSEEN, tf.float32)
        bend = slope * (slope - scale * (1 - 2 * liked))
        mean += slope[:, None] * direction
        covariance -= (bend[:, None] * direction)[:, :, None] @ direction[:, None]
    return Belief(mean, covariance)
