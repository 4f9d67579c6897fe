"""Saving a figure as HTML, SVG, PDF or PNG, by the file's suffix."""

import io
import os
import textwrap
from abc import ABC, abstractmethod
from pathlib import Path
from xml.etree import ElementTree

from here_gluon.errors import UserError
from here_gluon.explain.render import fonts, view
from here_gluon.system.outputs import validate_output_file, write_output_file

FIGURE_SUFFIXES = (".html", ".htm", ".svg", ".pdf", ".png")
GENERATOR = 'name="generator" content="here-gluon explain"'  # Marks the files that may be replaced.
MARKER_SEARCH_SIZE = 1024  # Bytes at each end of a file.
PNG_SCALE = 3
PNG_DPI = 300
MAX_PNG_PIXELS = 80_000_000


def validate_replaceable(path: Path, overwrite: bool = False) -> None:
    """Raise UserError if `path` exists, unless this package wrote it as a figure or `overwrite` is set."""
    validate_output_file(path, overwrite=True)
    if overwrite or not path.is_file():
        return
    with path.open("rb") as file:
        content = file.read(MARKER_SEARCH_SIZE)
        file.seek(-min(MARKER_SEARCH_SIZE, path.stat().st_size), os.SEEK_END)
        content += file.read()
    if GENERATOR.encode() not in content:
        raise UserError(
            f"{path} exists and is not a page or figure that here-gluon wrote. Pass --overwrite to replace it."
        )


def validate_figure_path(path: Path, overwrite: bool = False) -> None:
    """Raise UserError unless `path` has a figure's suffix and may be written."""
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise UserError(f"Cannot choose a format for {path}: its suffix must be .html, .svg, .pdf or .png.")
    validate_replaceable(path, overwrite)


def write_figure(path: Path, content: bytes, overwrite: bool = False) -> None:
    """Write `content` atomically, subject to `validate_replaceable`."""
    with write_output_file(path, overwrite=True) as temporary_path:
        validate_replaceable(path, overwrite)
        temporary_path.write_bytes(content)


def _embed_fonts(svg: str) -> bytes:
    text = "".join("".join(element.itertext()) for element in ElementTree.fromstring(svg).iterfind(".//{*}text"))
    faces = [face for face in (fonts.SANS, fonts.MONO, fonts.THAI) if face.family in svg]
    rules = "\n".join(fonts.build_font_face_rule(face, text) for face in faces)
    body, _, _ = svg.rpartition("</svg>")
    return f"{body}<style>{rules}</style>\n<!-- {GENERATOR} -->\n</svg>\n".encode()


def _convert_to_pdf(svg: str, notice: str) -> bytes:
    import vl_convert

    fonts.register_fonts()
    # Comments between the trailer and `startxref` leave every byte offset of the file valid.
    comments = "".join(f"% {line}\n" for line in [*textwrap.wrap(notice), GENERATOR])
    body, keyword, end = vl_convert.svg_to_pdf(svg).rpartition(b"startxref")
    return body + comments.encode() + keyword + end


def _convert_to_png(svg: str, notice: str) -> bytes:
    import vl_convert
    from PIL import Image, PngImagePlugin

    fonts.register_fonts()
    width, height = map(float, ElementTree.fromstring(svg).attrib["viewBox"].split()[2:])
    scale = min(PNG_SCALE, (MAX_PNG_PIXELS / (2 * width * height)) ** 0.5)  # A point is 4/3 pixels.
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Comment", GENERATOR)
    if notice:
        metadata.add_itxt("Copyright", notice)
    with Image.open(io.BytesIO(vl_convert.svg_to_png(svg, scale=scale))) as image:
        image.convert("RGB").save(buffer := io.BytesIO(), "png", pnginfo=metadata, dpi=(PNG_DPI, PNG_DPI))
    return buffer.getvalue()


def convert_svg(svg: str, suffix: str, notice: str = "") -> bytes:
    """Convert an SVG document to a self-contained `.svg`, `.pdf` or `.png` file's content."""
    if suffix == ".svg":
        return _embed_fonts(svg)
    return (_convert_to_pdf if suffix == ".pdf" else _convert_to_png)(svg, view.sanitize_text(notice))


class Figure(ABC):
    """An object that Jupyter displays as an image, and that can be saved. Subclasses have a `notice` attribute."""

    @abstractmethod
    def to_svg(self) -> str:
        """Return an SVG document whose text uses the viewer's fonts."""

    @abstractmethod
    def to_html(self) -> str:
        """Return a complete page, with no script and no external asset."""

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write `.html`, `.svg`, `.pdf` or `.png`, by the suffix. Without `overwrite`, only a figure is replaced."""
        path = Path(path)
        validate_figure_path(path, overwrite)
        suffix = path.suffix.lower()
        if suffix in (".html", ".htm"):
            content = self.to_html().encode()
        else:
            content = convert_svg(self.to_svg(), suffix, getattr(self, "notice", ""))
        write_figure(path, content, overwrite)

    def _repr_svg_(self) -> str:
        # SVG, since code hosts strip the colours from HTML.
        return self.to_svg()
