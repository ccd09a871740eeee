"""An actor in its item space: states in, lists out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lird_tf.agent.spaces import Space, network_inputs
from lird_tf.data.state import State
from lird_tf.nets.graph import Function, Session, Tensor, ints
from lird_tf.simulator.response import EXAMPLE_STATE
from lird_tf.simulator.simulator import Step


class Policy:
    """`begin` and `hear` give the belief that goes with a state. `lists` needs both."""

    def __init__(self, sess: Session, space: Space, weigh: Callable[..., Tensor]) -> None:
        self.space, self._weigh = space, weigh
        self.begin = Function(sess, "begin", space.first_belief, EXAMPLE_STATE)
        self.hear = Function(sess, "hear", space.next_belief, space.example_belief, EXAMPLE_STATE, ints(0), ints(0))
        self.lists = Function(sess, "lists", self._lists, EXAMPLE_STATE, space.example_belief)

    def _lists(self, state: State, belief: Any) -> Tensor:
        view = self.space.view(state, belief)
        return self.space.items(view, self.space.choose(view, self._weigh(*network_inputs(self.space, view))))

    def first_lists(self, state: State) -> np.ndarray:
        """Lists for states whose sessions have not been followed."""
        return self.lists(state, self.begin(state))


class Follower:
    """A Player that shows a policy's lists, and learns nothing. A baseline may stand in for the policy."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def begin(self, state: State) -> None:
        self.belief = self.policy.begin(state)

    def lists(self, state: State) -> np.ndarray:
        return self.policy.lists(state, self.belief)

    def hear(self, state: State, items: np.ndarray, step: Step) -> None:
        self.belief = self.policy.hear(self.belief, state, items, step.levels)
