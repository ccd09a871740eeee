"""Noise that depends on the state alone, so that a policy can draw its lists and give the same one twice."""

import numpy as np

from lird_tf.data.state import RECENT, SKIPS, State
from lird_tf.nets.graph import Tensor, tf
from lird_tf.randomness import generator

PRIME = 8191


def gumbel(state: State, items: Tensor) -> Tensor:
    """Standard Gumbel noise for items [B or 1, n]. The top K of scores plus this are a draw by exp(score)."""
    rng = generator(0, "gumbel")
    recent = tf.cast(tf.concat([state.history[:, :RECENT], state.skips], 1), tf.int64)
    offset, stride = (
        tf.reduce_sum(recent * factors, 1)[:, None] for factors in rng.integers(PRIME, size=(2, RECENT + SKIPS))
    )
    places = (offset + (1 + stride % (PRIME - 1)) * tf.cast(items, tf.int64)) % PRIME
    return tf.gather(rng.gumbel(size=PRIME).astype(np.float32), places)
