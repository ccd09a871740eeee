"""`--where`: comparisons of a column with a value, joined by `and`."""

import operator
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lird_tf.errors import InputError, first_line, listing
from lird_tf.io.table import NUMBER, Table, distinct, mask, matches, numbers, without_zeros

_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_CONDITION = re.compile(
    rf"""\s*(?P<column>{_QUOTED}|[^'"`=!<>~\s][^=!<>~]*?)\s*(?P<sign>==|!=|<=|>=|!~|<|>|~)\s*"""
    rf"""(?P<value>{_QUOTED}|(?!and\s)[^'"`=<>~\s].*?)(?:\s+and\s+(?=\S)|\s*$)""",
    re.IGNORECASE,
)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DATE = r"^\d{4}-\d\d-\d\d"


class Condition(NamedTuple):
    column: str
    sign: str
    value: str

    def __str__(self) -> str:
        return " ".join(self)


def parse(text: str) -> list[Condition]:
    conditions, at = [], 0
    while text[at:].strip():
        found = _CONDITION.match(text, at)
        bare = [] if not found else [part for part in found.group("column", "value") if part[0] not in "'\"`"]
        if not found or any(re.search(r"(?i)\s(or|and)(\s|$)|[=!]=|\s[<>~&|]+\s", part) for part in bare):
            raise InputError(
                f"--where: cannot read {listing([text[at:].strip()])}; write COLUMN SIGN VALUE with one of "
                "== != < <= > >= ~ !~, join conditions by and, and quote a value that holds a sign, and or or"
            )
        column, sign, value = (part[1:-1] if part[0] in "'\"`" else part for part in found.groups())
        if "~" in sign:
            try:
                matches(pa.array([""]), value)
            except pa.ArrowInvalid as error:
                raise InputError(f"--where: {value!r} is not a regular expression: {first_line(error)}") from None
        if sign in _ORDERS and not re.match(f"{NUMBER}|{_DATE}", value):
            raise InputError(f"--where: {sign} needs a number or a date such as 2024-01-31, not {value!r}")
        conditions.append(Condition(column, sign, value))
        at = found.end()
    return conditions


def column_of(table: Table, condition: Condition) -> int:
    if (column := table.named(condition.column)) is None:
        raise table.missing(condition.column, "correct --where")
    return column


def passes(table: Table, condition: Condition) -> np.ndarray:
    """A blank cell is neither less nor more than anything."""
    column, (_, sign, value) = column_of(table, condition), condition
    codes, values = distinct(table.columns[column])
    if sign not in _ORDERS:
        if "~" in sign:
            found = matches(values, value)
        else:
            found = mask(pc.equal(without_zeros(values), without_zeros(pa.array([value]))[0]))
        return (found != sign.startswith("!"))[codes]
    if re.match(_DATE, value):  # Only as much of a time counts as the value gives, so <= includes the whole day.
        kind, readable = "a date such as 2024-01-31", matches(values, _DATE)
        cut = pc.replace_substring(pc.utf8_slice_codeunits(values, 0, len(value)), "T", " ")
        found = _ORDERS[sign](cut.to_pandas(), value.replace("T", " ")).to_numpy(bool)
    else:
        amounts = numbers(values)
        kind, readable, found = "a number", ~np.isnan(amounts), _ORDERS[sign](amounts, float(value))
    if (wrong := ~readable & ~matches(values, r"(?i)^(|na|nan|n/a|null|none)$")).any():
        cure = "correct it, or leave it out by an earlier condition"
        raise table.mistake(wrong[codes], column, f"{{}} is not {kind}, as --where {str(condition)!r} needs; {cure}")
    return (found & readable)[codes]
