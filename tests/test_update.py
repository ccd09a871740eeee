"""The update as one session call, against the same update made by hand through the classes' methods."""

from dataclasses import replace

import numpy as np
import pytest

from lird_tf import Config
from lird_tf.agent.ddpg import Agent
from lird_tf.agent.policy import PolicyParts
from lird_tf.agent.replay import Transition
from lird_tf.agent.session_agent import SessionAgent
from lird_tf.agent.trainer import Trainer
from lird_tf.data.state import advance, begin
from lird_tf.nets.graph import Function, floats, ints, tf

B = 16
PLAIN = Config(
    weights_len=3, item_dim=5, list_len=3, gru_units=6, warm_start=False, critic="gru", repeats="session", tau=0.1,
    episode_len=2, batch_size=B,
)  # fmt: skip
EMBEDDINGS = np.pad(np.random.default_rng(0).normal(size=(24, 5)), ((1, 0), (0, 0))).astype(np.float32)


def make_agent(sess, config, parts=None):
    agent = Agent(sess, parts or PolicyParts(EMBEDDINGS), replace(config, batch_size=B))
    sess.run(tf.global_variables_initializer())
    return agent


def transitions(agent, rng):
    state = begin(rng.integers(1, 25, (B, 4), np.int32) * (np.arange(4) < rng.integers(5, size=(B, 1))), "session")
    memory = agent.policy.begin(state)
    observation = agent.observation(state, memory)
    choice, levels = agent.explore(observation, rng.normal(size=(B, agent.actor.a_dim))), rng.integers(3, size=(B, 3))
    later = agent.observation(advance(state, choice.items, levels, "session"), memory)
    rewards, ended = rng.random(B), rng.integers(2, size=B).astype(float)
    return Transition(observation, choice.picks, rewards, later, ended, levels, choice.greedy)


def by_hand(sess, agent, embeddings):
    actor, critic, space = agent.actor, agent.critic, agent.space
    choose = Function(sess, "choose", space.choose, space.example_observation, floats(actor.a_dim))
    vectors = Function(sess, "vectors", space.action, space.example_observation, ints(3))

    def inputs(observation):
        return (
            embeddings[observation.recent].reshape(B, -1),
            (observation.recent > 0).sum(1),
            getattr(observation, "context", None),
        )

    def update(batch, importance):
        state, length, context = inputs(batch.next_observation)
        action = vectors(
            batch.next_observation, choose(batch.next_observation, actor.predict_target(state, length, context))
        )
        later = critic.predict_target(state, action, length, context=context, greedy=action)
        target = batch.reward[:, None] + critic.gamma * (1 - batch.terminated[:, None]) * later

        state, length, context = inputs(batch.observation)
        greedy = vectors(batch.observation, choose(batch.observation, actor.predict(state, length, context)))
        taken = vectors(batch.observation, batch.picks)
        q_value, _, _ = critic.train(
            state, taken, target, length, context=context, greedy=greedy, importance=importance[:, None]
        )
        actor.train(
            state, critic.action_gradients(state, greedy, length, context=context, greedy=greedy), length, context
        )
        actor.update_target_network()
        critic.update_target_network()
        return (target - q_value)[:, 0]

    return update


def assert_both_ways_agree(sess, agent, embeddings):
    rng = np.random.default_rng(1)
    batches = [(transitions(agent, rng), rng.random(B) + 0.5) for _ in range(4)]
    params = [network.network_params + network.target_network_params for network in (agent.actor, agent.critic)]
    start, results = sess.run(params), []
    for update in (lambda *batch: agent.update(*batch).errors, by_hand(sess, agent, embeddings)):
        sess.run(tf.global_variables_initializer())
        results.append([[update(*batch) for batch in batches], sess.run(params)])
    for fused, manual in zip(*map(tf.nest.flatten, results), strict=True):
        np.testing.assert_allclose(fused, manual, atol=2e-5)
    for before, after in zip(start, results[0][1], strict=True):
        assert max(np.abs(old - new).max() for old, new in zip(before, after, strict=True)) > 1e-3


@pytest.mark.parametrize("networks", [{}, {"actor": "pooled", "critic": "lstm"}])
def test_one_call_equals_the_methods_one_by_one(sess, networks):
    assert_both_ways_agree(sess, make_agent(sess, replace(PLAIN, **networks)), EMBEDDINGS)


def test_one_call_equals_the_methods_on_a_shortlist_too(sess, shop_data, shop_stages):
    """With the default critic, a shortlist gets the SessionAgent. With this one it gets the plain update."""
    agent = make_agent(sess, replace(shop_data.config, critic="gru"), shop_stages.policy)
    assert_both_ways_agree(sess, agent, shop_stages.embeddings)


def test_the_session_agents_target_is_the_reward_and_the_value_of_those_who_stay(sess, shop_data, shop_stages):
    config, rng = replace(shop_data.config, batch_size=B), np.random.default_rng(4)
    agent = SessionAgent(sess, shop_stages.policy, config)
    sess.run(tf.global_variables_initializer())
    critic, space = agent.critic, agent.space
    for variable in critic.network_params + critic.target_network_params:
        variable.load(rng.normal(0, 0.1, variable.shape))
    batch = transitions(agent, rng)._replace(terminated=rng.random(B))
    vectors = Function(sess, "vectors", space.action, space.example_observation, ints(3))

    def q_value(predict, seen, picks):
        state, greedy = shop_stages.embeddings[seen.recent].reshape(B, -1), vectors(seen, batch.greedy)
        return predict(state, vectors(seen, picks), (seen.recent > 0).sum(1), context=seen.context, greedy=greedy)[:, 0]

    later = q_value(critic.predict_target, batch.next_observation, batch.greedy)
    now = q_value(critic.predict, batch.observation, batch.picks)
    assert (batch.picks != batch.greedy).any()
    expected = batch.reward + config.gamma * (1 - batch.terminated) * later - now
    np.testing.assert_allclose(agent.update(batch, np.ones(B)).errors, expected, atol=1e-4)


def test_target_is_real_allowed_items_chosen_for_the_next_state_by_the_target_actor(sess):
    agent, rng = make_agent(sess, PLAIN), np.random.default_rng(2)
    batch = transitions(agent, rng)
    for variable in agent.actor.target_network_params + agent.critic.target_network_params:
        variable.load(rng.normal(0, 0.5, variable.shape))
    later, lengths = (
        EMBEDDINGS[batch.next_observation.recent].reshape(B, -1),
        (batch.next_observation.recent > 0).sum(1),
    )
    actions = []
    for weights, barred in zip(agent.actor.predict_target(later, lengths), batch.next_observation.barred, strict=True):
        gone = [0, *barred]
        for scores in weights.reshape(3, 5) @ EMBEDDINGS.T:
            scores[gone] = -np.inf
            gone.append(scores.argmax())
        actions.append(EMBEDDINGS[gone[-3:]].ravel())
    expected = (
        batch.reward + PLAIN.gamma * (1 - batch.terminated) * agent.critic.predict_target(later, actions, lengths)[:, 0]
    )
    now = (
        EMBEDDINGS[batch.observation.recent].reshape(B, -1),
        EMBEDDINGS[batch.picks].reshape(B, -1),
        (batch.observation.recent > 0).sum(1),
    )
    q_value = agent.critic.predict(*now)[:, 0]
    np.testing.assert_allclose(agent.update(batch, np.ones(B)).errors, expected - q_value, atol=1e-4)


def test_replay_can_start_from_the_logs_own_transitions(sess, shop_data):
    trainer = Trainer(make_agent(sess, PLAIN), None, PLAIN)
    trainer.store_log(shop_data.shown, np.arange(10))
    sample = trainer.replay.sample(40, np.random.default_rng(0))
    logged, got = shop_data.shown.lists, sample.transitions
    np.testing.assert_equal(got.picks, logged.items[sample.slots])
    np.testing.assert_allclose(got.reward, np.array([0, 1, 5])[logged.levels[sample.slots]] @ [1, 0.9, 0.81], rtol=1e-6)
    for slot, recent in zip(sample.slots, got.next_observation.recent, strict=True):
        assert recent[recent > 0].tolist() == logged.items[: slot + 1][logged.levels[: slot + 1] > 0][-3:].tolist()


def test_each_pick_has_the_best_dot_product_given_the_picks_before_it(sess, shop_data, shop_stages):
    agent, rng = make_agent(sess, shop_data.config, shop_stages.policy), np.random.default_rng(3)
    space, observation = agent.space, transitions(agent, rng).next_observation
    weights = rng.normal(size=(B, 3, space.width))
    weights *= 1 + space.columns.vector(worth=30, competition=30, topics=30)  # They depend on the list so far.
    weights = np.where(space.columns.vector(topics=1), weights[:, :1], weights)  # As the actor gives them.
    picks = Function(sess, "choose", space.choose, space.example_observation, floats(3 * space.width))(
        observation, weights.reshape(B, -1)
    )
    vectors = Function(sess, "vectors", space.action, space.example_observation, ints(3))
    for slot in range(3):
        scores = np.full(observation.candidates.shape, -np.inf)
        for column in range(scores.shape[1]):
            tried = np.where(np.arange(3) == slot, column, picks)
            free = (observation.candidates[:, column] > 0) & (picks[:, :slot] != column).all(1)
            scores[free, column] = (vectors(observation, tried).reshape(weights.shape) * weights)[free, slot].sum(1)
        np.testing.assert_equal(picks[:, slot], scores.argmax(1))
