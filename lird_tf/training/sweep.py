"""One run of a sweep: trained, then tested, from where it stands."""

import contextlib
import time
from dataclasses import asdict
from typing import Any, NamedTuple

from lird_tf.config import Config
from lird_tf.errors import InputError
from lird_tf.options import Options
from lird_tf.quiet import quiet_tensorflow
from lird_tf.storage.folder import RunFolder
from lird_tf.training.start import test_run, train_run


class Job(NamedTuple):
    config: Config
    options: Options | None  # None trains without testing.


def run_job(job: Job) -> dict[str, Any]:
    """Does what is left of one run. What it prints goes to a file beside the run's folder."""
    quiet_tensorflow()
    folder, started = RunFolder(job.config.run_dir), time.monotonic()
    with (
        open(f"{folder.path}.txt", "a", encoding="utf-8") as output,
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        print(train_run(job.config))
        result = {"metrics": folder.read_json("metrics.json")}
        if job.options:
            if not _tested(folder, job.options, result["metrics"]["updates"]):
                print(test_run(job.config.run_dir, job.options))
            result["test"] = folder.read_json("test.json")
    print(f"Finished {folder.path} after {time.monotonic() - started:.0f} s.", flush=True)
    return result


def _tested(folder: RunFolder, options: Options, updates: int) -> bool:
    with contextlib.suppress(InputError):
        tested = folder.read_json("test.json")
        same = (tested.get("options"), tested.get("updates")) == (asdict(options), updates)
        return same and bool(folder.read_text("test.txt"))
    return False
