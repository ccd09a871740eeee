"""Saver checkpoints, numbered by round. Each has a record, written last, with the trainer's progress and checksums."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from lird_tf.errors import InputError, first_line
from lird_tf.nets.graph import Session, tf
from lird_tf.records import Parts
from lird_tf.storage.atomic import cannot_write
from lird_tf.storage.folder import RunFolder

_ENDINGS = (".index", ".data-00000-of-00001")


class Checkpoints:
    """Covers the variables that the session's graph has when this is made."""

    def __init__(self, sess: Session, folder: RunFolder) -> None:
        self._sess, self._folder, self._path = sess, folder, folder.path.resolve() / "checkpoints"
        with sess.graph.as_default():
            self._variables = tf.global_variables()
            self._saver = tf.train.Saver(self._variables, max_to_keep=None, save_relative_paths=True)

    def save(self, number: int, progress: Parts) -> None:
        if not all(np.isfinite(values).all() for values in self._sess.run(self._variables)):
            raise InputError("the networks' weights are not finite, so they are not saved; lower the learning rates")
        self._path.mkdir(exist_ok=True)
        try:
            with self._sess.graph.as_default():
                self._saver.save(self._sess, str(self._path / "ddpg"), number, write_meta_graph=False)
        except tf.errors.OpError as error:
            cause = first_line(Exception(error.message.strip().splitlines()[-1]))
            raise cannot_write(self._path, cause) from None
        self._folder.write_parts(f"checkpoints/ddpg-{number}.npz", progress | {"files": {"crc": self._sums(number)}})

    def _files(self, number: int) -> list[Path]:
        return [self._path / f"ddpg-{number}{ending}" for ending in _ENDINGS]

    def _sums(self, number: int) -> np.ndarray:
        return np.array([self._folder.checksum(f"checkpoints/{file.name}") for file in self._files(number)])

    def progress(self, number: int) -> Parts | None:
        """None unless the checkpoint is whole."""
        with suppress(InputError, OSError):
            record = self._folder.read_parts(f"checkpoints/ddpg-{number}.npz")
            if np.array_equal(record.pop("files")["crc"], self._sums(number)):
                return record
        return None

    def numbers(self) -> list[int]:
        """Newest first."""
        return sorted((int(file.stem.removeprefix("ddpg-")) for file in self._path.glob("ddpg-*.npz")), reverse=True)

    def restore(self, number: int) -> Parts:
        if (progress := self.progress(number)) is None:
            raise InputError(f"the checkpoint {self._path}/ddpg-{number} is missing or damaged; train again to mend it")
        # Saver reads its path as a glob, so it cannot restore from a folder such as `runs [old]`.
        with tempfile.TemporaryDirectory() as plain, self._sess.graph.as_default():
            for file in self._files(number):
                shutil.copyfile(file, Path(plain, file.name))
            self._saver.restore(self._sess, str(Path(plain, f"ddpg-{number}")))
        return progress

    def keep_only(self, numbers: Iterable[int]) -> None:
        """Also clears what a kill left half written."""
        kept = {f"ddpg-{number}{ending}" for number in numbers for ending in (*_ENDINGS, ".npz")}
        for path in self._path.glob("ddpg-*"):
            if path.name not in kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
