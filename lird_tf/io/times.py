"""Times as numbers, as ISO 8601, as dates that can be read only one way, or in the user's format."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.errors import InputError
from lird_tf.io.table import Table, distinct, matches, numbers

_CURE = "give the format, as in --time_format='%d/%m/%Y %H:%M'"
_CLOCK = r"^\d\d?:\d\d"
_SHORT, _LONG = (rf"^(\d\d?)[-/.](\d\d?)[-/.](\d{{{digits}}})(,? +|T|$)" for digits in (2, 4))
_MONTH = "(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"


class Times(NamedTuple):
    seconds: np.ndarray  # Since the epoch.
    key: np.ndarray  # Sorts as the times do, and may be finer than the seconds.


def read_times(table: Table, columns: list[int], layout: str) -> Times:
    """Of two columns, the first is a date and the second a clock time or an offset that orders within the date."""
    if len(columns) == 1:
        return _column(table, columns[0], layout)
    date, clock = columns
    if any(code in layout for code in ("%H", "%I", "%T", "%X")):
        joined = pc.binary_join_element_wise(table.columns[date], table.columns[clock], " ")
        return _dates(table, date, joined, layout)
    if matches(table.columns[clock][:1], _CLOCK)[0]:
        within = _dates(table, clock, pc.binary_join_element_wise("1970-01-01", table.columns[clock], " "), "")
        seconds = _column(table, date, layout).seconds + within.seconds
        return Times(seconds, seconds)
    offset = _column(table, clock, "")
    if offset.seconds.min() > 1e8:  # A whole time, beside which the date says nothing.
        return offset
    days = _column(table, date, layout)
    return Times(days.seconds, ranks(days.key).astype(np.int64) << 32 | ranks(offset.key))


def ranks(key: np.ndarray) -> np.ndarray:
    """For each entry, the number of smaller ones."""
    order = np.argsort(key)
    rising, before = key[order], np.arange(len(key), dtype=np.int32)
    before[1:][rising[1:] == rising[:-1]] = 0
    result = np.empty(len(key), np.int32)
    result[order] = np.maximum.accumulate(before)
    return result


def _column(table: Table, column: int, layout: str) -> Times:
    cells = table.columns[column]
    if layout or np.isnan(numbers(cells[:100])).mean() > 0.5:
        return _dates(table, column, cells, layout)
    try:
        key = cells.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        key = numbers(cells)
    if (wrong := ~np.isfinite(key)).any():
        raise table.mistake(wrong, column, f"cannot read the time {{}} among numbers; correct it, or {_CURE}")
    if key.dtype == float and (wrong := matches(cells, r"^\d([.,]\d{1,5})?E\+\d\d$")).any():
        raise table.mistake(wrong, column, "a spreadsheet has rounded the time {}; export it again as text")
    for scale, digits in ((1, "%Y%m%d"), (10**4, "%Y%m%d%H%M"), (10**6, "%Y%m%d%H%M%S")):
        if key.min() >= 1970_01_01 * scale and key.max() < 2100_01_01 * scale:
            with contextlib.suppress(InputError):
                return _dates(table, column, cells, digits)
    if key.min() > 36526 and key.max() < 55000:  # A spreadsheet's days, from 2000 to 2050.
        return Times(np.round((key - 25569.0) * 86400, 3), key)
    low, high = (1000.0 ** np.searchsorted([1e11, 1e14, 1e17], end) for end in (key.min(), key.max()))
    if low != high:  # Exports in different units, if each then gives a likely date.
        seconds = key / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], key)
        if seconds.min() > 5e8 and seconds.max() < 5e9:
            return Times(seconds, seconds)
    return Times(key // int(high) + key % int(high) / high, key)


def _dates(table: Table, column: int, cells: pa.ChunkedArray, layout: str) -> Times:
    for zone in () if layout else (None, "UTC"):  # Strict ISO 8601 is common, and Arrow reads it ten times as fast.
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.timestamp("ns", zone))
            key = cells.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()
            return Times(key // 10**9 + key % 10**9 / 1e9, key)
    codes, values = distinct(cells)
    readings = [_formatted(values, layout)] if layout else [_iso(text) for text in _readings(values)]
    seconds, *others = sorted(readings, key=lambda reading: np.isnan(reading).sum())
    if (wrong := np.isnan(seconds)).any():
        cure = f"correct it or --time_format={layout!r}" if layout else f"correct it, or {_CURE}"
        raise table.mistake(wrong[codes], column, f"cannot read the time {{}}; {cure}")
    for other in others:
        if not np.isnan(other).any() and (wrong := other != seconds).any():
            raise table.mistake(wrong[codes], column, f"the day and the month of {{}} could be either way; {_CURE}")
    seconds = seconds[codes]
    return Times(seconds, seconds)


def _readings(values: pa.Array) -> list[pa.Array]:
    """The values with the year first: as if the day led, as if the month did, and as if a year of two digits did."""
    # To pandas, as to POSIX, GMT+1 is an hour behind. To those who write it in a log, it is an hour ahead.
    values = pc.replace_substring_regex(values, r"(UTC|GMT) ?([+-])(\d)(:\d\d)?( |$)", r"\1\20\3\4\5")
    values = pc.replace_substring_regex(values, r" ?(?:UTC|GMT) ?([+-]\d\d(?::?\d\d)?)?(?: \(.*\))?$", r" \1")
    values = pc.utf8_rtrim_whitespace(values)
    values = pc.replace_substring_regex(values, r"(:\d\d),(\d+)", r"\1.\2")
    if not matches(values, f"{_SHORT}|{_LONG}").any():
        return [values]
    readings = []
    for short, long in ((r"\3-\2-\1", r"\3-\2-\1"), (r"\3-\1-\2", r"\3-\1-\2"), (r"\1-\2-\3", "?")):
        text = pc.replace_substring_regex(pc.replace_substring_regex(values, _LONG, f"{long} "), _SHORT, f"YY{short} ")
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, "^YY([7-9])", r"19\1"), "^YY", "20")
        readings.append(pc.utf8_rtrim_whitespace(text))
    return readings


def _iso(values: pa.Array) -> np.ndarray:
    """Seconds, or NaN. Beside ISO 8601 it reads AM and PM, and the names of months."""
    bare = pc.replace_substring_regex(values, r"(?i)\s*[ap]m$", "")
    seconds = np.where(matches(bare, r"^\d{4}\D?\d"), _seconds(bare, "ISO8601"), np.nan)
    seconds += 43200 * (matches(values, "(?i)pm$") & matches(values, r" (0?\d|1[01]):\d\d[:\d.]*\s*\D+$"))
    seconds -= 43200 * matches(values, r"(?i) 12:\d\d[:\d.]*\s*am$")
    if (worded := matches(values, _MONTH) & matches(values, r"\d{4}|^\d\d?-\D{3}-\d\d\b")).any():
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            seconds[worded] = _seconds(values.filter(worded), "mixed")
    return seconds


def _formatted(values: pa.Array, layout: str) -> np.ndarray:
    try:
        if "%" not in layout:
            raise ValueError(layout)
        if "%y" in layout.lower():
            return _seconds(values, layout)
        # A leap year, so that 29 February is a date.
        return _seconds(pc.binary_join_element_wise("2000", values, " "), f"%Y {layout}")
    except Exception:  # pandas raises ValueError or re.error, by the kind of mistake.
        raise InputError(f"--time_format={layout!r} is not a strptime format such as %d/%m/%Y") from None


def _seconds(values: pa.Array, layout: str) -> np.ndarray:
    dates = pd.to_datetime(values.to_pandas(), format=layout, errors="coerce", utc=True).dt.as_unit("us")
    micro = dates.array.asi8
    return np.where(dates.isna(), np.nan, micro // 10**6 + micro % 10**6 / 1e6)
