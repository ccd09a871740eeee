"""`policy.npz`: the finished policies of a run, by name. What several of them share is stored once."""

import json
from typing import NamedTuple

import numpy as np

from lird_tf.policy.saved import SavedPolicy
from lird_tf.storage.folder import RunFolder
from lird_tf.storage.format1 import policy as format1

FILE = "policy.npz"


class Finished(NamedTuple):
    served: SavedPolicy
    evaluated: SavedPolicy  # The same, before anything in it was refitted on held-out users too.


def write(folder: RunFolder, policies: dict[str, Finished]) -> None:
    stored: dict[int, tuple[str, np.ndarray]] = {}

    def key(value: bytes | np.ndarray) -> str:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        return stored.setdefault(id(value), (str(len(stored)), array))[0]

    index = {
        name: {
            use: {part: {path: key(value) for path, value in named.items()} for part, named in saved._asdict().items()}
            for use, saved in finished._asdict().items()
        }
        for name, finished in policies.items()
    }
    parts = {key: {"array": array} for key, array in stored.values()}
    folder.write_parts(FILE, parts | {"index": {"json": np.frombuffer(json.dumps(index).encode(), np.uint8)}})


def read(folder: RunFolder, policy: str, use: str = "served") -> SavedPolicy:
    """`use` is a field of Finished, or "exported"."""
    folder.check_policy(policy)
    if folder.format() == 1:
        return format1.saved_policy(folder, policy, use)
    index = json.loads(folder.read_parts(FILE, {"index"})["index"]["json"].tobytes())
    keys = index[policy]["evaluated" if use == "evaluated" else "served"]
    arrays = folder.read_parts(FILE, {key for named in keys.values() for key in named.values()})
    return SavedPolicy(
        graphs={name: arrays[key]["array"].tobytes() for name, key in keys["graphs"].items()},
        weights={path: arrays[key]["array"] for path, key in keys["weights"].items()},
    )
