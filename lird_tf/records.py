"""Helpers for records: named tuples of arrays, nested or not. In a batch, the arrays share their first axis."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, get_type_hints

import numpy as np

Record = TypeVar("Record")
Arrays = dict[str, np.ndarray]
Parts = dict[str, Arrays]  # What one file of arrays holds.


def apply(function: Callable[..., Any], first: Record, *others: Record) -> Record:
    """Calls the function on corresponding arrays and keeps the structure, which may hold lists and dicts too."""
    kind: Any = type(first)
    rest: Any = others
    if isinstance(first, dict):
        return kind({key: apply(function, part, *(other[key] for other in rest)) for key, part in first.items()})
    if isinstance(first, tuple | list):
        parts = [apply(function, *parts) for parts in zip(first, *rest, strict=True)]
        return kind(parts) if kind in (tuple, list) else kind(*parts)
    return function(first, *others)


def take(batch: Record, index: np.ndarray | slice) -> Record:
    return apply(lambda array: array[index], batch)


def join(batches: Sequence[Record]) -> Record:
    return apply(lambda *arrays: np.concatenate(arrays), *batches)


def chunks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def flatten(record: Any, path: str = "") -> dict[str, Any]:
    """The arrays of named tuples and dicts by their paths, such as `tables/near/rows`, in the order of `apply`."""
    if not isinstance(record, tuple | dict):
        return {path: record}
    parts = record.items() if isinstance(record, dict) else zip(type(record)._fields, record, strict=True)  # type: ignore[attr-defined]
    return {key: array for name, part in parts for key, array in flatten(part, _below(path, name)).items()}


def restore(kind: type[Record], flat: dict[str, Any], path: str = "") -> Record:
    """Undoes `flatten`, for a named tuple whose fields are arrays, `Arrays` or such named tuples."""
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        at = _below(path, name)
        if at in flat:
            fields[name] = flat[at]
        elif hint == Arrays:
            fields[name] = {key.removeprefix(f"{at}/"): flat[key] for key in flat if key.startswith(f"{at}/")}
        else:
            fields[name] = restore(hint, flat, at)
    return kind(**fields)


def _below(path: str, name: str) -> str:
    return f"{path}/{name}" if path else name
