"""The plots of an analysis, drawn with Matplotlib."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from here_gluon.explain.analysis.data import AnalysisData
from here_gluon.explain.render import view
from here_gluon.explain.render.canvas import MUTED_COLOR
from here_gluon.explain.render.fonts import SANS_FAMILIES

RED = view.format_color(1)
BLUE = view.format_color(-1)
PLOT_SIZE = (3.5, 2.6)  # Inches: one column of a two-column paper.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "here-gluon",
    "font.family": "DejaVu Sans",  # Used only to measure text.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
}


def _plot_correlations(measure: str, title: str, axes: Axes, analysis: AnalysisData) -> None:
    values = analysis.samples[measure]
    axes.hist(values[~np.isnan(values)].clip(-1, 1), np.linspace(-1, 1, 41).tolist(), color=RED)
    axes.axvline(mean := np.nanmean(values), color=MUTED_COLOR, linestyle="--", label=f"mean {mean:.2f}")
    axes.set(title=title, xlabel="Spearman correlation", ylabel="questions")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(loc="upper left")


def _plot_deletion(axes: Axes, analysis: AnalysisData) -> None:
    table = analysis.tables["deletion"]
    for order, label, color, marker in (
        ("leave_one_out", "by leave-one-out", BLUE, "s"),
        ("attention", "most attended", RED, "o"),
        ("random", "random", MUTED_COLOR, "^"),
    ):
        rows = table[table["order"] == order]
        axes.plot(rows["fraction"], rows["score_drop"], marker=marker, color=color, label=label)
        low, high = (rows[bound].astype(float) for bound in ("low", "high"))
        axes.fill_between(rows["fraction"], low, high, color=color, alpha=0.2, linewidth=0)
    axes.set(title="Deleting words", xlabel="words deleted", ylabel="drop in the gold topic's logit")
    axes.set_xticks(table["fraction"].unique())
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend()


def _plot_gates(name: str, column: str, title: str, axes: Axes, analysis: AnalysisData) -> None:
    table = analysis.tables[name]
    rows = table[table["propagation"] == 1]
    _plot_bars(axes, rows[column].tolist(), {"self-loop": rows["self_gate"], "parents": rows["parent_gate"]})
    axes.set(title=title, xlabel=column, ylabel="mean gate, propagation 1", ylim=(0, 1.15))


def _plot_errors(name: str, column: str, title: str, axes: Axes, analysis: AnalysisData) -> None:
    rows = analysis.tables[name]
    _plot_bars(axes, rows[column].tolist(), {"recall@5": rows["recall"], "precision@5": rows["precision"]})
    axes.set(title=title, xlabel=column.replace("_", " "), ylim=(0, 1.15))


def _plot_bars(axes: Axes, groups: Sequence[object], series: dict[str, Sequence[float]]) -> None:
    positions = np.arange(len(groups))
    for (label, values), offset, color in zip(series.items(), (-0.2, 0.2), (RED, BLUE), strict=True):
        axes.bar(positions + offset, values, 0.4, color=color, label=label)
    step = len(groups) // 13 + 1
    axes.set_xticks(positions[::step], list(map(str, groups[::step])))
    axes.legend(ncols=2, loc="upper center", borderaxespad=0)


PLOTS: dict[str, Callable[[Axes, AnalysisData], None]] = {
    "topic_correlation": partial(_plot_correlations, "topic_correlation", "Gold topic against a random topic"),
    "leave_one_out_correlation": partial(
        _plot_correlations, "leave_one_out_correlation", "Attention against leave-one-out"
    ),
    "deletion": _plot_deletion,
    "gates_by_depth": partial(_plot_gates, "gates_by_depth", "depth", "Gates (Eq. 4) by depth"),
    "gates_by_status": partial(_plot_gates, "gates_by_status", "status", "Gates (Eq. 4), seen and unseen"),
    "errors_by_frequency": partial(_plot_errors, "errors_by_frequency", "training_questions", "Top five by frequency"),
    "errors_by_depth": partial(_plot_errors, "errors_by_depth", "depth", "Top five by depth"),
}


def list_plots(analysis: AnalysisData) -> list[str]:
    """Return the names of the plots for which `analysis` has data."""
    return [name for name in PLOTS if name in analysis.tables or analysis.means.get(name) is not None]


def draw_plots(analysis: AnalysisData, names: Sequence[str]) -> str:
    """Return the plots in `names` as one SVG document, at most three per row."""
    column_count = min(len(names), 3)
    row_count = -(-len(names) // column_count)
    with matplotlib.rc_context(STYLE):
        figure = Figure((PLOT_SIZE[0] * column_count, PLOT_SIZE[1] * row_count), layout="constrained")
        for number, name in enumerate(names, 1):
            PLOTS[name](figure.add_subplot(row_count, column_count, number), analysis)
        figure.savefig(buffer := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    document = buffer.getvalue()
    return document[document.index("<svg") :].replace("'DejaVu Sans'", SANS_FAMILIES)
