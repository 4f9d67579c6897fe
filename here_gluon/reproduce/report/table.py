"""A table, and its rendering as text, CSV and LaTeX. A cell is None where there is no value."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress, groupby
from typing import Any, Literal, Self

from here_gluon.corpus.write import escape_spreadsheet_formula
from here_gluon.reproduce.report.results import MeanSd

LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's \\, these two would be read as its options.
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "\n": " ",
    "\r": " ",
}


def escape_latex(text: str) -> str:
    """Return LaTeX source that typesets `text` literally."""
    return text.translate(str.maketrans(LATEX_ESCAPES))


def _format_csv_cell(cell: Any) -> Any:
    if isinstance(cell, float):
        return f"{cell:.6g}"
    return escape_spreadsheet_formula(cell) if isinstance(cell, str) else cell


@dataclass(frozen=True)
class Column:
    """A column's header and cell format. Its CSV header is `group name`."""

    name: str
    cell_type: Literal["text", "verdict", "number", "mean", "signed", "p"] = "number"
    group: str = ""
    digits: int = 3
    best: Literal["highest", "lowest"] | None = None  # The value that is set in bold.
    is_printed: bool = False  # The values are a publication's.
    is_csv_only: bool = False

    def format_cell(self, cell: Any) -> tuple[str, str]:
        """Return the value as text, and its ± part if it has one."""
        if cell is None:
            return "–", ""
        if isinstance(cell, MeanSd):
            return f"{cell.mean:,.{self.digits}f}", "" if cell.sd is None else f" ± {cell.sd:,.{self.digits}f}"
        if self.cell_type == "p":
            return f"{cell:.3f}" if cell >= 0.001 else "< 0.001", ""
        if isinstance(cell, float):
            return f"{cell:{'+' * (self.cell_type == 'signed')},.{self.digits}f}".replace("-", "−"), ""
        return f"{cell:,}" if isinstance(cell, int) else str(cell), ""


@dataclass(frozen=True)
class Table:
    """Every rendering names `corpus`, so that a sample is never mistaken for the paper's data."""

    name: str  # The stem of its files.
    title: str
    corpus: str
    columns: list[Column]
    rows: list[list[Any]]
    notes: list[str] = field(default_factory=list)

    @property
    def group_spans(self) -> list[tuple[str, int]]:
        """The upper header's cells with their column counts; empty if there is no upper header."""
        spans = [(group, len(list(columns))) for group, columns in groupby(column.group for column in self.columns)]
        return spans if any(group for group, _ in spans) else []

    def add_column(self, column: Column, cells: Iterable[Any]) -> None:
        """Append a column, with one cell for each row."""
        self.columns.append(column)
        for row, cell in zip(self.rows, cells, strict=True):
            row.append(cell)

    def without_csv_only_columns(self) -> Self:
        """Return the table as the page and LaTeX show it."""
        mask = [not column.is_csv_only for column in self.columns]
        rows = [list(compress(row, mask)) for row in self.rows]
        return replace(self, columns=list(compress(self.columns, mask)), rows=rows)

    def is_best(self, column_index: int, cell: Any) -> bool:
        """Return whether `cell` has the best mean of a column with several."""
        best = self.columns[column_index].best
        cells = [row[column_index] for row in self.rows if row[column_index] is not None]
        if best is None or cell is None or len(cells) < 2:
            return False
        return cell.mean == (max if best == "highest" else min)(other.mean for other in cells)

    def to_csv(self) -> str:
        """Render the table with one header line. A mean and its sd are two columns."""
        header = ["corpus"]
        for column in self.columns:
            name = f"{column.group} {column.name}".strip()
            header += [name, f"{name} sd"] if column.cell_type == "mean" else [name]
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        for row in self.rows:
            cells: list[Any] = [self.corpus]
            for column, cell in zip(self.columns, row, strict=True):
                cells += (cell or (None, None)) if column.cell_type == "mean" else [cell]
            writer.writerow(map(_format_csv_cell, cells))
        return text.getvalue()

    def _format_latex_cell(self, column_index: int, cell: Any) -> str:
        value, spread = map(escape_latex, self.columns[column_index].format_cell(cell))
        return (rf"\textbf{{{value}}}" if self.is_best(column_index, cell) else value) + spread

    def to_latex(self) -> str:
        """Render the table as a booktabs float."""
        table = self.without_csv_only_columns()
        upper = [rf"\multicolumn{{{width}}}{{c}}{{{escape_latex(group)}}}" for group, width in table.group_spans]
        header = [upper] * bool(upper) + [[escape_latex(column.name) for column in table.columns]]
        body = [[table._format_latex_cell(index, cell) for index, cell in enumerate(row)] for row in table.rows]
        alignment = "".join("l" if column.cell_type in ("text", "verdict") else "r" for column in table.columns)
        title = re.sub(r"^(Table|Fig\.) \d", r"As the paper's \g<0>", self.title)  # LaTeX adds its own number.
        caption = escape_latex(" ".join([f"{title}. Corpus: {self.corpus}.", *self.notes]))
        lines = [
            r"% Needs \usepackage{booktabs,adjustbox}. Chinese labels need XeLaTeX and \usepackage{xeCJK} too.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *(" & ".join(row) + r" \\" for row in header),
            r"\midrule",
            *(" & ".join(row) + r" \\" for row in body),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"
