"""A network and its target: what Actor and Critic have in common."""

from typing import Any

from lird_tf.nets.graph import Params, Session, Tensor, tf, variables
from lird_tf.records import Arrays


def blend(target: Params, source: Params, tau: float) -> Tensor:
    """Returns the op θ′ ← τ·θ + (1−τ)·θ′. Variables pair by name."""
    if not target or target.keys() != source.keys():
        raise ValueError(f"a target needs its network's variables, but has {sorted(target)} for {sorted(source)}")
    if tau == 1:
        return tf.group([old.assign(source[name], read_value=False) for name, old in target.items()])
    return tf.group([old.assign_add(tau * (source[name] - old), read_value=False) for name, old in target.items()])


class NetworkPair:
    """Makes the variables of an estimator and its target, which start equal, and the ops that move the target."""

    def __init__(self, sess: Session, scope: str, role: str, initial: Arrays, tau: float) -> None:
        self.sess, self.scope, self.tau = sess, scope, tau
        with sess.graph.as_default():
            self.params = variables(f"{scope}/estimator_{role}", initial)
            self.target_params = variables(f"{scope}/target_{role}", initial, trainable=False)
            with tf.name_scope(f"{scope}/"):
                self.update_target_network_params = self.soft_update()
                self.hard_update_target_network_params = blend(self.target_params, self.params, 1)
        self.network_params = list(self.params.values())
        self.target_network_params = list(self.target_params.values())

    def values(self) -> Arrays:
        return self.sess.run(self.params)

    def soft_update(self) -> Tensor:
        return blend(self.target_params, self.params, self.tau)

    def update_target_network(self) -> None:
        self.sess.run(self.update_target_network_params)

    def hard_update_target_network(self) -> None:
        self.sess.run(self.hard_update_target_network_params)

    def _run(self, fetches: Any, feeds: dict[Tensor, Any]) -> Any:
        return self.sess.run(fetches, {feed: value for feed, value in feeds.items() if value is not None})


def optional_input(batch_like: Tensor, width: int, name: str, fill: float = 0) -> Tensor:
    """A placeholder [B, width] that need not be fed."""
    return tf.placeholder_with_default(tf.fill([tf.shape(batch_like)[0], width], float(fill)), [None, width], name)
