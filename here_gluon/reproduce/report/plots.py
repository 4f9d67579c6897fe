"""The report's plots, as SVG with text elements, so that the browser's fonts draw any script."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from here_gluon.reproduce.report.results import StudyResults, VariantResults
from here_gluon.reproduce.report.tables import format_marked_label
from here_gluon.reproduce.variants import LAYER_SWEEP, NEGATIVE_SWEEP

REFERENCE_COLOR = "#1f5fa8"
BASELINE_COLOR = "#9aa7b5"
EXTERNAL_COLOR = "#d9a441"
LINE_COLORS = ("#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a6aa8", "#6b6b6b", "#a6a028")
FIGURE_WIDTH = 10.5
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
    "axes.axisbelow": True,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}


def _create_panels(figure: Figure, panel_count: int, height_inches: float, **options: Any) -> Any:
    figure.set_size_inches(FIGURE_WIDTH, height_inches)
    return figure.subplots(1, panel_count, squeeze=False, **options)[0]


def _draw_overview(figure: Figure, results: StudyResults) -> None:
    variants = results.select_main_variants()
    if len(variants) < 2:
        return
    metrics = [metric for metric in results.design.main_metrics if any(v.has_metric(metric) for v in variants)]
    panels = _create_panels(figure, len(metrics), 0.7 + 0.27 * len(variants), sharey=True)
    for axes, metric in zip(panels, metrics, strict=True):
        for index, variant in enumerate(variants):
            if summary := variant.compute_mean(metric.group, metric.name):
                color = REFERENCE_COLOR if variant is results.reference else BASELINE_COLOR
                color = EXTERNAL_COLOR if variant.is_external else color
                bar = axes.barh(index, summary.mean, 0.68, xerr=summary.sd, color=color, error_kw={"linewidth": 1})
                axes.bar_label(bar, [f"{summary.mean:.3f}"], padding=4)
        axes.set_yticks(range(len(variants)), list(map(format_marked_label, variants)))
        axes.set(title=metric.label[0].upper() + metric.label[1:], ylim=(len(variants) - 0.5, -0.5), xmargin=0.12)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")


def _draw_training_curves(figure: Figure, results: StudyResults) -> None:
    variants = [variant for variant in results.select_main_variants() if variant.first_run.history]
    if not variants:
        return
    panels = _create_panels(figure, 2, 3.2)
    handles: dict[str, Any] = {}
    for axes, name, title in zip(panels, ("loss", "valid_F1"), ("Training loss", "Validation F1"), strict=True):
        for index, variant in enumerate(variants):
            color = REFERENCE_COLOR if variant is results.reference else LINE_COLORS[index % len(LINE_COLORS)]
            for run in variant.runs.values():
                values = [record[name] for record in run.history]
                style: dict[str, Any] = {"marker": "o", "markersize": 4, "markevery": [(run.best_epoch or 1) - 1]}
                style |= {"linewidth": 1.6} if run is variant.first_run else {"linewidth": 0.8, "alpha": 0.35}
                (curve,) = axes.plot(range(1, len(values) + 1), values, color=color, **style)
                handles.setdefault(format_marked_label(variant), curve)
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid()
    panels[0].set_yscale("log")
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "25" else "")
    figure.legend(handles.values(), handles.keys(), loc="outside right center")


def _draw_sweep(
    figure: Figure,
    variants: Sequence[VariantResults],
    group: str,
    setting: str,
    x_label: str,
    baseline: VariantResults | None = None,
) -> None:
    variants = [variant for variant in variants if variant.get_values(group, "F1")]
    if not variants:
        return
    x_values = [variant.variant.settings[setting] for variant in variants]
    for axes, name in zip(_create_panels(figure, 3, 2.7), ("P@5", "R@5", "F1"), strict=True):
        summaries = [summary for variant in variants if (summary := variant.compute_mean(group, name))]
        means = [summary.mean for summary in summaries]
        sds = [summary.sd or 0 for summary in summaries]
        axes.errorbar(x_values, means, sds, marker="o", color=REFERENCE_COLOR, capsize=3, label="HERE")
        if baseline and (baseline_summary := baseline.compute_mean(group, name)):
            axes.axhline(baseline_summary.mean, linestyle="--", color=LINE_COLORS[4], label=baseline.label)
        axes.set(title=name, xlabel=x_label, xticks=x_values)
        axes.grid()
    if baseline:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")


def _draw_layer_sweep(figure: Figure, results: StudyResults) -> None:
    _draw_sweep(figure, results.select_by_name(LAYER_SWEEP), "zero_shot", "layers", "propagations, L")


def _draw_negative_sweep(figure: Figure, results: StudyResults) -> None:
    variants = results.select_by_name(NEGATIVE_SWEEP)
    _draw_sweep(figure, variants, "generalized", "negatives", "negatives", results.variants.get("zagcnn"))


PLOTS: dict[str, Callable[[Figure, StudyResults], None]] = {
    "overview": _draw_overview,
    "curves": _draw_training_curves,
    "fig5": _draw_layer_sweep,
    "fig6": _draw_negative_sweep,
}


def render_plots(results: StudyResults) -> dict[str, str]:
    """Return the SVG element of each plot that has data, by name."""
    elements = {}
    for name, draw_plot in PLOTS.items():
        # The salt makes element ids repeatable, and distinct between plots.
        with matplotlib.rc_context(STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # Matplotlib's font only measures the text.
            figure = Figure(layout="constrained")
            draw_plot(figure, results)
            if figure.axes:
                buffer = io.StringIO()
                figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
                elements[name] = "<svg" + buffer.getvalue().partition("<svg")[2]
    return elements
