"""Tables of measures, with each policy paired against the first."""

from collections.abc import Sequence
from typing import Any

from lird_tf.errors import printable
from lird_tf.evaluation.metrics import Scores, estimate


def summarise(scores: dict[str, Scores]) -> dict[str, dict[str, Any]]:
    first = next(iter(scores.values()))
    return {
        policy: {
            name: estimate(values, own.users)._asdict() | {"gap": estimate(values - first.values[name], own.users)}
            for name, values in own.values.items()
        }
        | {"coverage": {"mean": own.coverage}}
        for policy, own in scores.items()
    }


def paired_rows(scores: dict[str, Scores], main: str) -> list[list[str]]:
    """A header, and a row for each policy. The last columns compare the main measure."""
    (first_name, first), digits = next(iter(scores.items())), 2 if main == "return" else 4
    rows = [["", *first.values, "coverage", f"{main} against {first_name}", ""]]
    for policy, own in scores.items():
        cells = [estimate(values, own.users).show(digits if name == main else 3) for name, values in own.values.items()]
        gap = estimate(own.values[main] - first.values[main], own.users)
        verdict = "better" if gap.above_zero else "worse" if gap.below_zero else "within noise"
        rows.append(
            [policy, *cells, f"{own.coverage:.1%}", *(("", "") if own is first else (gap.show(digits, "+"), verdict))]
        )
    return rows


def aligned(rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
