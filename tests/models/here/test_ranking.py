from dataclasses import replace

import numpy as np
import pytest
from here_support import build_questions, compute_training_scores, create_model, sample_texts, sample_topics

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.models.here import ranking
from here_gluon.models.nn.expression import sort_topologically
from here_gluon.ragged import Ragged


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5)


@pytest.mark.parametrize("pair_batch_size", [8, 100, 2400])
def test_every_way_of_ranking_gives_the_training_graphs_scores(pair_batch_size, monkeypatch):
    for name, size in {
        "TOPIC_BATCH_SIZE": 16,
        "QUESTION_BATCH_SIZE": 7,
        "PAIR_BATCH_SIZE": {"fused": pair_batch_size},
    }.items():
        monkeypatch.setattr(ranking, name, size)
    rng = np.random.default_rng(pair_batch_size)
    model = create_model(2)
    titles = Ragged.concatenate([sample_texts(rng, 9, 12), Ragged.from_rows([[]])])
    topics = sample_topics(rng, 30)
    expected = compute_training_scores(model, titles, topics, *np.indices((10, 30)).reshape(2, -1)).reshape(10, 30)
    ranker = model.ranker(topics)
    for candidates in (np.arange(30), np.arange(1, 30, 2), np.array([7])):
        assert_close(ranker.scores(build_questions(titles), candidates), expected[:, candidates])
    assert_close(ranker.scores(build_questions(titles.take(np.array([9]))), np.arange(30)), expected[9:])

    question_indices = rng.choice([9, 0, 3, 4, 8], 40)
    topic_indices = rng.integers(30, size=40)
    s, beta = ranker.score_pairs(titles, question_indices, topic_indices)
    assert_close(s, expected[question_indices, topic_indices])
    assert np.array_equal(beta > 0, np.arange(9) < titles.lengths[question_indices, None])
    assert_close(beta.sum(axis=1), titles.lengths[question_indices] > 0)


def test_the_papers_equations_rank_in_three_kernels():
    graph = create_model(1).ranker(sample_topics(np.random.default_rng(0), 5))._graph
    nodes = [x for x in sort_topologically(graph._outputs) if "pair_words" in graph._traced.get_dependencies(x)]
    kernels = [x.attributes.get("kernel", x.operator) for x in nodes if x.inputs]
    assert kernels == ["relu_dot", "segment_softmax", "pooled_product", "Reshape"]


@pytest.mark.parametrize("seed", range(4))
def test_added_and_edited_topics_score_as_in_a_new_ranker(seed, monkeypatch):
    monkeypatch.setattr(ranking, "MAX_PATCHED_FRACTION", 1 if seed else 0)
    rng = np.random.default_rng(seed)
    model = create_model(1 + seed % 2)
    questions = build_questions(sample_texts(rng, 5, 12))
    topics = sample_topics(rng, 40)
    ranker = original = model.ranker(topics)
    original_scores = original.scores(questions, np.arange(40))
    for count in (40, 41):
        edited = int(topics.graph.children.lengths.argmax()) if count == 40 else int(rng.integers(count))
        rows = np.arange(count + 1)
        rows[edited] = count + 1
        names = Ragged.concatenate([topics.names, Ragged.from_rows([[count], [count, 9]])]).take(rows)
        graph = TopicGraph([*topics.graph.topics, Topic(f"new{count}", f"new{count}", "", ("3", "7"), True)])
        topics = replace(
            topics,
            graph=graph,
            names=names,
            descriptions=Ragged.concatenate([topics.descriptions, names.take(rows[:1] * 0)]),
        )
        ranker = ranker.with_topics(topics, np.array([edited, count]))
        assert isinstance(ranker, ranking.PatchedRanker) == bool(seed)
        candidates = np.arange(count + 1)
        expected = model.ranker(topics).scores(questions, candidates)
        assert_close(ranker.scores(questions, candidates), expected)
        assert_close(ranker.scores(questions, candidates[-1:]), expected[:, -1:])
        assert_close(
            ranker.score_pairs(questions.titles, *np.indices(expected.shape).reshape(2, -1))[0], expected.ravel()
        )
    assert np.array_equal(original.scores(questions, np.arange(40)), original_scores)
