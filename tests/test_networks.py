"""Actor and Critic through the reference's methods, with a test for each of the reference's defects."""

import numpy as np
import pytest

from lird_tf import Actor, Critic
from lird_tf.nets.graph import tf

N, D, K, B, TAU = 12, 3, 4, 5, 0.25
RNG = np.random.default_rng(0)
STATE, ACTION = (RNG.normal(size=(B, width * D)).astype(np.float32) for width in (N, K))
LENGTHS = np.array([12, 12, 7, 1, 0])


def build(sess, actor=None, critic=None):
    actor = Actor(sess, N * D, K * D, 64, 8, N, TAU, 0.01, **actor or {})
    critic = Critic(sess, N * D, K * D, actor.get_num_trainable_vars(), N, 0.9, TAU, 0.01, **critic or {})
    with sess.graph.as_default():
        sess.run(tf.global_variables_initializer())
    return actor, critic


@pytest.fixture(scope="module")
def shared():
    sess = tf.Session(graph=tf.Graph())
    pair = build(sess)
    with sess.graph.as_default():
        start = tf.global_variables_initializer()
    return pair, start


@pytest.fixture
def pair(shared):
    (actor, critic), start = shared
    actor.sess.run(start)
    return actor, critic


def teach(actor, critic):
    critic.train(STATE, ACTION, np.ones((B, 1)), LENGTHS)
    actor.train(STATE, ACTION, LENGTHS)


def test_classes_can_be_driven_as_the_reference_drives_them(sess):
    actor = Actor(sess, 360, 120, 64, 120, 12, 0.001, 0.001)
    critic = Critic(sess, 360, 120, actor.get_num_trainable_vars(), 12, 0.9, 0.001, 0.001)
    sess.run(tf.global_variables_initializer())
    actor.hard_update_target_network()
    critic.hard_update_target_network()
    rng, lengths, losses = np.random.default_rng(0), [12] * 64, []
    state, later, action = (rng.normal(0, 0.2, (64, width)) for width in (360, 360, 120))
    for _ in range(30):
        target = 1 + critic.gamma * critic.predict_target(later, actor.predict_target(later, lengths), lengths)
        q_value, loss, _ = critic.train(state, action, target, lengths)
        actor.train(state, critic.action_gradients(state, actor.predict(state, lengths), lengths), lengths)
        actor.update_target_network()
        critic.update_target_network()
        assert loss == pytest.approx(np.mean((target - q_value) ** 2), rel=1e-4)
        losses.append(loss)
    assert losses[-1] < losses[0] / 5


def test_soft_update_blends_and_hard_update_copies(pair):
    teach(*pair)
    for network in pair:
        new, old = network.sess.run([network.params, network.target_params])
        assert all(np.abs(new[name] - old[name]).max() > 1e-3 for name in new)
        network.update_target_network()
        for name, value in network.sess.run(network.target_params).items():
            np.testing.assert_allclose(value, TAU * new[name] + (1 - TAU) * old[name], atol=1e-6)
        network.hard_update_target_network()
        np.testing.assert_equal(network.sess.run(network.target_params), new)


def test_no_gradient_reaches_a_target_and_neither_network_trains_the_other(pair):
    actor, critic = pair
    groups = [actor.target_params, critic.target_params, actor.params]
    before = actor.sess.run(groups)
    critic.train(STATE, ACTION, np.ones((B, 1)), LENGTHS)
    np.testing.assert_equal(actor.sess.run(groups), before)
    groups[2] = critic.params
    before = actor.sess.run(groups)
    actor.train(STATE, ACTION, LENGTHS)
    np.testing.assert_equal(actor.sess.run(groups), before)


def test_targets_read_the_length_that_is_fed(pair):
    actor, critic = pair
    for lengths in (LENGTHS, LENGTHS[::-1].astype(np.int32)):
        np.testing.assert_allclose(
            critic.predict_target(STATE, ACTION, lengths), critic.predict(STATE, ACTION, lengths)
        )
        np.testing.assert_allclose(actor.predict_target(STATE, lengths), actor.predict(STATE, lengths))


def test_every_state_item_up_to_the_length_is_read_and_none_beyond(pair):
    actor, critic = pair
    states = np.tile(STATE[0], (N + 1, 1)).reshape(N + 1, N, D)
    states[np.arange(1, N + 1), np.arange(N)] += 3
    states, actions = states.reshape(N + 1, -1), np.tile(ACTION[0], (N + 1, 1))
    for length in (12, 7):
        lengths = np.full(N + 1, length)
        for out in (actor.predict(states, lengths), critic.predict(states, actions, lengths)):
            assert (np.abs(out[1:] - out[0]).max(1) > 1e-6).tolist() == [step < length for step in range(N)]


def test_weights_are_signed_and_bounded(pair):
    weights = pair[0].predict(100 * STATE, LENGTHS).reshape(B, K, D)
    assert weights.min() < -0.3
    np.testing.assert_allclose(np.linalg.norm(weights, axis=2), 1, atol=1e-4)


def test_critic_gru_is_not_as_narrow_as_the_state_is_long(pair):
    assert pair[1].params["gru/candidate/bias"].shape == (32,)


def test_networks_find_their_variables_among_others(sess):
    stranger = tf.get_variable("stranger", initializer=1.0)
    actor, _ = build(sess)
    second = Actor(sess, N * D, K * D, B, 8, N, TAU, 0.01, scope="second")
    assert actor.get_num_trainable_vars() == second.get_num_trainable_vars() == 12
    assert all(variable.name.startswith("second/estimator_actor/") for variable in second.network_params)
    assert stranger.name not in [variable.name for variable in actor.network_params]


@pytest.mark.parametrize("kind", ["gru", "lstm", "per_item"])
def test_action_gradients_are_one_array_and_match_finite_differences(sess, kind):
    _, critic = build(sess, {"kind": "pooled"}, {"kind": kind, "list_len": K})
    for _ in range(5):
        critic.train(STATE, ACTION, ACTION[:, :1], LENGTHS)
    gradient = critic.action_gradients(STATE, ACTION, LENGTHS)
    assert gradient.shape == (B, K * D)
    assert np.abs(gradient).max() > 0.01
    for column, step in enumerate(1e-4 * np.eye(K * D)):
        rise = critic.predict(STATE, ACTION + step, LENGTHS) - critic.predict(STATE, ACTION - step, LENGTHS)
        np.testing.assert_allclose(gradient[:, column], rise[:, 0] / 2e-4, atol=1e-2, rtol=0.02)


def test_actor_gradients_match_finite_differences_at_any_batch_size(sess):
    actor, _ = build(sess, {"activation": "tanh"})
    built = actor.gradients(actor.action_weights, actor.a_gradient)
    for rows in (4, 2):  # The actor was made for batches of 64.
        state, lengths, slope = STATE[:rows], LENGTHS[:rows], ACTION[:rows]
        gradients = sess.run(built, {actor.state: state, actor.len_seq: lengths, actor.a_gradient: slope})
        for variable, gradient in zip(actor.network_params, gradients, strict=True):
            value, direction, objectives = sess.run(variable), gradient / np.linalg.norm(gradient), []
            for step in (1e-3, -1e-3, 0):
                variable.load(value + step * direction)
                objectives.append((actor.predict(state, lengths) * slope).sum() / rows)
            assert (objectives[0] - objectives[1]) / 2e-3 == pytest.approx(-np.linalg.norm(gradient), rel=0.02)


def test_actor_climbs_the_gradient(pair):
    actor, _ = pair
    before = (actor.predict(STATE, LENGTHS) * ACTION).sum()
    for _ in range(20):
        actor.train(STATE, ACTION, LENGTHS)
    assert (actor.predict(STATE, LENGTHS) * ACTION).sum() > before + 5


def test_warm_started_actor_settles_at_the_gradient_over_the_pull(sess):
    start = Actor(sess, N * D, K * D, B, 8, N, TAU, 0.01, scope="first").network.initial(np.random.default_rng(0))
    actor, _ = build(sess, {"warm_start": start, "pull": 2.0})
    before, slope = actor.predict(STATE, LENGTHS), np.ones((B, K * D))
    for _ in range(400):
        actor.train(STATE, slope, LENGTHS)
    np.testing.assert_allclose(actor.predict(STATE, LENGTHS), before + 0.5, atol=0.05)


def test_pooled_actor_gives_every_slot_the_weighted_history(sess):
    actor, _ = build(sess, {"kind": "pooled"})
    positions = np.arange(1.0, N + 1)
    actor.params["position_weights"].load(positions)
    pooled = positions[:7] @ STATE[2].reshape(N, D)[:7]
    weights = actor.predict(STATE, LENGTHS)
    np.testing.assert_allclose(weights[2], np.tile(pooled / np.linalg.norm(pooled), K), atol=1e-5)
    assert not weights[4].any()
