"""Helpers for batches: named tuples, nested or not, whose arrays share their first axis."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

Batch = TypeVar("Batch")


def apply(function: Callable[..., Any], first: Batch, *others: Batch) -> Batch:
    """Calls the function on corresponding arrays and keeps the structure."""
    if isinstance(first, tuple):
        return type(first)(*(apply(function, *parts) for parts in zip(first, *others, strict=True)))
    return function(first, *others)


def take(batch: Batch, index: np.ndarray | slice) -> Batch:
    return apply(lambda array: array[index], batch)


def join(batches: Sequence[Batch]) -> Batch:
    return apply(lambda *arrays: np.concatenate(arrays), *batches)


def chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
