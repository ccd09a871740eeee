"""`--output` and `--format`: where a table goes, and in what form. Users' text stays text in each."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from lird_tf.errors import InputError, printable
from lird_tf.options import Options
from lird_tf.storage.atomic import whole_file

_FORMS = {".csv": "csv", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet", ".txt": "table"}
_FORMS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


class Output(NamedTuple):
    path: Path | None  # None is standard output.
    form: str
    compression: Any

    @classmethod
    def of(cls, options: Options) -> "Output":
        """Call it before the work, so that a bad name is refused at once."""
        path, name = new_path(options.output), Path(options.output.lower())
        compression = _COMPRESSIONS.get(name.suffix)
        by_name = _FORMS.get((name.with_suffix("") if compression else name).suffix) if path else "table"
        form = by_name if options.format == "auto" else options.format
        if form is None or (compression and form in ("parquet", "table")):
            raise InputError(
                f"cannot tell how to write {printable(options.output)}; end it in .csv, .tsv or .jsonl, which "
                f"{', '.join(_COMPRESSIONS)} may follow, or in .parquet or .txt"
                + ("" if form else ", or give --format")
            )
        if form == "parquet" and not path:
            raise InputError("--format=parquet needs --output")
        return cls(path, form, compression)

    def write(self, table: pd.DataFrame) -> None:
        if self.form == "table":
            self.write_lines(table.to_string(index=False).split("\n"))
            return
        with self._target() as target:
            if self.form == "parquet":
                table.to_parquet(target, index=False)
            elif self.form == "jsonl":
                table.to_json(target, orient="records", lines=True, date_format="iso", compression=self.compression)
            else:
                texts = table.select_dtypes(["object", "string", "category"])
                table.assign(**{name: texts[name].map(inert) for name in texts}).to_csv(
                    target,
                    sep="\t" if self.form == "tsv" else ",",
                    index=False,
                    lineterminator="\n",
                    quoting=csv.QUOTE_NONNUMERIC,  # Quotes also hold for a spreadsheet that splits at semicolons.
                    compression=self.compression,
                )

    def write_lines(self, lines: Iterable[str]) -> None:
        """The form `table`, which is for people."""
        text = "".join(f"{printable(line)}\n" for line in lines)
        with self._target() as target:
            target.write_bytes(text.encode()) if self.path else target.write(text)

    @contextmanager
    def _target(self) -> Iterator[Any]:
        if self.path is None:
            yield sys.stdout
        else:
            with whole_file(self.path, overwrite=False) as draft:
                yield draft


def new_path(name: str) -> Path | None:
    path = Path(name).expanduser()
    if name and os.path.lexists(path):
        raise InputError(f"{name} exists already; remove it, or give another --output")
    return path if name else None


def inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
