"""A table of text from one file, several or a DataFrame, whose rows remember where they came from."""

import csv
import lzma
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.config import Config
from lird_tf.errors import InputError, first_line, listing
from lird_tf.io import files, formats
from lird_tf.io.names import plain, usual

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# What databases and analytics tools write for a blank.
PLACEHOLDERS = (
    *("", "-", "null", "(null)", "\\n", "none", "(none)", "nil"),
    *("n/a", "#n/a", "<na>", "nan", "undefined", "(not set)"),
)
_ROUNDED = r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d\d$"
_UNREADABLE = (
    *(OSError, EOFError, UnicodeError, RuntimeError, csv.Error),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException),
)


@dataclass
class Table:
    """Cells have no surrounding spaces, and a blank cell is "". Columns go by their position."""

    source: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray  # Each row's number in its file, plus the file's offset.
    offsets: dict[str, int]  # By file.
    gaps: dict[int, str] = field(default_factory=dict)  # For a column that not all files have, one that lacks it.

    def __len__(self) -> int:
        return len(self.rows)

    def named(self, name: str) -> int | None:
        found = [at for at, own in enumerate(self.names) if own == name != ""] or [
            at for at, own in enumerate(self.names) if plain(own) == plain(name) != ""
        ]
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}; rename all but one")
        if found and found[0] in self.gaps:
            raise InputError(f"{self.gaps[found[0]]} has no column {name!r}, unlike other files; add it, or rename it")
        return found[0] if found else None

    def usual(self, role: str, taken: tuple[int, ...] = ()) -> int | None:
        """The column with the best of the role's usual names."""
        return next((at for name in usual(role) if (at := self.named(name)) is not None and at not in taken), None)

    def missing(self, name: str, cure: str) -> InputError:
        return InputError(f"{self.source} has no column {name!r}, only {listing(self.names)}; {cure}")

    def mistake(self, wrong: np.ndarray, column: int, text: str) -> InputError:
        """An error about the first wrong row. `{}` in the text stands for its cell."""
        at = int(wrong.argmax())
        file, offset = [place for place in self.offsets.items() if place[1] <= self.rows[at]][-1]
        text = text.replace("{}", listing([self.columns[column][at].as_py()]), 1)
        return InputError(f"{file}, row {self.rows[at] - offset}: {text}")

    def drop(self, rows: np.ndarray) -> int:
        """Removes the marked rows and counts them. It works in place, since a copy would double the memory."""
        if count := int(rows.sum()):
            keep, self.rows = pa.array(~rows), self.rows[~rows]
            for at, cells in enumerate(self.columns):
                self.columns[at] = cells.filter(keep) if len(cells) else cells
        return count

    def release(self, column: int) -> None:
        self.columns[column] = pa.chunked_array([], pa.string())
        pa.default_memory_pool().release_unused()

    def equals(self, column: int, text: str) -> np.ndarray:
        return mask(pc.equal(self.columns[column], text))

    def check_ids(self, column: int, codes: np.ndarray, values: pa.Array) -> None:
        if (rounded := matches(values, _ROUNDED)).any():
            raise self.mistake(
                rounded[codes],
                column,
                f"the id {{}} in {self.names[column]!r} has lost digits, because a spreadsheet or a column of floats "
                "rounded it; export the ids again as text",
            )


def mask(flags: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.array(flags.to_numpy(zero_copy_only=False), bool)


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(cells, pattern))


def is_placeholder(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return mask(pc.is_in(pc.ascii_lower(cells), pa.array(PLACEHOLDERS)))


def distinct(cells: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each cell's int32 code, and the values in the order in which they first come."""
    chunks = cells.dictionary_encode().chunks
    if not chunks:
        return np.zeros(0, np.int32), pa.array([], pa.string())
    return np.concatenate([chunk.indices.to_numpy() for chunk in chunks]), chunks[-1].dictionary


def numbers(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """NaN where a cell is no number. 4,5 is 4.5, but 4,500 could be two things and is neither."""
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        cells = pc.replace_substring_regex(cells, r"^([+-]?\d+),(\d\d?|\d{4,})$", r"\1.\2")
        return pc.if_else(pc.match_substring_regex(cells, NUMBER), cells, "nan").cast(pa.float64()).to_numpy()


def without_zeros(cells: pa.Array) -> pa.Array:
    """Makes 17850.0 equal to 17850 and 2.50 to 2.5, but not 007 to 7."""
    return pc.replace_substring_regex(cells, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0+)$", r"\1\2")


def read_table(source: str, config: Config, bare_ids: bool = False) -> Table:
    """Reads a file, a folder or a glob. With `bare_ids`, a file without a header holds one item id a line."""
    budget, sheets = files.Budget(source), {}
    for path, partition in files.matching(source).items():
        try:
            sheets[str(path)] = formats.read_file(path, config, budget, bare_ids).with_constants(partition)
        except _UNREADABLE as error:
            raise InputError(f"cannot read {path}: {first_line(error)}; check the file, or export it again") from None
    return _join(source, sheets)


def frame_table(frame: pd.DataFrame, source: str = "the DataFrame") -> Table:
    try:
        return _join(source, {source: formats.read_frame(frame, files.Budget(source))})
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(f"cannot read {source}: {first_line(error)}; give its columns as text or numbers") from None


def _join(source: str, sheets: dict[str, formats.Sheet]) -> Table:
    """Columns meet by name. Empty rows go."""
    names: dict[tuple[str, int], str] = {}
    parts, rows, offsets, offset = {}, [], {}, 0
    for file, sheet in sheets.items():
        seen: Counter[str] = Counter()
        part, filled = {}, np.zeros(len(sheet.rows), bool)
        for name in sheet.names:
            seen[plain(name)] += 1
            key = plain(name), seen[plain(name)]
            names.setdefault(key, name.strip())
            part[key] = pc.utf8_trim_whitespace(sheet.columns.pop(0))
            filled |= mask(pc.not_equal(part[key], ""))
        parts[file], offsets[file] = (part, filled), offset
        rows.append(sheet.rows + offset)
        offset += int(sheet.rows.max(initial=0)) + 1
    table = Table(source, list(names.values()), [], np.concatenate(rows), offsets)
    for at, key in enumerate(names):
        chunks: list[pa.Array] = []
        for file, (part, filled) in parts.items():
            if key not in part and filled.any():
                table.gaps[at] = file
            chunks += part.pop(key).chunks if key in part else [pa.repeat("", len(filled))]
        table.columns.append(pa.chunked_array(chunks, pa.string()))
    table.drop(~np.concatenate([filled for _, filled in parts.values()]))
    pa.default_memory_pool().release_unused()
    return table
