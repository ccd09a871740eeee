"""Turns figures by seed into the tables, verdicts and plots of docs/experiments/."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from lird_tf.evaluation.metrics import Estimate, estimate
from lird_tf.training import plots

SEEDS = (0, 1, 2)
DOCS = Path(__file__).parents[1] / "docs/experiments"
BySeed = dict[str, np.ndarray]


def over_seeds(values: np.ndarray) -> Estimate:
    return estimate(np.asarray(values), np.arange(len(values)))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def measures(first: str, columns: dict[str, BySeed]) -> str:
    """A row for each name, with the mean and the 95% interval over seeds."""
    names = next(iter(columns.values()))

    def cell(column: BySeed, name: str) -> str:
        return over_seeds(column[name]).show(1 if max(map(np.mean, column.values())) > 10 else 3)

    return table([first, *columns], ([name, *(cell(column, name) for column in columns.values())] for name in names))


def leads(values: BySeed, name: str, others: Iterable[str]) -> str:
    """Whether `name` is above all the others, paired by seed."""
    gaps = {other: over_seeds(values[name] - values[other]) for other in others if other != name}
    behind, close = (
        [other for other, gap in gaps.items() if gap.below_zero],
        [other for other, gap in gaps.items() if not gap.below_zero and not gap.above_zero],
    )
    if behind:
        return f"**Does not hold**: it is behind {', '.join(behind)}."
    return f"**Not shown**: it is within noise of {', '.join(close)}." if close else "**Holds.**"


def ties(values: BySeed, names: Sequence[str]) -> str:
    ahead = [f"{a} is ahead of {b}" for a in names for b in names if over_seeds(values[a] - values[b]).above_zero]
    return f"**Does not hold**: {'; '.join(ahead)}." if ahead else "**Holds**, within noise."


def write(name: str, title: str, panels: dict[str, BySeed], *paragraphs: str) -> None:
    DOCS.mkdir(parents=True, exist_ok=True)
    bars = {label: {key: over_seeds(values) for key, values in panel.items()} for label, panel in panels.items()}
    (DOCS / f"{name}.png").write_bytes(plots.comparison(bars))
    ending = f"Written by `make experiments ARGS={name}`. Each ± is a 95% interval over {len(SEEDS)} seeds."
    text = "\n\n".join([f"# {title}", *paragraphs, f"![{title}]({name}.png)", ending])
    (DOCS / f"{name}.md").write_text(text + "\n", encoding="utf-8")
    print(text)
