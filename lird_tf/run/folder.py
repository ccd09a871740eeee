"""The run folder: what it holds, and the rule that no run is overwritten or mixed with another."""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from lird_tf import flags
from lird_tf.config import Config
from lird_tf.errors import InputError, first_line

FORMAT = 1
Parts = dict[str, dict[str, np.ndarray]]  # Named sets of named arrays.
_LOCK, _MANIFEST = "lock", "run.json"
_PLACES = ("log", "run_dir", "items", "embeddings", "reuse")  # The digest speaks for the files' contents.


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    @contextmanager
    def claim(self, config: Config, digest: str) -> Iterator[None]:
        """Holds the folder for this run. It must be new, empty, or begun with the same data and settings."""
        self.path.mkdir(parents=True, exist_ok=True)
        others = {path.name for path in self.path.iterdir()} - {_LOCK, f"{_MANIFEST}.part"}
        if others and _MANIFEST not in others:
            raise InputError(f"{self.path} holds files that are not a run; give an empty or new --run_dir")
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"another process is training in {self.path}; wait for it, or give another --run_dir"
            ) from None
        with lock:
            if (self.path / _MANIFEST).exists():
                self._check_same(config, digest)
            else:
                self.write_json(_MANIFEST, {"format": FORMAT, "digest": digest, "config": asdict(config)})
            self.write_text("flags.cfg", flags.as_flagfile(replace(config, reuse="")))
            yield

    def _check_same(self, config: Config, digest: str) -> None:
        old = asdict(self.config())
        changed = [
            f"--{name}={old[name]}"
            for name, value in asdict(config).items()
            if name not in _PLACES and value != old[name]
        ]
        if changed or digest != self.read_json(_MANIFEST)["digest"]:
            raise InputError(
                f"{self.path} holds a run with {' '.join(changed) or 'other data'}; "
                f"give a new --run_dir, and --reuse={self.path} to keep the stages that still apply"
            )

    def config(self) -> Config:
        if not (self.path / _MANIFEST).is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {_MANIFEST}")
        manifest = self.read_json(_MANIFEST)
        if manifest["format"] != FORMAT:
            raise InputError(
                f"{self.path} has format {manifest['format']}, and this version reads {FORMAT}; upgrade lird_tf"
            )
        return Config(**manifest["config"])

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").is_file()

    def stage(self, name: str, depends_on: object, fit: Callable[[], Parts], reuse: str) -> Parts:
        """Fits a stage, unless this folder or the one to reuse has it from the same inputs."""
        file = f"stages/{name}-{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:16]}.npz"
        sources = [folder for folder in (self, RunFolder(reuse or self.path)) if (folder.path / file).is_file()]
        if sources:
            print(f"Reusing the {name.replace('_', ' ')} of {sources[0].path}.")
        parts = sources[0].read_parts(file) if sources else fit()
        if self not in sources:
            self.write_parts(file, parts)
        return parts

    def write_parts(self, name: str, parts: Parts) -> None:
        arrays: dict[str, Any] = {
            f"{part}:{key}": array for part, named in parts.items() for key, array in named.items()
        }
        with self._writing(name) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_parts(self, name: str) -> Parts:
        parts: Parts = {}
        with self._reading(name) as file, np.load(file) as arrays:
            for label, array in arrays.items():
                part, _, key = label.partition(":")
                parts.setdefault(part, {})[key] = array
        return parts

    def write_text(self, name: str, text: str) -> None:
        with self._writing(name) as file:
            file.write(text.encode())

    def read_text(self, name: str) -> str:
        with self._reading(name) as file:
            return file.read().decode()

    def write_json(self, name: str, value: object) -> None:
        self.write_text(name, json.dumps(value, indent=1, allow_nan=False) + "\n")

    def read_json(self, name: str) -> Any:
        with self._reading(name) as file:
            return json.load(file)

    @contextmanager
    def _writing(self, name: str) -> Iterator[IO[bytes]]:
        """A file appears whole or not at all."""
        partial = self.path / f"{name}.part"
        partial.parent.mkdir(exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path / name)

    @contextmanager
    def _reading(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with (self.path / name).open("rb") as file:
                yield file
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path / name} is missing or damaged: {first_line(error)}") from None
