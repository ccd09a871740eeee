"""Plots, as PNG bytes. They hold no text of the user's."""

import io

from matplotlib.figure import Figure

from lird_tf.evaluation.fidelity import Report
from lird_tf.evaluation.metrics import Estimate


def calibration(report: Report) -> bytes:
    figure = Figure((5.5, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect")
    for name, fidelity in report.simulators.items():
        axes.plot(*fidelity.calibration, "o-", markersize=4, label=name)
    axes.set(xlabel="predicted chance of a positive", ylabel="observed rate", title="Simulators on held-out data")
    axes.legend()
    return _png(figure)


def comparison(panels: dict[str, dict[str, Estimate]]) -> bytes:
    """A panel of bars with 95% intervals for each title."""
    most = max(map(len, panels.values()))
    figure = Figure((4.8 * len(panels), 1.2 + 0.3 * most), layout="constrained")
    for axes, (title, bars) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        colours = ["tab:orange" if name.startswith("LIRD") else "tab:blue" for name in bars]
        means, margins = zip(*((mean, margin or 0) for mean, margin in bars.values()), strict=True)
        axes.barh(list(bars), means, xerr=margins, color=colours)
        axes.set_title(title, fontsize=10)
        axes.invert_yaxis()
    return _png(figure)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
