"""What fitting a user model learns, where it starts, and its priors."""

from typing import NamedTuple

import numpy as np

from lird_tf.data.state import LONG_AGO, RECENT, UNSEEN
from lird_tf.data.timeline import Lists
from lird_tf.nets.graph import Params, Tensor, present, tf
from lird_tf.nets.layers import init_dense
from lird_tf.records import Arrays
from lird_tf.simulator import traces
from lird_tf.simulator.response import (
    EFFECTS,
    HABITS,
    PEAKS,
    SENSITIVITIES,
    SESSION_CHANNELS,
    TASTE,
    TOPIC_CHANNELS,
    TRAITS,
)
from lird_tf.simulator.topics import topic_axes
from lird_tf.simulator.traces import SHORT, SPANS

MOST_OWN = 8192  # Items with parameters of their own. Rarer ones go by their embeddings.
WELL_KNOWN = 30  # From so many positives on, an item's own rates are features. A rarer one's would leak its labels.
GROUPS = 8  # Of substitutes, within a topic.
TOPIC_UNITS, SESSION_UNITS = 16, 24
# Precisions of the Gaussian priors on shared weights. What a user did long ago mostly shows their taste and does not
# cause it. A model that mistook it would promise gains that do not exist, so a slow effect needs strong evidence.
WEIGHT_PRECISION, DIRECT_PRECISION, SLOW_PRECISION = 10.0, 100.0, 1000.0
AGE_STEP = 2.0  # The price of a change in freshness from one age to the next. The oldest ages are seldom seen.
_PENALISED = (
    *("topic0/kernel", "topic1/kernel", "session0/kernel", "session1/kernel", "leaving/kernel", "cross", "load/kernel"),
    *("to_taste", "to_traits", "to_topic_traits", "to_topic_bias"),
)


class ItemFeatures(NamedTuple):
    directions: Tensor  # [I, D] the embeddings, with length 1.
    whitened: Tensor  # [I, D] the same on their principal axes, centred.
    rates: Tensor  # [I, 2] standardised: how often an item is taken when shown, and valued above a click when taken.
    slots: Tensor  # [I] where it finds its own parameters, or 0.


def item_features(embeddings: np.ndarray, lists: Lists) -> ItemFeatures:
    rows = len(embeddings)
    shown, taken, valued = (np.bincount(lists.items[lists.levels > level], minlength=rows) for level in (UNSEEN, 0, 1))
    head = 1 + np.argsort(-shown[1:], kind="stable")[: min(MOST_OWN, np.count_nonzero(shown))]
    slots = np.zeros(rows, np.int32)
    slots[head] = 1 + np.arange(len(head))
    rates, known = np.zeros((rows, 2), np.float32), taken >= WELL_KNOWN
    if known.any():
        raw = np.stack([np.log(taken[known] / shown[known]), valued[known] / taken[known]], 1)
        rates[known] = (raw - raw.mean(0)) / (raw.std(0) + 1e-3)
    directions = embeddings / np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-6)
    centred = directions - directions[head].mean(0)
    whitened = centred @ np.linalg.eigh(centred[head].T @ centred[head])[1][:, ::-1]
    whitened /= max(np.linalg.norm(whitened[head], axis=1).mean(), 1e-6)
    return ItemFeatures(directions.astype(np.float32), whitened.astype(np.float32), rates, slots)


def initial(items: ItemFeatures, counts: np.ndarray, list_len: int, leaving: float, rng: np.random.Generator) -> Arrays:
    """`counts` are of each level in the log, and `leaving` is the share of its lists after which a user left."""
    axes = topic_axes(items.directions[items.slots > 0].astype(float))
    (width, topics), grades, outputs = axes.shape, len(counts) - 1, EFFECTS + 1
    own = (items.slots.max() + 1, sum(_own_widths(topics, grades)))
    return {
        "own_mean": np.zeros(own),
        "own_log_deviation": np.full(own, -3.0),
        "to_taste": np.eye(width, TASTE) + rng.normal(0, 0.1, (width, TASTE)),
        "to_topic": axes,
        "to_group": rng.normal(0, 1, (width, GROUPS)),
        "to_traits": rng.normal(0, 0.3, (2, TRAITS + SENSITIVITIES)),
        "to_topic_traits": np.zeros((topics, TRAITS + SENSITIVITIES)),
        "to_topic_bias": np.zeros(topics),
        "base_taste": np.zeros(TASTE),
        "base_bias": np.log(counts[1:].sum() / counts[0]),
        "base_grade": np.log(counts[1:]),
        "log_gain": np.zeros(()),
        "log_spread": np.zeros(TASTE),
        "recall": np.ones(()),
        "carry": np.ones(SPANS),
        "habit": np.zeros(HABITS),
        "grade_habit": np.zeros((HABITS, grades)),
        "position": np.full(list_len, 2.0),
        "rivalry": np.array(0.05),
        "after": np.zeros(()),
        "choice": np.array(0.1),
        "cross": np.zeros((topics, topics)),
        "topic0/kernel": init_dense(rng, "", TOPIC_CHANNELS * SPANS, TOPIC_UNITS)["/kernel"],
        "topic0/bias": rng.normal(0, 1, TOPIC_UNITS),
        "topic1/kernel": init_dense(rng, "", TOPIC_UNITS, outputs, gain=0.3)["/kernel"],
        "topic/direct": np.zeros((TOPIC_CHANNELS * SPANS, outputs)),
        "load/kernel": init_dense(rng, "", PEAKS, TOPIC_UNITS, gain=0.5)["/kernel"],
        # One load starts as the last positive or two, and the other as a topic's share of the latest lists.
        "by_rank": np.stack([1.0 - np.arange(RECENT), np.linspace(2, -1, RECENT)], 1),
        "by_age": np.stack([np.ones(LONG_AGO + 1), np.linspace(2, -2, LONG_AGO + 1)], 1),
        "threshold": np.array([1.0, 3.0]),
        "log_sharpness": np.zeros(PEAKS),
        **init_dense(rng, "session0", SESSION_CHANNELS * SPANS, SESSION_UNITS, gain=0.5),
        **init_dense(rng, "session1", SESSION_UNITS, EFFECTS + 1, gain=0.1),
        "leaving/kernel": np.zeros(SESSION_CHANNELS * SPANS),
        "leaving/offset": np.zeros(()),
        "leaving/log_gain": np.array(-0.3),
        "leaving/bias": np.log(np.clip(leaving, 1e-12, 0.99) / (1 - min(leaving, 0.99))),
    }


def session_centre(lengths: np.ndarray, positives_a_list: float) -> np.ndarray:
    """The mean traces of a session's count of lists and of positives. The other channels have no known mean."""
    reaching = np.bincount(lengths - 1)[::-1].cumsum()[::-1]
    steady = np.average(np.cumsum(traces.impulse(len(reaching)), 0), 0, reaching)
    return np.outer(np.r_[0.5, positives_a_list, np.zeros(SESSION_CHANNELS - 2)], steady).ravel().astype(np.float32)


def _own_widths(topics: int, grades: int) -> list[int]:
    return [TASTE, topics, GROUPS, 1, grades, TRAITS + SENSITIVITIES]


def model_params(learned: Params, own: Tensor, items: ItemFeatures, rows: Tensor, centre: np.ndarray) -> Params:
    """What a ResponseModel reads, for these item rows. `own` is the mean of the items' own parameters, or a draw."""
    directions, whitened, rates, slots = (tf.gather(table, rows) for table in items)
    widths = _own_widths(learned["cross"].shape[0], learned["base_grade"].shape[0])
    taste, topic, group, bias, grade, traits = tf.split(tf.gather(own, slots) * present(slots)[:, None], widths, 1)
    topic = tf.nn.softmax(directions @ learned["to_topic"] + 4 * topic) * present(rows)[:, None]
    traits += rates @ learned["to_traits"] + topic @ learned["to_topic_traits"]
    gain, spread = tf.exp(learned["log_gain"]), tf.exp(learned["log_spread"])
    shared = {name: value for name, value in learned.items() if not name.startswith(("own_", "to_", "base_"))}
    return shared | {
        "taste": gain * (whitened @ learned["to_taste"] + learned["base_taste"] + taste),
        "bias": gain * (learned["base_bias"] + bias[:, 0] + tf.reduce_sum(topic * learned["to_topic_bias"], 1)),
        "grade": learned["base_grade"] + grade,
        "topic": topic,
        "group": tf.nn.softmax(whitened @ learned["to_group"] + 4 * group),
        "traits": traits[:, :TRAITS],
        "sensitivity": traits[:, TRAITS:],
        "gain": gain,
        "spread": spread,
        "recall": learned["recall"] * spread / gain,
        "rivalry": tf.abs(learned["rivalry"]),
        "choice": tf.abs(learned["choice"]),
        "centre": tf.constant(centre),
        "drift": tf.constant(0.0),
    }


def penalty(learned: Params, least_variance: Tensor) -> Tensor:
    """The negative log prior of shared weights, and the KL divergence of the items' own parameters from their prior.

    That prior's variance is learned for each column. So where items do not really differ, as in what they do to
    leaving, they shrink to what their topic and their rates imply, and a policy finds no noise to exploit.
    """
    mean, log_deviation = learned["own_mean"], learned["own_log_deviation"]
    variance = tf.reduce_mean(tf.square(mean) + tf.exp(2 * log_deviation), 0) + least_variance
    divergence = mean.shape[0] / 2 * tf.reduce_sum(tf.log(variance)) - tf.reduce_sum(log_deviation)
    slow = (tf.reshape(learned[name], [TOPIC_CHANNELS, SPANS, -1]) for name in ("topic0/kernel", "topic/direct"))
    return (
        divergence
        + AGE_STEP * tf.reduce_sum(tf.abs(learned["by_age"][1:] - learned["by_age"][:-1]))
        + WEIGHT_PRECISION * tf.add_n([tf.nn.l2_loss(learned[name]) for name in _PENALISED])
        + DIRECT_PRECISION * tf.nn.l2_loss(learned["topic/direct"])
        + SLOW_PRECISION * tf.add_n([tf.nn.l2_loss(weights[:, SHORT:]) for weights in slow])
    )
