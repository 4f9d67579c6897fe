"""Users' text is escaped, and no figure grows without bound."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from here_gluon import Tagger
from here_gluon.explain.comparison import Comparison
from here_gluon.explain.render import view
from here_gluon.explain.types import Panel, Word, WordMap

MARKUP = '<script>alert(1)</script></text><img src=x onerror="y">&amp; \x1b[2J\x9b\x00\u202e\ud800\uffff'


@pytest.fixture(scope="module")
def explanation(tagger):
    return tagger.explain("程序员用什么机械键盘？", "fitness")


def replace_text(actual, text):
    nodes = {
        relation: [replace(n, name=text) for n in getattr(actual.place, relation)]
        for relation in ("ancestors", "children")
    }
    return replace(
        actual,
        question=text,
        notice="© " + text,
        topic=replace(actual.topic, id=text + "1", name=text),
        maps=[WordMap("question", "heading", [[Word(text, 0.5, "read")]])],
        gates=[replace(gate, name=text) for gate in actual.gates],
        place=replace(actual.place, path=[text], **nodes),
    )


def collect_tags(page):
    parser = HTMLParser()
    names = set()
    parser.handle_starttag = lambda tag, attributes: names.update([tag, *dict(attributes)])
    parser.feed(page)
    return names


def build_comparison(explanation):
    return Comparison(explanation.question, [Panel(explanation.question, [explanation] * 2)] * 2)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(text=st.text(st.characters(exclude_categories=())))
@example(text=MARKUP)
@pytest.mark.parametrize("convert", [lambda x: x, build_comparison], ids=["explanation", "comparison"])
def test_text_is_escaped(explanation, convert, text):
    actual, clean = (convert(replace_text(explanation, value)) for value in (text, "clean"))
    assert collect_tags(actual.to_html().encode().decode()) == collect_tags(clean.to_html())
    assert {element.tag for element in ElementTree.fromstring(actual.to_svg().encode()).iter()} == {
        element.tag for element in ElementTree.fromstring(clean.to_svg()).iter()
    }
    printed = actual.to_terminal(False)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", printed)
    assert printed.count("\n") == clean.to_terminal(False).count("\n")


def test_figures_contain_the_full_notice(tagger):
    notice = "© The owner." + " Some terms." * 99
    actual = Tagger(replace(tagger.bundle, metadata=tagger.metadata | {"notice": notice}), tagger.lock).explain("键盘")
    assert notice in actual.to_html() and notice in actual.to_svg() and notice == actual.to_dict()["notice"]


def test_color_adds_only_escape_codes(explanation):
    colored = explanation.to_terminal(True)
    assert "48;5;" in colored
    assert re.sub("\x1b\\[[0-9;]*m", "", colored) == explanation.to_terminal(False)


def test_jupyter_gets_a_figure_whose_text_is_text(explanation):
    formatters = pytest.importorskip("IPython.core.formatters")
    bundle = formatters.DisplayFormatter().format(explanation)[0]
    assert set(bundle) == {"text/plain", "image/svg+xml"}
    assert {"键盘", "体育", "健康", "self-loop"} <= set(ElementTree.fromstring(bundle["image/svg+xml"]).itertext())


def test_large_inputs_are_truncated_in_figures_and_complete_in_json(tagger):
    chain = [{"name": f"a{n}", "parents": [f"a{n - 1}"] * bool(n)} for n in range(500)]
    children = [{"name": f"c{n}", "parents": ["hub"]} for n in range(50)]
    hub = {"name": "hub", "parents": [topic["name"] for topic in chain]}
    actual = tagger.explain("python " * 2000, "hub", topics=[*chain, hub, *children])
    data = json.loads(json.dumps(actual.to_dict(), allow_nan=False))
    assert (len(data["gates"]), len(data["maps"][0]["lines"][0])) == (501, 2000)
    for figure in (actual.to_svg(), actual.to_html(), actual.to_terminal()):
        assert len(figure) < 50_000
        assert all(
            note in figure for note in ("489 more parents", "488 more ancestors, 44 more children", "1,958 more")
        )


def test_negligible_score_drops_are_drawn_almost_white(explanation):
    maps = [WordMap(name, name, [[Word("a", drop, "read")]]) for name, drop in (("question", 0.002), ("body", 0.001))]
    sections = view.build_sections(replace(explanation, method="leave-one-out", maps=maps))
    assert all(0 < section.lines[0][0].intensity < 0.05 for section in sections)


def test_the_correlation_with_other_topics_is_stated_beside_beta(explanation):
    assert "0.97, so the order of the words hardly" in replace(explanation, topic_correlation=0.97).to_html()
    assert "hardly" not in replace(explanation, topic_correlation=0.3).to_html()


def test_text_on_every_shade_has_wcag_contrast():
    for step in range(-100, 101):
        channels = [value / 255 for value in view.compute_rgb(step / 100)]
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
        assert (1.05 / luminance if view.is_dark(step / 100) else luminance / 0.05) >= 4.5
