"""An analysis as text, as an HTML page and as figures."""

import textwrap
from dataclasses import dataclass
from typing import override

import pandas as pd

from here_gluon.errors import UserError
from here_gluon.explain.analysis.data import MEASURE_DESCRIPTIONS, TABLE_TITLES, AnalysisData
from here_gluon.explain.render import page, plots, view
from here_gluon.explain.render.figure import Figure
from here_gluon.system.strings import format_table


@dataclass(frozen=True, repr=False)
class Plot(Figure):
    """One plot of an analysis."""

    name: str
    document: str

    @override
    def to_svg(self) -> str:
        return self.document

    @override
    def to_html(self) -> str:
        return page.render_figure(self.name, self.document, "")

    def __repr__(self) -> str:
        return f"Plot({self.name!r})"


def select_plot(analysis: AnalysisData, name: str) -> Plot:
    """Draw the plot called `name`."""
    if name not in (names := plots.list_plots(analysis)):
        raise UserError(f"This analysis has no plot {name!r}. Its plots are {', '.join(names)}.")
    return Plot(name, plots.draw_plots(analysis, [name]))


def render_plots(analysis: AnalysisData) -> str:
    """Return all plots as one SVG document."""
    return plots.draw_plots(analysis, plots.list_plots(analysis))


def _format_title(analysis: AnalysisData) -> str:
    return view.sanitize_for_display(f"{analysis.model} on {analysis.question_count:,} questions ({analysis.split})")


def describe_findings(analysis: AnalysisData) -> list[str]:
    """State the main measures in sentences."""
    if "measures" not in analysis.tables:
        return ["This model has no attention over a question's words, so only its errors are analyzed."]
    means = analysis.means
    findings = []
    if (correlation := means["topic_correlation"]) is not None:
        verb = "hardly depends" if correlation >= view.TOPIC_BLIND_CORRELATION else "depends"
        findings.append(
            f"The order of the words by attention {verb} on the topic: between a gold and a random topic the "
            f"correlation is {correlation:.2f}, and {means['topic_distance']:.0%} of the weight moves."
        )
    if (correlation := means["leave_one_out_correlation"]) is not None:
        findings.append(f"Attention has a correlation of {correlation:.2f} with each word's leave-one-out score drop.")
    if (correlation := means["leave_one_out_magnitude_correlation"]) is not None:
        findings.append(f"With the size of that change, whatever its sign, the correlation is {correlation:.2f}.")
    gain = analysis.tables["measures"].set_index("measure").loc["deletion_gain"]
    if pd.notna(gain["low"]):
        relation = (
            "significantly more than"
            if gain["low"] > 0
            else "significantly less than"
            if gain["high"] < 0
            else "not significantly different from"
        )
        findings.append(
            f"Deleting the most attended words lowers the gold topic's logit by "
            f"{means['deletion_drop_attention']:.2f}: {relation} the {means['deletion_drop_random']:.2f} "
            "for random words."
        )
    return findings or ["Too few questions have three known words and a gold topic to measure attention."]


def _format_cells(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).map(lambda x: "-" if pd.isna(x) else f"{x:.3f}" if isinstance(x, float) else str(x))


def render_text(analysis: AnalysisData) -> str:
    """Return the findings and all tables as text."""
    sections = [_format_title(analysis), "\n".join(textwrap.fill(text, 100) for text in describe_findings(analysis))]
    for name, table in analysis.tables.items():
        rows = [list(table.columns), *_format_cells(table).to_numpy().tolist()]
        sections.append(f"{TABLE_TITLES[name]}\n{format_table(rows, indent='  ')}")
    return "\n\n".join(sections)


def render_page(analysis: AnalysisData) -> str:
    """Return the findings, plots and tables as one page."""
    tables = {name: _format_cells(table) for name, table in analysis.tables.items()}
    if "measures" in tables:
        tables["measures"]["definition"] = tables["measures"]["measure"].map(MEASURE_DESCRIPTIONS)
    return page.render_template(
        "analysis.html.j2",
        title=_format_title(analysis),
        notice=analysis.notice,
        findings=describe_findings(analysis),
        plots=[plots.draw_plots(analysis, [name]) for name in plots.list_plots(analysis)],
        tables={TABLE_TITLES[name]: table for name, table in tables.items()},
    )
