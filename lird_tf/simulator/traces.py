"""Traces: a linear memory of a quantity over a session's lists. It keeps the last few values, and fading sums.

The memory is linear, so a whole logged session is one matrix product, while a live one moves a step at a time.
"""

import numpy as np

from lird_tf.nets.graph import Tensor, tf

LAGS = 6
DECAYS = (0.75, 0.93, 1.0)  # Half-lives of about 2 and 10 lists, and the plain sum.
SPANS = LAGS + len(DECAYS)  # M, the numbers in a trace.
SHORT = LAGS + 1  # The spans that forget within a few lists.

_SHIFT = np.diag(np.r_[np.zeros(LAGS), DECAYS]) + np.eye(SPANS, k=1) * (np.arange(SPANS) < LAGS)
# Each sum is scaled so that noise moves it about as much as it moves a single value.
_ENTRY = np.r_[1, np.zeros(LAGS - 1), np.sqrt(np.maximum(1 - np.array(DECAYS), 0.003))]


def fading(count: int) -> np.ndarray:
    """What a trace becomes over 0, 1, 2 and more empty lists. Shape [count, M, M]."""
    return np.stack([np.linalg.matrix_power(_SHIFT, steps) for steps in range(count)]).astype(np.float32)


def impulse(count: int) -> np.ndarray:
    """The trace of a single 1, after 0, 1, 2 and more further lists. Shape [count, M]."""
    return (_ENTRY @ fading(count)).astype(np.float32)


def step(traces: Tensor, values: Tensor) -> Tensor:
    """Traces [B, ..., M] after one more value [B, ...] of each."""
    both = tf.concat([tf.reshape(traces, [-1, SPANS]), tf.reshape(values, [-1, 1])], 1)
    return tf.reshape(both @ np.vstack([_SHIFT, _ENTRY]).astype(np.float32), [-1, *traces.shape[1:]])


def kernel(steps: Tensor, most: int) -> Tensor:
    """The matrix [M·T, T] that turns T values into the traces that stood before each of them."""
    since = tf.nn.relu(tf.range(steps)[:, None] - tf.range(steps))
    return tf.reshape(tf.gather(np.pad(impulse(most), ((1, 0), (0, 0))).T, since, axis=1), [-1, steps])
