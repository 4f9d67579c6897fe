"""Joins retrieval and the feature groups into a first stage."""

from __future__ import annotations

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.plus.features.context import PairContext
from here_gluon.models.plus.features.hierarchy import compute_hierarchy_features
from here_gluon.models.plus.features.supervised import compute_supervised_features
from here_gluon.models.plus.features.text import (
    compute_alignment_features,
    compute_embedding_features,
    compute_lexical_features,
)
from here_gluon.models.plus.first_stage import MIN_NAME_COVERAGE, PairFeatures
from here_gluon.models.plus.retrieval import RetrievalBatch, Retriever
from here_gluon.models.plus.vectorizer import ENCODER_SPACE
from here_gluon.ragged import Ragged

MIN_NEIGHBOR_COSINE = 0.5  # A question without a known word is also scored if it resembles a training question.


class FeatureBatch(RetrievalBatch):
    """See `ScoredBatch`."""

    def compute_features(self, pairs: Ragged) -> PairFeatures:
        """Return the features of question i with each topic of pairs[i]."""
        context = PairContext(self, pairs)
        features = (
            compute_lexical_features(context)
            | compute_alignment_features(context)
            | compute_embedding_features(context)
            | compute_hierarchy_features(context)
            | compute_supervised_features(context)
        )
        has_known_word = self.questions.title_words.lengths + self.questions.body_words.lengths > 0
        is_scorable = (
            has_known_word[context.question_ids]
            | (ENCODER_SPACE in self.questions.embeddings)
            | (np.maximum(features["spelling.cover"], features["body.cover"]) >= MIN_NAME_COVERAGE)
            | (features["rivals.nearest"] >= MIN_NEIGHBOR_COSINE)
        )
        return PairFeatures(features, is_scorable)


class FeatureExtractor(Retriever):
    """See `FirstStage`."""

    batch_size = 256

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> FeatureExtractor:
        """Vectorize only the changed topics."""
        return FeatureExtractor(self.vectorizer, self.scorers, topics, self.index.with_topics(topics, changed_indices))

    def score_questions(self, questions: Questions) -> FeatureBatch:
        """Run every scorer on a batch."""
        return FeatureBatch(self, self.vectorizer.vectorize_questions(questions, self.topics.segmenter))
