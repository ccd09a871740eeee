"""A Gaussian belief about a user's hidden taste, as graph builders."""

from typing import NamedTuple

import numpy as np

from lird_tf.nets.graph import Tensor, floats, tf
from lird_tf.simulator.response import TASTE, Logits, ResponseModel, any_before

LONGEST_STEP = 1.5  # Newton's steps overshoot on a steep sigmoid.


class Belief(NamedTuple):
    mean: Tensor  # [B, Z]
    covariance: Tensor  # [B, Z, Z]


EXAMPLE_BELIEF = Belief(floats(TASTE), floats(TASTE, TASTE))


def prior(model: ResponseModel, mean: Tensor) -> Belief:
    return Belief(mean, tf.eye(TASTE, batch_shape=tf.shape(mean)[:1]) * tf.square(model.params["spread"]))


def project(belief: Belief, tastes: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation [B, n] of the appeal that items [B, n, Z] owe to taste."""
    variance = tf.reduce_sum((tastes @ belief.covariance) * tastes, 2)
    return (tastes @ belief.mean[:, :, None])[:, :, 0], tf.sqrt(tf.nn.relu(variance) + 1e-4)


def softening(deviation: Tensor) -> Tensor:
    """E σ(x) ≈ σ(softening · mean) for a Gaussian x."""
    return tf.rsqrt(1 + np.pi / 8 * tf.square(deviation))


def posterior(
    model: ResponseModel, logits: Logits, levels: Tensor, before: Belief, guess: Belief, steps: int
) -> Belief:
    """Variational Newton steps from a guess, for one list of each user or for T of them, as [B·T, K]."""
    count, precision = tf.shape(guess.mean)[0], tf.linalg.inv(before.covariance)
    tastes, noticed = tf.reshape(logits.taste, [count, -1, TASTE]), model.noticed(logits, any_before(levels > 0))
    for _ in range(steps):
        by_taste, deviation = (tf.reshape(part, [-1, model.list_len]) for part in project(guess, tastes))
        appeal = model.appeal(logits, by_taste)
        liking = tf.sigmoid(tf.stack([appeal - deviation, appeal + deviation]))
        # The slope of the log likelihood on both sides of the mean. Their difference is its curvature.
        if_skipped = -noticed * liking / (1 - noticed * liking + 1e-6)
        low, high = tf.unstack((1 - liking) * tf.where_v2(levels > 0, 1.0, if_skipped))
        slope, curvature = (
            tf.reshape(part, [count, -1, 1]) for part in ((low + high) / 2, tf.abs(low - high) / (2 * deviation))
        )
        covariance = tf.linalg.inv(precision + tf.matmul(tastes * curvature, tastes, transpose_a=True))
        gradient = tf.matmul(tastes, slope, transpose_a=True) - precision @ (guess.mean - before.mean)[:, :, None]
        step = (covariance @ gradient)[:, :, 0]
        guess = Belief(
            guess.mean + step / tf.maximum(tf.norm(step, axis=1, keepdims=True) / LONGEST_STEP, 1), covariance
        )
    return guess


def drifted(model: ResponseModel, belief: Belief) -> Belief:
    """One list later, a share `drift` of the variance in taste is new."""
    drift = model.params["drift"]
    fresh = drift * tf.linalg.diag(tf.square(model.params["spread"]))
    return Belief(tf.sqrt(1 - drift) * belief.mean, (1 - drift) * belief.covariance + fresh)


def sample(belief: Belief, normal: Tensor) -> Tensor:
    """Turns standard normal draws [B, Z] into tastes."""
    return belief.mean + (tf.linalg.cholesky(belief.covariance + 1e-6 * tf.eye(TASTE)) @ normal[:, :, None])[:, :, 0]
