"""Saver checkpoints in a run folder, by name."""

import shutil
import tempfile
from pathlib import Path

from lird_tf.errors import InputError
from lird_tf.nets.graph import Session, tf
from lird_tf.run.folder import RunFolder

WARM_START, BEST, LAST = "warm_start", "ddpg", "ddpg_last"


class Checkpoints:
    """Covers the variables that the session's graph has when this is made."""

    def __init__(self, sess: Session, folder: RunFolder) -> None:
        self._sess, self._path = sess, folder.path.resolve() / "checkpoints"
        with sess.graph.as_default():
            self._saver = tf.train.Saver(max_to_keep=None, save_relative_paths=True)

    def save(self, name: str) -> None:
        self._path.mkdir(exist_ok=True)
        with self._sess.graph.as_default():
            self._saver.save(self._sess, str(self._path / name), write_meta_graph=False)

    def restore(self, name: str) -> None:
        # Saver reads its path as a glob, so it cannot restore from a folder such as `runs [old]`.
        with tempfile.TemporaryDirectory() as plain, self._sess.graph.as_default():
            for file in self._path.glob(f"{name}.*"):
                shutil.copy(file, plain)
            try:
                self._saver.restore(self._sess, str(Path(plain, name)))
            except (ValueError, tf.errors.OpError):
                raise InputError(f"the checkpoint {self._path / name} is missing or damaged") from None
