import html
import json
import re

import grocery_world as world
import pandas as pd
import pytest
from tensorboard import plugin_util
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

from lird_tf.errors import printable
from lird_tf.storage.folder import RunFolder
from lird_tf.training.board import Board, as_typed


def curves(run_dir, tag):
    """The steps and values of a tag in each run that has it, read as TensorBoard's server reads them."""
    runs = EventMultiplexer(tensor_size_guidance={"scalars": 0}).AddRunsFromDirectory(str(run_dir)).Reload()
    return {
        run: [(point.step, make_ndarray(point.tensor_proto).item()) for point in runs.Tensors(run, tag)]
        for run, tags in runs.Runs().items()
        if tag in tags["tensors"]
    }


def test_tensorboard_gets_the_graph_a_rising_return_and_the_rest(shop_run):
    events = EventAccumulator(str(shop_run)).Reload()
    assert any(node.name.startswith("actor/estimator_actor/gru") for node in events.Graph().node)
    warm_start = events.Scalars("return/judge")[0].value  # The simulator's first point is after a round of learning.
    for tag in ("return/simulator", "return/judge"):
        returns = events.Scalars(tag)
        assert returns[-1].value > 1.2 * warm_start
        assert returns[-1].step == json.loads((shop_run / "metrics.json").read_text())["updates"]
    assert events.Scalars("q/predicted")[-1].value == pytest.approx(events.Scalars("q/realised")[-1].value, rel=0.7)
    assert {"simulators/calibration", "comparison/held_out"} <= set(events.Tags()["images"])
    assert {"lists/examples", "weights/actor/head/kernel", "_hparams_/session_start_info"} <= set(
        events.Tags()["tensors"]
    )


def test_compared_curves_have_a_run_each_and_show_sessions_outgrowing_the_logs(bait_run):
    sources = {
        "return": {"simulator": "return/simulator", "judge": "return/judge"},
        "q": {"critic": "q/predicted", "simulator": "q/realised"},
        "length": {"simulator": "length/simulator", "judge": "length/judge", "log": "length/log"},
    }
    for chart, tags in sources.items():
        drawn = curves(bait_run, f"compared/{chart}")
        assert drawn == {f"curves/{source}": curves(bait_run, tag)["."] for source, tag in tags.items()}
    (logged,) = {value for _, value in drawn["curves/log"]}
    assert logged == pytest.approx(
        pd.read_csv(bait_run.with_name("log.csv")).groupby("user").list.nunique().mean(), 0.03
    )
    assert drawn["curves/judge"][0][1] < logged < drawn["curves/judge"][-1][1]


def test_resuming_hides_the_points_after_the_checkpoint_in_every_curve(tmp_path):
    with Board(RunFolder(tmp_path)) as board:
        board.forget_after(-1)
        for step in (0, 10, 20, 30):
            board.scalars({"length/simulator": 1, "length/judge": 2}, step)
    with Board(RunFolder(tmp_path)) as board:
        board.forget_after(10)
        board.scalars({"length/simulator": 3}, 25)
    resumed = [(0, 1), (10, 1), (25, 3)]
    assert curves(tmp_path, "length/simulator") == {".": resumed}
    assert curves(tmp_path, "compared/length") == {"curves/simulator": resumed, "curves/judge": [(0, 2), (10, 2)]}


@pytest.mark.parametrize("name", [*world.AWKWARD, "[x](http://a.b) _y_ \\ #1"])
def test_a_name_appears_as_typed(name):
    page = plugin_util.markdown_to_safe_html(f"| a | b |\n| --- | --- |\n| {as_typed(name)} | z |")
    assert [html.unescape(cell) for cell in re.findall("<td>([^<]*)</td>", page)] == [printable(name), "z"]


def test_tabs_and_line_breaks_do_not_shift_the_projectors_labels(paper_run):
    header, *labels = (line.split("\t") for line in (paper_run / "projector/labels.tsv").read_text().splitlines())
    assert header == ["name", "item", "positives"]
    assert {item: name for name, item, _ in labels} == dict(
        zip(world.ITEMS, map(printable, world.AWKWARD * 4), strict=True)
    )
    assert len((paper_run / "projector/items.tsv").read_text().splitlines()) == len(labels)
