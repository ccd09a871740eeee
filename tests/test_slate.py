"""What the earlier items of a list do to the next, and the noise by which a list is drawn."""

import numpy as np
from scipy.special import softmax

from lird_tf.data.state import EXAMPLE_STATE, advance, begin
from lird_tf.features.noise import gumbel
from lird_tf.features.session import Parameters
from lird_tf.features.slate import PartialList
from lird_tf.nets.graph import Function, ints, tf


def test_a_partial_list_matches_a_hand_worked_case(sess):
    """Items 0 to 2 are substitutes, of which n earn √n together. 3 is of another topic, and 4 of another group."""
    model = {"topic": tf.one_hot([0, 0, 0, 1, 0], 2), "group": tf.one_hot([0, 0, 0, 0, 1], 2), "rivalry": 0.5}
    built = PartialList(Parameters(model, None, None, tf.constant([1, 0.8, 0.5]), None), tf.range(5)[None])
    built.add(tf.constant([[0]]), tf.constant([[0.5]]))
    np.testing.assert_allclose(sess.run(built.share)[0, 2:], [0.8 * (2**0.5 - 1), 0.8, 0.8], rtol=1e-5)
    built.add(tf.constant([[1]]), tf.constant([[0.2]]))
    share, (one, two), positives = sess.run([built.share, built.at_least, built.positives])
    np.testing.assert_allclose(share[0, 2:], [0.5 * (3**0.5 - 2**0.5), 0.5, 0.5], rtol=1e-5)
    np.testing.assert_allclose([one[0, 2:], two[0, 2:]], np.outer([1 - 0.5 * 0.8, 0.5 * 0.2], [1, 0, 1]), rtol=1e-5)
    np.testing.assert_allclose(positives, [[0.7]], rtol=1e-5)


def test_draws_follow_the_exponential_of_the_score_and_repeat_for_a_state(sess):
    rng, scores, items = np.random.default_rng(0), np.array([0, 1, 2, -1, 1.5]), np.array([[1, 2, 3, 40, 500]])
    noise = Function(sess, "noise", gumbel, EXAMPLE_STATE, ints(0))
    state = begin(rng.integers(1, 500, (20_000, 3), np.int32), "always")
    drawn = noise(state, items)
    np.testing.assert_allclose(np.bincount((scores + drawn).argmax(1)) / 20_000, softmax(scores), atol=0.015)
    np.testing.assert_equal(noise(state, items[:, ::-1]), drawn[:, ::-1])
    skipped = advance(state, np.full((20_000, 1), 7), np.zeros((20_000, 1), int), "always")
    assert abs(np.corrcoef(drawn.ravel(), noise(skipped, items).ravel())[0, 1]) < 0.03
