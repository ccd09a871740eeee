"""The supervised start: the actor and the affinities learn to put a customer's next positives first."""

from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.agent.actor import actor_network
from lird_tf.agent.spaces import Shortlist, last_items, sequence
from lird_tf.data.dataset import TRAIN, VALIDATION, Dataset
from lird_tf.data.queries import Queries, draw_queries, query_states
from lird_tf.data.state import State
from lird_tf.features import cooccurrence, history
from lird_tf.nets.graph import Arrays, Frozen, Function, Parts, Session, Tensor, ints, new_session, tf, variables
from lird_tf.nets.selection import REMOVED
from lird_tf.progress import steps
from lird_tf.randomness import generator
from lird_tf.simulator.response import EXAMPLE_STATE

QUERIES = 60_000
FOLDS = 4
LARGE = 2_000_000  # From this many positives on, one fold has queries enough.
PERIODS = 16
BATCH = 128
EPOCHS = 5
CHECKS = 10
LEARNING_RATE = 0.01
EMBEDDING_PENALTY = 0.003
SKIP_WEIGHT = -2.0  # A log of positives cannot teach that a skipped list should change, so the actor starts out so.


class Lesson(NamedTuple):
    recent: Tensor  # [n, N]
    context: Tensor  # [n, 2 + D]
    candidates: Tensor  # [n, C]
    signals: Tensor  # [n, C, EVIDENCE] as float16.
    wanted: Tensor  # [n, C] each candidate's share of the answer.


def fit_tables(data: Dataset, *parts: int) -> Arrays:
    positives = data.positives(*parts)
    tables = cooccurrence.fit_tables(positives, data.log.has_sessions, data.item_rows)
    # With impressions, the shortlist's room goes to the items that the guide finds promising.
    tables["own_first"] = np.array(not data.log.has_impressions, np.float32)
    return tables | cooccurrence.popularity(positives, positives.time.max() + 1e-9, data.item_rows)


def fit_warm_start(data: Dataset, embeddings: np.ndarray) -> Parts:
    """Returns the actor's and the affinities' values, and the tables of the training users."""
    config = data.config
    tables = fit_tables(data, TRAIN)
    with new_session() as sess:
        vectors = Frozen(sess, "items", {"embeddings": embeddings}).params["embeddings"]
        lessons, checks = _prepare(sess, data, tables, vectors)
        width, context_dim = Shortlist.sizes(config.item_dim)
        network = actor_network(config, width, context_dim)
        rng = generator(config.seed, "warm start values")
        bias = np.zeros(width)
        bias[config.item_dim], bias[config.item_dim + history.AFFINITIES] = 1, SKIP_WEIGHT
        fitted = {
            "actor": variables("actor", network.initial(rng) | {"head/bias": np.tile(bias, config.list_len)}),
            "affinities": variables("affinities", history.init_affinities(rng)),
        }

        def losses(lesson: Lesson) -> tuple[Tensor, Tensor]:
            """The cross-entropy of the answer, and the size of the weights on embeddings, which know the answer."""
            context = tf.pad(lesson.context, [[0, 0], [0, context_dim - lesson.context.shape[1]]])
            slots = network(fitted["actor"], *sequence(vectors, lesson.recent), context)
            weights = tf.reduce_mean(tf.reshape(slots, [-1, config.list_len, width]), 1, keepdims=True)
            on_embedding, on_affinities, _ = tf.split(weights, [config.item_dim, history.AFFINITIES, -1], 2)
            affinities = history.affinities(fitted["affinities"], tf.cast(lesson.signals, tf.float32))
            scores = tf.matmul(on_embedding, tf.gather(vectors, lesson.candidates), transpose_b=True)
            scores += tf.matmul(on_affinities, affinities, transpose_b=True)
            likelihood = tf.nn.log_softmax(tf.where_v2(lesson.candidates > 0, scores[:, 0], REMOVED))
            return -tf.reduce_sum(lesson.wanted * likelihood), tf.reduce_sum(tf.square(on_embedding))

        def update(lesson: Lesson, rate: Tensor) -> Tensor:
            misfit, size = losses(lesson)
            loss = misfit + EMBEDDING_PENALTY * size * tf.reduce_sum(lesson.wanted) / BATCH
            return tf.train.AdamOptimizer(rate).minimize(loss, var_list=tf.nest.flatten(fitted))

        example = records.take(lessons, slice(0))
        train = Function(sess, "update", update, example, np.float32(0))
        check = Function(sess, "check", lambda lesson: losses(lesson)[0], example)
        sess.run(tf.global_variables_initializer())
        count, best, lowest = len(lessons.recent), sess.run(fitted), np.inf
        total = max(EPOCHS * count // BATCH, 300) if count else 0
        for step in steps("Warm start", total):
            at = generator(config.seed, "warm start", step).integers(count, size=BATCH)
            train(records.take(lessons, at), LEARNING_RATE * (1 - step / total))
            if (step + 1) * CHECKS // total > step * CHECKS // total:
                loss = sum(check(records.take(checks, part)) for part in records.chunks(len(checks.recent), 512))
                if loss <= lowest:
                    best, lowest = sess.run(fitted), loss
    return {**best, "tables": tables}


def _prepare(sess: Session, data: Dataset, tables: Arrays, vectors: Tensor) -> tuple[Lesson, Lesson]:
    """Lessons to train on and to check with. Each is read through tables that have not seen its user or its future."""
    config, events, positives = data.config, data.log.events, data.positives(TRAIN)
    frozen = Frozen(sess, "tables", tables)
    size = history.shortlist_size(data.item_rows, config.list_len)

    def build(state: State, relevant: Tensor) -> Lesson:
        candidates, signals = history.gather_evidence(frozen.params, state, size)
        hits = tf.reduce_any(tf.equal(candidates[:, :, None], relevant[:, None]), 2) & (candidates > 0)
        answers = tf.count_nonzero(relevant, 1, keepdims=True, dtype=tf.float32)
        wanted = tf.cast(hits, tf.float32) / tf.minimum(answers, 2.0 * config.list_len)
        return Lesson(
            last_items(state.history, config.weights_len),
            history.context(vectors, state),
            candidates,
            tf.cast(signals, tf.float16),
            wanted,
        )

    read = Function(sess, "lesson", build, EXAMPLE_STATE, ints(0))

    def lessons(queries: Queries, rng: np.random.Generator) -> list[Lesson]:
        times, result = events.time[queries.at], []
        edges = np.unique(np.quantile(times, np.arange(PERIODS) / PERIODS, method="lower")) if len(times) else times
        for period, now in enumerate(edges, 1):
            frozen.load(cooccurrence.popularity(positives, now, data.item_rows))
            members = np.flatnonzero(np.searchsorted(edges, times, "right") == period)
            for part in records.chunks(len(members), 128):
                some = records.take(queries, members[part])
                state = query_states(data, some)
                # A caller need not say which positives are in the basket, and cannot where the log has no sessions.
                told = data.log.has_sessions & (rng.random(len(some.at)) < 0.75)
                lesson = read(state._replace(basket=state.basket * told), some.relevant)
                result.append(records.take(lesson, lesson.wanted.any(1)))
        return result

    rng = generator(config.seed, "lessons")
    checks = lessons(draw_queries(data, VALIDATION, 4000, rng), rng)
    folds = 1 if len(positives.item) >= LARGE else FOLDS
    queries, training = draw_queries(data, TRAIN, QUERIES * FOLDS // folds, rng), []
    fold_of = rng.integers(FOLDS, size=events.user[-1] + 1)
    for fold in steps("Co-occurrence", folds):
        others = records.take(positives, fold_of[positives.user] != fold)
        frozen.load(cooccurrence.fit_tables(others, data.log.has_sessions, data.item_rows))
        training += lessons(records.take(queries, fold_of[queries.user] == fold), rng)
    return records.join(training), records.join(checks)
