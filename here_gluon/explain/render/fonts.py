"""The fonts of saved figures. They are dependencies, so CJK and Thai text needs no system font."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import NamedTuple

import fontpkg_noto_sans_thai
import noto_cjk_sans_otc


class FontFace(NamedTuple):
    family: str
    path: Path
    face_index: int


_CJK_COLLECTION = Path(str(noto_cjk_sans_otc.FONT_PATH))
SANS = FontFace("Noto Sans CJK SC", _CJK_COLLECTION, 2)
MONO = FontFace("Noto Sans Mono CJK SC", _CJK_COLLECTION, 7)
THAI = FontFace("Noto Sans Thai", next(fontpkg_noto_sans_thai.ROOT.rglob("*.ttf")), 0)
SANS_FAMILIES = f"'{SANS.family}', '{THAI.family}', Helvetica, Arial, sans-serif"
MONO_FAMILIES = f"'{MONO.family}', '{THAI.family}', Menlo, Consolas, 'DejaVu Sans Mono', monospace"


@cache
def register_fonts() -> None:
    """Make the fonts available to the PDF and PNG converters."""
    import vl_convert

    for face in (SANS, THAI):
        vl_convert.register_font_directory(str(face.path.parent))


def build_font_face_rule(face: FontFace, text: str) -> str:
    """Return a CSS rule that embeds the glyphs of `text`, or "" if `face` has no glyph for a non-ASCII character."""
    from fontTools import subset, ttLib

    with ttLib.TTFont(face.path, fontNumber=face.face_index) as font:
        code_points = set(map(ord, text)).intersection(font.getBestCmap())
        if max(code_points, default=0) < 128:
            return ""
        subsetter = subset.Subsetter(subset.Options(hinting=False, layout_features=["ccmp", "mark", "mkmk"]))
        subsetter.populate(unicodes=code_points)
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(buffer := io.BytesIO())
    source = f"data:font/woff;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return f"@font-face {{ font-family: '{face.family}'; src: url({source}) }}"
