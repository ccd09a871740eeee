"""From the ids that a caller gives to item rows, by one rule in Python and in an export.

As in training, space around an id does not count, and the float 112.0 is the id 112. Where the run knows only one of
the spellings 112 and 112.0, the other stands for it, because a column with blanks turns the first into the second.
"""

import re
from collections.abc import Iterable

from lird_tf.errors import InputError
from lird_tf.io.formats import spell_id
from lird_tf.nets.graph import Tensor, tf

_WHOLE = r"-?[0-9]+"
_SPACE = "".join(rf"\x{{{code:x}}}" for code in range(0x3001) if chr(code).isspace())  # No later code is a space.


def listed(values: Iterable) -> list:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"expected a list, but got {values!r:.80}; write, for example, recommend([['bread', 'milk']])")
    return list(values)


def spelled(value: object) -> str:
    if isinstance(value, str):  # The usual case, at a fraction of the cost.
        return value.strip()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        raise InputError(
            f"expected an id, but got {value!r:.80}; a history is a flat list, and available is one for all"
        )
    return spell_id(value)


class ItemRows:
    """0 stands for an unknown id."""

    def __init__(self, ids: list[str]) -> None:
        self._rows = {item: row for row, item in enumerate(ids)}

    def __call__(self, ids: Iterable[object]) -> list[int]:
        return [self._rows.get(text) or self._respelled(text) for text in map(spelled, listed(ids))]

    def _respelled(self, text: str) -> int:
        whole = re.fullmatch(rf"({_WHOLE})(\.0)?", text)
        return self._rows.get(whole[1] if whole[2] else f"{text}.0", 0) if whole else 0


class ItemRowsInGraph:
    def __init__(self, ids: list[str]) -> None:
        self.ids = tf.constant([item.encode() for item in ids])
        self._table = hash_table(self.ids, tf.range(len(ids)), 0)

    def __call__(self, text: Tensor) -> Tensor:
        """The text is `stripped`."""
        shorter = tf.strings.regex_replace(text, rf"^({_WHOLE})\.0$", r"\1")
        respelled = tf.where_v2(tf.strings.regex_full_match(text, _WHOLE), text + ".0", shorter)
        rows = self._table.lookup(text)
        return tf.where_v2(rows > 0, rows, self._table.lookup(respelled))


def stripped(text: Tensor) -> Tensor:
    """As Python's `strip`. TensorFlow's own knows only ASCII's spaces."""
    return tf.strings.regex_replace(text, f"^[{_SPACE}]+|[{_SPACE}]+$", "")


def hash_table(keys: Tensor, values: Tensor, default: int) -> Tensor:
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)
