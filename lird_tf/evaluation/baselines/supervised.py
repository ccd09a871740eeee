"""The paper's FM, DNN and RNN. Each turns the last N positives into a vector, and learns to predict the next item."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lird_tf.agent.actor import actor_network
from lird_tf.agent.spaces import last_items, sequence
from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.queries import draw_queries
from lird_tf.data.state import State, resize
from lird_tf.evaluation.baselines.ranker import Scorer
from lird_tf.features.cooccurrence import HEAD
from lird_tf.nets import layers
from lird_tf.nets.graph import Function, Params, Tensor, ints, new_session, present, tf, variables
from lird_tf.randomness import generator
from lird_tf.records import Arrays

QUERIES = 100_000
BATCH = 256
HIDDEN = 128
LEARNING_RATES = (0.003, 0.015)
STOPS = (100, 250, 500, 1000)  # Steps. Where to stop is tuned too.


def settings(kind: str, data: Dataset, embeddings: np.ndarray) -> Iterator[Scorer]:
    """FM: the sum of the state's factors, by position, against the item's. DNN: a hidden layer. RNN: the actor's GRU.

    They choose among the most popular items, and their embeddings start as the skip-gram's.
    """
    config, rng = data.config, generator(data.config.seed, kind)
    counts = np.bincount(data.positives(TRAIN).item, minlength=data.item_rows)
    head = 1 + np.sort(np.argsort(-counts[1:], kind="stable")[:HEAD])
    slots = np.zeros(data.item_rows, np.int32)
    slots[head] = 1 + np.arange(len(head))
    queries = draw_queries(data, TRAIN, QUERIES, rng)
    history = slots[resize(data.logged.history(queries.at, config.weights_len), config.weights_len)]
    answers = slots[queries.relevant]
    network = actor_network(config, config.item_dim, 0)
    network = replace(network, kind="pooled" if kind == "FM" else "gru", list_len=1, unit_length=False)
    initial: Arrays = {
        "in": embeddings[np.r_[0, head]],
        "out": embeddings[head] / 10,
        "bias": np.log(counts[head] + 0.5),
    }
    if kind == "DNN":
        initial |= layers.init_dense(rng, "hidden", config.weights_len * config.item_dim, HIDDEN)
        initial |= layers.init_dense(rng, "head", HIDDEN, config.item_dim)
    else:
        initial |= network.initial(rng)

    def scores(params: Params, newest: Tensor) -> Tensor:
        known = tf.gather(newest, tf.argsort(-present(newest), stable=True), batch_dims=1)
        known = tf.ensure_shape(known, newest.shape)
        table = tf.convert_to_tensor(params["in"])
        if kind == "RNN":
            vector = network(params, *sequence(table, last_items(known, config.weights_len)), None)
        elif kind == "FM":  # Newest first, so that a position's weight goes with its age.
            vector = network(params, *sequence(table, known), None)
        else:
            hidden = tf.nn.relu(layers.dense(params, "hidden", sequence(table, known)[0]))
            vector = layers.dense(params, "head", hidden)
        return tf.nn.bias_add(tf.matmul(vector, params["out"], transpose_b=True), params["bias"])

    sess = new_session()  # It lives as long as the scorers do.
    with sess.graph.as_default():
        params = variables(kind, initial)

        def update(newest: Tensor, wanted: Tensor, rate: Tensor) -> Tensor:
            misfit = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=wanted, logits=scores(params, newest))
            gradients = map(tf.convert_to_tensor, tf.gradients(tf.reduce_mean(misfit), list(params.values())))
            return tf.train.AdamOptimizer(rate).apply_gradients(zip(gradients, params.values(), strict=True))

        train = Function(sess, "update", update, history[:1].repeat(BATCH, 0), ints(), np.float32(0))
        start = tf.global_variables_initializer()
        example = {name: np.float32(values) for name, values in initial.items()}
        ask = Function(sess, "scores", scores, example, ints(config.weights_len))

    def score(values: Arrays, state: State) -> tuple[np.ndarray, np.ndarray]:
        return head, ask(values, slots[resize(state.history, config.weights_len)])

    pairs = np.argwhere(answers)
    for rate in LEARNING_RATES:
        sess.run(start)
        for step in range(1, STOPS[-1] + 1):
            query, column = pairs[rng.integers(len(pairs), size=BATCH)].T
            train(history[query], answers[query, column] - 1, rate)
            if step in STOPS:
                yield partial(score, sess.run(params))
