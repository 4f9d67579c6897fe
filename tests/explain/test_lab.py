"""The notebook's controls, operated through their traits."""

import pytest

from here_gluon.explain.analysis.errors import RankingError

AttentionLab = pytest.importorskip("here_gluon.explain.lab").AttentionLab

ERRORS = [
    RankingError("咖啡怎么冲", "", ["running"], []),
    RankingError("程序员用什么键盘", "", ["keyboard", "tech"], []),
]


@pytest.fixture
def lab(tagger):
    return AttentionLab(tagger, ERRORS, others={"second": tagger})


def list_gold_options(lab):
    return {topic_id for label, topic_id in lab.topic.options if "· gold" in label}


def test_stepping_through_errors_wraps_around_and_marks_gold_topics(lab):
    assert (lab.figure.question, lab.figure.rank, list_gold_options(lab)) == (ERRORS[0].title, 1, {"running"})
    lab.previous_button.click()
    assert (lab.figure.question, list_gold_options(lab)) == (ERRORS[1].title, {"keyboard", "tech"})
    assert lab.error_label.value.startswith("2 of 2")
    lab.next_button.click()
    assert lab.figure.question == ERRORS[0].title


def test_a_typed_question_has_no_gold_and_a_selected_one_has(lab, tagger):
    lab.question.value = "手机 电池"
    assert lab.image.value == tagger.explain("手机 电池").to_svg()
    assert not list_gold_options(lab)
    lab.question.value = ERRORS[1].title
    assert list_gold_options(lab) == {"keyboard", "tech"}


def test_search_method_view_and_saving(lab, tmp_path):
    lab.search.value = "KEYB"
    lab.method.value = "leave-one-out"
    assert (lab.figure.topic.id, lab.figure.method) == ("keyboard", "leave-one-out")
    lab.view.value = "heat map"
    assert {row.topic.id for row in lab.figure.panels[1].explanations} >= {"keyboard", "running"}
    lab.output_path.value = str(tmp_path / "map.pdf")
    lab.save_button.click()
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(("control", "message"), [("question", "none of its words"), ("search", "&lt;qqq&gt;")])
def test_an_error_message_replaces_the_figure(lab, control, message):
    getattr(lab, control).value = "<qqq>"
    assert message in lab.message.value
    assert (lab.image.value, lab.save_button.disabled) == ("", True)


def test_the_output_has_a_static_image_beside_the_widget(lab):
    bundle = lab._repr_mimebundle_()
    assert bundle["image/svg+xml"] == lab.figure.to_svg()
    assert bundle["application/vnd.jupyter.widget-view+json"]["model_id"] == lab.widget.model_id
