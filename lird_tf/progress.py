"""Progress bars with the time left."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

_LAYOUT = "{desc:<14}{percentage:3.0f}% |{bar:24}| {elapsed} so far, {remaining} left"


def steps(title: str, count: int, done: int = 0) -> Iterable[int]:
    """Counts from `done`. Outside a terminal the bar is redrawn rarely, to keep saved output short."""
    pause = 0.2 if sys.stderr.isatty() else 30
    return tqdm(range(done, count), title, count, initial=done, bar_format=_LAYOUT, mininterval=pause, maxinterval=60)
