"""Computes the stored heads' features for all (topic, question) pairs at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics, unpack_strings
from here_gluon.models.plus.exhaustive.state import ExhaustiveState, TextVectors, merge_fields
from here_gluon.models.plus.features.text import FULL_COVERAGE
from here_gluon.models.plus.first_stage import MIN_NAME_COVERAGE, Features, PairFeatures, repeat_candidates
from here_gluon.models.plus.matrices import SparseMatrix, compute_segment_max, matmul_transposed
from here_gluon.ragged import Ragged

MAX_PAIRS_PER_BATCH = 400_000


def _compute_max_excluding_self(scores: np.ndarray) -> np.ndarray:
    """Return (topics, questions): the highest score of any other topic, or zero."""
    padded = np.vstack([scores, np.zeros((2, scores.shape[1]), np.float32)])
    second, first = np.partition(padded, -2, axis=0)[-2:]
    return np.where(scores == first, second, first)


def _to_sparse(columns: np.ndarray, values: np.ndarray) -> SparseMatrix:
    return SparseMatrix(np.arange(len(columns) + 1) * columns.shape[1], columns.ravel(), values.ravel())


@dataclass(frozen=True, eq=False)
class ExhaustiveBatch:
    """See `ScoredBatch`."""

    features: Features  # Each broadcasts to (topics, questions).
    is_scorable: np.ndarray  # (questions,)
    topic_count: int

    def retrieve_candidates(self, mask: np.ndarray, count: int) -> Ragged:
        """Return all of `mask`."""
        return repeat_candidates(np.flatnonzero(mask), len(self.is_scorable))

    def compute_features(self, pairs: Ragged) -> PairFeatures:
        """Gather the pairs' features."""
        shape = (self.topic_count, len(self.is_scorable))
        question_ids = pairs.row_ids
        features = {name: np.broadcast_to(x, shape)[pairs.values, question_ids] for name, x in self.features.items()}
        return PairFeatures(features, self.is_scorable[question_ids])


class ExhaustiveScorer:
    """See `FirstStage`."""

    def __init__(self, state: ExhaustiveState, topics: Topics) -> None:
        self.state = state
        self.segmenter = topics.segmenter
        self.batch_size = max(MAX_PAIRS_PER_BATCH // len(topics), 1)
        self.names, self.descriptions = state.vectorize_topics(topics, np.arange(len(topics)))
        self.name_index = self.names.ngrams.weights.T.tocsr()
        self.coverage_index = self.name_index.power(2)
        self.description_index = self.descriptions.ngrams.weights.T.tocsr()
        self.is_described = np.array([[bool(topic.description)] for topic in topics.graph.topics])
        self.name_words, self.name_word_vectors = state.pooling.weigh_words(self.names.words)
        self.coefficient_rows = state.get_coefficient_rows(topics)
        profiles = state.get_profiles(topics)
        self.neighbor_topics = _to_sparse(profiles.neighbor_topics, profiles.neighbor_weights)
        self.mentions = _to_sparse(profiles.mentioning_landmarks, profiles.mention_weights)
        self.parents = SparseMatrix.from_ragged(topics.graph.parents).normalize_rows(1)
        self.children = SparseMatrix.from_ragged(topics.graph.children)
        question_counts = np.append(state.question_counts, 0)[topics.trained_rows]
        name_idf = SparseMatrix.from_ragged(self.names.words, state.pooling.idf[self.names.words.values]).sum_rows()
        topic_features = {
            "spelling.name_size": np.log1p(self.names.ngrams.weights.getnnz(axis=1)),
            "meaning.name_rarity": np.log1p(name_idf),
            "memory.questions": np.log1p(question_counts),
            "relatives.leaf": self.children.lengths == 0,
            "relatives.children": np.log1p(self.children.lengths),
            "relatives.parents_questions": np.log1p(self.parents.multiply_dense(question_counts[:, None])[:, 0]),
            "mentions.count": np.log1p(profiles.mention_count),
        }
        self.topic_features = {name: values[:, None] for name, values in topic_features.items()}

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> ExhaustiveScorer:
        """Bind the state again."""
        return ExhaustiveScorer(self.state, topics)

    def _compute_field_features(self, group: str, field: TextVectors) -> Features:
        ngrams = field.ngrams.align_columns(self.names.ngrams.keys)
        return {
            f"{group}.name": (ngrams @ self.name_index).toarray().T,
            f"{group}.cover": (ngrams.sign() @ self.coverage_index).toarray().T,
        }

    def _compute_title_features(self, title: TextVectors) -> Features:
        word_vectors = self.state.pooling.get_unit_vectors(title.words.values)
        nearest = compute_segment_max(matmul_transposed(word_vectors, self.name_word_vectors), title.words.offsets).T
        name_cosines = matmul_transposed(self.names.embeddings, title.embeddings)
        description_cosines = matmul_transposed(self.descriptions.embeddings, title.embeddings)
        description_ngrams = title.ngrams.align_columns(self.descriptions.ngrams.keys)
        features = self._compute_field_features("spelling", title)
        return features | {
            "spelling.whole_name": features["spelling.cover"] > FULL_COVERAGE,
            "spelling.description": (description_ngrams @ self.description_index).toarray().T,
            "spelling.same_words": self.name_words.multiply_dense(nearest > FULL_COVERAGE),
            "meaning.name": name_cosines,
            "meaning.description": np.where(self.is_described, description_cosines, name_cosines),
            "meaning.nearest_words": self.name_words.multiply_dense(nearest),
            "meaning.very_near_words": self.name_words.multiply_dense(nearest**3),
            "meaning.title_size": np.log1p(title.words.lengths)[None],
        }

    def _compute_regression_features(self, questions: TextVectors) -> Features:
        kernel = self.state.compute_kernel(questions)
        predictions = matmul_transposed(self.state.coefficients, kernel)
        scores = predictions[self.coefficient_rows] * (self.coefficient_rows >= 0)[:, None]
        child_scores = self.children.multiply_dense(scores)
        has_parents = (self.parents.lengths > 0)[:, None]
        return {
            "memory.score": scores,
            "relatives.parents": self.parents.multiply_dense(scores),
            "relatives.below": child_scores,
            "relatives.siblings": self.parents.multiply_dense(child_scores) - scores * has_parents,
            "transfer.lenders": self.neighbor_topics.multiply_dense(predictions),
            "mentions.likeness": self.mentions.multiply_dense(kernel.T),
        }

    def score_questions(self, questions: Questions) -> ExhaustiveBatch:
        """Compute every feature of every pair."""
        state = self.state
        limit = state.settings.text_words
        title = state.vectorize_texts(unpack_strings(questions.title_text), questions.titles, limit, self.segmenter)
        body = state.vectorize_texts(
            unpack_strings(questions.body_text), questions.bodies, limit * state.reads_bodies, self.segmenter
        )
        features = {
            **self.topic_features,
            **self._compute_title_features(title),
            **self._compute_field_features("body", body),
            "body.meaning": matmul_transposed(self.names.embeddings, body.embeddings),
            "body.size": np.log1p(body.words.lengths)[None],
            **self._compute_regression_features(merge_fields(title, body)),
        }
        for name in ("spelling.name", "meaning.name"):
            features[f"relatives.parents_{name}"] = self.parents.multiply_dense(features[name])
        for name in ("spelling.name", "meaning.name", "memory.score"):
            features[f"rivals.{name}"] = _compute_max_excluding_self(features[name])
        has_known_word = title.words.lengths + body.words.lengths > 0
        is_scorable = has_known_word | (features["spelling.cover"].max(axis=0) >= MIN_NAME_COVERAGE)
        return ExhaustiveBatch(features, is_scorable, len(self.parents))
