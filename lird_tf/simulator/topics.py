"""A first guess at the catalogue's topics, which the user model then refines."""

import numpy as np

FEWEST, MOST = 8, 24
SMALLEST = 0.01  # The share of the items that a topic must hold to count.
SHARPNESS = 12.0  # Unit vectors on distinct axes then belong to their own topic nearly alone.


def topic_axes(vectors: np.ndarray) -> np.ndarray:
    """Returns [D, topics], for which softmax(vectors @ it) is each unit vector's membership.

    Varimax (Kaiser, 1958) turns the principal axes until each item lies near few of them. Unlike k-means it does not
    split a topic to use up its clusters, so it also tells how many there are.
    """
    axes = _varimax(vectors, np.linalg.svd(vectors, full_matrices=False)[2][:MOST].T)
    nearest = (vectors @ axes).argmax(1)
    sizes = np.bincount(nearest, minlength=axes.shape[1])
    largest, found = np.argsort(-sizes, kind="stable"), int(np.count_nonzero(sizes >= SMALLEST * len(vectors)))
    if (parts := FEWEST // found) < 2:
        return SHARPNESS * axes[:, largest[: max(FEWEST, found)]]
    # A few broad topics can hide finer ones. Each starts as several that overlap, which fitting may pull apart.
    broad = axes[:, largest[:found]]
    rest = vectors - vectors @ broad @ broad.T
    finer = (_directions(rest[nearest == topic], parts) for topic in largest[:found])
    return SHARPNESS * broad.repeat(parts, 1) + np.hstack(list(finer))


def _directions(vectors: np.ndarray, count: int) -> np.ndarray:
    """Returns [D, count], along which the vectors differ most, scaled so that they spread by about 1."""
    _, spreads, principal = np.linalg.svd(vectors, full_matrices=False)
    axes = _varimax(vectors, principal[:count].T) * np.sqrt(len(vectors)) / max(spreads[0], 0.1)
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


def _varimax(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    principal, turn = vectors @ axes, np.eye(axes.shape[1])
    for _ in range(50):
        loadings = principal @ turn
        left, _, right = np.linalg.svd(principal.T @ (loadings**3 - loadings * np.mean(loadings**2, 0)))
        turn = left @ right
    axes = axes @ turn
    return axes * np.where(((vectors @ axes) ** 3).sum(0) < 0, -1, 1)
