"""A policy as data: five small graphs and their weights. It runs without the code that built it.

The graphs take and give arrays by name. `state/*` are the fields of State, and `memory/*` those of the policy's memory.

    start      history [B, any]                             →  state/*
    begin      state/*                                      →  state/*, memory/*
    observe    state/*, memory/*, items, levels [B, K]      →  state/*, memory/*
    act        state/*, memory/*, excluded [B, any]         →  items, scores [B, K]
    act_among  the same, and available, a mask [I]          →  items, scores [B, K]
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from lird_tf import records
from lird_tf.data.state import EXAMPLE_STATE, State, advance, begin
from lird_tf.nets.graph import Freeze, Tensor, ints, placeholders, tf
from lird_tf.nets.rows import localise, lookup, tally
from lird_tf.nets.state_ops import IN_GRAPH
from lird_tf.records import Arrays, Record
from lird_tf.simulator.rollout import Memory

SIGNATURE = "call"
WEIGHTS = "weights/"


class Slate(NamedTuple):
    items: Tensor  # [B, K] item rows; 0 where none is left.
    scores: Tensor  # [B, K] the dot product with which each won its slot.


class PolicyGraph(Protocol):
    """Graph builders. The memory is a named tuple of arrays whose shapes are fixed but for the batch."""

    @property
    def example_memory(self) -> Memory: ...

    def begin(self, state: State) -> Memory: ...

    def observe(self, memory: Memory, state: State, items: Tensor, levels: Tensor) -> Memory: ...

    def act(self, state: State, memory: Memory, available: Tensor = None) -> Slate: ...


class SavedPolicy(NamedTuple):
    graphs: dict[str, bytes]  # A MetaGraphDef for each function.
    weights: Arrays  # By path, such as actor/head/bias.

    def with_weights(self, scope: str, record: Any) -> "SavedPolicy":
        """The same graphs, with other values for what was frozen under the scope."""
        return self._replace(weights=self.weights | records.flatten(record, scope))


def trace(build: Callable[[Freeze], PolicyGraph], item_rows: int, list_len: int, repeats: str) -> SavedPolicy:
    """`build` makes the policy's graph builders. All that it passes through its argument is saved as weights."""
    weights: Arrays = {}

    def graph(body: Callable[..., dict[str, Any]], *names: str) -> bytes:
        inputs: dict[str, Tensor] = {}

        def freeze(scope: str, record: Record) -> Record:
            feeds = records.apply(lambda array: tf.placeholder(array.dtype, array.shape), record)
            weights.update(records.flatten(record, scope))
            inputs.update(records.flatten(feeds, WEIGHTS + scope))
            return feeds

        with tf.Graph().as_default() as built:
            policy = build(freeze)
            examples = {
                "history": ints(0), "state": EXAMPLE_STATE, "memory": policy.example_memory, "items": ints(list_len),
                "levels": ints(list_len), "excluded": ints(0), "available": np.zeros(item_rows, bool),
            }  # fmt: skip
            feeds = {name: placeholders(examples[name]) for name in names}
            outputs = records.apply(tf.identity, records.flatten(body(policy, **feeds)))
            signature = {"inputs": _described(inputs | records.flatten(feeds)), "outputs": _described(outputs)}
        whole = tf.MetaGraphDef(graph_def=built.as_graph_def(), signature_def={SIGNATURE: signature})
        return whole.SerializeToString(deterministic=True)

    def observe(policy: PolicyGraph, state: State, memory: Memory, items: Tensor, levels: Tensor) -> dict[str, Any]:
        later = advance(state, items, levels, repeats, IN_GRAPH)
        return {"state": later, "memory": policy.observe(memory, state, items, levels)}

    def act(policy: PolicyGraph, state: State, memory: Memory, excluded: Tensor, available: Tensor = None) -> dict:
        return policy.act(_without(state, excluded), memory, available)._asdict()

    graphs = {
        "start": graph(lambda _, history: {"state": begin(history, repeats, IN_GRAPH)}, "history"),
        "begin": graph(lambda policy, state: {"state": state, "memory": policy.begin(state)}, "state"),
        "observe": graph(observe, "state", "memory", "items", "levels"),
        "act": graph(act, "state", "memory", "excluded"),
        "act_among": graph(act, "state", "memory", "excluded", "available"),
    }
    return SavedPolicy(graphs, weights)


def _described(tensors: dict[str, Tensor]) -> dict[str, Any]:
    return {
        key: tf.TensorInfo(name=one.name, dtype=one.dtype.as_datatype_enum, tensor_shape=one.shape.as_proto())
        for key, one in tensors.items()
    }


def _without(state: State, excluded: Tensor) -> State:
    """Bars the excluded rows [B, any]. A run of distinct ones at the newest end of a history is the basket."""
    pool, (newest, barred) = localise([state.history[:, : tf.shape(excluded)[1]], excluded])
    is_barred = lookup(tally(barred, tf.ones_like(barred, tf.float32), tf.shape(pool)[1]), newest) > 0
    all_distinct = tf.equal(newest, 1 + tf.range(tf.shape(newest)[1]))
    basket = tf.reduce_sum(tf.cumprod(tf.cast(is_barred & all_distinct, tf.int32), 1), 1)
    return state._replace(basket=tf.maximum(state.basket, basket), barred=tf.concat([state.barred, excluded], 1))
