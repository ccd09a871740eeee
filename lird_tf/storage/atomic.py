"""Files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lird_tf.errors import InputError

UNFINISHED = ".lird-unfinished-"  # The start of the name of what a kill can leave behind.


@contextmanager
def whole_file(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yields the path to write to. It has the same name in a new folder, so no other file is touched."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=path.parent) as folder:
            yield (draft := Path(folder, path.name))
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if not overwrite and os.path.lexists(path):
                raise InputError(f"{path} has appeared meanwhile; remove it, or give another name")
            draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error.strerror or str(error)) from None


def cannot_write(path: Path, cause: str) -> InputError:
    return InputError(f"cannot write {path}: {cause}; mend that, and run the same command again")
