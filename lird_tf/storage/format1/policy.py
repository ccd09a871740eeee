"""Builds a saved policy from the weights in a format 1 folder. It writes nothing."""

from functools import partial
from typing import Any, NamedTuple

from lird_tf.data.state import State
from lird_tf.errors import InputError
from lird_tf.features import history
from lird_tf.features.cooccurrence import Cooccurrence, Neighbours, Popularity, Tables, without_rare_items
from lird_tf.nets import layers
from lird_tf.nets.graph import Freeze, Tensor, present, tf
from lird_tf.nets.rows import lookup
from lird_tf.nets.selection import also_barred, select, select_from_catalogue
from lird_tf.policy.saved import SavedPolicy, Slate, trace
from lird_tf.records import Arrays, Parts
from lird_tf.storage.folder import RunFolder
from lird_tf.storage.format1 import session

Settings = dict[str, Any]  # As run.json has them, because today's Config need not.


def saved_policy(folder: RunFolder, policy: str, use: str) -> SavedPolicy:
    """As `policies.read`. Format 1 kept the neighbours of rare items, which an export must not give away."""
    settings, parts = folder.read_json("run.json")["config"], folder.read_parts("policy.npz")
    parts["actor"], item_rows = parts[f"actor/{policy}"], len(parts["items"]["embeddings"])
    build: Any = partial(_FromCatalogue, parts, settings)
    if settings["warm_start"]:
        tables = _tables(_training_tables(folder) if use == "evaluated" else parts["tables"])
        if use == "exported":
            events = folder.read_parts("log.npz", {"events"})["events"]
            user, item = (events[name][events["level"] > 0] for name in ("user", "item"))
            tables = tables._replace(cooccurrence=without_rare_items(tables.cooccurrence, user, item))
        build = partial(_FromShortlist, tables, parts, settings)
    return trace(build, item_rows, settings["list_len"], settings["repeats"])


def _training_tables(folder: RunFolder) -> Arrays:
    """The served tables have seen the held-out users. Those of the warm start's stage have not."""
    for file in sorted(folder.path.glob("stages/warm_start-*.npz")):
        if tables := folder.read_parts(f"stages/{file.name}", {"tables"}):
            return tables["tables"]
    raise InputError(f"{folder.path}/stages has lost the warm start, which a test needs; train into a new --run_dir")


def _tables(flat: Arrays) -> Tables:
    user, basket, near = (
        Neighbours(*(flat[f"{table}/{name}"] for name in ("slots", "rows", "weights")))
        for table in ("user", "basket", "near")
    )
    popularity = Popularity(flat["popularity"], flat["trend"], flat["by_trend"])
    return Tables(Cooccurrence(user, basket, near, flat["again"]), popularity)


class _Actor:
    def __init__(self, parts: Parts, settings: Settings, freeze: Freeze) -> None:
        self._settings, self._list_len = settings, settings["list_len"]
        self._embeddings, self._actor = (
            freeze("embeddings", parts["items"]["embeddings"]),
            freeze("actor", parts["actor"]),
        )

    def _encode(self, state: State) -> Tensor:
        """The GRU's state after the last N positives, or their weighted sum."""
        count = self._settings["weights_len"]
        newest = tf.ensure_shape(tf.pad(state.history, [[0, 0], [0, count]])[:, :count], [None, count])
        length = tf.count_nonzero(newest, 1, dtype=tf.int32)
        items = tf.gather(self._embeddings, tf.reverse_sequence(newest, length, seq_axis=1))
        if self._settings["actor"] == "pooled":
            weights = tf.sequence_mask(length, count, tf.float32) * self._actor["position_weights"]
            return tf.reduce_sum(items * weights[:, :, None], 1)
        return layers.gru(self._actor, items, length, self._settings["gru_activation"])


class _Nothing(NamedTuple):
    pass


class _FromCatalogue(_Actor):
    example_memory = _Nothing()

    def begin(self, *_: Any) -> _Nothing:
        return _Nothing()

    observe = begin

    def act(self, state: State, memory: _Nothing, available: Tensor = None) -> Slate:
        code, pooled = self._encode(state), self._settings["actor"] == "pooled"
        weights = tf.tile(code, [1, self._list_len]) if pooled else layers.dense(self._actor, "head", code)
        weights = tf.reshape(weights, [-1, self._list_len, self._embeddings.shape[1]])
        weights = tf.nn.l2_normalize(weights, 2, epsilon=1e-8)
        items = select_from_catalogue(weights, self._embeddings, also_barred(state.barred, available))
        return Slate(items, tf.reduce_sum(weights * tf.gather(self._embeddings, items), 2))


class _FromShortlist(_Actor):
    def __init__(self, tables: Tables, parts: Parts, settings: Settings, freeze: Freeze) -> None:
        super().__init__(parts, settings, freeze)
        self._tables, self._affinities = freeze("tables", tables), freeze("affinities", parts["affinities"])
        self._has_impressions, self._has_sessions = (
            int(parts["log"][name]) for name in ("has_impressions", "has_sessions")
        )
        self._guide = guide = session.Guide(freeze("guide", parts["guide"]), parts["log"]["worths"])
        self.example_memory, self.begin, self.observe = guide.example_memory, guide.begin, guide.observe

    def act(self, state: State, memory: session.Belief, available: Tensor = None) -> Slate:
        guide, (item_rows, item_dim) = self._guide, self._embeddings.shape
        state = state._replace(basket=state.basket * self._has_sessions)
        candidates, evidence = history.gather_evidence(
            self._tables, state, history.shortlist_size(item_rows, self._list_len), not self._has_impressions,
            partial(guide.retrieval_score, memory, state) if self._has_impressions else None, available,
        )  # fmt: skip
        guided, mood = guide.read(memory, state, candidates)
        signals = tf.concat([history.affinities(self._affinities, evidence), guided], 2)

        context = layers.dense(self._actor, "context", tf.concat([history.context(self._embeddings, state), mood], 1))
        hidden = tf.nn.relu(layers.dense(self._actor, "hidden", self._encode(state)) + context)
        widths = [item_dim, signals.shape[2], session.SLATE]
        weights = tf.reshape(layers.dense(self._actor, "head", hidden), [-1, self._list_len, sum(widths)])
        on_embedding, on_signals, on_slate = tf.split(weights, widths, 2)
        alone = tf.matmul(on_embedding, tf.gather(self._embeddings, candidates), transpose_b=True)
        scores = tf.unstack(alone + tf.matmul(on_signals, signals, transpose_b=True), axis=1)

        kinds, liked, near = guide.of("kind", candidates), guided[:, :, 1], guided[:, :, 2]
        crowd, bonuses = tf.zeros_like(liked), []

        def bonus(slot: int, pick: Tensor = None) -> Tensor:
            nonlocal crowd
            if slot:
                crowd += (
                    guide.noticed[slot - 1] * lookup(liked, pick) * session.likeness(lookup(kinds, pick), kinds)[:, 0]
                )
            features = enumerate(session.slate_features(liked, near, crowd))
            bonuses.append(tf.add_n([on_slate[:, slot, at : at + 1] * feature for at, feature in features]))
            return bonuses[-1]

        picks = select([scores[0] + bonus(0), *scores[1:]], candidates > 0, bonus)
        won = [lookup(scores[slot] + bonuses[slot], picks[:, slot : slot + 1]) for slot in range(self._list_len)]
        items = lookup(candidates, picks)
        return Slate(items, tf.concat(won, 1) * present(items))
