"""The learned user model, as graph builders.

    P(positive at position k) = attention × σ(appeal)        P(the user leaves after a list) = σ(leaving)

Appeal is the item against the user's hidden taste, the user's past with that very item, and what the session has done
to the item's topic. Attention falls with the position, with substitutes in the list and, if the log says so, to
nothing once an item is taken.

What a session does is learned, not written here. Each list leaves traces by topic and for the whole session: what was
shown, what was taken, and learned traits of those items. A topic also has loads: its share of the newest positives,
which fade with each newer positive as well as with time. One small network reads every topic's traces and another the
session's, and they give the changes in appeal and attention, and the odds of leaving.

Shapes: P topics, Z numbers in a taste, M spans in a trace, T lists in a session.
"""

from typing import NamedTuple

import numpy as np

from lird_tf.data.state import LONG_AGO, RECENT, State, push_positives
from lird_tf.nets.graph import Params, Tensor, floats, ints, present, tf
from lird_tf.nets.layers import dense
from lird_tf.nets.rows import count_in
from lird_tf.nets.state_ops import IN_GRAPH
from lird_tf.simulator import traces
from lird_tf.simulator.traces import SPANS

TASTE = 16
PAST = 128  # The positives among which the model looks for the very same item.
HABITS = 4  # The numbers from `habits`.
# An item's traits. Some count toward its topic when it is taken, some toward the session, and one when it is shown.
TOPIC_TRAITS, SESSION_TRAITS = 2, 2
TRAITS = TOPIC_TRAITS + SESSION_TRAITS + 1
SENSITIVITIES = 2  # How far an item's appeal follows further outputs of the networks.
EFFECTS = SENSITIVITIES + 2  # Those outputs, one on every item's appeal, and one on attention.
PEAKS = 2  # Loads. The highest of each among topics, past a learned threshold, leaves a trace on the whole session.
OUTPUTS = EFFECTS + 1 + PEAKS  # Of the topics' network: effects, one that reaches other topics, and the peaks.
RANKS = 4
TOPIC_CHANNELS = 2 + TOPIC_TRAITS
SESSION_CHANNELS = 4 + SESSION_TRAITS + PEAKS
SHOWN = 1 / 3  # Far more items are shown than taken, so a showing leaves a fainter trace.


class Traces(NamedTuple):
    topics: Tensor  # [B, P, TOPIC_CHANNELS, M]
    session: Tensor  # [B, SESSION_CHANNELS, M]
    recent: Tensor  # [B, RECENT] as in a State.
    ages: Tensor  # [B, RECENT]


class Effects(NamedTuple):
    """What the session so far has done to the user."""

    topics: Tensor  # [B, P, EFFECTS]
    leaving: Tensor  # [B] the log odds of leaving now.


class Logits(NamedTuple):
    """The parts of a response that do not depend on the user's taste."""

    taste: Tensor  # [B, K, Z]
    offset: Tensor  # [B, K] the rest of the appeal.
    attention: Tensor  # [B, K] whatever the position.
    grades: Tensor  # [B, K, L − 1] the probability of each positive level, given a positive.


def habits(state: State, items: Tensor) -> Tensor:
    """How often each item was taken, lately and at all, and skipped, lately and at all. Shape [B, K, HABITS]."""
    spans = (state.history[:, :4], state.history[:, :PAST], state.skips[:, :8], state.skips)
    return tf.log1p(tf.stack(count_in(items, spans), 2))


def any_before(happened: Tensor) -> Tensor:
    """1 at the positions [B, K] after the first true one."""
    return tf.cast(tf.cumsum(tf.cast(happened, tf.int32), 1, exclusive=True) > 0, tf.float32)


class ResponseModel:
    """Graph builders on one model's parameters."""

    def __init__(self, params: Params) -> None:
        self.params, self.topics, self.list_len = params, params["cross"].shape[0], params["position"].shape[0]
        self.example_traces = Traces(
            floats(self.topics, TOPIC_CHANNELS, SPANS), floats(SESSION_CHANNELS, SPANS), ints(RECENT), ints(RECENT)
        )

    def begin(self, history: Tensor) -> tuple[Traces, Tensor]:
        """The traces, and the expected taste [B, Z], that the newest positives of earlier sessions leave.

        They count as one list each, just before this session. Only a log with returning users can teach otherwise.
        """
        params, recent = self.params, tf.ensure_shape(history[:, :RECENT], [None, RECENT])
        each = self._values(recent, recent)[0][..., None] * (traces.impulse(RECENT) * params["carry"])[:, None]
        each = tf.reshape(each, [-1, RECENT, TOPIC_CHANNELS * SPANS])
        topics = tf.matmul(tf.gather(params["topic"], recent), each, transpose_a=True)
        taken = present(recent)[:, :, None]
        taste = tf.reduce_sum(tf.gather(params["taste"], recent) * taken, 1) / (tf.reduce_sum(taken, 1) + 2)
        session = tf.zeros([tf.shape(recent)[0], SESSION_CHANNELS, SPANS])
        topics = tf.reshape(topics, [-1, self.topics, TOPIC_CHANNELS, SPANS])
        return Traces(topics, session, recent, 0 * recent + tf.minimum(tf.range(RECENT), LONG_AGO)), taste * params[
            "recall"
        ]

    def advance(self, before: Traces, items: Tensor, levels: Tensor) -> Traces:
        by_item, by_session = self._values(items, levels)
        by_topic = tf.matmul(tf.gather(self.params["topic"], items), by_item, transpose_a=True)
        topics = traces.step(before.topics, by_topic)
        newest = push_positives(before.recent, before.ages, items, levels, IN_GRAPH)
        recent, ages = (tf.ensure_shape(part[:, :RECENT], [None, RECENT]) for part in newest)
        peaks = self._peaks(self._topic_network(topics, self._loads(recent, ages)))
        return Traces(topics, traces.step(before.session, tf.concat([by_session, peaks], 1)), recent, ages)

    def effects(self, now: Traces) -> Effects:
        return self._effects(self._topic_network(now.topics, self._loads(now.recent, now.ages)), now.session)

    def unroll(self, start: Traces, items: Tensor, levels: Tensor, recent: Tensor, ages: Tensor, most: int) -> Effects:
        """What `advance` and `effects` give before each list [B, T, K] of whole sessions, flattened to B·T.

        `recent` and `ages` [B, T, RECENT] are those before each list.
        """
        count, steps, kernel = tf.shape(items)[0], tf.shape(items)[1], traces.kernel(tf.shape(items)[1], most)[None]
        items, levels = (tf.reshape(part, [-1, self.list_len]) for part in (items, levels))
        by_item, by_session = self._values(items, levels)
        # With channels and spans in front, the largest array is never transposed.
        by_topic = tf.matmul(by_item, tf.gather(self.params["topic"], items), transpose_a=True)
        by_topic = tf.transpose(tf.reshape(by_topic, [count, steps, TOPIC_CHANNELS, self.topics]), [2, 1, 0, 3])
        carried = tf.reshape(tf.transpose(start.topics, [2, 3, 0, 1]), [TOPIC_CHANNELS, SPANS, -1])
        fading = tf.reshape(tf.constant(traces.fading(most).transpose(2, 0, 1))[:, :steps], [1, -1, SPANS])
        topics = tf.concat([kernel, fading], 2) @ tf.concat(
            [tf.reshape(by_topic, [TOPIC_CHANNELS, steps, -1]), carried], 1
        )
        loads = self._loads(*(tf.reshape(tf.transpose(part, [1, 0, 2]), [-1, RECENT]) for part in (recent, ages)))
        outputs = self._topic_network(topics, loads, channels_first=True)
        outputs = tf.transpose(tf.reshape(outputs, [steps, count, -1]), [1, 0, 2])
        outputs = tf.reshape(outputs, [-1, self.topics, OUTPUTS])
        peaks = tf.roll(tf.reshape(self._peaks(outputs), [count, steps, PEAKS]), -1, 1)
        session = kernel @ tf.concat([tf.reshape(by_session, [count, steps, SESSION_CHANNELS - PEAKS]), peaks], 2)
        session = tf.transpose(tf.reshape(session, [count, SPANS, steps, SESSION_CHANNELS]), [0, 2, 3, 1])
        return self._effects(outputs, session)

    def _values(self, items: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
        """What a list adds to the traces: of each item's topic [B, K, TOPIC_CHANNELS], and of the session."""
        shown, levels = present(items)[:, :, None], levels[:, :, None]
        taken, valued = (shown * tf.cast(levels > level, tf.float32) for level in (0, 1))
        on_topic, on_session, when_shown = tf.split(
            tf.gather(self.params["traits"], items), [TOPIC_TRAITS, SESSION_TRAITS, 1], 2
        )
        sums = tf.reduce_sum(tf.concat([taken, valued, taken * on_session, SHOWN * shown * when_shown], 2), 1)
        return tf.concat([taken, SHOWN * shown, taken * on_topic], 2), tf.concat([tf.reduce_max(shown, 1) / 2, sums], 1)

    def _freshness(self, ages: Tensor) -> Tensor:
        """How much each of the newest positives still counts, by its rank and its age. Shape [B, RECENT, PEAKS]."""
        return tf.sigmoid(self.params["by_rank"]) * tf.gather(tf.sigmoid(self.params["by_age"]), ages)

    def _loads(self, recent: Tensor, ages: Tensor) -> Tensor:
        return tf.matmul(tf.gather(self.params["topic"], recent), self._freshness(ages), transpose_a=True)

    def _topic_network(self, topics: Tensor, loads: Tensor, channels_first: bool = False) -> Tensor:
        """The same weights read every topic. Without traces it gives 0."""
        params, width, loads = self.params, TOPIC_CHANNELS * SPANS, tf.reshape(loads, [-1, PEAKS])
        flat = tf.reshape(topics, [width, -1] if channels_first else [-1, width])
        hidden, direct = (tf.matmul(flat, params[name], channels_first) for name in ("topic0/kernel", "topic/direct"))
        hidden = tf.nn.bias_add(hidden + loads @ params["load/kernel"], params["topic0/bias"])
        outputs = (tf.tanh(hidden) - tf.tanh(params["topic0/bias"])) @ params["topic1/kernel"] + direct
        return tf.reshape(tf.concat([outputs, loads], 1), [-1, self.topics, OUTPUTS])

    def _past_threshold(self, outputs: Tensor) -> Tensor:
        return tf.exp(self.params["log_sharpness"]) * (outputs[:, :, -PEAKS:] - self.params["threshold"])

    def _peaks(self, outputs: Tensor) -> Tensor:
        return 2 * tf.sigmoid(tf.reduce_max(self._past_threshold(outputs), 1))

    def coming_loads(self, now: Traces) -> tuple[Tensor, Tensor]:
        """One list later, if nothing is taken: how far each load is past its threshold, [B, P, PEAKS], and its parts
        by the rank of the positives, which newer ones would push out in turn, [B, P, RANKS·PEAKS]."""
        fresh, topics = self._freshness(tf.minimum(now.ages + 1, LONG_AGO)), tf.gather(self.params["topic"], now.recent)
        groups = np.repeat(np.eye(RANKS, dtype=np.float32), RECENT // RANKS, 0)[:, :, None]
        parts = tf.matmul(topics, tf.reshape(fresh[:, :, None] * groups, [-1, RECENT, RANKS * PEAKS]), transpose_a=True)
        return self._past_threshold(tf.matmul(topics, fresh, transpose_a=True)), parts

    def centred(self, session: Tensor) -> Tensor:
        """The session's traces less their mean in the log. Shape [B, SESSION_CHANNELS·M]."""
        return tf.reshape(session, [-1, SESSION_CHANNELS * SPANS]) - self.params["centre"]

    def _effects(self, outputs: Tensor, session: Tensor) -> Effects:
        params, session = self.params, self.centred(session)
        overall = dense(params, "session1", tf.tanh(dense(params, "session0", session)))
        on_others = (outputs[:, :, EFFECTS] @ params["cross"])[:, :, None] * np.eye(1, EFFECTS, dtype=np.float32)
        # The gain lets leaving become nearly certain, as when a budget of time runs out.
        linear = tf.reduce_sum(session * params["leaving/kernel"], 1) + params["leaving/offset"]
        leaving = tf.exp(3 * params["leaving/log_gain"]) * linear + params["leaving/bias"] + overall[:, -1]
        return Effects(outputs[:, :, :EFFECTS] + on_others + overall[:, None, :-1], leaving)

    def offset(self, effects: list[Tensor], items: Tensor) -> Tensor:
        """The appeal [B, n] of items apart from taste and habits, given each effect [B, n] on their topics."""
        weights = [self.params["gain"], *tf.unstack(tf.gather(self.params["sensitivity"], items), axis=2)]
        moved = tf.add_n([weight * effect for weight, effect in zip(weights, effects[:-1], strict=True)])
        return tf.gather(self.params["bias"], items) + moved

    def alone(self, effects: Effects, items: Tensor, counts: Tensor) -> Logits:
        """For items [B, n], each as if it had no rival. `counts` are their habits."""
        params = self.params
        own = tf.unstack(tf.gather(params["topic"], items) @ effects.topics, axis=2)
        return Logits(
            taste=tf.gather(params["taste"], items),
            offset=self.offset(own, items) + tf.tensordot(counts, params["habit"], 1),
            attention=tf.sigmoid(3 + 2 * own[-1]) * present(items),
            grades=tf.nn.softmax(tf.gather(params["grade"], items) + tf.tensordot(counts, params["grade_habit"], 1)),
        )

    def in_list(self, effects: Effects, items: Tensor, counts: Tensor) -> Logits:
        """For a list [B, K], in which substitutes share attention. Those are of one topic, and one group within it."""
        logits, (topics, groups) = (
            self.alone(effects, items, counts),
            (tf.gather(self.params[name], items) for name in ("topic", "group")),
        )
        alike = tf.matmul(topics, topics, transpose_b=True) * tf.matmul(groups, groups, transpose_b=True)
        rivals = tf.reduce_sum(alike * (1 - np.eye(self.list_len, dtype=np.float32)), 2)
        return logits._replace(attention=logits.attention * tf.exp(-self.params["rivalry"] * tf.log1p(rivals)))

    def noticed(self, logits: Logits, after_positive: Tensor) -> Tensor:
        """The probability [B, K] that each item is looked at, given whether one before it was taken."""
        return logits.attention * tf.sigmoid(self.params["position"] + 4 * self.params["after"] * after_positive)

    def appeal(self, logits: Logits, by_taste: Tensor) -> Tensor:
        """Each item's appeal [B, K] against the items after it. At `choice` = 1 this is a multinomial logit."""
        appeal = by_taste + logits.offset
        later = (logits.attention * tf.exp(tf.minimum(appeal, 10.0))) @ np.tri(self.list_len, k=-1, dtype=np.float32)
        return appeal - self.params["choice"] * tf.log1p(later)

    def probabilities(self, logits: Logits, liking: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of a positive at each position [B, K]: if it is the list's first, if it is not, and all told."""
        first, further = (self.noticed(logits, after) * liking for after in (0.0, 1.0))
        none_before = tf.cumprod(1 - first, 1, exclusive=True)
        return first, further, none_before * first + (1 - none_before) * further
