"""Reads a CSV or Parquet file as text, so that ids keep their spelling."""

import lzma
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from lird_tf.errors import InputError, first_line, listing

USUAL_NAMES = {
    "user": ("user", "userid"),
    "item": ("item", "itemid"),
    "time": ("time", "timestamp"),
    "feedback": ("feedback", "event", "eventtype", "rating"),
    "session": ("session", "sessionid"),
    "list": ("list", "listid"),
    "name": ("name", "itemname", "title"),
}
_UNREADABLE = (OSError, ValueError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Table:
    """Cells without surrounding spaces; a blank cell is "". The index is the row as a spreadsheet counts it."""

    source: str
    cells: pd.DataFrame

    def find(self, role: str, name: str = "") -> pd.Series | None:
        """The column that `--ROLE_col` names or, without the flag, the one with a usual name for the role."""
        columns = list(self.cells.columns)
        for wanted in (name,) if name else USUAL_NAMES[role]:
            found = [at for at, column in enumerate(columns) if column == name != ""] or [
                at for at, column in enumerate(columns) if _plain(column) == _plain(wanted)
            ]
            if len(found) > 1:
                raise InputError(f"{self.source} has {len(found)} columns named {wanted!r}; rename all but one")
            if found:
                return self.cells.iloc[:, found[0]]
        if name:
            raise self.missing(name, f"correct --{role}_col")
        return None

    def missing(self, name: str, cure: str) -> InputError:
        return InputError(f"{self.source} has no column {name!r}, only {listing(self.cells.columns)}; {cure}")


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def read_table(source: str) -> Table:
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {source}")
    try:
        cells = _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_csv(path)
    except UnicodeError:
        raise InputError(f"{source} is not UTF-8 text; save it as UTF-8 CSV or as Parquet") from None
    except _UNREADABLE as error:
        raise InputError(f"cannot read {source}: {first_line(error)}") from None
    return Table(source, cells)


def _read_parquet(path: Path) -> pd.DataFrame:
    table = parquet.read_table(path)
    flat = [column.name for column in table.schema if not pa.types.is_nested(column.type)]
    cells = pa.table({name: table[name].cast(pa.string()) for name in flat}).to_pandas()
    return _tidy(cells.set_axis(cells.index + 1))


def _read_csv(path: Path) -> pd.DataFrame:
    def read(separator: str, **options: object) -> pd.DataFrame:
        return pd.read_csv(
            path, sep=separator, header=None, dtype=str, na_filter=False, encoding="utf-8-sig", **options
        )

    def width(separator: str) -> int:
        try:
            return read(separator, nrows=1).shape[1]
        except pd.errors.ParserError:
            return 0

    separator = max(",;\t|", key=width)
    cells = read(separator, names=range(max(width(separator), 1)), skip_blank_lines=False)
    if cells.empty or not isinstance(cells.index, pd.RangeIndex):
        raise ValueError("its first row must hold the names of the columns")
    cells = _tidy(cells.set_axis(cells.index + 1))
    if cells.empty:
        raise ValueError("it is empty")
    return cells.iloc[1:].set_axis(list(cells.iloc[0]), axis=1)


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    cells = pd.DataFrame({name: column.fillna("").astype(str).str.strip() for name, column in cells.items()})
    return cells[(cells != "").any(axis=1)]
