"""`--mode=sweep`: trains and tests a run for each combination of values."""

import hashlib
import itertools
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lird_tf import flags
from lird_tf.config import EXAMPLE_LOG, Config
from lird_tf.errors import InputError
from lird_tf.evaluation.metrics import Estimate
from lird_tf.storage.folder import RunFolder
from lird_tf.training.parallel import run_all
from lird_tf.training.sweep import Job, run_job
from lird_tf.training.tables import aligned

_SHOWN = (("short", "return"), ("long", "return"), ("long", "NDCG"), ("logged", "NDCG"))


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
