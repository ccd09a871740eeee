"""`--mode=sweep`: trains and tests a run for each combination of values, on this machine or on a Ray cluster."""

import contextlib
import hashlib
import itertools
import logging
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lird_tf import flags
from lird_tf.config import EXAMPLE_LOG, Config
from lird_tf.errors import InputError, first_line
from lird_tf.evaluation.metrics import Estimate
from lird_tf.main import quiet_tensorflow
from lird_tf.options import Options
from lird_tf.storage.folder import RunFolder
from lird_tf.training.start import test_run, train_run
from lird_tf.training.tables import aligned

Task = TypeVar("Task")
_SHOWN = (("short", "return"), ("long", "return"), ("long", "NDCG"), ("logged", "NDCG"))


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
            tested = folder.read_json("test.json") if (folder.path / "test.json").is_file() else {}
            if (tested.get("options"), tested.get("updates")) != (asdict(job.options), result["metrics"]["updates"]):
                print(test_run(job.config.run_dir, job.options))
            result["test"] = folder.read_json("test.json")
    print(f"Finished {folder.path} after {time.monotonic() - started:.0f} s.", flush=True)
    return result


def run_all(work: Callable[[Task], Any], tasks: Sequence[Task], shared: Path, options: Options) -> list[Any]:
    """Calls `work` on each task, in a process of its own. All processes must see the folder `shared`."""
    shared.mkdir(parents=True, exist_ok=True)
    if options.ray_address:
        return _on_ray(work, tasks, shared, options.ray_address)
    workers = min(options.jobs or os.cpu_count() or 1, len(tasks))
    with multiprocessing.get_context("spawn").Pool(workers, maxtasksperchild=1) as pool:
        results = pool.map(work, tasks, chunksize=1)
        pool.close()  # Leaving the block would kill workers that are still cleaning up.
        pool.join()
    return results


def _on_ray(work: Callable[[Task], Any], tasks: Sequence[Task], shared: Path, address: str) -> list[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray_address needs Ray: pip install 'lird_tf[ray]'") from None
    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot reach Ray at {address}: {first_line(error)}") from None
    try:
        with tempfile.NamedTemporaryFile(dir=shared.resolve(), prefix=".shared-") as marker:
            remote: Any = ray.remote(max_calls=1)(_if_shared)
            return ray.get([remote.remote(marker.name, work, task) for task in tasks])
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, InputError) else error) from None
    finally:
        ray.shutdown()


def _if_shared(marker: str, work: Callable[[Task], Any], task: Task) -> Any:
    if not os.path.exists(marker):
        raise InputError(f"a Ray node cannot see {Path(marker).parent}; put --run_dir and --log on a shared disk")
    return work(task)


def _points(vary: str) -> list[dict[str, str]]:
    axes: dict[str, dict[str, None]] = {}
    for axis in vary.splitlines():
        name, _, values = axis.lstrip("-").partition("=")
        if not values or name in (*axes, "run_dir", "mode", "vary", "flagfile"):
            raise InputError(f"--vary={axis!r} must give another flag and its values, once, as in --vary=gamma=0,0.9")
        axes[name] = dict.fromkeys(value.strip() for value in values.split("|" if "|" in values else ","))
    if not axes:
        raise InputError("--mode=sweep needs --vary, as in --vary=seed=0,1,2 --vary=gamma=0,0.9")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _folder_name(point: dict[str, str]) -> str:
    name = ",".join(f"{flag}={value}" for flag, value in point.items())
    plain = re.sub(r"[^\w=,.+-]", "_", name)[:100]
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _job(command: flags.Command, point: dict[str, str], root: Path) -> Job:
    varied = flags.parse(["--mode=test", *(f"--{flag}={value}" for flag, value in point.items())])
    settings: dict[str, Any] = (
        {"reuse": str(root)} | command.settings | varied.settings | {"run_dir": str(root / _folder_name(point))}
    )
    for name in ("log", "items", "embeddings", "reuse"):  # Other nodes work in other folders.
        if settings.get(name, "") not in ("", EXAMPLE_LOG):
            settings[name] = os.path.abspath(os.path.expanduser(settings[name]))
    changed: dict[str, Any] = {"vary": "", "jobs": 0, "ray_address": ""}
    changed |= {name: getattr(varied.options, name) for name in varied.given - varied.settings.keys()}
    if "baselines" not in command.given | varied.given:
        changed["baselines"] = "none"
    return Job(Config(**settings), replace(command.options, **changed))


def sweep_command(command: flags.Command) -> None:
    root, points = Path(command.run_dir).expanduser().resolve(), _points(command.options.vary)
    if (root / "run.json").exists():
        raise InputError(f"{root} holds a single run; give the sweep a --run_dir of its own")
    results = run_all(run_job, [_job(command, point, root) for point in points], root, command.options)
    rows = [[*points[0], "shipped", *(f"{section} {measure}" for section, measure in _SHOWN)]]
    for point, result in zip(points, results, strict=True):
        lird = {key: next(iter(result["test"][key]["policies"].values())) for key in ("short", "long", "logged")}
        cells = [Estimate(lird[key][name]["mean"], lird[key][name]["margin"]).show(4) for key, name in _SHOWN]
        rows.append([*point.values(), result["metrics"]["shipped"], *cells])
    RunFolder(root).write_json("sweep.json", [{"flags": a} | b for a, b in zip(points, results, strict=True)])
    print(f"{aligned(rows)}\nShort and long are a simulator's estimates; logged is on held-out events.")
