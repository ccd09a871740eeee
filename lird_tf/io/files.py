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
from urllib.parse import unquote

import pyarrow as pa

from lird_tf.errors import InputError

MOST_ROWS = 200_000_000
MOST_ITEMS = 5_000_000
BLOCK = 1 << 23
LONGEST_LINE = 1 << 23
BYTES_A_ROW = 70  # What reading needs beside the text, which it holds twice: as the file and as cells.
SMALLER = "export a shorter period or fewer users"


def matching(source: str) -> dict[Path, dict[str, str]]:
    """The file of that name, or else those in the folder or the glob, with part-2 before part-10.

    Each has its partition: the columns that folders such as event=view give it.
    """
    path = Path(os.path.expanduser(source))
    if os.path.isfile(path):
        return {path: {}}
    if os.path.isdir(path / "_delta_log"):
        raise InputError(f"{source} is a Delta table, which also keeps deleted rows; export it as plain Parquet")
    pattern = os.path.join(glob.escape(str(path)), "**") if source and os.path.isdir(path) else str(path)
    found = [Path(name) for name in glob.glob(pattern, recursive=True) if os.path.isfile(name)]
    if not found:
        raise InputError(f"there is no file {'in ' * os.path.isdir(path)}{source}")
    # Spark and Hadoop write markers such as _SUCCESS, and empty parts, beside the data.
    shared = len(Path(os.path.commonpath(found)).parts)
    data = [file for file in found if file.stat().st_size and not any(part[0] == "_" for part in file.parts[shared:])]
    ordered = sorted(data or found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    return {file: _partition(file) for file in ordered}


def _partition(file: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
    return {unquote(name): unquote(cell).replace("__HIVE_DEFAULT_PARTITION__", "") for name, cell in pairs}


def memory() -> float:
    """The bytes of this machine, or those that its container or a ulimit leaves."""
    sizes = [float("inf")]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with contextlib.suppress(ValueError, OSError):
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with contextlib.suppress(ImportError):
        import resource

        # Libraries and allocators reserve up to twice the address space that reading fills.
        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            sizes.append(cap / 3)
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
        if rows > MOST_ROWS:
            raise InputError(f"{self.source} has more than {MOST_ROWS:,} rows, which is the limit; {SMALLER}")
        if (need := 2 * size + BYTES_A_ROW * rows) > memory():
            raise InputError(
                f"{self.source} needs at least {need / 1e9:.1f} GB to read and this machine has "
                f"{memory() / 1e9:.1f} GB for it; {SMALLER}, or fewer columns"
            )


def text_blocks(path: Path, encoding: str, budget: Budget) -> Iterator[bytes]:
    """Yields the file as UTF-8."""
    try:
        "".encode(encoding)
        decoder = codecs.getincrementaldecoder(encoding)()
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding={encoding!r} is not an encoding such as utf-8, cp1252 or utf-16") from None
    cure = f"is not {encoding} text; name its encoding, as in --encoding=cp1252 or --encoding=utf-16"
    lines, done, unended, size = 0, 0, 0, path.stat().st_size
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
            end = max(block.rfind(b"\n"), block.rfind(b"\r"))
            unended = len(block) - end - 1 + unended * (end < 0)
            if unended >= LONGEST_LINE:
                raise InputError(f"{path} has a line of over {LONGEST_LINE >> 20} MB; write one event a line")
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
