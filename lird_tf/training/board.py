"""What a run shows in TensorBoard."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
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
# TensorBoard colours a curve by its run. So each scalar that is compared is also written under the chart's tag, in a
# sub-run that is named for its source.
_CHARTS = {
    "compared/return": {"return/simulator": "simulator", "return/judge": "judge"},
    "compared/length": {"length/simulator": "simulator", "length/judge": "judge", "length/log": "log"},
    "compared/q": {"q/predicted": "critic", "q/realised": "simulator"},
}
_SOURCES = "curves"  # The folder of those sub-runs.
_FINAL = "final/test_ndcg"


class _EventFile:
    """FileWriter writes from a thread of its own, which answers a full disk with a traceback."""

    def __init__(self, folder: Path) -> None:
        self._path = folder.resolve() / f"events.out.tfevents.{time.time():.6f}"
        with self._writing():
            tf.io.gfile.makedirs(str(self._path.parent))
            self._writer = tf.io.TFRecordWriter(str(self._path))
        self.event(file_version="brain.Event:2")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise cannot_write(self._path, printable(error.message.rpartition("; ")[2])) from None

    def event(self, **content: Any) -> None:
        with self._writing():
            self._writer.write(tf.Event(wall_time=time.time(), **content).SerializeToString())

    def scalars(self, scalars: dict[str, float], step: int) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self.event(summary=tf.Summary(value=values), step=step)

    def start_at(self, step: int) -> None:
        self.event(session_log=tf.SessionLog(status=tf.SessionLog.START), step=step)

    def flush(self) -> None:
        with self._writing():
            self._writer.flush()

    def close(self) -> None:
        with self._writing():
            self._writer.close()


class Board:
    """Steps are DDPG updates."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder, self._open, self._first_step = folder, ExitStack(), 0
        self._main = self._open.enter_context(closing(_EventFile(folder.path)))
        self._sources: dict[str, _EventFile] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def flush(self) -> None:
        for file in (self._main, *self._sources.values()):
            file.flush()

    def _source(self, name: str) -> _EventFile:
        if name not in self._sources:
            self._sources[name] = self._open.enter_context(closing(_EventFile(self._folder.path / _SOURCES / name)))
            self._sources[name].start_at(self._first_step)
        return self._sources[name]

    def _add(self, summary: Any, step: int) -> None:
        self._main.event(summary=tf.Summary.FromString(summary.SerializeToString()), step=step)

    def forget_after(self, step: int) -> None:
        """Hides what an interrupted attempt wrote after its last checkpoint. It comes before any scalar."""
        self._first_step = step + 1
        self._main.start_at(self._first_step)
        for earlier in self._folder.path.glob(f"{_SOURCES}/*/"):
            self._source(earlier.name)
        charts = [layout_pb2.Chart(title=tag, multiline=layout_pb2.MultilineChartContent(tag=[tag])) for tag in _CHARTS]
        layout = layout_pb2.Layout(category=[layout_pb2.Category(title="Training", chart=charts)])
        self._add(custom_scalars.pb(layout), step + 1)

    def graph(self, graph: Any) -> None:
        self._main.event(graph_def=graph.as_graph_def(add_shapes=True).SerializeToString())

    def scalars(self, scalars: dict[str, float], step: int) -> None:
        self._main.scalars(scalars, step)
        for chart, sources in _CHARTS.items():
            for tag in sources.keys() & scalars.keys():
                self._source(sources[tag]).scalars({chart: scalars[tag]}, step)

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
