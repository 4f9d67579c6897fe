"""An SVG canvas that is laid out from top to bottom. Text stays text, so it can be selected and searched."""

import unicodedata
from html import escape

from here_gluon.explain.render import view
from here_gluon.explain.render.fonts import MONO_FAMILIES, SANS_FAMILIES

WIDTH = 760
MARGIN = 16
TEXT_COLOR = "#1f2328"
MUTED_COLOR = "#59636e"
LINE_COLOR = "#afb8c1"
MONO_EM = 0.61  # The advance of a Latin letter: an upper bound in the monospace fonts,
SANS_EM = 0.58  # and an upper bound on the mean in the proportional ones.
BOLD = ' font-weight="bold"'
CENTERED = ' text-anchor="middle"'
RIGHT_ALIGNED = ' text-anchor="end"'
MONOSPACE = f' font-family="{MONO_FAMILIES}"'


def estimate_width(text: str, font_size: float, em: float = SANS_EM) -> float:
    """Estimate the rendered width of `text` in pixels."""
    return font_size * sum(1 if unicodedata.east_asian_width(character) in "WF" else em for character in text)


def _fit_prefix(text: str, max_width: float, font_size: float, em: float = SANS_EM) -> str:
    for end, character in enumerate(text):
        if (max_width := max_width - estimate_width(character, font_size, em)) < 0:
            return text[:end]
    return text


def truncate_to_width(text: str, max_width: float, font_size: float, em: float = SANS_EM) -> str:
    """Return `text`, or its longest prefix that fits `max_width` with an ellipsis."""
    if estimate_width(text, font_size, em) <= max_width:
        return text
    return _fit_prefix(text, max_width - font_size, font_size, em) + "…"


def wrap_text(text: str, max_width: float, font_size: float) -> list[str]:
    """Break `text` into lines, at a space if the second half of a line has one."""
    lines = []
    while text:
        line = _fit_prefix(text, max_width, font_size)
        if line != text and " " in line[len(line) // 2 :]:
            line = line.rpartition(" ")[0]
        lines.append(line)
        text = text[len(line) :].lstrip()
    return lines


class Canvas:
    """SVG elements, and the `y` at which the next one is drawn."""

    def __init__(self, width: int = WIDTH, margin: int = MARGIN) -> None:
        self.elements: list[str] = []
        self.width = width
        self.margin = margin
        self.content_width = width - 2 * margin
        self.y = margin

    def draw_text(
        self, x: float, y: float, text: str, font_size: int, color: str = TEXT_COLOR, attributes: str = ""
    ) -> None:
        """Draw one line of escaped `text` with its baseline at `y`."""
        self.elements.append(
            f'<text x="{x:.0f}" y="{y}" font-size="{font_size}" fill="{color}"{attributes}>{escape(text)}</text>'
        )

    def draw_paragraph(self, text: str, font_size: int, color: str = TEXT_COLOR, attributes: str = "") -> None:
        """Draw `text`, wrapped to the content width."""
        for line in wrap_text(text, self.content_width, font_size):
            self.y += font_size + 6
            self.draw_text(self.margin, self.y - 5, line, font_size, color, attributes)

    def draw_heading(self, text: str) -> None:
        """Draw a section's heading."""
        self.y += 14
        self.draw_paragraph(text, 13, attributes=BOLD)
        self.y += 4

    def draw_legend(self, text: str) -> None:
        """Draw a section's legend."""
        self.draw_paragraph(text, 11, MUTED_COLOR)

    def draw_box(self, x: float, y: float, width: float, height: float, intensity: float | None) -> str:
        """Draw a filled box, or a dashed outline if `intensity` is None. Return the colour for text on it."""
        geometry = f'x="{x:.0f}" y="{y}" width="{width}" height="{height}" rx="3"'
        if intensity is None:
            self.elements.append(f'<rect {geometry} fill="none" stroke="{LINE_COLOR}" stroke-dasharray="2"/>')
            return MUTED_COLOR
        self.elements.append(f'<rect {geometry} fill="{view.format_color(intensity)}"/>')
        return "#fff" if view.is_dark(intensity) else "#000"

    def to_svg(self, notice: str = "") -> str:
        """Return the SVG document, with `notice` as its metadata."""
        height = self.y + self.margin
        size = f'width="{self.width}" height="{height}"'
        attributes = f'{size} viewBox="0 0 {self.width} {height}" font-family="{SANS_FAMILIES}"'
        metadata = [f"<metadata>{escape(view.sanitize_text(notice))}</metadata>"] * bool(notice)
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>'
        return "\n".join([start, f'<rect {size} fill="#fff"/>', *metadata, *self.elements, "</svg>\n"])
