"""The array operations with which `data.state` moves sessions on inside a graph."""

from lird_tf.data.state import HISTORY, RECENT, Ops
from lird_tf.nets.graph import Tensor, tf
from lird_tf.nets.rows import lookup


def _count(chosen: Tensor) -> Tensor:
    return tf.count_nonzero(chosen, 1, dtype=tf.int32)


def _push(old: Tensor, new: Tensor, chosen: Tensor) -> Tensor:
    front = lookup(new, tf.argsort(tf.cast(~chosen, tf.int32), stable=True))
    count, width = _count(chosen)[:, None], tf.shape(new)[1]
    columns = tf.range(width + tf.shape(old)[1])
    source = tf.where_v2(columns < count, columns, columns - count + width)
    return lookup(tf.concat([front, old, tf.zeros_like(new)], 1), source)


def _fit_history(history: Tensor) -> Tensor:
    width = tf.clip_by_value(tf.reduce_max(_count(history)), RECENT, HISTORY)
    return tf.pad(history, [[0, 0], [0, RECENT]])[:, :width]


IN_GRAPH = Ops(
    push=_push,
    fit_history=_fit_history,
    count=_count,
    fill=lambda batch, shape, value: tf.fill([tf.shape(batch)[0], *shape], value),
    concat=tf.concat,
    minimum=tf.minimum,
)
