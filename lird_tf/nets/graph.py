"""TensorFlow 1 plumbing: sessions, frozen tables, and graph builders that are called like functions."""

import copy
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, Protocol

import numpy as np
import tensorflow
from tensorflow.core.protobuf.config_pb2 import CallableOptions

from lird_tf import records
from lird_tf.records import Arrays, Record

tf = tensorflow.compat.v1
Tensor = Any  # TensorFlow ships no type annotations.
Session = Any
Params = dict[str, Tensor]
FROZEN = "frozen"  # The graph collection of Frozen's variables.


def new_session(graph: Any = None) -> Session:
    """A session, by default with a graph of its own.

    Each op runs on one thread, so sums do not depend on the number of cores. It takes no GPU, on which a resumed
    run would not be exact.
    """
    # Building a loop starts TensorFlow's eager runtime, which would reserve all of a GPU that the caller may want.
    with suppress(RuntimeError, ValueError):  # The caller has set the GPUs up already.
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
    options = tf.ConfigProto(intra_op_parallelism_threads=1, device_count={"GPU": 0})
    # TensorFlow's default pool would be the parent's in a forked child, where its threads are gone.
    options.session_inter_op_thread_pool.add(global_name=f"lird_tf {os.getpid()}")
    return tf.Session(graph=graph or tf.Graph(), config=options)


class Freeze(Protocol):
    """Makes tensors of the arrays in a record, for a graph that reads them and never trains them."""

    def __call__(self, scope: str, record: Record) -> Record: ...


class Frozen(Generic[Record]):
    """A record of arrays as tensors, `params`. They stay out of the graph's definition and of checkpoints."""

    def __init__(self, sess: Session, scope: str, record: Record) -> None:
        self._sess = sess
        with sess.graph.as_default(), tf.name_scope(scope):
            self._variables = {
                path: tf.Variable(
                    tf.placeholder(array.dtype, array.shape), trainable=False, collections=[FROZEN], name=path or None,
                    use_resource=True,
                )
                for path, array in records.flatten(record).items()
            }  # fmt: skip
            # Once a variable itself has been gathered from, TensorFlow copies all of it at every read.
            values = (variable.read_value() for variable in self._variables.values())
            self.params: Record = records.apply(lambda _: next(values), record)
        self.load(record)

    def load(self, record: Record, sess: Session = None) -> None:
        """The record may be a part of the first. `sess` is another session on the same graph."""
        arrays = {self._variables[path].initializer: array for path, array in records.flatten(record).items()}
        (sess or self._sess).run(list(arrays), {assign.inputs[1]: array for assign, array in arrays.items()})


def frozen_in(sess: Session) -> Freeze:
    def freeze(scope: str, record: Record) -> Record:
        return Frozen(sess, scope, record).params

    return freeze


def placeholders(example: Record) -> Record:
    """An axis of length 0 may have any length."""
    return records.apply(lambda array: tf.placeholder(array.dtype, [size or None for size in array.shape]), example)


class Function:
    """Builds its part of the graph once; each call is one session call, arrays in and arrays out.

    The examples give the structure, types and shapes of the arguments, as for `placeholders`.
    `inline` keeps the ops on the caller's thread, which is faster when each core has a caller.
    """

    def __init__(
        self, sess: Session, scope: str, build: Callable[..., Any], *examples: Any, inline: bool = False
    ) -> None:
        self._sess, self._inline = sess, inline
        with sess.graph.as_default(), tf.name_scope(scope):
            inputs = placeholders(examples)
            self._outputs = build(*inputs)
            self._runs_op = isinstance(self._outputs, tf.Operation)
            self._fetches = [] if self._runs_op else [tf.identity(part) for part in tf.nest.flatten(self._outputs)]
        self._inputs = tf.nest.flatten(inputs)
        self._types = [feed.dtype.as_numpy_dtype for feed in self._inputs]
        self._call: Callable[..., list[np.ndarray]] | None = None

    def on(self, sess: Session) -> "Function":
        """The same function in another session on the same graph, which has variables of its own."""
        twin = copy.copy(self)
        twin._sess, twin._call = sess, None
        return twin

    def prepare(self) -> Callable[..., list[np.ndarray]]:
        """`Session.run` works out its feeds and fetches at every call, which takes longer than a small graph."""
        options = CallableOptions(
            feed=[feed.name for feed in self._inputs],
            fetch=[fetch.name for fetch in self._fetches],
            target=[self._outputs.name] if self._runs_op else [],
            run_options=tf.RunOptions(inter_op_thread_pool=-1 if self._inline else 0),
        )
        self._call = call = self._sess._make_callable_from_options(options)
        return call

    def __call__(self, *arguments: Any) -> Any:
        if not self._fetches and not self._runs_op:
            return self._outputs
        arrays = zip(tf.nest.flatten(arguments), self._types, strict=True)
        results = (self._call or self.prepare())(*(np.asarray(array, kind) for array, kind in arrays))
        return None if self._runs_op else tf.nest.pack_sequence_as(self._outputs, results)


def ints(*shape: int) -> np.ndarray:
    """An example of a batch of integers, for `Function`."""
    return np.zeros((0, *shape), np.int32)


def floats(*shape: int) -> np.ndarray:
    return np.zeros((0, *shape), np.float32)


def present(rows: Tensor) -> Tensor:
    """1 for an item and 0 for padding."""
    return tf.cast(rows > 0, tf.float32)


def variables(scope: str, initial: Arrays, trainable: bool = True) -> Params:
    with tf.variable_scope(scope):
        return {
            name: tf.get_variable(
                name, initializer=np.asarray(value, np.float32), trainable=trainable, use_resource=True
            )
            for name, value in initial.items()
        }
