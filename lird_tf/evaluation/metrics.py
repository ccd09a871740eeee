"""Measures of lists, and means with their intervals."""

from typing import NamedTuple

import numpy as np
from scipy import stats


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # Half the 95% interval. None if a single user gave all the values.

    def show(self, digits: int, sign: str = "") -> str:
        return f"{self.mean:{sign}.{digits}f} ± " + ("?" if self.margin is None else f"{self.margin:.{digits}f}")

    @property
    def above_zero(self) -> bool:
        return self.margin is not None and self.mean > self.margin

    @property
    def below_zero(self) -> bool:
        return self.margin is not None and self.mean < -self.margin


def estimate(values: np.ndarray, users: np.ndarray) -> Estimate:
    """The mean and its interval. One user's values are not independent, so the error is summed by user."""
    mean = float(values.mean())
    errors = np.bincount(np.unique(users, return_inverse=True)[1], values - mean)
    count = len(errors)
    if count < 2:
        return Estimate(mean, None)
    error = np.sqrt((errors**2).sum() * count / (count - 1)) / len(values)
    return Estimate(mean, float(stats.t.ppf(0.975, count - 1) * error))


def ndcg(gains: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """NDCG of lists that earned the gains [..., K], where the gains [..., any] were to be had. 0 if none was."""
    discounts = 1 / np.log2(np.arange(gains.shape[-1]) + 2)
    ideal = -np.sort(-possible)[..., : len(discounts)]
    return gains @ discounts / np.maximum(ideal @ discounts[: ideal.shape[-1]], 1e-30)


def average_precision(gains: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """The mean precision at each positive, over as many positives as a list could have held."""
    hits = gains > 0
    precision = np.cumsum(hits, -1) / np.arange(1, hits.shape[-1] + 1)
    return (precision * hits).sum(-1) / (possible > 0).sum(-1).clip(1, hits.shape[-1])


def diversity(lists: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """One less the mean cosine between two items of a list [..., K]. 0 for a single item."""
    vectors, count = embeddings[lists], (lists > 0).sum(-1)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    cosines = np.square(vectors.sum(-2)).sum(-1) - np.square(vectors).sum((-2, -1))
    return (count > 1) * (1 - cosines / np.maximum(count * (count - 1), 1))


class Scores(NamedTuple):
    """One policy's measures, by query or by session."""

    values: dict[str, np.ndarray]
    users: np.ndarray
    coverage: float  # The share of the catalogue that was shown.


def coverage(lists: np.ndarray, item_rows: int) -> float:
    return float(np.count_nonzero(np.unique(lists)) / (item_rows - 1))
