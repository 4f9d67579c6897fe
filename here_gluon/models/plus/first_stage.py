"""What the reranker requires of a first stage: `FeatureExtractor`, or the exhaustive scorer of release 0.1."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.plus.matrices import SparseMatrix
from here_gluon.ragged import Ragged

type Features = dict[str, np.ndarray]  # By "group.name". The names are stored with the heads.

MIN_NAME_COVERAGE = 0.5  # A question without a known word must contain this share of a topic's name.


class PairFeatures(NamedTuple):
    features: Features  # Each is (pairs,).
    is_scorable: np.ndarray  # (pairs,)  False where the question has nothing to match the topic by.


class ScoredBatch(Protocol):
    def retrieve_candidates(self, mask: np.ndarray, count: int) -> Ragged:
        """Return each question's distinct candidates within `mask`. `count` is the depth of each source."""

    def compute_features(self, pairs: Ragged) -> PairFeatures:
        """Return the features of question i with each topic of pairs[i]. They do not depend on the other pairs."""


class FirstStage(Protocol):
    batch_size: int  # The most questions that `score_questions` should receive.

    def score_questions(self, questions: Questions) -> ScoredBatch:
        """Do the work that does not depend on the candidates."""

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> FirstStage:
        """As `IncrementalRanker.with_topics`."""


def unite_candidates(parts: Sequence[Ragged]) -> Ragged:
    """Return each row's distinct values over all parts."""
    return SparseMatrix.sum_matrices([SparseMatrix.from_ragged(part) for part in parts]).structure


def repeat_candidates(candidates: np.ndarray, question_count: int) -> Ragged:
    """Give every question the same candidates."""
    return Ragged(np.tile(candidates, question_count), np.arange(question_count + 1) * len(candidates))
