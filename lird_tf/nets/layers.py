"""Dense, GRU and LSTM layers. Each is a function that makes initial values and one that builds the graph."""

import numpy as np

from lird_tf.nets.graph import Params, Tensor, tf
from lird_tf.records import Arrays

ACTIVATIONS = {"tanh": tf.tanh, "relu": tf.nn.relu}


def init_dense(
    rng: np.random.Generator, name: str, inputs: int, outputs: int, gain: float = 1, bias: float = 0
) -> Arrays:
    """Glorot's uniform kernel, times the gain."""
    limit = gain * np.sqrt(6 / (inputs + outputs))
    return {f"{name}/kernel": rng.uniform(-limit, limit, (inputs, outputs)), f"{name}/bias": np.full(outputs, bias)}


def dense(params: Params, name: str, x: Tensor) -> Tensor:
    return tf.nn.bias_add(tf.matmul(x, params[f"{name}/kernel"]), params[f"{name}/bias"])


def init_gru(rng: np.random.Generator, inputs: int, units: int) -> Arrays:
    return {
        **init_dense(rng, "gru/gates", inputs + units, 2 * units, bias=1),
        **init_dense(rng, "gru/candidate", inputs + units, units),
    }


def gru(params: Params, sequence: Tensor, length: Tensor, activation: str) -> Tensor:
    """Returns the state after the first `length` steps of a sequence [B, N, D]; zeros for an empty one.

    [r, u] = σ([x, h]·Wg + bg), c = act([x, r·h]·Wc + bc), h′ = u·h + (1−u)·c, as in TensorFlow 1's GRUCell.
    """
    with tf.name_scope("gru"):
        gate_inputs, gate_kernel = _project(params, "gru/gates", sequence)
        new_inputs, new_kernel = _project(params, "gru/candidate", sequence)
        steps, units = sequence.shape[1], new_kernel.shape[0]
        # Small ops cost more than their arithmetic. So 1 − u = σ(−·), and u = 1 past the end, are set up only once.
        sign = np.repeat(np.array([1, -1], np.float32), units)
        ended = tf.cast(tf.range(steps)[:, None] >= tf.cast(length, tf.int32), tf.float32)
        gate_inputs, gate_kernel = gate_inputs * sign - 1e4 * tf.reshape(ended, [-1, 1]), gate_kernel * sign
        gate_inputs, new_inputs = tf.split(gate_inputs, steps), tf.split(new_inputs, steps)
        h = tf.split(tf.sigmoid(gate_inputs[0]), 2, axis=1)[1] * ACTIVATIONS[activation](new_inputs[0])
        for to_gates, to_new in zip(gate_inputs[1:], new_inputs[1:], strict=True):
            reset, write = tf.split(tf.sigmoid(to_gates + h @ gate_kernel), 2, axis=1)
            h += write * (ACTIVATIONS[activation](to_new + (reset * h) @ new_kernel) - h)
        return h


def init_lstm(rng: np.random.Generator, inputs: int, units: int) -> Arrays:
    return init_dense(rng, "lstm", inputs + units, 4 * units)


def lstm(params: Params, sequence: Tensor, length: Tensor) -> Tensor:
    """Returns the output after the first `length` steps. The gates are in PyTorch's order."""
    with tf.name_scope("lstm"):
        inputs, kernel = _project(params, "lstm", sequence)
        steps = sequence.shape[1]
        inputs, lives = tf.split(inputs, steps), tf.split(tf.sequence_mask(length, steps, tf.float32), steps, axis=1)
        h = cell = tf.zeros_like(inputs[0][:, : kernel.shape[0]])
        for x, live in zip(inputs, lives, strict=True):
            write, keep, new, read = tf.split(x + h @ kernel, 4, axis=1)
            cell = tf.sigmoid(keep) * cell + tf.sigmoid(write) * tf.tanh(new)
            h += live * (tf.sigmoid(read) * tf.tanh(cell) - h)
        return h


def _project(params: Params, name: str, sequence: Tensor) -> tuple[Tensor, Tensor]:
    """Applies the input's half of a kernel to all steps in one product. Returns [N·B, ·] and the state's half."""
    inputs = sequence.shape[2]
    for_input, for_state = tf.split(params[f"{name}/kernel"], [inputs, -1])
    flat = tf.reshape(tf.transpose(sequence, [1, 0, 2]), [-1, inputs])
    return tf.nn.bias_add(flat @ for_input, params[f"{name}/bias"]), for_state
