"""The run folder: what it holds, and the rule that no run is overwritten or mixed with another."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import filelock
import numpy as np

from lird_tf import flags
from lird_tf.config import FILES, LOG, Config
from lird_tf.errors import InputError, listing
from lird_tf.records import Parts
from lird_tf.storage.atomic import UNFINISHED
from lird_tf.storage.store import Store

FORMAT = 2
RESULTS = ("policy*", "checkpoints", "projector*", "report.txt", "metrics.json")  # Globs of files or whole folders.
_LOCK, _MANIFEST, _CHECKSUMS = "lock", "run.json", "checksums.json"


class RunFolder(Store):
    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"another process is at work in {self.path}; wait for it, or give another --run_dir"
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def claim(self, config: Config, digest: str) -> Iterator[None]:
        """Holds the folder for this run. It must be new, empty, or begun with the same data and settings."""
        self.path.mkdir(parents=True, exist_ok=True)
        others = {path.name for path in self.path.iterdir() if not path.name.startswith(UNFINISHED)} - {_LOCK}
        if others and _MANIFEST not in others:
            raise InputError(f"{self.path} holds files that are not a run; give an empty or new --run_dir")
        with self.locked():
            if (self.path / _MANIFEST).exists():
                self._check_same(config, digest)
            for left in list(self.path.rglob(f"{UNFINISHED}*")):
                shutil.rmtree(left, ignore_errors=True)
            self.write_json(_MANIFEST, {"format": FORMAT, "digest": digest, "config": asdict(config)})
            self.write_text("flags.cfg", flags.as_flagfile(replace(config, reuse="")))
            yield

    def _check_same(self, config: Config, digest: str) -> None:
        """The digest speaks for the files and how they were read. More episodes continue a run."""
        old = self.config()
        changed = [
            f"--{name}={getattr(old, name)}"
            for name, value in asdict(config).items()
            if name != "episodes"
            and (name == "rewards" or flags.SETTINGS[name].metadata["group"] not in (FILES, LOG))
            and value != getattr(old, name)
        ]
        if digest != self.read_json(_MANIFEST)["digest"] and (config.seed, config.split) == (old.seed, old.split):
            changed = ["other data"]
        if changed:
            raise InputError(
                f"{self.path} holds a run with {' '.join(changed)}; "
                f"give a new --run_dir, and --reuse={self.path} to keep the stages that still apply"
            )
        saved = [int(file.stem.removeprefix("ddpg-")) for file in self.path.glob("checkpoints/ddpg-*.npz")]
        if config.rounds < max(saved, default=0):
            raise InputError(f"{self.path} has trained for longer; give --episodes={old.episodes} or a new --run_dir")

    def format(self) -> int | None:
        """None where no run has begun."""
        return self.read_json(_MANIFEST)["format"] if (self.path / _MANIFEST).is_file() else None

    def config(self) -> Config:
        """A setting that has since been added takes its default, and one that has been dropped is ignored."""
        if (number := self.format()) is None:
            raise InputError(f"{self.path} is not a run folder: it has no {_MANIFEST}")
        if number not in range(1, FORMAT + 1):
            raise InputError(f"{self.path} has format {number}, and this version reads up to {FORMAT}; upgrade lird_tf")
        return Config(
            **{name: value for name, value in self.read_json(_MANIFEST)["config"].items() if name in flags.SETTINGS}
        )

    def trained(self) -> Config:
        """The settings of a run that has a policy to use."""
        config = self.config()
        if not (self.path / "metrics.json").is_file():
            raise InputError(f"the run in {self.path} is not finished; run its training command again")
        return config

    def check_policy(self, policy: str) -> None:
        self.trained()
        if policy not in (kept := self.read_json("metrics.json")["checkpoints"]):
            raise InputError(f"{self.path} has no policy {policy!r}, only {listing(kept)}")

    def record_results(self) -> None:
        """The last step of training."""
        found = (path for pattern in RESULTS for top in self.path.glob(pattern) for path in (top, *top.rglob("*")))
        names = sorted(path.relative_to(self.path).as_posix() for path in found if path.is_file())
        self.write_json(_CHECKSUMS, {name: self.checksum(name) for name in names})

    def finished(self, config: Config) -> bool:
        """Whether training reached these settings' end, and each of its results is still as it was written."""
        with suppress(InputError):
            whole = all(self.checksum(name) == crc for name, crc in self.read_json(_CHECKSUMS).items())
            return whole and self.read_json("metrics.json")["episodes"] == config.rounds * config.parallel_sessions
        return False

    def stage(self, name: str, depends_on: object, fit: Callable[[], Parts], reuse: str) -> Parts:
        """Fits a stage, unless this folder or a run in `reuse` has it, whole, from the same inputs."""
        file = f"stages/{name}-{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:16]}.npz"
        others = sorted(Path(reuse).expanduser().glob(f"**/{file}")) if reuse else []
        for source in (self, *(RunFolder(path.parents[1]) for path in others)):
            try:
                parts = source.read_parts(file)
            except InputError:
                continue
            if source is self:
                return parts
            print(f"Reusing the {name.replace('_', ' ')} of {source.path}.")
            break
        else:
            parts = fit()
        if not all(np.isfinite(array).all() for named in parts.values() for array in named.values()):
            raise InputError(
                f"fitting the {name.replace('_', ' ')} gave numbers that are not finite; try another --seed"
            )
        self.write_parts(file, parts)
        return parts
