"""Saved figures have the format of their suffix, and contain their own glyphs."""

import base64
import io
import json
import re

import pytest
from fontTools.ttLib import TTFont
from PIL import Image

from here_gluon import UserError, cli

QUESTION = "程序员用什么机械键盘？"


@pytest.fixture(scope="module")
def explanation(tagger):
    return tagger.explain(QUESTION, "keyboard")


@pytest.fixture(scope="module")
def model_directory(tagger, tmp_path_factory):
    tagger.save(directory := tmp_path_factory.mktemp("explain") / "model")
    return str(directory)


def test_a_pdf_embeds_the_bundled_font_and_no_type_3_font(explanation, tmp_path):
    explanation.save(tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"+NotoSansCJKsc-Regular" in content and b"/Type3" not in content
    assert content[int(content.rpartition(b"startxref")[2].split()[0]) :].startswith(b"xref")


def test_a_png_has_print_resolution(explanation, tmp_path):
    explanation.save(tmp_path / "figure.PNG")
    with Image.open(tmp_path / "figure.PNG") as image:
        assert (image.format, image.width, round(image.info["dpi"][0])) == ("PNG", 3 * 760, 300)


def test_an_svg_embeds_the_glyphs_of_its_text(explanation, tmp_path):
    explanation.save(tmp_path / "figure.svg")
    rules = re.findall(
        r"font-family: '(.+?)'; src: url\(.*?base64,(.+?)\)", (tmp_path / "figure.svg").read_text("utf-8")
    )
    for family in ("Noto Sans CJK SC", "Noto Sans Mono CJK SC"):
        font = TTFont(io.BytesIO(base64.b64decode(dict(rules)[family])))
        assert font["name"].getDebugName(1) == family
        assert set(map(ord, QUESTION)) <= set(font.getBestCmap())


@pytest.mark.parametrize("suffix", [".html", ".pdf", ".png"])
def test_only_figures_are_replaced(explanation, tmp_path, suffix):
    path = tmp_path / f"paper{suffix}"
    path.write_text("a manuscript")
    with pytest.raises(UserError, match="not a page or figure"):
        explanation.save(path)
    assert path.read_text() == "a manuscript"
    explanation.save(path, overwrite=True)
    explanation.save(path)
    assert path.stat().st_size > 2000


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [("--html", "a.pdf", "Use --output"), ("--html", "a.SVG", "Use --output"), ("--output", "a.jpg", "suffix must be")],
)
def test_a_suffix_of_another_format_is_refused(model_directory, tmp_path, capsys, option, name, message):
    assert cli.main(["explain", model_directory, QUESTION, option, str(tmp_path / name)]) != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_command_compares_topics_and_models(model_directory, tmp_path, capsys):
    other = model_directory + "/../model"
    options = ["--topic=keyboard", "--topic=running", "--compare", other, "--method=leave-one-out", "--json"]
    assert cli.main(["explain", model_directory, QUESTION, *options, "--output", str(tmp_path / "map.pdf")]) == 0
    panels = json.loads(capsys.readouterr().out)["panels"]
    assert [panel["label"] for panel in panels] == [model_directory, other]
    rows = [(row["topic"]["id"], row["method"]) for row in panels[1]["explanations"]]
    assert rows == [("keyboard", "leave-one-out"), ("running", "leave-one-out")]
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
