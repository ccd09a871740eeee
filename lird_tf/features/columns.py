"""The layout of a feature vector, so that its columns go by name and never by position."""

from collections.abc import Mapping

import numpy as np

from lird_tf.nets.graph import Tensor, tf


class Columns:
    """Named groups of columns along a tensor's last axis, in the order given, with their widths."""

    def __init__(self, **widths: int) -> None:
        self.widths, self.width = widths, sum(widths.values())
        ends = np.cumsum(list(widths.values())).tolist()
        self._places = {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}

    def join(self, groups: Mapping[str, Tensor]) -> Tensor:
        """Each group is [..., its width]."""
        return tf.concat([groups[name] for name in self.widths], -1)

    def take(self, vectors: Tensor, name: str) -> Tensor:
        """One group of vectors [..., width], as [..., its width]."""
        return vectors[..., self._places[name]]

    def split(self, vectors: Tensor) -> dict[str, Tensor]:
        """All groups of vectors [..., width]."""
        return dict(zip(self.widths, tf.split(vectors, list(self.widths.values()), -1), strict=True))

    def vector(self, **values: float | np.ndarray) -> np.ndarray:
        """One vector, with these values in their groups and 0 elsewhere."""
        vector = np.zeros(self.width, np.float32)
        for name, value in values.items():
            vector[self._places[name]] = value
        return vector
