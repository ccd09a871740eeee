"""Session features: what a session's feedback so far says of each candidate, of each topic and of the user.

They know only what a live recommender would know. They read a user model of their own, which no simulator uses.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.data.state import State
from lird_tf.features.columns import Columns
from lird_tf.nets.graph import Tensor, tf
from lird_tf.records import Arrays
from lird_tf.simulator import response, taste
from lird_tf.simulator.filtering import Filter, Memory
from lird_tf.simulator.fitting import fit_models
from lird_tf.simulator.response import EFFECTS, PEAKS, RANKS, SESSION_CHANNELS, TOPIC_CHANNELS, ResponseModel
from lird_tf.simulator.traces import SHORT, SPANS

SIGNALS = Columns(
    skipped=1,  # How often the item was skipped in this session.
    log_worth=1,
    positive=1,  # The probability that it is taken, alone at the top of a list.
    worth=1,  # Its expected reward there.
    information=1,  # The share of a new user's uncertainty about its appeal that showing it would resolve.
)
# `belief` depends on the belief about taste alone, and no other group does.
SESSION = Columns(traces=SESSION_CHANNELS * SPANS, leaving=2, belief=3)
TOPIC = Columns(traces=TOPIC_CHANNELS * SHORT, effects=EFFECTS + 1, excess=PEAKS, loads=RANKS * PEAKS, belief=3)
# How far retrieval evens topics out: at 1 each gets as many candidates, and at 0 the best liked may get them all.
EVENNESS = 0.75


class Parameters(NamedTuple):
    model: Arrays
    centroids: Arrays  # The taste, bias and sensitivity of each topic's mean item.
    traits: np.ndarray  # [I, TRAITS] the model's, standardised.
    positions: np.ndarray  # [K] the attention at each position, as a share of the first's.
    worths: np.ndarray  # [L − 1] the reward of each positive level, as a share of the mean positive's.


def mean_positive(data: Dataset) -> float:
    """The mean reward of the training users' positives."""
    return float(np.array(data.config.reward_values, np.float32)[data.positives(TRAIN).level].mean())


def fit(data: Dataset, embeddings: np.ndarray) -> Parameters:
    (model,) = fit_models(data, embeddings, ["features"], "Features").values()
    members, traits = model["topic"] / (model["topic"].sum(0) + 1e-3), model["traits"]
    return Parameters(
        model=model,
        centroids={name: members.T @ model[name] for name in ("taste", "bias", "sensitivity")},
        traits=(traits - traits[1:].mean(0)) / (traits[1:].std(0) + 1e-3),
        positions=expit(model["position"]) / expit(model["position"][0]),
        worths=np.array(data.config.reward_values, np.float32)[1:] / mean_positive(data),
    )


def _squashed(values: Tensor) -> Tensor:
    return values * tf.rsqrt(1 + tf.abs(values))


class SessionFeatures(Filter):
    """Graph builders, on Parameters that are tensors."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(ResponseModel(parameters.model))
        self.parameters = parameters

    def retrieval_score(self, memory: Memory, pool: Tensor) -> Tensor:
        """The rough appeal [B, n] of items [B or 1, n], evened out so that a list has other topics to turn to."""
        params, topics = self.model.params, tf.gather(self.model.params["topic"], pool)
        effects = tf.matmul(self.model.effects(memory.traces).topics, topics, transpose_a=True, transpose_b=True)
        by_taste = tf.matmul(memory.belief.mean[:, None], tf.gather(params["taste"], pool), transpose_b=True)
        appeal = by_taste + self.model.offset(tf.unstack(effects, axis=1), pool)[:, None]
        by_topic = tf.log(tf.exp(tf.clip_by_value(appeal, -30, 30)) @ topics + 1e-9)
        return (appeal - EVENNESS * tf.matmul(by_topic, topics, transpose_b=True))[:, 0]

    def signals(self, memory: Memory, state: State, candidates: Tensor) -> dict[str, Tensor]:
        """The candidates' SIGNALS by name, each [B, C, 1]."""
        model, counts = self.model, response.habits(state, candidates)
        logits = model.alone(model.effects(memory.traces), candidates, counts)
        by_taste, deviation = taste.project(memory.belief, logits.taste)
        softening = taste.softening(deviation)
        liking = tf.sigmoid((by_taste + logits.offset) * softening)
        positive = liking * logits.attention * tf.sigmoid(model.params["position"][0])
        worth = positive * tf.tensordot(logits.grades, self.parameters.worths, 1)
        precision = positive * (1 - liking) * tf.square(softening * deviation)
        resolved = precision / (1 + precision)
        at_first = tf.reduce_sum(tf.square(logits.taste * model.params["spread"]), 2)
        signals = {
            "skipped": counts[:, :, -1],
            "log_worth": tf.log(worth + 1e-6),
            "positive": positive,
            "worth": worth,
            "information": resolved * tf.square(deviation) / (at_first + 0.1),
        }
        return {name: column[:, :, None] for name, column in signals.items()}

    def context(self, memory: Memory) -> tuple[Tensor, Tensor]:
        """The SESSION columns [B, ·], and the TOPIC columns [B, P, ·].

        A topic's slow traces are left out. They repeat what the belief says, and a critic would credit a click with
        the good taste that it only revealed.
        """
        model, centroids, (traces, belief) = self.model, self.parameters.centroids, memory
        effects, (excess, loads) = model.effects(traces), model.coming_loads(traces)
        on_centroid = model.params["gain"] * effects.topics[:, :, 0]
        on_centroid += tf.reduce_sum(effects.topics[:, :, 1:-1] * centroids["sensitivity"], 2)
        by_taste, deviation = taste.project(belief, tf.tile(centroids["taste"][None], [tf.shape(belief.mean)[0], 1, 1]))
        liking = 3 * tf.sigmoid((by_taste + centroids["bias"]) * taste.softening(deviation))
        unknown = tf.linalg.trace(belief.covariance) / tf.reduce_sum(tf.square(model.params["spread"]))
        session = {
            "traces": _squashed(model.centred(traces.session)),
            "leaving": tf.stack([_squashed(effects.leaving) / 2, 3 * tf.sigmoid(effects.leaving)], 1),
            "belief": tf.stack([3 * unknown, tf.reduce_max(liking, 1), tf.reduce_mean(liking, 1)], 1),
        }
        topics = {
            "traces": 4
            * tf.tanh(tf.reshape(traces.topics[..., :SHORT], [-1, model.topics, TOPIC.widths["traces"]]) / 8),
            "effects": _squashed(tf.concat([effects.topics, on_centroid[:, :, None]], 2)),
            "excess": _squashed(excess) / 2,
            "loads": loads / 2,
            "belief": tf.stack([liking, _squashed(by_taste), _squashed(deviation)], 2),
        }
        return SESSION.join(session), TOPIC.join(topics)
