"""Greedy on the simulator: the K items that a learned response model expects most from, one by one."""

from functools import partial

from lird_tf.config import Config
from lird_tf.data.state import State
from lird_tf.features import guide
from lird_tf.nets.graph import Arrays, Frozen, Function, Tensor, ints, new_session, tf
from lird_tf.nets.rows import allowed_items, lookup
from lird_tf.nets.selection import REMOVED, select
from lird_tf.simulator import response
from lird_tf.simulator.response import EXAMPLE_STATE, Belief

CANDIDATES = 256


class Greedy:
    """It has a Policy's functions, and follows a session as LIRD's policy does."""

    def __init__(self, model: Arrays, config: Config) -> None:
        sess, self._config = new_session(), config
        self._params, belief = Frozen(sess, "model", model).params, response.prior(model, 0)
        self.begin = Function(sess, "begin", partial(guide.first_belief, self._params), EXAMPLE_STATE)
        hear = partial(guide.next_belief, self._params)
        self.hear = Function(sess, "hear", hear, belief, EXAMPLE_STATE, ints(0), ints(0))
        self.lists = Function(sess, "lists", self._lists, EXAMPLE_STATE, belief)

    def _lists(self, state: State, belief: Belief) -> Tensor:
        params, item_rows = self._params, self._params["bias"].shape[0]
        promise = guide.promise(params, belief, state, tf.range(item_rows)[None])
        promise = tf.where_v2(allowed_items(state.barred, item_rows), promise, REMOVED)
        best, rows = tf.nn.top_k(promise, min(CANDIDATES, item_rows))
        rows = tf.pad(rows * tf.cast(best > REMOVED, tf.int32), [[0, 0], [1, 0]])
        signals, _ = guide.read(params, belief, state, rows, tf.constant(self._config.reward_values[1:]))
        return lookup(rows, select([signals[:, :, guide.WORTH]] * self._config.list_len, rows > 0))
