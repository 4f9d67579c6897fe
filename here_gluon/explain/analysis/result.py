"""The result of `analyze`."""

from dataclasses import dataclass
from typing import Any, override

from here_gluon.explain.analysis.data import TABLE_TITLES, AnalysisData, convert_to_records
from here_gluon.explain.render import analysis as render
from here_gluon.explain.render.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(AnalysisData, Figure):
    """Attention measures and error rates of one model on one split. As a figure, it is a grid of all its plots."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `analyze --json` prints."""
        header = {"model": self.model, "split": self.split, "questions": self.question_count}
        tables = {name: convert_to_records(table) for name, table in self.tables.items()}
        return header | self.means | {name: tables.get(name, []) for name in TABLE_TITLES}

    def get_plot(self, name: str) -> Figure:
        """Return one plot of the grid as a figure of its own. An unknown `name` raises an error that lists them."""
        return render.select_plot(self, name)

    @override
    def to_svg(self) -> str:
        return render.render_plots(self)

    @override
    def to_html(self) -> str:
        return render.render_page(self)

    def __str__(self) -> str:
        return render.render_text(self)

    def __repr__(self) -> str:
        return f"Analysis({self.model}, {self.question_count:,} {self.split} questions)"
