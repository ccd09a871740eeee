"""The default item space: a user's shortlist, in which an item's vector also says what it is to that user, now."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lird_tf.agent.session_head import Layout
from lird_tf.agent.spaces import last_items
from lird_tf.config import Config
from lird_tf.data.state import State
from lird_tf.features import history, session, slate
from lird_tf.features.columns import Columns
from lird_tf.features.cooccurrence import Tables
from lird_tf.features.noise import gumbel
from lird_tf.nets.graph import Freeze, Tensor, floats, ints, present, tf
from lird_tf.nets.rows import allowed_items, lookup
from lird_tf.nets.selection import also_barred, best_columns, select
from lird_tf.records import Arrays
from lird_tf.simulator.filtering import Memory
from lird_tf.simulator.response import SESSION_TRAITS, TOPIC_TRAITS

RETRIEVAL = 4.0  # What the session's best item is worth on the shortlist; each signal of the history is worth up to 1.
SHOWN = 0.1  # Showing an item is certain and taking it is not, so this keeps their columns alike in size.
RANKED = Columns(affinities=history.AFFINITIES, skipped=1, log_worth=1, noise=1)  # What the supervised start weighs.
SIGNALS = Columns(ranked=RANKED.width, positive=1, worth=1, information=1)


def supervised_columns(item_dim: int) -> Columns:
    return Columns(embedding=item_dim, ranked=RANKED.width)


def item_scores(weights: Tensor, embeddings: Tensor, ranked: Tensor) -> Tensor:
    """Weights [B, K, ·] on the supervised columns, against candidates [B, C, ·]. Returns [B, K, C]."""
    on_embedding, on_ranked = tf.split(weights, [-1, ranked.shape[2]], 2)
    return tf.matmul(on_embedding, embeddings, transpose_b=True) + tf.matmul(on_ranked, ranked, transpose_b=True)


class History(NamedTuple):
    tables: Tables
    affinities: Arrays


class ShortlistParts(NamedTuple):
    session: session.Parameters
    history: History | None  # None where a user's long history tells nothing that the session does not.
    size: int
    has_sessions: bool
    by_session: bool  # Whether the session's feedback helps to draw up the shortlist.
    sampled: bool = False  # Whether lists are drawn, in proportion to exp(score).


class ShortlistObservation(NamedTuple):
    recent: Tensor  # [B, N]
    context: Tensor  # [B, context_dim]
    candidates: Tensor  # [B, C]
    signals: Tensor  # [B, C, SIGNALS]


class Shortlist:
    """A Space. An item's vector is its embedding, what it would earn now, and what it would do to the session.

    The last is its probability of being taken here, times what taking it leaves behind: its traits, and a positive in
    its topic. So the long-term value of an item is close to linear in its vector, as picking by a dot product needs.
    """

    def __init__(self, freeze: Freeze, embeddings: np.ndarray, parts: ShortlistParts, config: Config) -> None:
        self._config, self._parts = config, parts
        self.embeddings = freeze("embeddings", embeddings)
        self._history = parts.history and History(
            freeze("tables", parts.history.tables), freeze("affinities", parts.history.affinities)
        )
        self._session = features = session.SessionFeatures(freeze("session", parts.session))
        self.example_memory, self.begin, self.observe = features.example_memory, features.begin, features.observe
        topics, supervised = features.model.topics, supervised_columns(config.item_dim)
        self._topic = Columns(shown=1, taken=1 + TOPIC_TRAITS, after=slate.counted(config.list_len))
        self.columns = Columns(
            supervised=supervised.width, worth=1, positive=1, information=1, competition=1,
            shown=1, taken=1 + TOPIC_TRAITS + SESSION_TRAITS, topics=topics * self._topic.width,
        )  # fmt: skip
        self._context = Columns(
            history=2 + config.item_dim, session=session.SESSION.width, topics=topics * session.TOPIC.width
        )
        self.width, self.context_dim = self.columns.width, self._context.width
        self.layout = Layout(2 + config.item_dim, supervised.width, topics, session.TOPIC.width, self._topic.width)
        self.example_observation = ShortlistObservation(
            ints(config.weights_len), floats(self.context_dim), ints(parts.size), floats(parts.size, SIGNALS.width)
        )

    def observation(self, state: State, memory: Memory, available: Tensor = None) -> ShortlistObservation:
        state = state._replace(basket=state.basket * int(self._parts.has_sessions))
        candidates, affinities = self._retrieve(state, memory, available)
        signals = self._session.signals(memory, state, candidates) | {"affinities": affinities}
        signals["noise"] = gumbel(state, candidates)[:, :, None] if self._parts.sampled else 0 * signals["worth"]
        overall, topics = self._session.context(memory)
        context = {"history": history.context(self.embeddings, state), "session": overall}
        return ShortlistObservation(
            recent=last_items(state.history, self._config.weights_len),
            context=self._context.join(context | {"topics": tf.reshape(topics, [-1, self._context.widths["topics"]])}),
            candidates=candidates,
            signals=SIGNALS.join(signals | {"ranked": RANKED.join(signals)}),
        )

    def _retrieve(self, state: State, memory: Memory, available: Tensor) -> tuple[Tensor, Tensor]:
        """The candidates [B, C], and their affinities."""
        parts, rows = self._parts, self.embeddings.shape[0]
        if self._history is None:
            scores = self._session.retrieval_score(memory, tf.range(rows)[None])
            candidates = best_columns(scores, allowed_items(also_barred(state.barred, available), rows), parts.size)
            return candidates, tf.zeros([tf.shape(candidates)[0], parts.size, history.AFFINITIES])

        def by_session(pool: Tensor) -> Tensor:
            scores = self._session.retrieval_score(memory, pool)
            return RETRIEVAL * tf.exp((scores - tf.reduce_max(scores, 1, keepdims=True)) / 4)

        bonus = partial(gumbel, state) if parts.sampled else by_session if parts.by_session else None
        candidates, evidence = history.gather_evidence(self._history.tables, state, parts.size, True, bonus, available)
        return candidates, history.affinities(self._history.affinities, evidence)

    def for_replay(self, observation: ShortlistObservation) -> ShortlistObservation:
        return observation

    def context(self, observation: ShortlistObservation) -> Tensor:
        return observation.context

    def without_news(self, now: ShortlistObservation, later: ShortlistObservation) -> ShortlistObservation:
        """`later` as if the feedback between them had changed the user, and told nothing about their taste."""
        by_topic = np.tile(session.TOPIC.vector(belief=1), self.layout.topics)
        stale = self._context.vector(history=1, session=session.SESSION.vector(belief=1), topics=by_topic) > 0
        return later._replace(recent=now.recent, context=tf.where_v2(stale, now.context, later.context))

    def noise_scale(self, weights: Tensor) -> Tensor:
        """It is largest on traits, since an item that pays only later must be tried though it earns little now."""
        by_topic = np.tile(self._topic.vector(shown=2, taken=0.5, after=0.5), self.layout.topics)
        scale = self.columns.vector(
            supervised=0.1, worth=1, positive=1, information=1, competition=1, shown=8, taken=3, topics=by_topic
        )
        return scale / self._config.pull if self._config.warm_start else scale

    def items(self, observation: ShortlistObservation, picks: Tensor) -> Tensor:
        return lookup(observation.candidates, picks)

    def _traits(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """What items [B, n] leave behind when they are taken, 1 and their traits, and when they are shown."""
        taken, shown = tf.split(tf.gather(self._session.parameters.traits, items), [-1, 1], 2)
        return tf.concat([tf.ones_like(shown), taken], 2), shown * SHOWN

    def choose(self, observation: ShortlistObservation, weights: Tensor) -> Tensor:
        """The dot products with `action`'s vectors, factored so that no vector is built for a candidate."""
        candidates, list_len = observation.candidates, self._config.list_len
        on = self.columns.split(tf.reshape(weights, [-1, list_len, self.width]))
        signals, (taken, shown) = SIGNALS.split(observation.signals), self._traits(candidates)
        positive, worth, information = (signals[name][:, :, 0] for name in ("positive", "worth", "information"))
        built = slate.PartialList(self._session.parameters, candidates)
        on_topics = tf.reshape(on["topics"][:, 0], [-1, self.layout.topics, self._topic.width])
        on_topics = self._topic.split(built.topics @ on_topics)
        fixed = item_scores(
            tf.concat([on["supervised"], on["shown"]], 2), tf.gather(self.embeddings, candidates),
            tf.concat([signals["ranked"], shown], 2),
        )  # fmt: skip
        fixed = tf.unstack(fixed + SHOWN * on_topics["shown"][:, None, :, 0], axis=1)
        in_topic = tf.reduce_sum(on_topics["taken"] * taken[:, :, : 1 + TOPIC_TRAITS], 2)
        if_taken = tf.unstack(tf.matmul(on["taken"], taken, transpose_b=True) + in_topic[:, None], axis=1)
        on_after = tf.unstack(on_topics["after"], axis=2)

        def score(slot: int) -> Tensor:
            after = [weight * part for weight, part in zip(on_after, built.at_least, strict=True)]
            on_worth = on["worth"][:, slot] + on["competition"][:, slot] * built.positives / list_len
            now = worth * on_worth + information * on["information"][:, slot]
            return built.share * (now + positive * (tf.add_n([if_taken[slot], *after]) + on["positive"][:, slot]))

        def after(slot: int, pick: Tensor) -> Tensor:
            built.add(pick, lookup(positive, pick) * lookup(built.share, pick))
            return score(slot)

        return select([fixed[0] + score(0), *fixed[1:]], candidates > 0, after)

    def action(self, observation: ShortlistObservation, picks: Tensor, levels: Tensor = None) -> Tensor:
        """With `levels`, what really happened stands in for each probability of being taken."""
        items, list_len = self.items(observation, picks), self._config.list_len
        signals, (taken, shown) = SIGNALS.split(lookup(observation.signals, picks)), self._traits(items)
        built = slate.PartialList(self._session.parameters, items)
        slots: list[list[Tensor]] = []
        for slot in range(list_len):
            if slot:
                built.add(tf.zeros_like(picks[:, :1]) + slot - 1, slots[-1][1])
            share = built.share[:, slot : slot + 1]
            positive = share * signals["positive"][:, slot] if levels is None else present(levels[:, slot : slot + 1])
            slots.append([share, positive, built.positives, *(part[:, slot : slot + 1] for part in built.at_least)])
        in_place = tf.reshape(tf.concat([part for own in slots for part in own], 1), [-1, list_len, len(slots[0])])
        share, positive, positives, at_least = tf.split(in_place, [1, 1, 1, -1], 2)
        by_topic = {"shown": SHOWN + 0 * share, "taken": positive * taken[:, :, : 1 + TOPIC_TRAITS]}
        by_topic = built.topics[..., None] * self._topic.join(by_topic | {"after": positive * at_least})[:, :, None]
        vectors = {
            "supervised": tf.concat([tf.gather(self.embeddings, items), signals["ranked"]], 2),
            "worth": share * signals["worth"],
            "positive": share * signals["positive"],
            "information": share * signals["information"],
            "competition": share * signals["worth"] * positives / list_len,
            "shown": shown,
            "taken": positive * taken,
            "topics": tf.reshape(by_topic, [-1, list_len, self.columns.widths["topics"]]),
        }
        return tf.reshape(self.columns.join(vectors) * present(items)[:, :, None], [-1, list_len * self.width])
