"""An explanation as SVG."""

from collections import defaultdict

from here_gluon.explain.render import view
from here_gluon.explain.render.canvas import (
    BOLD,
    CENTERED,
    LINE_COLOR,
    MONO_EM,
    MONOSPACE,
    MUTED_COLOR,
    RIGHT_ALIGNED,
    TEXT_COLOR,
    Canvas,
    estimate_width,
    truncate_to_width,
)
from here_gluon.explain.types import ExplanationData, Gate, Node

SHADE_COUNT = 20
TREE_INDENT = 14
TREE_ROW_HEIGHT = 20
WORD_ROW_HEIGHT = 38


def _draw_words(canvas: Canvas, cells: list[view.Cell]) -> None:
    x = canvas.margin
    for cell in cells:
        text = truncate_to_width(cell.text, canvas.content_width - 10, 13, MONO_EM)
        width = round(max(estimate_width(text, 13, MONO_EM) + 8, estimate_width(cell.label, 10) + 4))
        if x + width > canvas.width - canvas.margin:
            x = canvas.margin
            canvas.y += WORD_ROW_HEIGHT
        color = canvas.draw_box(x, canvas.y, width, 22, cell.intensity)
        canvas.draw_text(x + width / 2, canvas.y + 16, text, 13, color, CENTERED + MONOSPACE)
        canvas.draw_text(x + width / 2, canvas.y + 33, cell.label, 10, MUTED_COLOR, CENTERED)
        x += width + 3
    canvas.y += WORD_ROW_HEIGHT


def format_gate_strip(gate: Gate) -> str:
    """Return SVG elements that fill (k, 1) with one cell per dimension."""
    cells_by_shade = defaultdict(list)  # One path per shade bounds the element count for any k.
    for dimension, value in enumerate(gate.values):
        cells_by_shade[round(value * SHADE_COUNT)].append(f"M{dimension} 0h1v1h-1z")
    return "".join(
        f'<path fill="{view.format_color(shade / SHADE_COUNT)}" d="{"".join(cells)}" shape-rendering="crispEdges"/>'
        for shade, cells in sorted(cells_by_shade.items())
    )


def _draw_gates(canvas: Canvas, section: view.GateSection) -> None:
    for name, gate in section.rows:
        baseline = canvas.y + 12
        canvas.draw_text(canvas.margin, baseline, truncate_to_width(name, canvas.content_width - 80, 12), 12)
        canvas.draw_text(
            canvas.width - canvas.margin, baseline, f"mean {gate.mean:.2f}", 12, MUTED_COLOR, RIGHT_ALIGNED
        )
        scale = f"scale({canvas.content_width / len(gate.values):.4f} 16)"
        transform = f"translate({canvas.margin} {canvas.y + 17}) {scale}"
        canvas.elements.append(f'<g transform="{transform}">{format_gate_strip(gate)}</g>')
        canvas.y += 40


def layout_hierarchy(explanation: ExplanationData) -> tuple[str, list[tuple[Node, int]]]:
    """Return the SVG elements of the DAG's vertices and edges, and each row's topic with the x of its label.

    Each ancestor has its own column, from which an edge branches to each of its children.
    """
    ancestors = explanation.place.ancestors
    positions: dict[str, tuple[int, int]] = {}
    elements = []
    labels = []
    for row, node in enumerate([*ancestors, explanation.topic, *explanation.place.children]):
        x = 5 + min(row, len(ancestors) + 1) * TREE_INDENT
        y = row * TREE_ROW_HEIGHT + TREE_ROW_HEIGHT // 2
        for parent_x, parent_y in (positions[parent] for parent in node.parents if parent in positions):
            edge = f"M{parent_x} {parent_y + 4}V{y - 8}q0 8 8 8H{x - 4}"
            elements.append(f'<path d="{edge}" fill="none" stroke="{LINE_COLOR}" stroke-width="1.5"/>')
        if row <= len(ancestors):
            positions[node.id] = x, y
        color = view.format_color(1) if node is explanation.topic else MUTED_COLOR
        elements.append(f'<circle cx="{x}" cy="{y}" r="4" fill="{color}"/>')
        labels.append((node, x + 10))
    return "".join(elements), labels


def _draw_hierarchy(canvas: Canvas, explanation: ExplanationData) -> None:
    elements, labels = layout_hierarchy(explanation)
    canvas.elements.append(f'<g transform="translate({canvas.margin} {canvas.y})">{elements}</g>')
    for node, x in labels:
        name = truncate_to_width(view.format_topic(node), canvas.content_width - x, 12)
        canvas.draw_text(canvas.margin + x, canvas.y + 14, name, 12, TEXT_COLOR, BOLD * (node is explanation.topic))
        canvas.y += TREE_ROW_HEIGHT


def render_explanation(explanation: ExplanationData) -> str:
    """Return the explanation's maps, gates and DAG context as one SVG document."""
    canvas = Canvas()
    canvas.draw_paragraph(view.sanitize_for_display(explanation.question), 15)
    canvas.draw_paragraph("→ " + view.format_topic(explanation.topic), 15, view.format_color(1), BOLD)
    canvas.draw_paragraph(view.format_summary(explanation), 12, MUTED_COLOR)
    for section in view.build_sections(explanation):
        canvas.draw_heading(section.heading)
        for line in section.lines:
            _draw_words(canvas, line)
        canvas.draw_legend(section.legend)
    for gate_section in view.build_gate_sections(explanation.gates):
        canvas.draw_heading(gate_section.heading)
        _draw_gates(canvas, gate_section)
        canvas.draw_legend(gate_section.legend)
    canvas.draw_heading(view.HIERARCHY_HEADING)
    _draw_hierarchy(canvas, explanation)
    canvas.draw_legend(view.format_omitted_relatives(explanation.place))
    return canvas.to_svg(explanation.notice)
