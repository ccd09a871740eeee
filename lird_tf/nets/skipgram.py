"""Item embeddings by skip-gram with negative sampling: a session is a sentence, and its positives are the words."""

import numpy as np

from lird_tf.io.log import Events
from lird_tf.nets.graph import Function, Tensor, ints, new_session, tf, variables
from lird_tf.progress import steps
from lird_tf.randomness import generator

WINDOW = 5
BATCH = 2048
NOISE_ITEMS = 32  # Shared by a batch, which turns their scores into one matrix product.
NEGATIVES = 5  # What they weigh together, against one true pair.


def fit_embeddings(positives: Events, item_rows: int, item_dim: int, seed: int) -> np.ndarray:
    """Returns unit vectors [I, D], and zeros for the padding row."""
    initial = generator(seed, "skip-gram start").normal(0, 0.1 / np.sqrt(item_dim), (2, item_rows, item_dim))
    with new_session() as sess:
        params = variables("skipgram", {"centre": initial[0], "context": initial[1]})

        def update(centre: Tensor, context: Tensor, noise: Tensor) -> Tensor:
            vectors = tf.gather(params["centre"], centre)
            true = tf.reduce_sum(vectors * tf.gather(params["context"], context), 1)
            false = tf.matmul(vectors, tf.gather(params["context"], noise), transpose_b=True)
            loss = tf.reduce_sum(tf.nn.softplus(-true)) + NEGATIVES / NOISE_ITEMS * tf.reduce_sum(tf.nn.softplus(false))
            return tf.train.AdagradOptimizer(0.2, 0.01).minimize(loss, var_list=list(params.values()))

        train = Function(sess, "update", update, ints(), ints(), ints())
        sess.run(tf.global_variables_initializer())
        count = len(positives.item)
        noise_edges = np.cumsum(np.bincount(positives.item) ** 0.75)
        for step in steps("Embeddings", int(np.clip(20 * count // BATCH, 200, max(1500, item_rows // 30)))):
            rng = generator(seed, "skip-gram", step)
            centre = rng.integers(count, size=BATCH)
            reach = rng.integers(1, rng.integers(1, WINDOW + 1, BATCH) + 1)
            context = (centre + reach * rng.choice([-1, 1], BATCH)).clip(0, count - 1)
            paired = (positives.session[centre] == positives.session[context]) & (centre != context)
            noise = np.searchsorted(noise_edges, rng.random(NOISE_ITEMS) * noise_edges[-1], "right")
            train(positives.item[centre[paired]], positives.item[context[paired]], noise)
        vectors = sess.run(params["centre"])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[0] = 0
    return vectors
