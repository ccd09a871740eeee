"""The graph of a trained policy, without its training. `Recommender` and the export both build on it."""

from typing import Any

from lird_tf.agent.actor import actor_network
from lird_tf.agent.spaces import item_space, network_inputs
from lird_tf.data.state import State
from lird_tf.nets.graph import Frozen, Session, Tensor, tf
from lird_tf.nets.rows import localise, lookup, tally
from lird_tf.storage.folder import RunFolder


class Served:
    def __init__(self, sess: Session, folder: RunFolder, policy: str) -> None:
        folder.check_policy(policy)
        self.config, parts = folder.config(), folder.read_parts("policy.npz")
        self.space = item_space(sess, parts, self.config)
        self._network = actor_network(self.config, self.space.width, self.space.context_dim)
        self._actor = Frozen(sess, "actor", parts[f"actor/{policy}"]).params

    def lists(self, state: State, belief: Any, excluded: Tensor, available: Tensor = None) -> tuple[Tensor, Tensor]:
        """Builds item rows [B, K], and the dot product with which each won its slot."""
        space = self.space
        view = space.view(_without(state, excluded), belief, available)
        weights = self._network(self._actor, *network_inputs(space, view))
        picks = space.choose(view, weights)
        products = tf.reshape(weights * space.action(view, picks), [-1, self.config.list_len, space.width])
        return space.items(view, picks), tf.reduce_sum(products, 2)


def _without(state: State, excluded: Tensor) -> State:
    """Bars the excluded rows [B, any]. A run of distinct ones at the newest end of a history is the basket."""
    pool, (newest, barred) = localise([state.history[:, : tf.shape(excluded)[1]], excluded])
    is_barred = lookup(tally(barred, tf.ones_like(barred, tf.float32), tf.shape(pool)[1]), newest) > 0
    all_distinct = tf.equal(newest, 1 + tf.range(tf.shape(newest)[1]))
    basket = tf.reduce_sum(tf.cumprod(tf.cast(is_barred & all_distinct, tf.int32), 1), 1)
    return state._replace(basket=tf.maximum(state.basket, basket), barred=tf.concat([state.barred, excluded], 1))
