"""Runs a saved policy. Every list of a finished policy comes through here, whether it is evaluated or served."""

import os
import threading
from collections.abc import Callable

import numpy as np

from lird_tf import records
from lird_tf.data.state import UNSEEN, State
from lird_tf.nets.graph import Frozen, Function, Params, Session, new_session, tf
from lird_tf.policy.forks import check_threads
from lird_tf.policy.saved import SIGNATURE, WEIGHTS, SavedPolicy
from lird_tf.records import Arrays


class ImportedPolicy:
    """A saved policy's functions as graph builders, with its weights in the session."""

    def __init__(self, sess: Session, saved: SavedPolicy) -> None:
        self._graphs = {name: tf.MetaGraphDef.FromString(graph) for name, graph in saved.graphs.items()}
        self._weights = records.flatten(Frozen(sess, "policy", saved.weights).params, WEIGHTS.rstrip("/"))

    def examples(self, *functions: str) -> Arrays:
        """What these functions need from their caller when each feeds the next, as examples for `Function`."""
        needed: Arrays = {}
        known = set(self._weights)
        for function in functions:
            signature = self._graphs[function].signature_def[SIGNATURE]
            for name in sorted(signature.inputs.keys() - known):
                feed = signature.inputs[name]
                shape = [max(axis.size, 0) for axis in feed.tensor_shape.dim]
                needed[name] = np.zeros(shape, tf.as_dtype(feed.dtype).as_numpy_dtype)
            known |= signature.outputs.keys()
        return needed

    def __call__(self, values: Params, *functions: str) -> Params:
        """Each function takes what it needs of the values and of the outputs before it. Returns the last one's."""
        for function in functions:
            graph, values = self._graphs[function], values | self._weights
            signature = graph.signature_def[SIGNATURE]
            feeds = {signature.inputs[name].name: tf.identity(values[name]) for name in sorted(signature.inputs)}
            names = sorted(signature.outputs)
            fetches = [signature.outputs[name].name for name in names]
            outputs = dict(zip(names, tf.import_graph_def(graph.graph_def, feeds, fetches, function), strict=True))
            values |= outputs
        return outputs


class _Runner:
    """One process's session. A chain of functions is built when it is first called, and holds up no other."""

    def __init__(self, saved: SavedPolicy) -> None:
        self._saved, self._building = saved, threading.Lock()
        self._calls: dict[tuple[tuple[str, ...], bool], Callable[[Arrays], Arrays]] = {}

    def call(self, functions: tuple[str, ...], inline: bool) -> Callable[[Arrays], Arrays]:
        if (functions, inline) not in self._calls:
            with self._building:  # A session must not read a graph that another thread has half built.
                if (functions, inline) not in self._calls:
                    self._calls[functions, inline] = self._build(functions, inline)
        return self._calls[functions, inline]

    def _build(self, functions: tuple[str, ...], inline: bool) -> Callable[[Arrays], Arrays]:
        if not self._calls:
            self._sess = new_session()
            self._policy = ImportedPolicy(self._sess, self._saved)
        examples = self._policy.examples(*functions)
        call = Function(self._sess, "call", lambda values: self._policy(values, *functions), examples, inline=inline)
        call.prepare()
        return lambda values: call({name: values[name] for name in examples})


class LoadedPolicy:
    """A Policy. Threads may share it, and a forked child opens a TensorFlow session of its own."""

    def __init__(self, saved: SavedPolicy, list_len: int) -> None:
        self._saved, self._list_len, self._loaded_by = saved, list_len, os.getpid()
        self._runners: dict[int, _Runner] = {}  # By process. A parent's stays, because a child cannot close it.

    def run(self, values: Arrays, *functions: str, inline: bool = False) -> Arrays:
        """The functions of `policy.saved`, each feeding the next, in one session call."""
        if (pid := os.getpid()) != self._loaded_by:
            check_threads()
        runner = self._runners.get(pid) or self._runners.setdefault(pid, _Runner(self._saved))
        return runner.call(functions, inline)(values)

    def follow(self, session: Arrays, items: np.ndarray, levels: np.ndarray) -> Arrays:
        """The session after lists [B, any]. One that is longer than K counts as several."""
        padding = ((0, 0), (0, -items.shape[1] % self._list_len))
        items, levels = np.pad(items, padding), np.pad(levels, padding, constant_values=UNSEEN)
        for part in records.chunks(items.shape[1], self._list_len):
            session = self.run(session | {"items": items[:, part], "levels": levels[:, part]}, "observe")
        return session

    def begin(self, state: State) -> Arrays:
        return _memory(self.run(records.flatten(state, "state"), "begin"))

    def act(self, state: State, memory: Arrays) -> np.ndarray:
        return self.run(records.flatten(state, "state") | memory | {"excluded": state.barred[:, :0]}, "act")["items"]

    def observe(self, memory: Arrays, state: State, items: np.ndarray, levels: np.ndarray) -> Arrays:
        return _memory(self.follow(records.flatten(state, "state") | memory, items, levels))


def _memory(session: Arrays) -> Arrays:
    return {name: array for name, array in session.items() if name.startswith("memory/")}
