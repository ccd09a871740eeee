import html
import json
import re

import grocery_world as world
import pytest
from tensorboard import plugin_util
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lird_tf.errors import printable
from lird_tf.training.board import as_typed


def test_tensorboard_gets_the_graph_a_rising_return_and_the_rest(shop_run):
    events = EventAccumulator(str(shop_run)).Reload()
    assert any(node.name.startswith("actor/estimator_actor/gru") for node in events.Graph().node)
    for tag in ("return/simulator", "return/judge"):
        returns = events.Scalars(tag)
        assert returns[-1].value > 1.2 * returns[0].value
        assert returns[-1].step == json.loads((shop_run / "metrics.json").read_text())["updates"]
    assert events.Scalars("q/predicted")[-1].value == pytest.approx(events.Scalars("q/realised")[-1].value, rel=0.7)
    assert {"simulators/calibration", "comparison/held_out"} <= set(events.Tags()["images"])
    assert {"lists/examples", "weights/actor/head/kernel", "_hparams_/session_start_info"} <= set(
        events.Tags()["tensors"]
    )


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
