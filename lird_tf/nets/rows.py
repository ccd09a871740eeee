"""Graph builders that count and look up item rows, separately for each session of a batch."""

from collections.abc import Sequence

from lird_tf.nets.graph import Tensor, present, tf


def row_numbers(batch: Tensor) -> Tensor:
    """0, 1, 2 and so on, as [B, 1]."""
    return tf.range(tf.shape(batch)[0])[:, None]


def tally(rows: Tensor, weights: Tensor, width: Tensor) -> Tensor:
    """Sums the weights [B, n] by their rows [B, n]. Returns [B, width]."""
    sums = tf.raw_ops.DenseBincount(input=rows, size=width, weights=weights)
    return tf.ensure_shape(sums, [rows.shape[0], width if isinstance(width, int) else None])


def lookup(values: Tensor, columns: Tensor) -> Tensor:
    """Takes the columns [B, n] of values [B, C, ...], row by row. Returns [B, n, ...]."""
    return tf.raw_ops.GatherV2(params=values, indices=columns, axis=1, batch_dims=1)


def allowed_items(barred: Tensor, width: Tensor) -> Tensor:
    """Turns barred rows [B, any] into a mask [B, width] that also bars the padding row."""
    barred = tf.pad(barred, [[0, 0], [1, 0]])
    return tf.equal(tally(barred, tf.ones_like(barred, tf.float32), width), 0)


def localise(groups: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """Numbers each session's items afresh, so that work on them does not grow with the catalogue.

    Returns the distinct rows of the groups [B, any] as a pool [B, P], in order of appearance after the padding row,
    and each group as columns of that pool.
    """
    rows = tf.concat([tf.zeros_like(row_numbers(groups[0])), *groups], 1)
    keys = tf.cast(rows, tf.int64) + tf.cast(row_numbers(rows), tf.int64) * 2**32
    distinct, numbers = tf.unique(tf.reshape(keys, [-1]))
    numbers = tf.reshape(numbers, tf.shape(rows))
    first, owner = numbers[:, 0], tf.cast(tf.bitwise.right_shift(distinct, 32), tf.int32)
    column = tf.range(tf.size(distinct)) - tf.gather(first, owner)
    shape = [tf.shape(rows)[0], tf.reduce_max(column) + 1]
    pool = tf.scatter_nd(tf.stack([owner, column], 1), tf.cast(distinct, tf.int32), shape)
    _, *columns = tf.split(numbers - first[:, None], [1, *(tf.shape(group)[1] for group in groups)], 1)
    return pool, [tf.ensure_shape(some, group.shape) for some, group in zip(columns, groups, strict=True)]


def count_in(items: Tensor, groups: Sequence[Tensor]) -> list[Tensor]:
    """How often each group [B, any] holds each of the items [B, n]. Padding counts 0."""
    pool, (asked, *held) = localise([items, *groups])
    return [lookup(tally(columns, present(columns), tf.shape(pool)[1]), asked) for columns in held]
