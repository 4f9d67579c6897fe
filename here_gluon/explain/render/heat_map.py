"""A comparison as SVG: a row per topic, a column per word, and a panel per model."""

from here_gluon.explain.render import view
from here_gluon.explain.render.canvas import (
    CENTERED,
    MARGIN,
    MONO_EM,
    MONOSPACE,
    MUTED_COLOR,
    RIGHT_ALIGNED,
    WIDTH,
    Canvas,
    estimate_width,
    truncate_to_width,
    wrap_text,
)
from here_gluon.explain.types import Panel

SIDE_BY_SIDE_WIDTH = 560
MAX_NAME_WIDTH = 190
MAX_WORD_WIDTH = 160
SCORE_WIDTH = 44
LINE_HEIGHT = 14
CELL_GAP = 2


def _wrap_columns(widths: list[int], max_width: float) -> list[list[int]]:
    """Split the column indices into blocks that each fit `max_width`."""
    blocks: list[list[int]] = []
    used_width = max_width
    for column, width in enumerate(widths):
        if used_width + width > max_width:
            blocks.append([])
            used_width = 0
        blocks[-1].append(column)
        used_width += width + CELL_GAP
    return blocks


def _draw_panel(panel: Panel, width: int, top: int) -> Canvas:
    section = view.build_heat_map_section(panel)
    canvas = Canvas(width)
    canvas.y = top
    names = [wrap_text(view.format_topic(row.topic), MAX_NAME_WIDTH, 11) for row in panel.explanations]
    name_width = max((estimate_width(line, 11) for lines in names for line in lines), default=0)
    grid_x = MARGIN + name_width + SCORE_WIDTH
    words = [truncate_to_width(cell.text, MAX_WORD_WIDTH, 12, MONO_EM) for cell in section.lines[0]]
    widths = [
        round(max(estimate_width(word, 12, MONO_EM), *(estimate_width(cell.label, 10) for cell in column)) + 6)
        for word, column in zip(words, zip(*section.lines, strict=True), strict=True)
    ]
    for columns in _wrap_columns(widths, width - MARGIN - grid_x):
        canvas.y += 20
        offsets = [grid_x + sum(widths[i] + CELL_GAP for i in columns[:n]) for n in range(len(columns))]
        canvas.draw_text(grid_x - 8, canvas.y - 5, "score", 10, MUTED_COLOR, RIGHT_ALIGNED)
        for column, x in zip(columns, offsets, strict=True):
            canvas.draw_text(x + widths[column] / 2, canvas.y - 5, words[column], 12, attributes=CENTERED + MONOSPACE)
        for explanation, name_lines, cells in zip(panel.explanations, names, section.lines, strict=True):
            height = max(len(name_lines), 1) * LINE_HEIGHT + 8
            baseline = canvas.y + height // 2 + 4
            for line_number, line in enumerate(name_lines, 1):
                canvas.draw_text(MARGIN, canvas.y + line_number * LINE_HEIGHT + 1, line, 11)
            canvas.draw_text(grid_x - 8, baseline, f"{explanation.score:.3f}", 10, MUTED_COLOR, RIGHT_ALIGNED)
            for column, x in zip(columns, offsets, strict=True):
                color = canvas.draw_box(x, canvas.y, widths[column], height, cells[column].intensity)
                canvas.draw_text(x + widths[column] / 2, baseline, cells[column].label, 10, color, CENTERED)
            canvas.y += height + CELL_GAP
        canvas.y += 4
    canvas.draw_legend(section.legend)
    return canvas


def render_comparison(question: str, panels: list[Panel], notice: str) -> str:
    """Return the panels side by side, as one SVG document."""
    panel_width = WIDTH if len(panels) == 1 else SIDE_BY_SIDE_WIDTH
    canvas = Canvas(panel_width * len(panels))
    canvas.draw_paragraph(view.sanitize_for_display(question), 15)

    def append_row(parts: list[Canvas]) -> None:
        for index, part in enumerate(parts):
            canvas.elements += [f'<g transform="translate({index * panel_width} 0)">', *part.elements, "</g>"]
        canvas.y = max(part.y for part in parts)

    # The headings form a row of their own, so that the grids align when one heading wraps.
    headings = [Canvas(panel_width) for _ in panels]
    for heading, panel in zip(headings, panels, strict=True):
        heading.y = canvas.y
        heading.draw_heading(view.build_heat_map_section(panel).heading)
    append_row(headings)
    append_row([_draw_panel(panel, panel_width, canvas.y) for panel in panels])
    return canvas.to_svg(notice)
