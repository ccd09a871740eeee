"""Recommendations as a table, CSV or JSON Lines. Users' text stays text in each."""

import csv
import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, TextIO

from lird_tf.errors import printable

if TYPE_CHECKING:
    from lird_tf.serving.recommender import Recommendation

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def inert(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def write(file: TextIO, form: str, lists: Iterable[tuple[str, "Recommendation"]], names: dict[str, str]) -> None:
    """`lists` pairs each user with a list."""
    # Quotes also hold for a spreadsheet that splits cells at semicolons.
    table = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    if form == "csv":
        table.writerow(("user", "rank", "item", "name", "score"))
    for user, found in lists:
        rows = [(item, names[item], round(score, 4)) for item, score in zip(found.items, found.scores, strict=True)]
        if form == "jsonl":
            items = [{"item": item, "name": name, "score": score} for item, name, score in rows]
            print(json.dumps({"user": user, "items": items, "unknown": found.unknown}), file=file)
        elif form == "csv":
            table.writerows(
                (inert(user), rank, inert(item), inert(name), score) for rank, (item, name, score) in enumerate(rows, 1)
            )
        else:
            print(printable(f"For {user or 'this history'}{'' if rows else ': no item is allowed'}"), file=file)
            for rank, (item, name, score) in enumerate(rows, 1):
                print(printable(f"{rank:4} {score:8.3f}  {item}{'' if name == item else f'  {name}'}"), file=file)
