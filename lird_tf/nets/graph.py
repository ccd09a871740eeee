"""TensorFlow 1 plumbing: sessions, frozen tables, and graph builders that are called like functions."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import tensorflow
from tensorflow.core.protobuf.config_pb2 import CallableOptions

tf = tensorflow.compat.v1
Tensor = Any  # TensorFlow ships no type annotations.
Session = Any
Params = dict[str, Tensor]
Arrays = dict[str, np.ndarray]
Parts = dict[str, Arrays]
FROZEN = "frozen"  # The graph collection of Frozen's variables.
_BUILDING = threading.Lock()  # A session must not read a graph that another thread has half built.


def new_session() -> Session:
    """A session with a graph of its own. Each op runs on one thread, so sums do not depend on the number of cores.

    It takes no GPU, on which a resumed run would not be exact.
    """
    # Building a loop starts TensorFlow's eager runtime, which would reserve all of a GPU that the caller may want.
    with suppress(RuntimeError, ValueError):  # The caller has set the GPUs up already.
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
    options = tf.ConfigProto(intra_op_parallelism_threads=1, device_count={"GPU": 0})
    return tf.Session(graph=tf.Graph(), config=options)


class Frozen:
    """Arrays that a graph reads and never trains. They stay out of the graph's definition and of checkpoints."""

    def __init__(self, sess: Session, scope: str, arrays: Arrays) -> None:
        self._sess = sess
        with sess.graph.as_default(), tf.name_scope(scope):
            self._feeds = {name: tf.placeholder(array.dtype, array.shape) for name, array in arrays.items()}
            self._variables = {
                name: tf.Variable(feed, trainable=False, collections=[FROZEN], name=name, use_resource=True)
                for name, feed in self._feeds.items()
            }
            # Once a variable itself has been gathered from, TensorFlow copies all of it at every read.
            self.params: Params = {name: variable.read_value() for name, variable in self._variables.items()}
        self.load(arrays)

    def load(self, arrays: Arrays) -> None:
        feeds = {self._feeds[name]: array for name, array in arrays.items()}
        self._sess.run([self._variables[name].initializer for name in arrays], feeds)


class Function:
    """Builds its part of the graph once; each call is one session call, arrays in and arrays out.

    The examples give the structure, types and shapes of the arguments. An axis of length 0 may have any length.
    """

    def __init__(self, sess: Session, scope: str, build: Callable[..., Any], *examples: Any) -> None:
        self._sess = sess
        with sess.graph.as_default(), tf.name_scope(scope):
            inputs = tf.nest.map_structure(
                lambda array: tf.placeholder(array.dtype, [size or None for size in array.shape]), examples
            )
            self._outputs = build(*inputs)
            self._runs_op = isinstance(self._outputs, tf.Operation)
            self._fetches = [] if self._runs_op else [tf.identity(part) for part in tf.nest.flatten(self._outputs)]
        self._inputs = tf.nest.flatten(inputs)
        self._types = [feed.dtype.as_numpy_dtype for feed in self._inputs]
        self._calls: dict[bool, Callable[..., list[np.ndarray]]] = {}

    def _prepare(self, inline: bool) -> Callable[..., list[np.ndarray]]:
        """`Session.run` works out its feeds and fetches at every call, which takes longer than a small graph."""
        options = CallableOptions(
            feed=[feed.name for feed in self._inputs],
            fetch=[fetch.name for fetch in self._fetches],
            target=[self._outputs.name] if self._runs_op else [],
            run_options=tf.RunOptions(inter_op_thread_pool=-1 if inline else 0),
        )
        with _BUILDING:
            return self._sess._make_callable_from_options(options)

    def __call__(self, *arguments: Any, inline: bool = False) -> Any:
        """`inline` keeps the ops on the caller's thread, which is faster when each core has a caller."""
        if not self._fetches and not self._runs_op:
            return self._outputs
        if inline not in self._calls:
            self._calls[inline] = self._prepare(inline)
        arrays = zip(tf.nest.flatten(arguments), self._types, strict=True)
        results = self._calls[inline](*(np.asarray(array, kind) for array, kind in arrays))
        return None if self._runs_op else tf.nest.pack_sequence_as(self._outputs, results)


def on_first_use(sess: Session, scope: str, build: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """A Function that is built when it is first called, by any thread."""
    built = cache(lambda: Function(sess, scope, build, *examples))

    def call(*arguments: Any, inline: bool = False) -> Any:
        with _BUILDING:
            function = built()
        return function(*arguments, inline=inline)

    return call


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
