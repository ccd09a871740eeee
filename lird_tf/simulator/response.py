"""The learned response model, as graph builders.

    P(positive at position k) = attention × σ(appeal)

Appeal is the item against the user's taste, against the newest positives, and the user's past with that very item.
Attention falls with the position, with similar items in the list, and with fatigue from many similar positives.
Taste is hidden. A Gaussian belief about it follows the session, and each skip and positive updates that belief.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from lird_tf.data.state import LONG_AGO, RECENT, UNSEEN, State
from lird_tf.nets.graph import Params, Tensor, present, tf
from lird_tf.nets.rows import count_in
from lird_tf.records import Arrays

TASTE = 16  # T, the numbers in a user's taste.
KIND = 24  # Learned kinds of item. Each item belongs to them by shares that add up to 1.
PAST = 128  # The positives that the model looks back on.
HABITS = 4  # The numbers from `habits`.


class Belief(NamedTuple):
    mean: Tensor  # [B, T]
    covariance: Tensor  # [B, T, T]


class Moment(NamedTuple):
    """What the model reads of a state, with the items that it is asked about."""

    recent: Tensor  # [B, RECENT]
    ages: Tensor  # [B, RECENT]
    items: Tensor  # [B, K]
    habits: Tensor  # [B, K, HABITS]


class Terms(NamedTuple):
    """The parts of a response that do not depend on the user's taste."""

    taste: Tensor  # [B, K, T]
    offset: Tensor  # [B, K]
    attention: Tensor  # [B, K]
    grades: Tensor  # [B, K, L − 1] the chance of each positive level, given a positive.


def habits(state: State, items: Tensor) -> Tensor:
    """How often each item was taken, lately and at all, and skipped, lately and at all. Shape [B, K, HABITS]."""
    spans = (state.history[:, :4], state.history[:, :PAST], state.skips[:, :8], state.skips)
    return tf.log1p(tf.stack(count_in(items, spans), 2))


def moment(state: State, items: Tensor) -> Moment:
    recent = tf.ensure_shape(state.history[:, :RECENT], [None, RECENT])
    return Moment(recent, state.ages, items, habits(state, items))


def likeness(these: Tensor, those: Tensor) -> Tensor:
    """How far items of these kinds [B, n, KIND] stand in for items of those [B, m, KIND]: from 0 to 1, [B, n, m]."""
    return tf.matmul(these, those, transpose_b=True)


def freshness(params: Params, recent: Tensor, ages: Tensor) -> Tensor:
    """How much each recent positive still counts toward fatigue, by its rank and its age. Shape [B, RECENT]."""
    return present(recent) * tf.sigmoid(params["by_rank"]) * tf.gather(tf.sigmoid(params["by_age"]), ages)


def engagement(params: Params, recent: Tensor, ages: Tensor) -> Tensor:
    """Too many alike positives tire a user, who then needs some lists to recover. Shape [B]."""
    kinds, idle = tf.gather(params["kind"], recent), ages[:, 0]
    ages_then = tf.where_v2(ages < LONG_AGO, ages - idle[:, None], LONG_AGO)
    loads = tf.reduce_sum(likeness(kinds[:, :6], kinds) * freshness(params, recent, ages_then)[:, None], 2)
    tired = tf.sigmoid(tf.exp(params["fatigue"][0]) * (tf.reduce_max(loads, 1) - 4 * params["fatigue"][1]))
    return 1 - tired * tf.gather(tf.sigmoid(params["recovery"]), idle)


def craving(params: Params, recent: Tensor) -> Tensor:
    """The passing taste that the newest positives leave: after bread, milk. Shape [B, T]."""
    return tf.reduce_sum(tf.gather(params["leads_to"], recent) * params["lead_by_rank"][:, None], 1)


def appeal(params: Params, now: Moment) -> tuple[Tensor, Tensor]:
    """Returns the items' taste vectors [B, K, T] and the rest of their appeal [B, K]."""
    taste = tf.gather(params["taste"], now.items)
    offset = tf.gather(params["bias"], now.items) + tf.reduce_sum(taste * craving(params, now.recent)[:, None], 2)
    return taste, offset + tf.reduce_sum(now.habits * params["habit"], 2)


def grades(params: Params, now: Moment) -> Tensor:
    return tf.nn.softmax(tf.gather(params["grade"], now.items) + tf.tensordot(now.habits, params["grade_habit"], 1))


def terms(params: Params, now: Moment) -> Terms:
    positions = tf.range(tf.shape(now.items)[1])
    kinds, shown = tf.gather(params["kind"], now.items), present(now.items)
    rivals = tf.reduce_sum(likeness(kinds, kinds) * shown[:, None] * (1 - tf.eye(tf.size(positions))), 2)
    fresh = freshness(params, now.recent, now.ages)
    load = tf.reduce_sum(likeness(kinds, tf.gather(params["kind"], now.recent)) * fresh[:, None], 2)
    rivalry, satiety = tf.unstack(tf.abs(params["crowding"]))
    attention = (
        tf.gather(tf.sigmoid(params["position"]), positions)
        * tf.exp(-rivalry * tf.log1p(rivals) - satiety * tf.square(load / 16))
        * engagement(params, now.recent, now.ages)[:, None]
    )
    return Terms(*appeal(params, now), attention * shown, grades(params, now))


def spread(belief: Belief, taste: Tensor) -> Tensor:
    """The variance of each item's appeal under the belief. Shape [B, K]."""
    return tf.maximum(tf.reduce_sum((taste @ belief.covariance) * taste, 2), 0)


def softening(variance: Tensor) -> Tensor:
    """E σ(x) ≈ σ(softening · mean) for a Gaussian x."""
    return tf.rsqrt(1 + np.pi / 8 * variance)


def liking(belief: Belief, taste: Tensor, offset: Tensor, variance: Tensor) -> Tensor:
    """The chance that a user who notices an item takes it. Shape [B, K]."""
    return tf.sigmoid(softening(variance) * (tf.reduce_sum(taste * belief.mean[:, None], 2) + offset))


def chances(belief: Belief, given: Terms) -> Tensor:
    """The chance of each level at each position. Shape [B, K, L]."""
    positive = (given.attention * liking(belief, given.taste, given.offset, spread(belief, given.taste)))[:, :, None]
    return tf.concat([1 - positive, positive * given.grades], 2)


def update(belief: Belief, given: Terms, levels: Tensor) -> Belief:
    """Assumed-density filtering, position by position. A skip of an item that was hardly noticed says little."""

    def hear(belief: Belief, position: tuple[Tensor, ...]) -> Belief:
        taste, offset, attention, level = position
        direction = tf.reduce_sum(belief.covariance * taste[:, None], 2)
        scale = softening(tf.maximum(tf.reduce_sum(direction * taste, 1), 0))
        liked = tf.sigmoid(scale * (tf.reduce_sum(belief.mean * taste, 1) + offset))
        skip_slope = -attention * liked / tf.maximum(1 - attention * liked, 1e-6)
        # The first derivative, and minus the second, of the log chance of what happened, by the mean appeal.
        slope = scale * (1 - liked) * tf.where_v2(level > 0, 1.0, skip_slope) * tf.cast(level > UNSEEN, tf.float32)
        bend = slope * (slope - scale * (1 - 2 * liked))
        shrink = (bend[:, None] * direction)[:, :, None] @ direction[:, None]
        return Belief(belief.mean + slope[:, None] * direction, belief.covariance - shrink)

    by_position = (tf.transpose(given.taste, [1, 0, 2]), *map(tf.transpose, (given.offset, given.attention, levels)))
    if levels.shape[1] is None:
        return tf.foldl(hear, by_position, belief, back_prop=False)
    return reduce(hear, zip(*map(tf.unstack, by_position), strict=True), belief)  # A third of the loop's ops.


def prior(arrays: Arrays, count: int) -> Belief:
    """What is believed of users who have done nothing yet."""
    return Belief(*(np.repeat(arrays[f"prior_{name}"][None], count, 0) for name in Belief._fields))
