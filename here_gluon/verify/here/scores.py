"""The float64 reference with a given model's weights, and whether the model computes the same scores."""

from typing import Any

import numpy as np

from here_gluon.dataset.inputs import Topics
from here_gluon.models.here.model import Here
from here_gluon.models.here.ranking import HereRanker
from here_gluon.models.here.symbols import key_by_symbol
from here_gluon.ragged import Ragged
from here_gluon.verify.harness import Values, compute_max_error, get_float64_weights
from here_gluon.verify.here.reference import ReferenceModel

SAMPLED_TOPIC_COUNT = 8


def create_reference(
    model: Here, names: Any, descriptions: Any, parents: Any, weights: Values | None = None
) -> ReferenceModel:
    """Return the reference for these topics, with `weights` by attribute path, by default the model's."""
    p = {"embedding": model.words.initial} | key_by_symbol(weights or get_float64_weights(model))
    return ReferenceModel(p, model.settings.model_dump(), names, descriptions, parents)


def sample_topic_indices(topics: Topics) -> np.ndarray:
    """Return evenly spaced topics, the one with the most parents and the one with the longest description."""
    extremes = [topics.graph.parents.lengths.argmax(), topics.descriptions.lengths.argmax()]
    return np.union1d(np.linspace(0, len(topics) - 1, SAMPLED_TOPIC_COUNT).astype(int), extremes)


def compute_reference_error(ranker: HereRanker, topics: Topics) -> float:
    """Return the largest error of s on a few pairs. It is infinite if the parameters do not fit the equations."""
    model = ranker.model
    rng = np.random.default_rng(0)
    titles = [rng.integers(1, len(model.words.initial), length).tolist() for length in (2, 9)]
    topic_indices = sample_topic_indices(topics)
    question_indices = np.repeat(np.arange(len(titles)), len(topic_indices))
    actual, _ = ranker.score_pairs(Ragged.from_rows(titles), question_indices, np.tile(topic_indices, len(titles)))
    names, descriptions, parents = (
        [row.tolist() for row in ragged] for ragged in (topics.names, topics.descriptions, topics.graph.parents)
    )
    reference = create_reference(model, names, descriptions, parents)
    try:
        expected = [reference.compute_scores(title, topic_indices) for title in titles]
    except (KeyError, ValueError):  # A parameter is missing, or has another shape.
        return np.inf
    return compute_max_error(actual, np.ravel(expected))
