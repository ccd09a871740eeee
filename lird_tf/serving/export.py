"""A SavedModel that needs nothing but TensorFlow: string ids and feedback in, ids and scores out.

It is stateless, so it follows a session from its start in the graph. `_advance` is `state.advance` in TensorFlow.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from lird_tf.data.state import HISTORY, LONG_AGO, RECENT, SKIPS, UNSEEN, State
from lird_tf.errors import InputError, first_line
from lird_tf.nets.graph import FROZEN, Tensor, new_session, tf
from lird_tf.nets.rows import lookup
from lird_tf.rewards import Rewards
from lird_tf.serving.graph import Served
from lird_tf.simulator.response import EXAMPLE_STATE
from lird_tf.storage.folder import RunFolder

_UNKNOWN = -2


def export(folder: RunFolder, policy: str, target: Path) -> None:
    """The target appears whole or not at all, so that a server which watches its parent never loads half of it."""
    with new_session() as sess:
        served, ids = Served(sess, folder, policy), folder.read_json("items.json")["ids"]
        signatures = _signatures(served, ids)
        saver = tf.train.Saver(tf.get_collection(FROZEN), sharded=True, save_relative_paths=True)
        for variable in tf.get_collection(FROZEN):  # Where loaders look for what to restore.
            tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, variable)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=target.parent) as scratch:
            try:
                builder = tf.saved_model.Builder(str(Path(scratch, "model")))
                builder.add_meta_graph_and_variables(
                    sess, [tf.saved_model.SERVING], signatures, main_op=tf.tables_initializer(), saver=saver
                )
                builder.save()
            except tf.errors.OpError as error:
                raise InputError(f"cannot write {target}: {first_line(error)}") from None
            Path(scratch, "model").rename(target)


def _signatures(served: Served, ids: list[str]) -> dict[str, Any]:
    spelled = tf.constant([item.encode() for item in ids])
    rows = _table(spelled, tf.range(len(ids)), 0)
    shapes = {"history": 2, "shown": 3, "feedback": 3, "exclude": 2, "available": 1}
    inputs = {name: tf.placeholder(tf.string, [None] * rank, name) for name, rank in shapes.items()}
    text = {name: tf.strings.strip(feed) for name, feed in inputs.items()}
    history, shown, excluded, available = (rows.lookup(text[name]) for name in shapes if name != "feedback")
    unknown = tf.count_nonzero(tf.equal(history, 0) & tf.not_equal(text["history"], ""), 1, dtype=tf.int32)
    levels = _levels(text["feedback"], text["shown"], Rewards.parse(served.config.rewards))
    state, belief = _follow(served, _begin(_packed(history[:, ::-1]), served.config.repeats), shown, levels)

    signatures = {}
    mask = tf.math.bincount(available, minlength=len(ids), maxlength=len(ids)) > 0
    for name, among in {"serving_default": None, "among_available": mask}.items():
        items, scores = served.lists(state, belief, excluded, among)
        feeds = {key: feed for key, feed in inputs.items() if key != "available" or among is not None}
        outputs = {"items": tf.gather(spelled, items), "scores": scores, "unknown": unknown}
        signatures[name] = tf.saved_model.predict_signature_def(feeds, outputs)
    return signatures


def _table(keys: Any, values: Any, default: int) -> Any:
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def _levels(feedback: Tensor, shown: Tensor, rewards: Rewards) -> Tensor:
    """UNSEEN where nothing was shown."""
    labels = {"skip", "click", "order", *(f"{key:.15g}" if isinstance(key, float) else key for key in rewards.labels)}
    table = _table(sorted(labels), [rewards.live_level(label) for label in sorted(labels)], _UNKNOWN)
    same = tf.debugging.assert_equal(tf.shape(feedback), tf.shape(shown), message="feedback needs the shape of shown")
    with tf.control_dependencies([same]):
        levels = tf.where_v2(tf.equal(shown, ""), UNSEEN, table.lookup(tf.strings.lower(feedback, "utf-8")))
    known = tf.debugging.Assert(tf.reduce_all(levels > _UNKNOWN), [f"feedback must be one of {sorted(labels)}"])
    with tf.control_dependencies([known]):
        return tf.identity(levels)


def _packed(rows: Tensor, values: Tensor = None) -> Tensor:
    """Moves the items [B, any] (or the values that go with them) to the front, in order, and pads with 0."""
    kept = tf.cast(rows > 0, tf.int32)
    return lookup((rows if values is None else values) * kept, tf.argsort(-kept, stable=True))


def _begin(history: Tensor, repeats: str) -> State:
    count = tf.shape(history)[0]
    return State(
        history=tf.pad(history, [[0, 0], [0, RECENT]])[:, :HISTORY],
        ages=tf.fill([count, RECENT], LONG_AGO),
        basket=tf.zeros([count], tf.int32),
        skips=tf.zeros([count, SKIPS], tf.int32),
        barred=history if repeats == "never" else history[:, :0],
    )


def _advance(state: State, items: Tensor, levels: Tensor, repeats: str) -> State:
    """A list of nothing but padding changes nothing."""
    newest, levels = items[:, ::-1], levels[:, ::-1]
    taken, skipped = newest * tf.cast(levels > 0, tf.int32), newest * tf.cast(tf.equal(levels, 0), tf.int32)
    aged = tf.minimum(state.ages + tf.cast(tf.reduce_any(levels > UNSEEN, 1, keepdims=True), tf.int32), LONG_AGO)
    return State(
        history=_packed(tf.concat([taken, state.history], 1))[:, :HISTORY],
        ages=_packed(tf.concat([taken, tf.ones_like(aged)], 1), tf.concat([0 * taken, aged], 1))[:, :RECENT],
        basket=state.basket + tf.count_nonzero(taken, 1, dtype=tf.int32),
        skips=_packed(tf.concat([skipped, state.skips], 1))[:, :SKIPS],
        barred=state.barred if repeats == "always" else tf.concat([state.barred, items], 1),
    )


def _follow(served: Served, state: State, shown: Tensor, levels: Tensor) -> tuple[State, Any]:
    """Hears the lists [B, T, any] in order. As in a Session, one longer than K counts as several."""
    list_len, count = served.config.list_len, tf.shape(shown)[0]
    padding = [[0, 0], [0, 0], [0, -tf.shape(shown)[2] % list_len]]
    shown, levels = (
        tf.reshape(tf.pad(values, padding, constant_values=fill), [count, -1, list_len])
        for values, fill in ((shown, 0), (levels, UNSEEN))
    )

    def hear(index: Tensor, state: State, belief: Any) -> tuple[Tensor, State, Any]:
        heard = (shown[:, index], levels[:, index])
        later = (
            index + 1,
            _advance(state, *heard, served.config.repeats),
            served.space.next_belief(belief, state, *heard),
        )
        return tf.nest.map_structure(tf.ensure_shape, later, shapes)

    start = (tf.constant(0), state, served.space.first_belief(state))
    shapes = tf.nest.map_structure(
        lambda array: tf.TensorShape([size or None for size in array.shape]),
        (np.zeros(()), EXAMPLE_STATE, served.space.example_belief),
    )
    return tf.while_loop(lambda index, *_: index < tf.shape(shown)[1], hear, start, shapes)[1:]
