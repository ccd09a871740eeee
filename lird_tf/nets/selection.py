"""Choosing a list. Training, evaluation and serving all come through here."""

from collections.abc import Callable

from lird_tf.nets.graph import Tensor, tf

REMOVED = -1e30


def select(scores: Tensor, allowed: Tensor, after: Callable[[int, Tensor], Tensor] | None = None) -> Tensor:
    """Each slot in turn takes its best column, which then leaves the item space.

    scores [B, K, C]; allowed [B, C], never true for column 0. `after(k, pick)` hears the pick of slot k − 1 and
    returns what to add to the scores of slot k. Returns columns [B, K]: 0 where nothing is left to take.
    """
    with tf.name_scope("select"):
        columns = tf.range(tf.shape(scores)[2])
        picks: list[Tensor] = []
        for slot, slot_scores in enumerate(tf.unstack(scores, axis=1)):
            if picks:
                allowed &= tf.not_equal(columns, picks[-1][:, None])
                if after:
                    slot_scores += after(slot, picks[-1])
            picks.append(tf.argmax(tf.where_v2(allowed, slot_scores, REMOVED), axis=1, output_type=tf.int32))
        return tf.stack(picks, axis=1)


def tally(rows: Tensor, weights: Tensor, item_rows: int) -> Tensor:
    """Sums the weights [B, n] by their item rows [B, n]. Returns [B, I]."""
    sums = tf.raw_ops.DenseBincount(input=rows, size=item_rows, weights=weights)
    return tf.ensure_shape(sums, [None, item_rows])


def lookup(values: Tensor, columns: Tensor) -> Tensor:
    """Takes the columns [B, n] of values [B, C, ...], row by row. Returns [B, n, ...]."""
    return tf.gather(values, columns, batch_dims=1)


def allowed_items(barred: Tensor, item_rows: int) -> Tensor:
    """Turns barred rows [B, any] into a mask [B, I] that also bars the padding row."""
    barred = tf.pad(barred, [[0, 0], [1, 0]])
    return tf.equal(tally(barred, tf.ones_like(barred, tf.float32), item_rows), 0)
