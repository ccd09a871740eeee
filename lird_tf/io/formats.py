"""Each format becomes columns of text, so that ids keep their spelling."""

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from lird_tf.config import Config
from lird_tf.errors import InputError, first_line, listing
from lird_tf.io.files import Budget, text_blocks
from lird_tf.io.names import plain, usual

SEPARATORS = ",;\t|"
HEAD = 100  # The rows in which a header is looked for.


class Sheet(NamedTuple):
    names: list[str]
    columns: list[pa.ChunkedArray]  # Text without nulls.
    rows: np.ndarray  # Each row's number, as a spreadsheet counts it.

    def with_constants(self, cells: dict[str, str]) -> "Sheet":
        """Adds a column for each name that it lacks."""
        new = {name: cell for name, cell in cells.items() if plain(name) not in map(plain, self.names)}
        columns = [pa.chunked_array([pa.repeat(cell, len(self.rows))]) for cell in new.values()]
        return Sheet([*self.names, *new], [*self.columns, *columns], self.rows)


def read_file(path: Path, config: Config, budget: Budget, bare_ids: bool) -> Sheet:
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return _read_parquet(path, budget)
    blocks = text_blocks(path, config.encoding, budget)
    first = next(blocks, b"")
    if not first.strip():
        raise InputError(f"cannot read {path}: it is empty")
    if re.match(rb'\s*\[\s*\{\s*"', first):
        raise InputError(f"{path} is one JSON array; write it as JSON Lines, one object a line")
    if re.match(rb'\s*([#/`].*\s*)?\{\s*"', first):
        return _read_json(path, itertools.chain([first], blocks))
    data = bytearray(first)
    for block in blocks:
        data += block
    return _read_csv(path, data, config, bare_ids)


def read_frame(frame: pd.DataFrame, budget: Budget) -> Sheet:
    """Rows count from 0, as `iloc` does."""
    budget.spend(len(frame), 0)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    return Sheet(
        [str(name) for name, _ in columns], [_from_python(cells) for _, cells in columns], _count(0, len(frame))
    )


def _count(first: int, rows: int) -> np.ndarray:
    return np.arange(first, first + rows, dtype=np.int32)


def _read_parquet(path: Path, budget: Budget) -> Sheet:
    with parquet.ParquetFile(path) as file:
        rows, names = file.metadata.num_rows, file.schema_arrow.names
        budget.spend(rows, 8 * rows * len(names))
        table = file.read()
    return Sheet(names, [_as_text(column) for column in table.columns], _count(1, rows))


def _as_text(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    pieces = (chunk.slice(at, 1 << 18) for chunk in chunks for at in range(0, len(chunk), 1 << 18))
    return pa.chunked_array([_spelled(piece).fill_null("") for piece in pieces], pa.string())


def _spelled(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return _spelled(cells.dictionary_decode())
    if pa.types.is_floating(cells.type):
        # Blanks turn whole numbers to floats. Those too large to be exact get the exponent that an id is refused for.
        values = cells.to_numpy(zero_copy_only=False)
        exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
        whole, rounded = exact & (values == np.floor(values)), ~exact & np.isfinite(values)
        text = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        text = pc.if_else(whole, text, pa.array(values, from_pandas=True).cast(pa.string()))
        return pc.replace_with_mask(text, rounded, pa.array([f"{big:.16e}" for big in values[rounded]], pa.string()))
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return pa.array([_cell(value) for value in cells.to_pylist()], pa.string())


def _from_python(cells: Any) -> pa.ChunkedArray:
    if getattr(cells, "dtype", object) != np.dtype(object) or pd.api.types.infer_dtype(cells) == "string":
        with contextlib.suppress(pa.ArrowException):
            return _as_text(pa.array(cells, from_pandas=True))
    return _as_text(pa.array([_cell(value) for value in cells], pa.string()))


def spell_id(value: object) -> str:
    """An id from Python, spelled as it would be in a log: 112.0 is 112, and spaces around it do not count."""
    return _cell(value).strip()


def _cell(value: object) -> str:
    """A list is spelled as a shown list is."""
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(_cell, value))
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value)) if abs(float(value)) < 2**53 else f"{value:.16e}"
    return value.hex() if isinstance(value, bytes) else str(value)


def _read_json(path: Path, blocks: Iterable[bytes]) -> Sheet:
    columns: dict[str, list[pa.Array]] = {}
    done = 0
    for lines in _lines(blocks):
        records = _records(path, lines, done + 1)
        for name in dict.fromkeys(itertools.chain(columns, itertools.chain.from_iterable(records))):
            if name not in columns:
                columns[name] = [pa.repeat("", done)]
            columns[name] += _from_python([record.get(name, "") for record in records]).chunks
        done += len(lines)
    return Sheet(list(columns), [pa.chunked_array(chunks) for chunks in columns.values()], _count(1, done))


def _records(path: Path, lines: list[str], first: int) -> list[dict[str, Any]]:
    """Numbers stay text. All lines are decoded in one call, and one by one only to find a bad one."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
    why = "not an object"
    try:
        records = decode("[" + ",".join([line.strip() or "{}" for line in lines]) + "]")
        if len(records) == len(lines) and set(map(type, records)) <= {dict}:
            return records
    except (ValueError, RecursionError) as error:
        why = getattr(error, "msg", first_line(error))
    if len(lines) > 1:
        return [_records(path, [line], row)[0] for row, line in enumerate(lines, first)]
    raise InputError(f"{path}, row {first}: bad JSON ({why}); write one whole object a line")


def _lines(blocks: Iterable[bytes]) -> Iterator[list[str]]:
    rest = ""
    for block in blocks:
        *lines, rest = (rest + block.decode()).split("\n")
        yield lines
    yield [rest]


def _read_csv(path: Path, data: bytearray, config: Config, bare_ids: bool) -> Sheet:
    if config.columns and re.match(rb"\w+::[^\t\n]*::", data):  # MovieLens
        data = data.replace(b"::", b"\t")
    elif not bare_ids and re.match(rb"\d+::[^\t\n]*::", data):
        raise InputError(f"{path} has no header; give --columns, with a name for each of the cells between the ::")
    lines = [line.decode(errors="ignore") for line in data[: 1 << 20].splitlines(keepends=True)[:HEAD]]
    heads = {mark: [_split(line, mark) for line in lines] for mark in SEPARATORS}
    mark, top, is_header = _top_row(heads, config)
    if bare_ids and not is_header:
        ids = [_split(line.decode(), "\0")[0] for line in data.splitlines()]
        return Sheet(["item"], [pa.chunked_array([ids])], _count(1, len(ids)))
    names = heads[mark][top]
    if config.columns:
        given = [name.strip() for name in config.columns.split(",")]
        if len(given) > len(names) or any(names[len(given) :]):
            raise InputError(
                f"{path}, row {top + 1} has {len(names)} cells, {listing(names)}, and --columns names {len(given)}; "
                "give a name for each"
            )
        names = given
    start = top + (is_header or not config.columns)
    # Some programs end each row with a separator, but not the header.
    below = next((row for row in heads[mark][start:] if any(row)), names)
    if not any(below[len(names) :]) and not any(names[len(below) :]):
        names = (names + [""] * len(below))[: len(below)]
    body = pa.py_buffer(data).slice(sum(len(line.encode()) for line in lines[:start]))
    if any(re.match(rf'[^"]*[{mark}] +"', line) for line in lines[top:]):  # Arrow sees no quote after a space.
        body = pa.py_buffer(re.sub(rf'[{mark}] +"'.encode(), f'{mark}"'.encode(), memoryview(body)))
    return _parse_rows(path, body, mark, names, start + 1)


def _split(line: str, mark: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True))] or [""]


def _top_row(heads: dict[str, list[list[str]]], config: Config) -> tuple[str, int, bool]:
    """The separator, the first row of the table, and whether that row is known for a header."""
    item = {*usual("item"), plain(config.item_col)} - {""}
    given = config.columns.split(",")
    rows = [(mark, at, head[at]) for at in range(len(heads[","])) for mark, head in heads.items() if any(head[at])]
    for mark, at, cells in rows:
        names = set(map(plain, cells)) - {""}
        # A note above the header may name the item column too, but it is not as wide as the table.
        is_wide = sum(map(bool, cells)) * 2 > max(sum(map(bool, row)) for row in heads[mark][at : at + 10])
        if config.columns:  # Such a file may have a header after all, but its cells may also say movie or product.
            is_named = any(
                plain(cell) in item and plain(name) in item for cell, name in zip(cells, given, strict=False)
            )
            if is_named and (names - item) & {*usual("user"), *usual("session"), *map(plain, given)}:
                return mark, at, True
        elif names & item and len(names) > 1 and is_wide:
            return mark, at, True
    if not rows or (len(rows[0][2]) == 1 and plain(rows[0][2][0]) in item and not config.columns):
        return ",", rows[0][1] if rows else 0, True
    mark = max(heads, key=lambda mark: np.median([len(row) for row in heads[mark] if row != [""]]))
    width = np.median([len(row) for row in heads[mark] if row != [""]])
    return mark, next((at for at, row in enumerate(heads[mark]) if len(row) >= width and any(row)), 0), False


def _parse_rows(path: Path, body: pa.Buffer, mark: str, names: list[str], first: int) -> Sheet:
    if not body.size:
        return Sheet(names, [pa.chunked_array([], pa.string()) for _ in names], _count(first, 0))
    empty, uneven = [], []

    def on_uneven(row: Any) -> str:
        if row.text.strip(mark + " \t"):
            uneven.append(row)
            return "error"
        empty.append(row.number - 1)
        return "skip"

    keys = [str(at) for at in range(len(names))]
    try:
        columns = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=mark, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        ).columns
    except pa.ArrowInvalid as error:
        if not uneven:
            raise InputError(f"cannot read {path}: {first_line(error)}; look for a quote that is not closed") from None
        raise InputError(
            f"{path}, row {first + uneven[0].number - 1} has {uneven[0].actual_columns} cells in place of "
            f"{len(names)}: {listing([uneven[0].text])}; complete or remove it, and quote cells that hold {mark!r}"
        ) from None
    rows = np.delete(_count(first, len(columns[0]) + len(empty)), empty)
    # A cell may hold line breaks, but not a line that is shaped as a row. Prose has a space after its commas.
    rest = rf"[^{mark}\r\n]*"
    swallowed = rf"[\r\n]{rest}([{mark}]([^ {mark}\r\n]{rest})?){{{min(len(names) - 1, 999)}}}([\r\n]|$)"
    for cells in columns:
        has_break = any(b"\n" in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks)
        if has_break and (at := pc.index(pc.match_substring_regex(cells, swallowed), True).as_py()) >= 0:
            raise InputError(f"{path}, row {rows[at]}: a quote is not closed, so it swallows the next rows; close it")
    return Sheet(names, columns, rows)
