"""`analyze` on real models agrees with `explain` and `evaluate`."""

import json
from collections import Counter

import numpy as np
import pytest
from support import CHINESE, TINY, write_keyword_corpus

from here_gluon import Tagger, UserError, cli, train
from here_gluon.explain.analysis.probes import build_token_mask, create_probe

QUESTIONS = [
    {"title": "程序员 qqq 用什么机械键盘？", "body": "程序员 用 键盘。咖啡。手机 电池 跑步 训练 咖啡。跑步。"},
    {"title": "咖啡 的 产地", "body": ""},
    {"title": "", "body": "手机 电池 跑步"},
]
SMALL_JMAN = {"vector_size": 16, "hidden": 4, "epochs": 1, "sentences": 3, "sentence_words": 4}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_keyword_corpus(tmp_path_factory.mktemp("keywords"))


@pytest.fixture(scope="module")
def model_directory(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("analysis") / "here"
    return train(corpus, directory, hide_leaves=True, vectors=corpus / "vectors.txt", **TINY)


@pytest.fixture(scope="module")
def analysis(corpus, model_directory):
    return Tagger.load(model_directory).analyze(corpus)


def list_weights(explanation, names):
    lines = [line for word_map in explanation.maps if word_map.name in names for line in word_map.lines]
    return [word.weight for line in lines for word in line if word.status == "read"]


@pytest.mark.parametrize("model", ["here", "jman", "han"])
def test_a_probe_equals_explain(tagger, tmp_path, model):
    questions = QUESTIONS[:2] if model == "here" else QUESTIONS
    if model != "here":
        tagger = Tagger.load(train(CHINESE, tmp_path / "model", model, **SMALL_JMAN))
    encoded = tagger.encode_questions(*([question[field] for question in questions] for field in ("title", "body")))
    probe = create_probe(tagger, encoded)
    rows = np.arange(len(questions))
    topics = tagger.select_candidates()[[5, 2, 3]][rows]
    masks = build_token_mask(probe.tokens, rows)
    for row, weights, topic, mask in zip(rows, probe.compute_weights(rows, topics), topics, masks, strict=True):
        topic_id = tagger.graph.topics[topic].id
        subsets = np.vstack([mask, mask & ~np.eye(len(mask), dtype=bool)[mask]])
        scores = probe.score_subsets(np.full(len(subsets), row), np.full(len(subsets), topic), subsets)
        drops = list_weights(tagger.explain(questions[row], topic_id, method="leave-one-out"), ("question", "body"))
        assert scores[0] - scores[1:] == pytest.approx(drops, abs=1e-4)
        assert weights[mask].sum() == pytest.approx(1)
        assert np.isnan(weights[~mask]).all()
        title_weights = list_weights(tagger.explain(questions[row], topic_id), ["question"])
        share = 0.5 if model == "jman" and questions[row]["body"] else 1
        assert weights[: len(title_weights)] / share == pytest.approx(title_weights, abs=1e-5)


def test_here_without_the_topic_in_equation_11_is_topic_blind(corpus, model_directory, analysis):
    tagger = Tagger.load(model_directory)
    W7 = tagger.model.attention.W7.data().asnumpy()
    W7[:, : tagger.model.k] = 0
    tagger.model.attention.W7.set_data(W7)
    blind = tagger.analyze(corpus)
    assert (blind.means["topic_correlation"], blind.means["topic_distance"]) == pytest.approx((1, 0), abs=2e-3)
    assert "hardly depends on the topic" in blind.to_html()
    assert analysis.means["topic_distance"] > 0.01


def test_errors_agree_with_evaluate_and_tag(corpus, model_directory, analysis):
    tagger = Tagger.load(model_directory)
    by_topic = tagger.evaluate(corpus, by_topic=True)["topics"]
    expected = Counter()
    for row in by_topic:
        expected[len(tagger.graph.get_root_path(tagger.graph.index[row["id"]])) - 1] += row["hits"]
    assert analysis.tables["errors_by_depth"].set_index("depth")["hits"].to_dict() == expected
    by_frequency = analysis.tables["errors_by_frequency"].set_index("training_questions")
    assert by_frequency["topics"]["0"] == tagger.topics.unseen.sum()
    assert by_frequency["labels"]["0"] == sum(row["questions"] for row in by_topic if row["unseen"])
    assert analysis.errors
    for error, result in zip(analysis.errors, tagger.tag([error.title for error in analysis.errors]), strict=True):
        assert result["topics"][0]["id"] == error.predicted[0] not in error.gold


def test_gates_agree_with_explain(model_directory, analysis):
    tagger = Tagger.load(model_directory)
    gates = [tagger.explain("name1", topic.id).gates for topic in tagger.graph.topics if topic.unseen]
    row = analysis.tables["gates_by_status"].set_index("status").loc["unseen"]
    expected = [
        np.mean([g.mean for topic in gates for g in topic if g.self_loop == is_self]) for is_self in (True, False)
    ]
    assert [row["self_gate"], row["parent_gate"]] == pytest.approx(expected, abs=1e-5)
    assert analysis.tables["gates_by_depth"]["topics"].tolist() == [4, 12]


def test_the_command_prints_json_and_writes_a_page(corpus, model_directory, analysis, tmp_path, capsys):
    assert cli.main(["analyze", str(model_directory), str(corpus), "--json", f"--output={tmp_path}/a.html"]) == 0
    data = json.loads(capsys.readouterr().out)
    for key in ("topic_correlation", "leave_one_out_correlation", "deletion_gain"):
        assert data[key] == pytest.approx(analysis.means[key], abs=1e-3)
    assert (tmp_path / "a.html").read_text("utf-8").count("<svg") == 7


def test_one_plot_saves_as_a_figure(analysis, tmp_path):
    analysis.get_plot("deletion").save(tmp_path / "deletion.pdf")
    assert b"NotoSansCJKsc" in (tmp_path / "deletion.pdf").read_bytes()
    with pytest.raises(UserError, match="Its plots are topic_correlation"):
        analysis.get_plot("beta")


def test_one_question_has_means_and_no_intervals(corpus, model_directory):
    analysis = Tagger.load(model_directory).analyze(corpus, max_questions=1)
    row = json.loads(json.dumps(analysis.to_dict(), allow_nan=False))["measures"][1]
    assert (row["measure"], row["low"], row["questions"]) == ("topic_distance", None, 1)
    assert "deletion_gain" in str(analysis) and "Deleting words" in analysis.get_plot("deletion").to_svg()


def test_a_model_without_attention_gets_its_errors_only(corpus, tmp_path):
    analysis = Tagger.load(train(corpus, tmp_path / "model", "w2vm", vectors=corpus / "vectors.txt")).analyze(corpus)
    assert list(analysis.tables) == ["errors_by_frequency", "errors_by_depth"]
    assert analysis.to_dict()["topic_correlation"] is None
    assert "no attention" in analysis.to_html()
