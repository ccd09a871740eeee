"""An actor in its item space: states in, lists out."""

from typing import NamedTuple

import numpy as np

from lird_tf.agent.actor import ActorNetwork, actor_network
from lird_tf.agent.shortlist import Shortlist, ShortlistParts
from lird_tf.agent.spaces import Space, WholeCatalogue, network_inputs
from lird_tf.config import Config
from lird_tf.data.state import EXAMPLE_STATE, State
from lird_tf.nets.graph import Freeze, Function, Params, Session, Tensor, ints, tf
from lird_tf.policy.saved import SavedPolicy, Slate, trace
from lird_tf.records import Arrays
from lird_tf.simulator.rollout import Memory


class PolicyParts(NamedTuple):
    """What is fitted before DDPG and goes into the policy."""

    embeddings: np.ndarray
    shortlist: ShortlistParts | None = None  # Without it, the actor picks from the whole catalogue.
    warm_start: Arrays | None = None  # The actor's first weights.


def item_space(freeze: Freeze, parts: PolicyParts, config: Config) -> Space:
    if parts.shortlist is None:
        return WholeCatalogue(freeze, parts.embeddings, config)
    return Shortlist(freeze, parts.embeddings, parts.shortlist, config)


class ActorGraph:
    """A PolicyGraph. Training builds it on the actor's variables, and a saved policy on their values."""

    def __init__(self, space: Space, network: ActorNetwork, params: Params) -> None:
        self._space, self._network, self._params = space, network, params
        self.example_memory, self.begin, self.observe = space.example_memory, space.begin, space.observe

    def act(self, state: State, memory: Memory, available: Tensor = None) -> Slate:
        space = self._space
        observation = space.observation(state, memory, available)
        weights = self._network(self._params, *network_inputs(space, observation))
        picks = space.choose(observation, weights)
        products = tf.reshape(weights * space.action(observation, picks), [-1, self._network.list_len, space.width])
        return Slate(space.items(observation, picks), tf.reduce_sum(products, 2))


class LearningPolicy:
    """A Policy that runs in the training session, and so changes with every update."""

    def __init__(self, sess: Session, graph: ActorGraph) -> None:
        state, memory = EXAMPLE_STATE, graph.example_memory
        self.begin = Function(sess, "begin", graph.begin, state)
        self.act = Function(sess, "act", lambda *inputs: graph.act(*inputs).items, state, memory)
        self.observe = Function(sess, "observe", graph.observe, memory, state, ints(0), ints(0))


def save_policy(parts: PolicyParts, actor: Arrays, config: Config) -> SavedPolicy:
    """`with_weights("actor", ...)` gives another actor's policy on the same graphs."""

    def build(freeze: Freeze) -> ActorGraph:
        space = item_space(freeze, parts, config)
        return ActorGraph(
            space, actor_network(config, space.width, space.context_dim, space.layout), freeze("actor", actor)
        )

    return trace(build, len(parts.embeddings), config.list_len, config.repeats)
