"""A SavedModel that needs nothing but TensorFlow: string ids and feedback in, ids and scores out.

It is stateless, so it follows a session from its start, with the saved policy's own graphs.
"""

import tempfile
from pathlib import Path
from typing import Any

from lird_tf.config import Config
from lird_tf.data.state import UNSEEN
from lird_tf.errors import InputError, first_line
from lird_tf.nets.graph import FROZEN, Params, Tensor, new_session, tf
from lird_tf.nets.state_ops import IN_GRAPH
from lird_tf.policy.loaded import ImportedPolicy
from lird_tf.serving.feedback import UNKNOWN, FeedbackLevels
from lird_tf.serving.ids import ItemRowsInGraph, stripped
from lird_tf.storage import policies
from lird_tf.storage.folder import RunFolder


def export(folder: RunFolder, policy: str, target: Path) -> None:
    """The target appears whole or not at all, so that a server which watches its parent never loads half of it."""
    saved = policies.read(folder, policy, "exported")
    with new_session() as sess:
        signatures = _signatures(ImportedPolicy(sess, saved), folder.read_json("items.json")["ids"], folder.config())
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


def _signatures(policy: ImportedPolicy, ids: list[str], config: Config) -> dict[str, Any]:
    rows = ItemRowsInGraph(ids)
    shapes = {"history": 2, "shown": 3, "feedback": 3, "exclude": 2, "available": 1}
    inputs = {name: tf.placeholder(tf.string, [None] * rank, name) for name, rank in shapes.items()}
    text = {name: stripped(feed) for name, feed in inputs.items()}
    history, shown, excluded, available = (rows(text[name]) for name in shapes if name != "feedback")
    unknown = tf.count_nonzero(tf.equal(history, 0) & tf.not_equal(text["history"], ""), 1, dtype=tf.int32)
    levels = _levels(text["feedback"], text["shown"], FeedbackLevels(config.rewards))
    newest_first = IN_GRAPH.push(history[:, :0], history[:, ::-1], history[:, ::-1] > 0)
    session = _follow(policy, policy({"history": newest_first}, "start", "begin"), shown, levels, config.list_len)

    # A feed is not checked against its placeholder's shape, so the rank is asked for when the graph runs.
    rank = tf.raw_ops.Rank(input=tf.placeholder_with_default(available, None))
    with tf.control_dependencies(
        [tf.debugging.Assert(tf.equal(rank, 1), ["available is one flat list, for all rows"])]
    ):
        mask = tf.math.bincount(tf.identity(available), minlength=len(ids), maxlength=len(ids)) > 0
    signatures = {}
    for name, function in {"serving_default": "act", "among_available": "act_among"}.items():
        slate = policy(session | {"excluded": excluded, "available": mask}, function)
        feeds = {key: feed for key, feed in inputs.items() if key != "available" or function == "act_among"}
        outputs = {"items": tf.gather(rows.ids, slate["items"]), "scores": slate["scores"], "unknown": unknown}
        signatures[name] = tf.saved_model.predict_signature_def(feeds, outputs)
    return signatures


def _levels(feedback: Tensor, shown: Tensor, known: FeedbackLevels) -> Tensor:
    """UNSEEN where nothing was shown."""
    same = tf.debugging.assert_equal(tf.shape(feedback), tf.shape(shown), message="feedback needs the shape of shown")
    levels = known.in_graph(feedback)
    with tf.control_dependencies([same]):
        levels = tf.where_v2(tf.equal(shown, ""), UNSEEN, levels)
    refusal = tf.debugging.Assert(tf.reduce_all(levels > UNKNOWN), [f"feedback must be {known.expected}"])
    with tf.control_dependencies([refusal]):
        return tf.identity(levels)


def _follow(policy: ImportedPolicy, session: Params, shown: Tensor, levels: Tensor, list_len: int) -> Params:
    """Observes the lists [B, T, any] in order. As in a Session, one longer than K counts as several."""
    count, padding = tf.shape(shown)[0], [[0, 0], [0, 0], [0, -tf.shape(shown)[2] % list_len]]
    shown, levels = (
        tf.reshape(tf.pad(values, padding, constant_values=fill), [count, -1, list_len])
        for values, fill in ((shown, 0), (levels, UNSEEN))
    )
    examples = policy.examples("observe")
    shapes = {name: tf.TensorShape([size or None for size in examples[name].shape]) for name in session}

    def observe(index: Tensor, session: Params) -> tuple[Tensor, Params]:
        later = policy(session | {"items": shown[:, index], "levels": levels[:, index]}, "observe")
        return index + 1, tf.nest.map_structure(tf.ensure_shape, later, shapes)

    start = (tf.constant(0), tf.nest.map_structure(tf.ensure_shape, session, shapes))
    return tf.while_loop(lambda index, _: index < tf.shape(shown)[1], observe, start, (tf.TensorShape([]), shapes))[1]
