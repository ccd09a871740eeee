"""Slate features: what the items already in a list do to the next one."""

from lird_tf.features.session import Parameters
from lird_tf.nets.graph import Tensor, tf
from lird_tf.nets.rows import lookup

MOST_COUNTS = 4


def counted(list_len: int) -> int:
    """How many earlier positives of an item's topic are told apart."""
    return min(list_len - 1, MOST_COUNTS)


class PartialList:
    """A list that grows from candidates [B, C]. Each attribute speaks of every candidate as the next item."""

    def __init__(self, parameters: Parameters, candidates: Tensor) -> None:
        self._parameters, self._slot = parameters, 0
        self.topics = tf.gather(parameters.model["topic"], candidates)  # [B, C, P]
        self._groups = tf.gather(parameters.model["group"], candidates)
        self._rivals = tf.zeros_like(candidates, tf.float32)
        self.positives = self._rivals[:, :1]  # [B, 1] expected of the list so far.
        # The probabilities [B, C] that at least 1, 2 and more items of the candidate's topic were taken before it.
        self.at_least = [self._rivals] * counted(parameters.positions.shape[0])
        self.share = self._rivals + 1  # [B, C] of what it would earn alone at the top, that it adds to this list.

    def add(self, pick: Tensor, positive: Tensor) -> None:
        """Appends the candidates in the columns [B, 1], which are taken with the probabilities [B, 1]."""
        alike, in_group = (
            tf.matmul(lookup(of, pick), of, transpose_b=True)[:, 0] for of in (self.topics, self._groups)
        )
        taken, fewer = positive * alike, [1.0, *self.at_least]
        self.at_least = [old + taken * (less - old) for less, old in zip(fewer, self.at_least, strict=False)]
        self._slot, self._rivals, self.positives = (
            self._slot + 1,
            self._rivals + alike * in_group,
            self.positives + positive,
        )
        self.share = self._parameters.positions[self._slot] * (
            self._earned(self._rivals + 1) - self._earned(self._rivals)
        )

    def _earned(self, count: Tensor) -> Tensor:
        """By so many substitutes together, which take attention from each other."""
        return count * tf.exp(-self._parameters.model["rivalry"] * tf.log(tf.maximum(count, 1.0)))
