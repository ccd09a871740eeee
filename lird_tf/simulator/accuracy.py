"""Measures of a user model's predictions."""

import numpy as np
from scipy import stats


def log_losses(probability: np.ndarray, happened: np.ndarray) -> np.ndarray:
    return -np.log(np.where(happened, probability, 1 - probability).clip(1e-6))


def log_loss(probability: np.ndarray, happened: np.ndarray) -> float:
    return float(log_losses(probability, happened).mean())


def auc(probability: np.ndarray, happened: np.ndarray) -> float | None:
    """None unless both outcomes occur."""
    positives, negatives = int(happened.sum()), int((~happened).sum())
    if not positives or not negatives:
        return None
    return float((stats.rankdata(probability)[happened].mean() - (positives + 1) / 2) / negatives)


def calibration_error(probability: np.ndarray, happened: np.ndarray, bins: int = 10) -> float:
    """The mean gap between predicted and observed rates, over equally wide bins weighed by their size."""
    return float(
        np.abs(np.bincount((probability * bins).astype(int).clip(0, bins - 1), probability - happened)).sum()
        / len(probability)
    )


def calibration_curve(probability: np.ndarray, happened: np.ndarray, bins: int = 10) -> list[list[float]]:
    """The mean prediction and the observed rate, in bins of equal size."""
    groups = np.array_split(np.argsort(probability, kind="stable"), min(bins, len(probability)))
    return [[round(float(values[group].mean()), 4) for group in groups] for values in (probability, happened)]
