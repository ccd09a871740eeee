"""Measures of lists and of predictions, and means with their intervals."""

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


def ndcg(lists: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """NDCG of lists [B, K] against distinct relevant rows [B, any], padded with 0. Shape [B]."""
    gains = 1 / np.log2(np.arange(lists.shape[1]) + 2)
    hits = (lists[:, :, None] == relevant[:, None]).any(2) & (lists > 0)
    return hits @ gains / np.cumsum(gains)[(relevant > 0).sum(1).clip(1, len(gains)) - 1]


def log_loss(chance: np.ndarray, happened: np.ndarray) -> float:
    return float(-np.log(np.where(happened, chance, 1 - chance).clip(1e-6)).mean())


def auc(chance: np.ndarray, happened: np.ndarray) -> float | None:
    """None unless both outcomes occur."""
    positives, negatives = int(happened.sum()), int((~happened).sum())
    if not positives or not negatives:
        return None
    return float((stats.rankdata(chance)[happened].mean() - (positives + 1) / 2) / negatives)


def calibration_error(chance: np.ndarray, happened: np.ndarray, bins: int = 10) -> float:
    """The mean gap between predicted and observed rates, over equally wide bins weighed by their size."""
    return float(
        np.abs(np.bincount((chance * bins).astype(int).clip(0, bins - 1), chance - happened)).sum() / len(chance)
    )
