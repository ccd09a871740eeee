"""A folder of arrays, text and JSON. A file is written whole, and one that is damaged is a one-line error."""

import json
import os
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from lird_tf.errors import InputError, first_line
from lird_tf.records import Parts
from lird_tf.storage.atomic import whole_file


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def checksum(self, name: str) -> int:
        with self._reading(name) as file:
            total = 0
            while block := file.read(1 << 20):
                total = zlib.crc32(block, total)
            return total

    def write_parts(self, name: str, parts: Parts) -> None:
        arrays: dict[str, Any] = {
            f"{part}:{key}": array for part, named in parts.items() for key, array in named.items()
        }
        with whole_file(self.path / name) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_parts(self, name: str, only: Container[str] | None = None) -> Parts:
        parts: Parts = {}
        with self._reading(name) as file, np.load(file) as arrays:
            for label in arrays.files:
                part, _, key = label.partition(":")
                if only is None or part in only:
                    parts.setdefault(part, {})[key] = arrays[label]
        return parts

    def write_text(self, name: str, text: str) -> None:
        with whole_file(self.path / name) as draft:
            draft.write_bytes(text.encode())

    def read_text(self, name: str) -> str:
        with self._reading(name) as file:
            return file.read().decode()

    def write_json(self, name: str, value: object) -> None:
        self.write_text(name, json.dumps(_plain(value), indent=1, allow_nan=False) + "\n")

    def read_json(self, name: str) -> Any:
        with self._reading(name) as file:
            return json.load(file)

    @contextmanager
    def _reading(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with (self.path / name).open("rb") as file:
                yield file
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.path / name} is missing or damaged: {first_line(error)}; run the training command again"
            ) from None


def _plain(value: Any) -> Any:
    """Turns records into dicts, for JSON."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    return {key: _plain(part) for key, part in value.items()} if isinstance(value, dict) else value
