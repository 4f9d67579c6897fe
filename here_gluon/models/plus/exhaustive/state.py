"""The stored vectorizer and Nyström kernel ridge regression."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from here_gluon.dataset.inputs import Topics
from here_gluon.metrics import select_top_k
from here_gluon.models.plus.matrices import SparseMatrix, matmul_transposed, normalize_rows
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.stored_state import Arrays
from here_gluon.models.plus.vectorizer import split_rows, truncate_strings, truncate_words
from here_gluon.models.plus.word_pooling import WordPooling
from here_gluon.ragged import Ragged
from here_gluon.system.cancellation import raise_if_cancelled
from here_gluon.text.ngrams import NgramVectors, TfIdf
from here_gluon.text.segment import Segmenter

NGRAM_SIZES = (4,)
KERNEL_SHARPNESS = 2.0
PROFILE_SIZE = 32
COVERAGE_POWER = 4
TOPIC_CHUNK_SIZE = 1024
PROFILE_KEYS = ("lenders", "lender_weights", "mentions", "mention_weights", "mention_count")  # `TopicProfiles`' order.
ARRAY_KEYS = {  # Stored key: attribute.
    "reads_bodies": "stored_reads_bodies",
    "ngram_keys": "ngram_keys",
    "ngram_idf": "ngram_idf",
    "landmark_keys": "landmark_keys",
    "landmark_data": "landmark_values",
    "landmark_indices": "landmark_columns",
    "landmark_indptr": "landmark_offsets",
    "landmark_directions": "landmark_embeddings",
    "weights": "coefficients",
    "columns": "coefficient_rows",
    "counts": "question_counts",
    "text_hashes": "text_hashes",
}


class TextVectors(NamedTuple):
    ngrams: NgramVectors
    words: Ragged
    embeddings: np.ndarray


class TopicProfiles(NamedTuple):
    """What the regression infers from a topic's text alone. Each array has a row per topic."""

    neighbor_topics: np.ndarray  # The other coefficient rows that it predicts best for the topic's text.
    neighbor_weights: np.ndarray
    mentioning_landmarks: np.ndarray  # The landmarks that contain most of the topic's name.
    mention_weights: np.ndarray
    mention_count: np.ndarray


def merge_fields(first: TextVectors, second: TextVectors) -> TextVectors:
    """Combine a title and a body, or a name and a description, with equal weights."""
    if not len(second.ngrams.keys):
        return first
    keys = np.union1d(first.ngrams.keys, second.ngrams.keys)
    total = first.ngrams.align_columns(keys) + second.ngrams.align_columns(keys)
    weights = SparseMatrix(total.indptr, total.indices, total.data).normalize_rows().to_scipy(len(keys))
    return TextVectors(NgramVectors(keys, weights), first.words, normalize_rows(first.embeddings + second.embeddings))


def _select_best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = select_top_k(np.where(scores > 0, scores, -np.inf), PROFILE_SIZE)
    return np.maximum(columns, 0), np.take_along_axis(scores, columns, axis=1) * (columns >= 0)


def _hash_topic_texts(topics: Topics) -> np.ndarray:
    texts = (f"{topic.name}\0{topic.description}".encode("utf-8", "replace") for topic in topics.graph.topics)
    return np.array([zlib.crc32(text) for text in texts], np.int64)


@dataclass(frozen=True, eq=False)
class ExhaustiveState:
    """All that an `ExhaustiveScorer` needs besides the topics."""

    settings: PlusSettings
    pooling: WordPooling
    profiles: TopicProfiles
    stored_reads_bodies: np.ndarray
    ngram_keys: np.ndarray
    ngram_idf: np.ndarray
    landmark_keys: np.ndarray  # The n-grams of the inverted index that the next three arrays hold.
    landmark_values: np.ndarray
    landmark_columns: np.ndarray
    landmark_offsets: np.ndarray
    landmark_embeddings: np.ndarray
    coefficients: np.ndarray  # (topics that have a training question, landmarks)
    coefficient_rows: np.ndarray  # By topic at training time, as are the next two; -1 without a training question.
    question_counts: np.ndarray
    text_hashes: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: PlusSettings, vectors: np.ndarray) -> ExhaustiveState:
        """The inverse of `to_arrays`."""
        profiles = TopicProfiles(*(arrays[key] for key in PROFILE_KEYS))
        attributes = {attribute: arrays[key] for key, attribute in ARRAY_KEYS.items()}
        return cls(settings, WordPooling.from_arrays(vectors, arrays), profiles, **attributes)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays by stored key."""
        arrays = {key: getattr(self, attribute) for key, attribute in ARRAY_KEYS.items()}
        return arrays | self.pooling.to_arrays() | dict(zip(PROFILE_KEYS, self.profiles, strict=True))

    @property
    def reads_bodies(self) -> bool:
        """False if training had no bodies."""
        return bool(self.stored_reads_bodies)

    @cached_property
    def _landmark_index(self) -> sparse.csr_matrix:
        arrays = (self.landmark_values, self.landmark_columns, self.landmark_offsets)
        return sparse.csr_matrix(arrays, (len(self.landmark_keys), len(self.landmark_embeddings)))

    def vectorize_texts(self, strings: list[str], words: Ragged, word_limit: int, segmenter: Segmenter) -> TextVectors:
        """Vectorize the first `word_limit` words of each text."""
        words = truncate_words(words, word_limit)
        ngrams = TfIdf(self.ngram_keys, self.ngram_idf, NGRAM_SIZES).compute_vectors(
            truncate_strings(strings, word_limit), segmenter
        )
        return TextVectors(ngrams, words, self.pooling.embed_texts(words))

    def vectorize_topics(self, topics: Topics, indices: np.ndarray) -> tuple[TextVectors, TextVectors]:
        """Return the names, and the names merged with the descriptions."""
        records = [topics.graph.topics[index] for index in indices]
        limit = self.settings.text_words
        names = self.vectorize_texts(
            [topic.name for topic in records], topics.names.take(indices), limit, topics.segmenter
        )
        descriptions = [topic.description or topic.name for topic in records]
        return names, merge_fields(
            names, self.vectorize_texts(descriptions, topics.descriptions.take(indices), limit, topics.segmenter)
        )

    def compute_kernel(self, texts: TextVectors) -> np.ndarray:
        """Return (texts, landmarks): the mean of the n-gram cosine and a Gaussian kernel of the embeddings."""
        gaussian = np.exp(KERNEL_SHARPNESS * (matmul_transposed(texts.embeddings, self.landmark_embeddings) - 1))
        return (gaussian + (texts.ngrams.align_columns(self.landmark_keys) @ self._landmark_index).toarray()) / 2

    def get_coefficient_rows(self, topics: Topics) -> np.ndarray:
        """Return each topic's row of `coefficients`, or -1."""
        return np.append(self.coefficient_rows, -1)[topics.trained_rows]

    def _compute_profiles(self, topics: Topics, indices: np.ndarray) -> TopicProfiles:
        names, merged = self.vectorize_topics(topics, indices)
        kernel = self.compute_kernel(merged)
        scores = matmul_transposed(kernel, self.coefficients)
        own_rows = self.get_coefficient_rows(topics)[indices]
        scores[np.flatnonzero(own_rows >= 0), own_rows[own_rows >= 0]] = 0
        neighbor_topics, neighbor_weights = _select_best(scores)
        shares = names.ngrams.align_columns(self.landmark_keys).power(2)
        coverage = (shares @ self._landmark_index.sign()).toarray() ** COVERAGE_POWER
        landmarks, weights = _select_best(coverage * kernel)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        return TopicProfiles(
            neighbor_topics, normalize_rows(neighbor_weights), landmarks, weights, coverage.sum(axis=1)
        )

    def get_profiles(self, topics: Topics) -> TopicProfiles:
        """Return the stored profiles, with those of added and edited topics computed."""
        profiles = TopicProfiles(*(array[topics.trained_rows] for array in self.profiles))
        changed = np.flatnonzero(np.append(self.text_hashes, -1)[topics.trained_rows] != _hash_topic_texts(topics))
        for indices in split_rows(changed, TOPIC_CHUNK_SIZE) if len(changed) else []:
            raise_if_cancelled()
            for array, rows in zip(profiles, self._compute_profiles(topics, indices), strict=True):
                array[indices] = rows
        return profiles
