"""Exploration noise."""

import numpy as np


class OrnsteinUhlenbeck:
    """Gaussian noise with a standard deviation of `scale`, of which a share `theta` fades at each step."""

    def __init__(self, shape: tuple[int, ...], scale: float, theta: float, rng: np.random.Generator) -> None:
        self._scale, self._kept = scale, 1 - theta
        self._value = rng.standard_normal(shape, np.float32)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        fresh = rng.standard_normal(self._value.shape, np.float32)
        self._value = self._kept * self._value + (1 - self._kept**2) ** 0.5 * fresh
        return self._scale * self._value
