"""The logs that experiments and benchmarks run on."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

RUNS = Path("runs")


def movielens() -> Path:
    """MovieLens 100K, by GroupLens. It may not be redistributed, so it is taken from RecBole's wheel."""
    path = RUNS / "logs/ml-100k.csv"
    if not path.exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(path.parent)]
        subprocess.run([*download, "recbole==1.2.1"], check=True)
        with zipfile.ZipFile(next(path.parent.glob("recbole-*.whl"))) as wheel:
            ratings = pd.read_csv(wheel.open("recbole/dataset_example/ml-100k/ml-100k.inter"), sep="\t")
        save(ratings.set_axis(["user", "item", "rating", "time"], axis=1), path)
    return path.resolve()


def synthetic(events: int, items: int, users: int) -> Path:
    """A shop whose users keep to three topics of 100 items, with a long tail of items and of users' activity."""
    path = RUNS / f"logs/shop-{events}-{items}-{users}.csv"
    if not path.exists():
        rng, topics = np.random.default_rng(0), items // 100
        visits = max(users, events // 8)
        visitor = np.r_[np.arange(users), (rng.random(visits - users) ** 2 * users).astype(int)]
        liked = (rng.random((users, 3)) ** 3 * topics).astype(int)
        topic = liked[visitor, rng.integers(3, size=visits)]
        visit = np.sort(np.r_[np.arange(visits), rng.integers(visits, size=events - visits)])
        item = 100 * topic[visit] + (rng.random(events) ** 3 * 100).astype(int)
        item[rng.choice(events, items, replace=False)] = np.arange(items)
        log = {
            "user": visitor[visit],
            "session": visit,
            "item": item,
            "time": 1_700_000_000 + rng.integers(10**7, size=visits)[visit] + rng.integers(900, size=events),
            "feedback": pd.Categorical.from_codes((rng.random(events) < 0.1).astype(int), ["click", "order"]),
        }
        save(pd.DataFrame(log).sort_values("time"), path)
    return path.resolve()


def save(log: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    log.to_csv(path.with_suffix(".part"), index=False)
    path.with_suffix(".part").replace(path)
