"""The layers through which the default actor and critic read a session, and give a weight to every topic."""

from typing import NamedTuple

import numpy as np

from lird_tf.nets.graph import Params, Tensor, tf
from lird_tf.nets.layers import dense, init_dense
from lird_tf.records import Arrays

UNITS, TOPIC_UNITS = 64, 32
TOPIC_GAIN = 3.0  # A click can cost or open several lists, so a weight on topics must grow faster than the others.


class Layout(NamedTuple):
    """How a context ends with columns for each topic, and a weight vector with columns for each topic."""

    history: int = 0  # The first columns of a context, which the supervised start reads.
    supervised: int = 0  # The first columns of a weight vector, which it gives.
    topics: int = 0
    topic_inputs: int = 0
    topic_outputs: int = 0


NO_TOPICS = Layout()


def init_head(rng: np.random.Generator, layout: Layout, inputs: int, list_len: int, width: int) -> Arrays:
    """`inputs` counts the recurrent state and the context. All weight vectors start as 0."""
    inputs += (TOPIC_UNITS if layout.topics else 0) - layout.topics * layout.topic_inputs
    width -= layout.topics * layout.topic_outputs
    arrays = init_dense(rng, "session0", inputs, UNITS) | init_dense(rng, "session1", UNITS, UNITS)
    arrays |= init_dense(rng, "on_items", UNITS, width, gain=0) | {"slot_scale": np.ones((list_len, width))}
    if layout.topics:
        arrays |= init_dense(rng, "topic0", layout.topic_inputs, TOPIC_UNITS)
        arrays |= init_dense(rng, "topic1", TOPIC_UNITS, TOPIC_UNITS) | {
            "identity": np.zeros((layout.topics, TOPIC_UNITS))
        }
        arrays |= init_dense(rng, "to_topics", UNITS, TOPIC_UNITS, gain=0.5)
        arrays |= init_dense(rng, "on_topics", TOPIC_UNITS, layout.topic_outputs, gain=0)
    return arrays


def head(params: Params, layout: Layout, recurrent: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the last hidden layer [B, UNITS], and K weight vectors [B, K·W], which share their part on topics.

    The same layers read every topic, so what is learned of one holds for all.
    """
    inputs, (list_len, width) = [recurrent], params["slot_scale"].shape
    if layout.topics:
        context, topics = tf.split(context, [-1, layout.topics * layout.topic_inputs], 1)
        topics = dense(params, "topic0", tf.reshape(topics, [-1, layout.topic_inputs]))
        topics = tf.nn.relu(tf.reshape(topics, [-1, layout.topics, TOPIC_UNITS]) + params["identity"])
        inputs.append(tf.reduce_max(topics, 1))
    hidden = tf.nn.relu(dense(params, "session0", tf.concat(inputs if context is None else [*inputs, context], 1)))
    hidden = tf.nn.relu(dense(params, "session1", hidden))
    weights = dense(params, "on_items", hidden)[:, None] * params["slot_scale"]
    if layout.topics:
        topics = tf.reshape(dense(params, "topic1", tf.reshape(topics, [-1, TOPIC_UNITS])), tf.shape(topics))
        topics = tf.reshape(tf.nn.relu(topics + dense(params, "to_topics", hidden)[:, None]), [-1, TOPIC_UNITS])
        on_topics = tf.reshape(dense(params, "on_topics", topics), [-1, 1, layout.topics * layout.topic_outputs])
        weights = tf.concat([weights, tf.tile(TOPIC_GAIN * on_topics, [1, list_len, 1])], 2)
    return hidden, tf.reshape(weights, [-1, list_len * (width + layout.topics * layout.topic_outputs)])
