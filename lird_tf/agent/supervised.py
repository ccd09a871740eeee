"""A supervised fit: the actor and the affinities learn to put first what a user took next, or was shown next."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lird_tf import records
from lird_tf.agent import shortlist
from lird_tf.agent.actor import ActorNetwork, actor_network
from lird_tf.agent.shortlist import RANKED
from lird_tf.agent.spaces import last_items, sequence
from lird_tf.config import Config
from lird_tf.data.dataset import TRAIN, VALIDATION, Dataset
from lird_tf.data.queries import Queries, draw_queries, query_states
from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.features import cooccurrence, history
from lird_tf.features.cooccurrence import Tables
from lird_tf.nets.graph import Frozen, Function, Params, Session, Tensor, ints, new_session, tf, variables
from lird_tf.nets.selection import REMOVED
from lird_tf.progress import steps
from lird_tf.randomness import generator, subset
from lird_tf.records import Arrays

FOLDS = 4
LARGE = 2_000_000  # From this many positives on, one fold has queries enough.
PERIODS = 16
BATCH = 128
EPOCHS = 5
CHECKS = 10
LEARNING_RATE = 0.01
EMBEDDING_PENALTY = 0.003


class Example(NamedTuple):
    recent: Tensor  # [n, N]
    context: Tensor  # [n, 2 + D]
    candidates: Tensor  # [n, C]
    signals: Tensor  # [n, C, EVIDENCE] as float16.
    wanted: Tensor  # [n, C] each candidate's share of the answer.


class Task(NamedTuple):
    queries: int
    shortlist: int  # Its size.
    shown: bool = False  # Whether the answer is the list that was shown, in place of the next positives.


class Supervised(NamedTuple):
    actor: Arrays
    affinities: Arrays
    tables: Tables  # Of the training users.


def fit_tables(data: Dataset, *parts: int) -> Tables:
    return cooccurrence.fit_tables(data.positives(*parts), data.log.has_sessions, data.item_rows)


def supervised_network(config: Config) -> ActorNetwork:
    """The part of the actor that a supervised fit gives values."""
    return actor_network(config, shortlist.supervised_columns(config.item_dim).width, 2 + config.item_dim)


def with_weights(actor: Arrays, config: Config, scale: float = 1.0, **added: np.ndarray | float) -> Arrays:
    """The actor with its weights scaled, and with constants added to those on some RANKED columns."""
    bias = np.tile(shortlist.supervised_columns(config.item_dim).vector(ranked=RANKED.vector(**added)), config.list_len)
    changed = {"head/kernel": scale * actor["head/kernel"], "head/bias": scale * actor["head/bias"] + bias}
    return {name: np.asarray(array, np.float32) for name, array in (actor | changed).items()}


def ranking(
    config: Config, actor: Params, affinities: Params, vectors: Tensor, example: Example
) -> tuple[Tensor, Tensor]:
    """Each candidate's log probability [n, C] of being the answer, and the weights on embeddings."""
    columns = shortlist.supervised_columns(config.item_dim)
    slots = supervised_network(config)(actor, *sequence(vectors, example.recent), example.context)
    weights = tf.reduce_mean(tf.reshape(slots, [-1, config.list_len, columns.width]), 1, keepdims=True)
    on_embedding, on_affinities = (
        columns.take(weights, "embedding"),
        RANKED.take(columns.take(weights, "ranked"), "affinities"),
    )
    scores = shortlist.item_scores(
        tf.concat([on_embedding, on_affinities], 2), tf.gather(vectors, example.candidates),
        history.affinities(affinities, tf.cast(example.signals, tf.float32)),
    )  # fmt: skip
    return tf.nn.log_softmax(tf.where_v2(example.candidates > 0, scores[:, 0], REMOVED)), on_embedding


def example_of(config: Config, tables: Tables, vectors: Tensor, size: int, state: State, relevant: Tensor) -> Example:
    candidates, signals = history.gather_evidence(tables, state, size, own_first=True)
    hits = tf.reduce_any(tf.equal(candidates[:, :, None], relevant[:, None]), 2) & (candidates > 0)
    answers = tf.count_nonzero(relevant, 1, keepdims=True, dtype=tf.float32)
    return Example(
        last_items(state.history, config.weights_len),
        history.context(vectors, state),
        candidates,
        tf.cast(signals, tf.float16),
        tf.cast(hits, tf.float32) / tf.minimum(answers, 2.0 * config.list_len),
    )


def fit_supervised(data: Dataset, embeddings: np.ndarray, task: Task) -> Supervised:
    config = data.config
    tables = fit_tables(data, TRAIN)
    with new_session() as sess:
        vectors = Frozen(sess, "embeddings", embeddings).params
        examples, checks = prepare_examples(sess, data, tables, vectors, task)
        rng = generator(config.seed, "warm start values")
        actor = with_weights(supervised_network(config).initial(rng), config, affinities=np.eye(history.AFFINITIES)[0])
        fitted = {
            "actor": variables("actor", actor),
            "affinities": variables("affinities", history.init_affinities(rng)),
        }

        def losses(example: Example) -> tuple[Tensor, Tensor]:
            """The cross-entropy of the answer, and the size of the weights on embeddings, which know the answer."""
            likelihood, on_embedding = ranking(config, fitted["actor"], fitted["affinities"], vectors, example)
            return -tf.reduce_sum(example.wanted * likelihood), tf.reduce_sum(tf.square(on_embedding))

        def update(example: Example, rate: Tensor) -> Tensor:
            misfit, size = losses(example)
            loss = misfit + EMBEDDING_PENALTY * size * tf.reduce_sum(example.wanted) / BATCH
            return tf.train.AdamOptimizer(rate).minimize(loss, var_list=tf.nest.flatten(fitted))

        empty = records.take(examples, slice(0))
        train = Function(sess, "update", update, empty, np.float32(0))
        check = Function(sess, "check", lambda example: losses(example)[0], empty)
        sess.run(tf.global_variables_initializer())
        count, best, lowest = len(examples.recent), sess.run(fitted), np.inf
        total = max(EPOCHS * count // BATCH, 300) if count else 0
        for step in steps("Log's habits" if task.shown else "Warm start", total):
            at = generator(config.seed, "warm start", step).integers(count, size=BATCH)
            train(records.take(examples, at), LEARNING_RATE * (1 - step / total))
            if (step + 1) * CHECKS // total > step * CHECKS // total:
                loss = sum(check(records.take(checks, part)) for part in records.chunks(len(checks.recent), 512))
                if loss <= lowest:
                    best, lowest = sess.run(fitted), loss
    return Supervised(best["actor"], best["affinities"], tables)


def prepare_examples(
    sess: Session, data: Dataset, tables: Tables, vectors: Tensor, task: Task
) -> tuple[Example, Example]:
    """Examples to train on and to check with. Each is read through tables that have not seen its user or its future."""
    config, events, positives = data.config, data.log.events, data.positives(TRAIN)
    neighbours, popularity = (
        Frozen(sess, "cooccurrence", tables.cooccurrence),
        Frozen(sess, "popularity", tables.popularity),
    )
    frozen = Tables(neighbours.params, popularity.params)
    read = Function(
        sess, "example", partial(example_of, config, frozen, vectors, task.shortlist), EXAMPLE_STATE, ints(0)
    )

    def draw(part: int, most: int, rng: np.random.Generator) -> Queries:
        if not task.shown:
            return draw_queries(data, part, most, rng)
        lists = records.take(data.shown.lists, subset(rng, data.lists(part), most))
        return Queries(lists.start, events.user[lists.start], lists.items, lists.levels)

    def examples(queries: Queries, rng: np.random.Generator) -> list[Example]:
        times, result = events.time[queries.at], []
        edges = np.unique(np.quantile(times, np.arange(PERIODS) / PERIODS, method="lower")) if len(times) else times
        for period, now in enumerate(edges, 1):
            popularity.load(cooccurrence.popularity(positives, now, data.item_rows))
            members = np.flatnonzero(np.searchsorted(edges, times, "right") == period)
            for part in records.chunks(len(members), 128):
                some = records.take(queries, members[part])
                state = query_states(data, some)
                # A caller need not say which positives are in the basket, and cannot where the log has no sessions.
                told = data.log.has_sessions & (rng.random(len(some.at)) < 0.75)
                example = read(state._replace(basket=state.basket * told), some.relevant)
                result.append(records.take(example, example.wanted.any(1)))
        return result

    rng = generator(config.seed, "lessons")
    checks = examples(draw(VALIDATION, min(4000, task.queries // 8), rng), rng)
    folds = 1 if len(positives.item) >= LARGE else FOLDS
    queries, training = draw(TRAIN, task.queries * FOLDS // folds, rng), []
    fold_of = rng.integers(FOLDS, size=events.user[-1] + 1)
    for fold in steps("Co-occurrence", folds):
        others = records.take(positives, fold_of[positives.user] != fold)
        neighbours.load(cooccurrence.fit_cooccurrence(others, data.log.has_sessions, data.item_rows))
        training += examples(records.take(queries, fold_of[queries.user] == fold), rng)
    return records.join(training), records.join(checks)
