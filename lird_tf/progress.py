"""Progress bars with the time left."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

_LAYOUT = "{desc:<14}{percentage:3.0f}% |{bar:24}| {elapsed} so far, {remaining} left"


def steps(title: str, count: int) -> Iterable[int]:
    """Counts from 0. Outside a terminal the bar is redrawn rarely, to keep saved output short."""
    return tqdm(range(count), title, bar_format=_LAYOUT, mininterval=0.2 if sys.stderr.isatty() else 30, maxinterval=60)
