"""Heat maps of several topics and models."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import spearmanr

from here_gluon import UserError
from here_gluon.explain.comparison import compare_topics

QUESTION = "程序员 qqq 用什么机械键盘？"


def test_rows_are_the_explanations_of_the_top_topics(tagger):
    comparison = compare_topics(tagger, QUESTION, 3, among="unseen")
    topic_ids = [tag["id"] for tag in tagger.tag(QUESTION, top_k=3, among="unseen")[0]["topics"]]
    expected = [tagger.explain(QUESTION, topic_id, among="unseen").to_dict() for topic_id in topic_ids]
    assert json.loads(json.dumps(comparison.to_dict(), allow_nan=False))["panels"][0]["explanations"] == expected
    assert comparison.to_frame().groupby("topic")["weight"].sum().tolist() == pytest.approx([1] * 3)


def test_the_row_correlation_ignores_unknown_words(tagger):
    (panel,) = compare_topics(tagger, QUESTION, ["keyboard", "running"], method="leave-one-out").panels
    assert np.isnan(panel.weights[:, 1]).all()
    assert panel.row_correlation == pytest.approx(spearmanr(*panel.weights, nan_policy="omit").statistic)


def test_a_second_model_shows_the_first_ones_topics(tagger):
    other = tagger.with_topics([{"name": "程序员 键盘"}])
    comparison = compare_topics(tagger, QUESTION, 4, {"extended": other})
    first, second = ([row.topic.id for row in panel.explanations] for panel in comparison.panels)
    assert first == second
    assert [panel.label for panel in comparison.panels] == ["here", "extended"]


def test_a_long_question_wraps_inside_the_figure(tagger):
    root = ElementTree.fromstring(compare_topics(tagger, "程序员 咖啡 " * 15, 2).to_svg())
    boxes = root.findall("./{*}g/{*}rect")
    assert len(boxes) == 60
    assert max(float(box.get("x")) + float(box.get("width")) for box in boxes) <= float(root.get("width"))


@pytest.mark.parametrize("selection", [0, [], 51])
def test_the_topic_count_is_bounded(tagger, selection):
    with pytest.raises(UserError, match="1 to 50 topics"):
        compare_topics(tagger, QUESTION, selection)
