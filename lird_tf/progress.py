"""Progress bars with the time left."""

import sys
import time
from collections.abc import Iterable, Iterator

from tqdm import tqdm

_LAYOUT = "{desc:<14}{percentage:3.0f}% |{bar:24}| {elapsed} so far, {remaining} left"
LINE_SECONDS = 30


def steps(title: str, count: int, done: int = 0) -> Iterable[int]:
    """Counts from `done`."""
    if not sys.stderr.isatty():
        return _in_lines(title, count, done)
    return tqdm(range(done, count), title, count, initial=done, bar_format=_LAYOUT, mininterval=0.2)


def _in_lines(title: str, count: int, done: int) -> Iterator[int]:
    """A file cannot redraw a bar, so it gets a whole line at the start, now and then, and at the end."""
    started, due = time.monotonic(), 0.0
    for step in range(done, count + 1):
        if (elapsed := time.monotonic() - started) >= due or step == count:
            line = tqdm.format_meter(step, count, elapsed, prefix=title, ascii=True, bar_format=_LAYOUT, initial=done)
            print(line, file=sys.stderr, flush=True)
            due = elapsed + LINE_SECONDS
        if step < count:
            yield step
