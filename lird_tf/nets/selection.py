"""Choosing a list. Training, evaluation and serving all come through here."""

from collections.abc import Callable, Sequence

from lird_tf.nets.graph import Tensor, tf
from lird_tf.nets.rows import allowed_items, count_in, localise, lookup, row_numbers

REMOVED = -1e30
CHUNK = 4096  # Items whose scores fit in the processor's cache.
BLOCK = 32


def select(scores: Sequence[Tensor], allowed: Tensor, after: Callable[[int, Tensor], Tensor] | None = None) -> Tensor:
    """Each slot in turn takes its best column, which then leaves the item space.

    K scores [B, C]; allowed [B, C], never true for column 0. `after(k, pick)` is told the pick of slot k − 1 and
    returns what to add to the scores of slot k. Returns columns [B, K]: 0 where nothing is left to take.
    """
    with tf.name_scope("select"):
        gone, rows = tf.cast(~allowed, tf.float32) * REMOVED, row_numbers(allowed)
        picks: list[Tensor] = []
        for slot, slot_scores in enumerate(scores):
            if picks:
                places = tf.concat([rows, picks[-1]], 1)
                gone = tf.tensor_scatter_nd_update(gone, places, tf.fill(tf.shape(rows)[:1], REMOVED))
                if after:
                    slot_scores += after(slot, picks[-1])
            picks.append(tf.nn.top_k(slot_scores + gone, 1).indices)  # Several times as fast as argmax.
        return tf.concat(picks, 1)


def select_from_catalogue(weights: Tensor, embeddings: Tensor, barred: Tensor) -> Tensor:
    """The item rows [B, K] that weights [B, K, D] pick from all embeddings, but for the barred rows [B, any]."""
    item_rows = embeddings.shape[0]
    if not worth_narrowing(item_rows, weights.shape[1]):
        scores = [tf.matmul(slot, embeddings, transpose_b=True) for slot in tf.unstack(weights, axis=1)]
        return select(scores, allowed_items(barred, item_rows))
    rows = contenders(weights, embeddings, barred)
    scores = tf.unstack(tf.matmul(weights, tf.gather(embeddings, rows), transpose_b=True), axis=1)
    return lookup(rows, select(scores, rows > 0))


def also_barred(barred: Tensor, available: Tensor) -> Tensor:
    """Adds to barred rows [B, any] those outside a mask [I], if there is one."""
    if available is None:
        return barred
    gone = tf.cast(tf.transpose(tf.where_v2(~available)), tf.int32)
    return tf.concat([barred, tf.tile(gone, [tf.shape(barred)[0], 1])], 1)


def best_columns(scores: Tensor, allowed: Tensor, count: int) -> Tensor:
    """Candidates [B, count] for `select`: 0, then the best allowed columns of scores, and 0 where none is left."""
    best, columns = tf.nn.top_k(scores + tf.cast(~allowed, tf.float32) * REMOVED, count - 1)
    return tf.pad(columns * tf.cast(best > REMOVED, tf.int32), [[0, 0], [1, 0]])


def worth_narrowing(item_rows: int, list_len: int) -> bool:
    return item_rows > max(CHUNK, 4 * BLOCK * list_len**2)


def contenders(weights: Tensor, embeddings: Tensor, barred: Tensor) -> Tensor:
    """Narrows a large catalogue to distinct allowed rows [B, C] that hold the exact list for weights [B, K, D].

    Slot k takes one of its k best items, and those lie in the k blocks of items with the highest best score.
    """
    with tf.name_scope("contenders"):
        item_rows, (_, list_len, item_dim) = embeddings.shape[0], weights.shape
        flat, starts = tf.reshape(weights, [-1, item_dim]), range(0, item_rows, CHUNK)
        barred = tf.pad(barred, [[0, 0], [1, 0]])
        by_slot = tf.repeat(barred, list_len, 0)
        places = tf.dynamic_partition(row_numbers(by_slot) * CHUNK + by_slot % CHUNK, by_slot // CHUNK, len(starts))
        peaks: list[Tensor] = []
        for start, gone in zip(starts, places, strict=True):
            with tf.control_dependencies(peaks[-1:]):  # In turn, so that each chunk reuses the memory of the last.
                scores = tf.matmul(flat, embeddings[start : start + CHUNK], transpose_b=True)
            if short := CHUNK - scores.shape[1]:
                scores = tf.pad(scores, [[0, 0], [0, short]], constant_values=REMOVED)
            # A scatter would copy the scores, and nothing else reads them.
            scores = tf.raw_ops.InplaceUpdate(x=tf.reshape(scores, [-1]), i=gone, v=tf.fill(tf.shape(gone), REMOVED))
            peaks.append(tf.reduce_max(tf.reshape(scores, [-1, list_len, CHUNK // BLOCK, BLOCK]), 3))
        by_block = tf.unstack(tf.concat(peaks, 2), axis=1)
        blocks, _ = localise([1 + tf.nn.top_k(peak, slot).indices for slot, peak in enumerate(by_block, 1)])
        rows = tf.reshape((blocks[:, :, None] - 1) * BLOCK + tf.range(BLOCK), [tf.shape(blocks)[0], -1])
        rows *= tf.cast((rows > 0) & (rows < item_rows), tf.int32)
        return rows * tf.cast(tf.equal(count_in(rows, [barred])[0], 0), tf.int32)
