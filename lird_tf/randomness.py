"""Every random number comes from here, so a step's draws do not depend on what ran before it."""

import itertools
import zlib
from collections.abc import Iterable

import numpy as np


def generator(seed: int, stage: str, step: int = 0) -> np.random.Generator:
    """Returns the generator of one step of one stage."""
    return np.random.default_rng([seed, zlib.crc32(stage.encode()), step])


class Streams:
    """A generator for each session, so that its draws do not depend on the sessions beside it or before it."""

    def __init__(self, seed: int, stage: str, sessions: Iterable[int]) -> None:
        self._generators = [generator(seed, stage, session) for session in sessions]

    def random(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.stack([own.random(shape[1:]) for own in self._generators])

    def keep(self, sessions: np.ndarray) -> None:
        """Goes on with the sessions of a mask."""
        self._generators = list(itertools.compress(self._generators, sessions))


Rng = np.random.Generator | Streams


def subset(rng: np.random.Generator, values: np.ndarray, most: int) -> np.ndarray:
    """Returns at most `most` of the values, in their order."""
    return values if len(values) <= most else values[np.sort(rng.choice(len(values), most, replace=False))]


def draw(weights: np.ndarray, rng: Rng) -> np.ndarray:
    """Draws an index along the last axis, in proportion to the weights."""
    edges = np.cumsum(weights, -1, dtype=np.float64)
    return (edges < (1 - rng.random((*edges.shape[:-1], 1))) * edges[..., -1:]).sum(-1)
