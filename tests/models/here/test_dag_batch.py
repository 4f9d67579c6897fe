"""Properties of HERE's batches, on seeded random DAGs."""

from dataclasses import replace

import numpy as np
import pytest
from here_support import compute_training_scores, create_model, sample_texts, sample_topics

from here_gluon.corpus.graph import TopicGraph
from here_gluon.dataset.inputs import Topics
from here_gluon.models import batching
from here_gluon.models.here.dag_batch import build_topic_batch
from here_gluon.models.here.model import Here, build_pair_batch
from here_gluon.models.nn.static_graph import flatten_tree
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged


@pytest.mark.parametrize("seed", range(6))
def test_a_score_depends_on_no_other_pair_padding_or_order(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    model = create_model(1 + seed % 3)
    titles = sample_texts(rng, 10, 12)
    topics = sample_topics(rng, 30)
    pairs = np.stack([rng.integers(10, size=25), rng.integers(30, size=25)])
    expected = compute_training_scores(model, titles, topics, *pairs)
    assert expected.std() > 0.01

    def assert_scores(titles, topics, pairs, selection=slice(None)):
        actual = compute_training_scores(model, titles, topics, *np.asarray(pairs)[:, selection])
        np.testing.assert_allclose(actual, expected[selection], atol=2e-5)

    for selection in ([0], [1], [2], rng.permutation(25)):
        assert_scores(titles, topics, pairs, selection)

    title_order = rng.permutation(10)
    topic_order = rng.permutation(30)
    rows = (topics.graph.topics[index] for index in topic_order)
    graph = TopicGraph([replace(topic, parents=topic.parents[::-1]) for topic in rows])
    permuted = Topics(graph, topics.names.take(topic_order), topics.descriptions.take(topic_order), topic_order)
    assert_scores(
        titles.take(title_order), permuted, [np.argsort(title_order)[pairs[0]], np.argsort(topic_order)[pairs[1]]]
    )

    monkeypatch.setattr(batching, "MIN_BUCKET_STEP", 37)
    assert_scores(titles, topics, pairs)


@pytest.mark.parametrize("seed", range(12))
def test_only_the_ancestors_within_reach_are_gathered(seed):
    rng = np.random.default_rng(seed)
    layers = 1 + seed % 4
    own_word = Ragged.from_rows([n + 1] for n in range(150))
    topics = replace(sample_topics(rng, 150), names=own_word, descriptions=own_word)
    targets = np.sort(rng.choice(150, 5, replace=False))
    batch = build_topic_batch(topics, targets, Here.Settings(layers=layers))
    reached = set(targets.tolist())
    for level in reversed(batch.levels):
        assert level.incoming.mask.sum() == sum(1 + len(topics.graph.parents[topic]) for topic in reached)
        reached |= {parent for topic in reached for parent in topics.graph.parents[topic].tolist()}
    assert len(batch.levels) == layers
    assert set(batch.vectors.ids.tolist()) == {0, *(topic + 1 for topic in reached)}


def test_each_array_of_a_batch_takes_few_shapes():
    rng = np.random.default_rng(0)
    titles = sample_texts(rng, 2000, 30)
    topics = sample_topics(rng, 1000)
    shapes = []
    for _ in range(60):
        pairs = Pairs(np.repeat(rng.integers(2000, size=125), 4), rng.integers(1000, size=500), np.zeros(500))
        arrays = flatten_tree(build_pair_batch(titles, topics, pairs, Here.Settings()))
        shapes.append([getattr(array, "ids", array).shape for array in arrays])
    assert max(len(set(column)) for column in zip(*shapes, strict=True)) <= 5
