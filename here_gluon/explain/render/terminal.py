"""Explanations as text, with or without ANSI colours."""

import textwrap

from here_gluon.explain.render import view
from here_gluon.explain.types import ExplanationData, Panel

BARS = "▁▂▃▄▅▆▇█"
BARS_PER_LINE = 64
MAX_PATH_LENGTH = 12
BOLD = "1"
FAINT = "2"
RED = "31"


def _format_background(intensity: float) -> str:
    """Return an SGR code in the 256-colour cube, which more terminals support than true colour."""
    r, g, b = (round(max(channel - 55, 0) / 40) for channel in view.compute_rgb(intensity))
    return f"38;5;{231 if view.is_dark(intensity) else 16};48;5;{16 + 36 * r + 6 * g + b}"


class _Formatter:
    def __init__(self, use_color: bool) -> None:
        self.use_color = use_color

    def apply_style(self, text: str, style: str) -> str:
        """Wrap `text` in the SGR code `style`."""
        return f"\x1b[{style}m{text}\x1b[0m" if self.use_color else text

    def format_cells(self, cells: list[view.Cell]) -> str:
        """Return each cell as `text[label]`."""
        return " ".join(
            self.apply_style(cell.text, FAINT if cell.intensity is None else _format_background(cell.intensity))
            + self.apply_style(f"[{cell.label}]", FAINT)
            for cell in cells
        )

    def format_section(self, heading: str, rows: list[str], legend: str) -> list[str]:
        """Return a blank line, the heading, and the indented rows and legend."""
        rows = rows + [self.apply_style(legend, FAINT)] * bool(legend)
        return ["", self.apply_style(heading, BOLD), *("  " + row for row in rows)]


def render_explanation(explanation: ExplanationData, use_color: bool) -> str:
    """Return the explanation's maps, gates and DAG context as text."""
    formatter = _Formatter(use_color)
    lines = [
        view.sanitize_for_display(explanation.question),
        "→ " + formatter.apply_style(view.format_topic(explanation.topic), BOLD),
        "  " + view.format_summary(explanation),
    ]
    for heading, cell_lines, legend in view.build_sections(explanation):
        lines += formatter.format_section(heading, list(map(formatter.format_cells, cell_lines)), legend)
    for heading, gates, legend in view.build_gate_sections(explanation.gates):
        rows = []
        for name, gate in gates:
            bars = "".join(BARS[min(int(value * len(BARS)), len(BARS) - 1)] for value in gate.values)
            rows.append(f"{name}: mean {gate.mean:.2f}")
            rows += [formatter.apply_style(run, RED) for run in textwrap.wrap(bars, BARS_PER_LINE)]
        lines += formatter.format_section(heading, rows, legend)

    context = explanation.place
    path = list(map(view.sanitize_for_display, context.path))
    if len(path) > MAX_PATH_LENGTH:
        path[1 : 2 - MAX_PATH_LENGTH] = ["…"]
    rows = ["path: " + " > ".join(path)]
    rows += [f"parent: {view.format_topic(node)}" for node in context.ancestors if node.id in explanation.topic.parents]
    rows += [f"child: {view.format_topic(node)}" for node in context.children]
    lines += formatter.format_section(view.HIERARCHY_HEADING, rows, view.format_omitted_relatives(context))
    return "\n".join(lines)


def render_comparison(question: str, panels: list[Panel], use_color: bool) -> str:
    """Return, for each model and topic, the topic's score and its line of weighted words."""
    formatter = _Formatter(use_color)
    lines = [view.sanitize_for_display(question)]
    for panel in panels:
        section = view.build_heat_map_section(panel)
        rows = []
        for explanation, cells in zip(panel.explanations, section.lines, strict=True):
            rows.append(f"→ {view.format_topic(explanation.topic)} · score {explanation.score:.4f}")
            rows.append("  " + formatter.format_cells(cells))
        lines += formatter.format_section(section.heading, rows, section.legend)
    return "\n".join(lines)
