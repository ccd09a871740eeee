"""What a run shows in TensorBoard."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.custom_scalar import summary as custom_scalars
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.hparams import api as hp
from tensorboard.plugins.text.summary_v2 import text_pb

from lird_tf import flags
from lird_tf.config import FILES, LOG, Config
from lird_tf.data.dataset import Dataset
from lird_tf.errors import printable
from lird_tf.nets.graph import tf
from lird_tf.records import Parts
from lird_tf.storage.atomic import cannot_write
from lird_tf.storage.folder import RunFolder

PROJECTED = 10_000  # The most popular items; the projector is slow with more.
_CHARTS = {
    "Session return: training simulator and judge": "return/.*",
    "Q: predicted and realised": "q/.*",
}
_FINAL = "final/test_ndcg"


class Board:
    """Steps are DDPG updates."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._path = folder, folder.path.resolve() / f"events.out.tfevents.{time.time():.6f}"
        # FileWriter writes from a thread of its own, which answers a full disk with a traceback.
        with self._writing():
            self._writer = tf.io.TFRecordWriter(str(self._path))
        self._event(file_version="brain.Event:2")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writing():
            self._writer.close()

    def flush(self) -> None:
        with self._writing():
            self._writer.flush()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise cannot_write(self._path, printable(error.message.rpartition("; ")[2])) from None

    def _event(self, **content: Any) -> None:
        with self._writing():
            self._writer.write(tf.Event(wall_time=time.time(), **content).SerializeToString())

    def _add(self, summary: Any, step: int) -> None:
        self._event(summary=tf.Summary.FromString(summary.SerializeToString()), step=step)

    def forget_after(self, step: int) -> None:
        """Hides what an interrupted attempt wrote after its last checkpoint."""
        self._event(session_log=tf.SessionLog(status=tf.SessionLog.START), step=step + 1)
        charts = [
            layout_pb2.Chart(title=title, multiline=layout_pb2.MultilineChartContent(tag=[tags]))
            for title, tags in _CHARTS.items()
        ]
        layout = layout_pb2.Layout(category=[layout_pb2.Category(title="Training", chart=charts)])
        self._add(custom_scalars.pb(layout), step + 1)

    def graph(self, graph: Any) -> None:
        self._event(graph_def=graph.as_graph_def(add_shapes=True).SerializeToString())

    def scalars(self, scalars: dict[str, float], step: int) -> None:
        self._add(tf.Summary(value=[{"tag": tag, "simple_value": value} for tag, value in scalars.items()]), step)

    def histograms(self, parts: Parts, step: int) -> None:
        for network, arrays in parts.items():
            for name, array in arrays.items():
                self._add(histogram_pb(f"weights/{network}/{name}", array), step)

    def image(self, tag: str, png: bytes, step: int) -> None:
        self._add(tf.Summary(value=[{"tag": tag, "image": {"encoded_image_string": png}}]), step)

    def table(self, tag: str, header: Sequence[str], rows: Iterable[Sequence[Any]], step: int) -> None:
        """A cell is a text, or a list of texts, one to a line."""

        def cell(texts: str | list[str]) -> str:
            return "<br>".join(map(as_typed, [texts] if isinstance(texts, str) else texts))

        lines = [map(cell, header), ["---"] * len(header), *(map(cell, row) for row in rows)]
        self._add(text_pb(tag, "\n".join(f"| {' | '.join(line)} |" for line in lines)), step)

    def hparams(self, config: Config, ndcg: float, step: int) -> None:
        settings = {
            name: value
            for name, value in asdict(config).items()
            if flags.SETTINGS[name].metadata["group"] not in (FILES, LOG)
        }
        path = self._folder.path.resolve()  # The table cuts a long name at its end.
        self._add(hp.hparams_pb(settings, trial_id=f"{path.name} in {path.parent}"), step)
        self.scalars({_FINAL: ndcg}, step)

    def projector(self, embeddings: np.ndarray, data: Dataset) -> None:
        log = data.log
        counts = np.bincount(log.events.item[log.events.level > 0], minlength=data.item_rows)
        rows = np.argsort(-counts[1:], kind="stable")[:PROJECTED] + 1
        labels = [f"{printable(log.names[row])}\t{printable(log.item_ids[row])}\t{counts[row]}\n" for row in rows]
        vectors = ["\t".join(f"{number:.5f}" for number in embeddings[row]) + "\n" for row in rows]
        self._folder.write_text("projector/labels.tsv", "name\titem\tpositives\n" + "".join(labels))
        self._folder.write_text("projector/items.tsv", "".join(vectors))
        self._folder.write_text(
            "projector_config.pbtxt",
            'embeddings { tensor_name: "items" tensor_path: "projector/items.tsv" '
            'metadata_path: "projector/labels.tsv" }\n',
        )


def as_typed(text: str) -> str:
    """Character references, which neither Markdown nor HTML takes for markup."""
    return "".join(letter if letter.isalnum() or letter == " " else f"&#{ord(letter)};" for letter in printable(text))
