import json

import numpy as np
import pytest
from support import CHINESE, write_corpus, write_jsonl, write_keyword_corpus

from here_gluon import Tagger, train
from here_gluon.models.nn.parameters import get_state_dict
from here_gluon.models.plus import ranking

SMALL = {"head_steps": 100, "hidden": 16, "k": 8, "c": 8, "v": 8, "u": 8}
QUESTIONS = ["name1 word2", "word30 name12 name3 word1", "word7", "name15"]


def train_tagger(corpus, output_directory, **settings):
    return Tagger.load(train(corpus, output_directory, "here-plus", **SMALL | settings))


def get_scores(tagger, questions, top_k=100, **options):
    return [{tag["id"]: tag["score"] for tag in result["topics"]} for result in tagger.tag(questions, top_k, **options)]


def read_table(corpus, name):
    return list(map(json.loads, (corpus / f"{name}.jsonl").read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_keyword_corpus(tmp_path_factory.mktemp("keywords"), questions=600)


@pytest.fixture(scope="module")
def plus(corpus, tmp_path_factory):
    return train_tagger(corpus, tmp_path_factory.mktemp("plus") / "model", hide_leaves=True, head_steps=None)


@pytest.fixture(scope="module")
def chinese(tmp_path_factory):
    return Tagger.load(train(CHINESE, tmp_path_factory.mktemp("plus") / "model", "here-plus", vector_size=32))


def test_seen_and_unseen_topics_share_one_calibrated_scale(plus, corpus):
    metrics = plus.evaluate(corpus)
    assert metrics["zero_shot"]["P@5"] > 1.4  # A hit at rank 1 counts 1.44.
    assert metrics["generalized"]["R@5"] > 0.97
    assert metrics["generalized"]["calibration_error"] < 0.05


def test_the_stored_model_reproduces_the_validation_f1(plus, corpus):
    metrics = plus.evaluate(corpus, split="valid")["zero_shot"]
    assert metrics["F1"] == pytest.approx(plus.metadata["history"][-1]["valid_F1"])


def test_a_score_depends_neither_on_the_batch_nor_on_the_candidates(plus):
    for question, batched in zip(QUESTIONS, get_scores(plus, QUESTIONS), strict=True):
        separate = get_scores(plus, [question], among="seen")[0] | get_scores(plus, [question], among="unseen")[0]
        assert len(batched) == 16
        assert batched == pytest.approx(separate, abs=1e-5)


def test_retrieval_finds_the_best_topics_of_exhaustive_scoring(plus):
    tagger = plus.with_topics({"name": f"item{n}x"} for n in range(400))
    questions = tagger.encode_questions(["name1 item7x", "item399x name12", "item123x"])
    exhaustive = tagger.ranker.scores(questions, np.arange(416))
    (best,) = tagger.ranker.rank_top_k(questions, [np.ones(416, bool)], 5)
    np.testing.assert_allclose(best.scores, np.take_along_axis(exhaustive, best.indices, axis=1), atol=1e-4)
    np.testing.assert_array_equal(best.indices[:, 0], exhaustive.argmax(axis=1))
    assert (
        tagger.ranker.first_stage.score_questions(questions).retrieve_candidates(tagger.topics.unseen, 40).lengths.max()
        < 200
    )


def test_a_mask_that_no_scorer_reaches_still_gets_k_topics(plus):
    tagger = plus.with_topics({"name": f"zzq{n}"} for n in range(200))
    (best,) = tagger.ranker.rank_top_k(tagger.encode_questions(["word7"]), [np.arange(216) >= 16], 30)
    assert len(set(best.indices[0])) == 30 and best.indices.min() >= 16


def test_updating_topics_gives_the_scores_of_a_new_ranker(plus):
    assert plus.ranker
    added = plus.with_topics([{"name": "word7 word8", "parents": ["t1"], "synonyms": ["word9"]}])
    tagger = added.with_topics([{"id": "t3", "name": "word30", "description": "about word1"}])
    assert len(tagger.ranker.first_stage.index.segments) == 2
    questions = tagger.encode_questions(QUESTIONS)
    expected = tagger.model.ranker(tagger.topics).scores(questions, np.arange(17))
    np.testing.assert_allclose(tagger.ranker.scores(questions, np.arange(17)), expected, atol=1e-4)


def test_the_residual_is_added_only_for_the_shortlist(plus, monkeypatch):
    questions = plus.encode_questions(QUESTIONS)
    unseen = np.flatnonzero(plus.topics.unseen)
    ranker = plus.model.ranker(plus.topics)
    corrected = ranker.scores(questions, unseen)
    monkeypatch.setattr(ranking, "RESIDUAL_SHORTLIST_SIZE", 2)
    shortlisted = ranker.scores(questions, unseen)
    ranker.reranker = ranker.reranker._replace(compute_residuals=None)
    by_head = ranker.scores(questions, unseen)
    is_listed = by_head >= np.sort(by_head, axis=1)[:, -2, None]
    assert np.abs(corrected - by_head).mean() > 1e-3
    np.testing.assert_allclose(shortlisted, np.where(is_listed, corrected, by_head), atol=2e-5)


@pytest.mark.parametrize(
    ("topic", "question"),
    [
        ({"name": "量子计算"}, "量子计算离实用还有多远？"),
        ({"name": "Rust", "parents": ["programming"]}, "Rust 的所有权应该怎么理解？"),
        ({"name": "Kubernetes", "description": "容器编排系统"}, "kubernetes"),
        ({"name": "Kubernetes", "synonyms": ["k8s", "kube"]}, "k8s 应该怎么理解？"),
    ],
)
def test_an_added_topic_ranks_first_for_a_question_about_it(chinese, topic, question):
    assert chinese.tag(question, topics=[topic])[0]["topics"][0]["name"] == topic["name"]


def test_an_edited_topic_is_vectorized_again_and_can_be_saved(chinese, tmp_path):
    edited = chinese.with_topics([{"id": "python", "name": "蟒蛇饲养"}]).without_topics("cpp")
    edited.save(tmp_path / "edited")
    (before,) = get_scores(chinese, ["蟒蛇饲养难吗"])
    (after,) = get_scores(Tagger.load(tmp_path / "edited"), ["蟒蛇饲养难吗"])
    assert after["python"] > 10 * before["python"]
    assert after == pytest.approx(get_scores(edited, ["蟒蛇饲养难吗"])[0])
    assert "cpp" not in after


@pytest.mark.parametrize("text", ["", "？！…", "qwzzx vvkjh"])
def test_text_without_a_known_term_gets_a_reason_and_no_tags(chinese, text):
    (result,) = chinese.tag([text])
    assert result["topics"] == [] and result["reason"]


def test_the_explanation_weights_the_matching_words(chinese):
    words = chinese.explain("程序员用什么机械键盘？", "keyboard").to_dict()["maps"][0]["lines"][0]
    assert max(words, key=lambda word: word["weight"] or 0)["text"] in "机械键盘"


def test_the_labels_of_unseen_topics_do_not_affect_the_model(corpus, tmp_path):
    topics = [topic | {"unseen": topic["id"] in ("t14", "t15")} for topic in read_table(corpus, "topics")]
    original = read_table(corpus, "questions")[:100]
    swap = {"t14": "t15", "t15": "t14"}
    swapped = [row | {"topics": [swap.get(topic, topic) for topic in row["topics"]]} for row in original]
    states = []
    for name, questions in (("original", original), ("swapped", swapped)):
        data = write_corpus(tmp_path / name, questions, topics)
        model = train_tagger(data, tmp_path / f"{name} model", vectors=corpus / "vectors.txt", head_steps=20).model
        states.append(get_state_dict(model) | model.get_fitted_state())
    np.testing.assert_equal(*states)


def test_a_body_is_used_and_a_title_alone_stays_calibrated(corpus, tmp_path):
    questions = [
        row | {"title": f"word{n % 60} word{n // 60}", "body": row["title"]}
        for n, row in enumerate(read_table(corpus, "questions"))
    ]
    data = write_corpus(tmp_path / "corpus", questions, read_table(corpus, "topics"))
    tagger = train_tagger(data, tmp_path / "model", vectors=corpus / "vectors.txt")
    with_body, without_body = get_scores(tagger, [{"title": "word1 word2", "body": "word3 name9"}, "word1 word2"])
    assert with_body["t9"] > 0.7
    assert max(without_body.values()) < 0.3


def test_a_model_trained_without_bodies_uses_the_end_of_a_long_body(plus):
    question = {"title": "word1 word2", "body": "word3 " * 600 + "name2"}
    assert plus.tag([question])[0]["topics"][0]["id"] == "t2"
    questions = plus.encode_questions(["word1"] * 3, [question["body"], "word3 " * 1001, "x" * 8001])
    assert plus.model.compute_truncated_mask(questions).tolist() == [False, True, True]


def test_labels_alone_suffice_and_training_features_are_out_of_fold(corpus, tmp_path):
    """Random labels can be memorized but not predicted, so features that leak them would give high probabilities."""
    rng = np.random.default_rng(0)
    topics = [{"id": f"t{n}", "name": f"label{n}"} for n in range(16)]
    questions = read_table(corpus, "questions")[:300]
    settings = {"vectors": corpus / "vectors.txt", "without": ["here"], "landmarks": 32}
    data = write_corpus(tmp_path / "true", questions, topics)
    assert train_tagger(data, tmp_path / "true model", **settings).evaluate(data)["generalized"]["R@5"] > 0.9
    data = write_corpus(tmp_path / "random", [row | {"topics": [f"t{rng.integers(16)}"]} for row in questions], topics)
    tagger = train_tagger(data, tmp_path / "random model", **settings)
    titles = [row["title"] for row in read_table(corpus, "questions")[300:400]]
    assert np.mean([max(scores.values()) for scores in get_scores(tagger, titles)]) < 0.2


def test_topics_alone_give_a_model_that_matches_names_synonyms_and_descriptions(tmp_path):
    topics = [
        {"id": "bike", "name": "bicycles", "synonyms": ["pushbike"]},
        {"id": "bread", "name": "bread", "description": "Loaves baked from flour, water and yeast"},
        {"id": "star", "name": "astronomy"},
    ]
    data = write_jsonl(tmp_path / "corpus" / "topics.jsonl", topics).parent
    tagger = train_tagger(data, tmp_path / "model")
    results = tagger.tag(["Repairing an old pushbike", "How much yeast for rye flour?", "Astronomers wanted"])
    assert [result["topics"][0]["id"] for result in results] == ["bike", "bread", "star"]


@pytest.mark.parametrize(("epochs", "has_first_run"), [(None, False), (2, True)])
def test_refit_learns_every_topic_with_a_first_run_only_to_select_epochs(
    small_corpus, tmp_path, caplog, epochs, has_first_run
):
    with caplog.at_level("INFO", "here_gluon"):
        tagger = train_tagger(
            small_corpus, tmp_path / "model", hide_leaves=True, refit=True, head_steps=5, epochs=epochs
        )
    assert ("First run" in caplog.text) == has_first_run
    assert not tagger.topics.unseen.any()
    label_count = sum(len(row["topics"]) for row in read_table(small_corpus, "questions"))
    assert tagger.model.state.scorers.question_counts.sum() == label_count


def test_a_resumed_run_ends_with_the_same_weights(small_corpus, tmp_path, step_counter):
    settings = {"hide_leaves": True, "epochs": 2, "head_steps": 5}
    expected = get_state_dict(train_tagger(small_corpus, tmp_path / "uninterrupted", **settings).model)
    step_counter.interrupt_at = step_counter.count * 3 // 2
    with pytest.raises(KeyboardInterrupt):
        train_tagger(small_corpus, tmp_path / "resumed", **settings)
    np.testing.assert_equal(
        get_state_dict(train_tagger(small_corpus, tmp_path / "resumed", **settings).model), expected
    )


def test_refit_leaves_a_topic_without_questions_unseen(corpus, tmp_path):
    topics = [topic | {"unseen": topic["id"] == "t15"} for topic in read_table(corpus, "topics")]
    topics.append({"id": "new", "name": "quasar", "unseen": True})
    data = write_corpus(tmp_path / "corpus", read_table(corpus, "questions")[:200], topics)
    tagger = train_tagger(data, tmp_path / "model", refit=True, vectors=corpus / "vectors.txt")
    assert [topic.id for topic in tagger.graph.topics if topic.unseen] == ["new"]
    assert get_scores(tagger, ["quasar word9"])[0]["new"] > 0.5
