"""An actor in its item space: states in, lists out. It keeps no session's state, so threads can share it."""

from typing import Any

import numpy as np

from lird_tf.agent.actor import Actor
from lird_tf.agent.spaces import Catalogue, Shortlist, Space, sequence
from lird_tf.config import Config
from lird_tf.data.state import State
from lird_tf.nets.graph import Function, Parts, Session, Tensor, ints
from lird_tf.simulator.response import EXAMPLE_STATE


class Policy:
    """`begin` and `hear` give the belief that goes with a state. `lists` needs both."""

    def __init__(self, sess: Session, parts: Parts, config: Config) -> None:
        self.space: Space
        self.space = (
            Shortlist(sess, parts, config)
            if config.warm_start
            else Catalogue(sess, parts["items"]["embeddings"], config)
        )
        space, list_len = self.space, config.list_len
        self.actor = Actor(
            sess, config.weights_len * config.item_dim, list_len * space.width, config.batch_size, config.gru_units,
            config.weights_len, config.tau, config.actor_lr, list_len=list_len, kind=config.actor,
            activation=config.gru_activation, context_dim=space.context_dim, warm_start=parts.get("actor"),
            pull=config.pull, seed=config.seed,
        )  # fmt: skip
        situation = (EXAMPLE_STATE, space.example_belief)
        self.begin = Function(sess, "begin", space.first_belief, EXAMPLE_STATE)
        self.hear = Function(sess, "hear", space.next_belief, space.example_belief, EXAMPLE_STATE, ints(0), ints(0))
        self.lists = Function(sess, "lists", self._lists, *situation)

    def inputs(self, view: Any) -> tuple[Tensor, Tensor, Tensor]:
        """Builds the networks' state, len_seq and context."""
        return *sequence(self.space.embeddings, view.recent), self.space.context(view)

    def _lists(self, state: State, belief: Any) -> Tensor:
        view = self.space.view(state, belief)
        weights = self.actor.weights(self.actor.params, *self.inputs(view))
        return self.space.items(view, self.space.choose(view, weights))

    def first_lists(self, state: State) -> np.ndarray:
        """Lists for states whose sessions have not been followed."""
        return self.lists(state, self.begin(state))
