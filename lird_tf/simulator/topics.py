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
    axes = np.linalg.svd(vectors, full_matrices=False)[2][:MOST].T
    principal, turn = vectors @ axes, np.eye(axes.shape[1])
    for _ in range(50):
        loadings = principal @ turn
        left, _, right = np.linalg.svd(principal.T @ (loadings**3 - loadings * np.mean(loadings**2, 0)))
        turn = left @ right
    axes = axes @ turn
    axes *= np.where(((vectors @ axes) ** 3).sum(0) < 0, -1, 1)
    sizes = np.bincount((vectors @ axes).argmax(1), minlength=axes.shape[1])
    count = max(FEWEST, np.count_nonzero(sizes >= SMALLEST * len(vectors)))
    return SHARPNESS * axes[:, np.argsort(-sizes, kind="stable")[:count]]
