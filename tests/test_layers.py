import numpy as np
import pytest
from scipy.special import expit

from lird_tf.io.log import Events
from lird_tf.nets import layers
from lird_tf.nets.graph import tf, variables
from lird_tf.nets.rows import allowed_items, count_in, lookup
from lird_tf.nets.selection import CHUNK, contenders, select
from lird_tf.nets.skipgram import fit_embeddings
from lird_tf.nets.targets import blend

RNG = np.random.default_rng(0)
SEQUENCES = RNG.normal(size=(4, 5, 3)).astype(np.float32)
LENGTHS = np.array([5, 2, 1, 0])


def run_layer(sess, layer, initial, *options):
    params = variables("layer", initial)
    sess.run(tf.global_variables_initializer())
    return sess.run(layer(params, tf.constant(SEQUENCES), tf.constant(LENGTHS), *options))


@pytest.mark.parametrize(("activation", "act"), [("tanh", np.tanh), ("relu", lambda x: np.maximum(x, 0))])
def test_gru_matches_numpy_for_full_short_and_empty_histories(sess, activation, act):
    p = layers.init_gru(np.random.default_rng(1), 3, 6)
    for sequence, length, got in zip(SEQUENCES, LENGTHS, run_layer(sess, layers.gru, p, activation), strict=True):
        h = np.zeros(6)
        for x in sequence[:length]:
            r, u = np.split(expit(np.r_[x, h] @ p["gru/gates/kernel"] + p["gru/gates/bias"]), 2)
            h = u * h + (1 - u) * act(np.r_[x, r * h] @ p["gru/candidate/kernel"] + p["gru/candidate/bias"])
        np.testing.assert_allclose(got, h, atol=1e-5)


def test_lstm_matches_numpy(sess):
    p = layers.init_lstm(np.random.default_rng(1), 3, 6)
    for sequence, length, got in zip(SEQUENCES, LENGTHS, run_layer(sess, layers.lstm, p), strict=True):
        h = c = np.zeros(6)
        for x in sequence[:length]:
            i, f, g, o = np.split(np.r_[x, h] @ p["lstm/kernel"] + p["lstm/bias"], 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            h = expit(o) * np.tanh(c)
        np.testing.assert_allclose(got, h, atol=1e-5)


def test_each_slot_takes_its_best_remaining_item(sess):
    rng = np.random.default_rng(2)
    scores, barred = rng.normal(size=(50, 4, 9)).astype(np.float32), rng.integers(9, size=(50, 3), dtype=np.int32)
    picks = sess.run(select(tf.unstack(scores, axis=1), allowed_items(tf.constant(barred), 9)))
    for slots, gone, got in zip(scores, barred, picks, strict=True):
        left = set(range(1, 9)) - set(gone)
        for slot, pick in zip(slots, got, strict=True):
            assert pick == max(left, key=slot.__getitem__)
            left.remove(pick)


def test_list_never_repeats_an_item_and_ends_when_none_is_left(sess):
    scores = [tf.constant([[9.0, 1, 5, 3]])] * 4
    assert sess.run(select(scores, allowed_items(tf.constant([[1]]), 4))).tolist() == [[2, 3, 0, 0]]


@pytest.mark.parametrize("alike", [False, True])
def test_narrowing_a_large_catalogue_keeps_the_exact_list(sess, alike):
    rng, count = np.random.default_rng(3), 2 * CHUNK + 77
    embeddings = np.abs(rng.normal(size=(count, 4))).astype(np.float32)
    weights = rng.normal(size=(30, 1 if alike else 3, 4)).astype(np.float32) * np.ones((3, 1), np.float32)
    scores = weights @ embeddings.T
    barred = np.argsort(-scores)[:, :, :20:2].reshape(30, -1).astype(np.int32)
    rows = contenders(tf.constant(weights), tf.constant(embeddings), tf.constant(barred))
    narrowed = lookup(rows, select([lookup(tf.constant(scores[:, slot]), rows) for slot in range(3)], rows > 0))
    np.testing.assert_equal(*sess.run([narrowed, select(tf.unstack(scores, axis=1), allowed_items(barred, count))]))


def test_counting_keeps_sessions_apart_and_ignores_padding(sess):
    items, *groups = np.random.default_rng(4).choice([0, 1, 2, 3, 2_000_000], (3, 20, 6)).astype(np.int32)
    for group, got in zip(groups, sess.run(count_in(tf.constant(items), list(map(tf.constant, groups)))), strict=True):
        np.testing.assert_equal(got, (items[:, :, None] == group[:, None]).sum(2) * (items > 0))


@pytest.mark.parametrize(("target", "source"), [({}, {}), ({"a": 0}, {"b": 0})])
def test_a_target_without_matching_variables_is_refused(target, source):
    with pytest.raises(ValueError, match="needs its network's variables"):
        blend(target, source, 0.5)


def test_skip_gram_puts_items_of_the_same_sessions_together():
    session = np.arange(3000) // 6
    item = (1 + session % 3 * 4 + np.random.default_rng(0).integers(4, size=3000)).astype(np.int32)
    vectors = fit_embeddings(Events(session, session, session, item, item * 0 + 1, session), 13, 8, seed=0)
    cosines, together = vectors[1:] @ vectors[1:].T, np.arange(12)[:, None] // 4 == np.arange(12) // 4
    assert cosines[together].min() > cosines[~together].max() + 0.3
    assert not vectors[0].any()
