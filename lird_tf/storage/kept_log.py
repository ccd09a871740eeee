"""A run's own copy of its log, with which it can be tested and asked about its users once the file is gone."""

from lird_tf.data.dataset import Dataset, make_dataset
from lird_tf.io.kind import Kind
from lird_tf.io.log import Events, Log
from lird_tf.storage.folder import RunFolder
from lird_tf.storage.format1 import log as format1_log


def write(folder: RunFolder, data: Dataset) -> None:
    log, own = data.log, {} if data.own_embeddings is None else {"embeddings": data.own_embeddings}
    folder.write_parts("log.npz", {"events": log.events._asdict(), "own": own, "split": {"part": data.part}})
    folder.write_json("items.json", {"ids": log.item_ids, "names": log.names})
    last_time = None if log.seconds is None else float(log.seconds.max())
    facts = {"summary": log.summary, "has_sessions": log.has_sessions, "last_time": last_time, "users": log.user_ids}
    folder.write_json("log.json", {"kind": log.kind, **facts})


def read(folder: RunFolder) -> Log:
    facts, items = folder.read_json("log.json"), folder.read_json("items.json")
    events, config = Events(**folder.read_parts("log.npz")["events"]), folder.config()
    return Log(
        events=events,
        item_ids=items["ids"],
        names=items["names"],
        user_ids=facts["users"],
        kind=Kind(facts["kind"]) if "kind" in facts else format1_log.kind(events, config),
        has_sessions=facts["has_sessions"],
        summary=facts["summary"],
        rewards=config.rewards,
        seconds=None,
    )


def dataset(folder: RunFolder) -> Dataset:
    config, log, arrays = folder.config(), read(folder), folder.read_parts("log.npz")
    part = arrays["split"]["part"] if "split" in arrays else format1_log.split(log.events, config)
    return make_dataset(config, log, arrays["own"]["embeddings"] if config.embeddings else None, part)
