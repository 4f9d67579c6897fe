"""Checks that a model ranks with the function that it trains."""

import numpy as np

from here_gluon.dataset.dataset import Dataset
from here_gluon.errors import UserError
from here_gluon.models.base import Model
from here_gluon.models.sampling import Pairs

QUESTION_COUNT = 4
TOPIC_COUNT = 6
TOLERANCE = 1e-3  # Relative to the largest score, or absolute below 1. Reordered float32 sums differ by about 1e-6.


def _select_evenly(indices: np.ndarray, count: int) -> np.ndarray:
    return indices[np.unique(np.linspace(0, len(indices) - 1, min(count, len(indices))).astype(np.int64))]


def validate_ranker(model: Model, data: Dataset) -> None:
    """Raise a UserError if the ranker and the training graph score a few training pairs differently."""
    rows = _select_evenly(data.train_rows[data.questions.titles.lengths[data.train_rows] > 0], QUESTION_COUNT)
    topics = _select_evenly(data.seen, TOPIC_COUNT)
    pairs = Pairs(
        np.repeat(rows, len(topics)), np.tile(topics, len(rows)), np.zeros(rows.size * topics.size, "float32")
    )
    if not len(pairs.topics) or (expected := model.compute_training_scores(data, pairs)) is None:
        return
    actual = np.ravel(model.ranker(data.topics).scores(data.questions.take(rows), topics))
    errors = np.abs(actual - expected)
    if not errors.max() <= TOLERANCE * max(np.abs(expected).max(), 1):
        index = int(np.argmax(errors))
        raise UserError(
            f"The ranker of {type(model).__name__} disagrees with its training graph: for training question "
            f"{data.get_question_ids(pairs.questions[index : index + 1])[0]!r} and topic "
            f"{data.topics.graph.topics[pairs.topics[index]].id!r}, `ranker(topics).scores` gives {actual[index]:.6g} "
            f"and training gives {expected[index]:.6g}. Make both compute the same score."
        )
