"""Finds the files of a log and turns them into text, within the limits of the product and the machine."""

import bz2
import codecs
import contextlib
import glob
import gzip
import lzma
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from lird_tf.errors import InputError

MOST_ROWS = 200_000_000
MOST_ITEMS = 5_000_000
BLOCK = 1 << 23
BYTES_A_ROW = 90  # What reading needs beside the text of the cells.


def matching(source: str) -> list[Path]:
    """The file of that name or else the files that the glob matches, with part-2 before part-10."""
    path = Path(os.path.expanduser(source))
    if os.path.isfile(path):
        return [path]
    if source and os.path.isdir(path):
        raise InputError(f"{source} is a folder; name a file, or several with a glob such as '{path / '*.csv'}'")
    found = [name for name in glob.glob(str(path), recursive=True) if os.path.isfile(name)]
    if not found:
        raise InputError(f"there is no file {source}")
    return [Path(name) for name in sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))]


def memory() -> float:
    """The bytes of this machine, or of its container."""
    sizes = [float("inf")]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(ValueError, OSError):
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes)


@dataclass
class Budget:
    """Adds up the rows and the text of a log's files."""

    source: str
    rows: float = 0
    size: float = 0

    def spend(self, rows: float, size: float, to_come: float = 0) -> None:
        """`to_come` is how many times as much again the file plainly holds."""
        self.rows, self.size = self.rows + rows, self.size + size
        rows, size = self.rows + rows * to_come, self.size + size * to_come
        cure = "export a shorter period or fewer users"
        if rows > MOST_ROWS:
            raise InputError(f"{self.source} has more than {MOST_ROWS:,} rows, which is the limit; {cure}")
        if (need := size + BYTES_A_ROW * rows) > memory():
            raise InputError(
                f"{self.source} needs at least {need / 1e9:.1f} GB to read and this machine has "
                f"{memory() / 1e9:.1f} GB; {cure}, or fewer columns"
            )


def text_blocks(path: Path, encoding: str, budget: Budget) -> Iterator[bytes]:
    """Yields the file as UTF-8."""
    try:
        "".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding={encoding!r} is not an encoding such as utf-8, cp1252 or utf-16") from None
    cure = f"is not {encoding} text; name its encoding, as in --encoding=cp1252 or --encoding=utf-16"
    lines, done, size = 0, 0, path.stat().st_size
    with path.open("rb") as raw, _unpacked(raw, path) as stream:
        while True:
            block = stream.read(BLOCK)
            try:
                text = decoder.decode(block, not block)
            except UnicodeError as error:
                row = lines + block[: getattr(error, "start", 0)].count(b"\n") + 1
                raise InputError(f"{path}, row {row}: this {cure}") from None
            if "\0" in text:
                raise InputError(f"{path} holds NUL characters, so it is damaged or {cure}")
            if not block:
                return
            rows, step = block.count(b"\n"), raw.tell() - done
            # A block stands for the rest of the file only roughly, so a fifth of the forecast is forgiven.
            budget.spend(rows, len(block), 0.8 * (size - raw.tell()) / step if step and not done else 0)
            yield (text if done else text.removeprefix("\ufeff")).encode()
            lines, done = lines + rows, done + step


def _unpacked(raw: BinaryIO, path: Path) -> Any:
    magic = raw.read(6)
    raw.seek(0)
    if magic.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(raw)
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise InputError(f"{path} is a spreadsheet; save it as CSV")
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files; unpack it and name the log, or several with a glob")
        return archive.open(members[0])
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return pa.CompressedInputStream(raw, "zstd")
    if magic.startswith(b"\x1f\x8b"):
        return gzip.open(raw)
    if magic == b"\xfd7zXZ\0":
        return lzma.open(raw)
    return bz2.open(raw) if re.match(rb"BZh\d1A", magic) else raw
