"""The first-stage scorers that are fitted to labels. Training fits them once per fold, and then to all questions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from here_gluon.models.plus.dual_encoder import DUAL_ENCODER_SCHEMA, DualEncoder, fit_dual_encoder
from here_gluon.models.plus.matrices import SparseMatrix, round_to_half
from here_gluon.models.plus.neighbors import NEIGHBOR_INDEX_SCHEMA, NeighborIndex
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.stored_state import SPARSE_SCHEMA, Schema
from here_gluon.models.plus.terms import TermVectors
from here_gluon.models.plus.vectorizer import split_rows
from here_gluon.ragged import Ragged

CENTROID_TERM_COUNT = 96
MAX_CENTROID_QUESTIONS = 256
COOCCURRENCE_COUNT = 32  # Per topic.
TOPIC_CHUNK_SIZE = 1024


class LabelledQuestions(NamedTuple):
    """Vectorized training questions."""

    documents: SparseMatrix
    embeddings: np.ndarray  # (questions, dimensions): all embedding spaces, side by side.
    labels: Ragged  # Indices of topics at training time.


@dataclass(frozen=True, eq=False)
class SupervisedScorers:
    """A topic is labelled if it has a training question. Arrays by topic cover only those."""

    topics: np.ndarray  # Their ascending indices at training time.
    question_counts: np.ndarray
    neighbors: NeighborIndex
    dual_encoder: DualEncoder
    term_centroids: SparseMatrix  # (topics, buckets)
    embedding_centroids: np.ndarray  # (topics, dimensions): means, not normalized.
    cooccurrence: SparseMatrix  # (topics, topics): P(column | row), smoothed.
    name_coverage: np.ndarray  # The mean share of the topic's name that its questions contain.
    mention_counts: np.ndarray  # The topic's questions that contain the rarest word term of its name.
    landmark_rows: np.ndarray  # The questions that are also searched by embedding.
    landmark_embeddings: np.ndarray


SUPERVISED_SCHEMA = Schema(
    SupervisedScorers,
    (
        ("topics", "topics", np.int32),
        ("question_counts", "question_counts", np.int32),
        ("neighbors", "neighbors", NEIGHBOR_INDEX_SCHEMA),
        ("dual_encoder", "dual_encoder", DUAL_ENCODER_SCHEMA),
        ("term_centroids", "term_centroids", SPARSE_SCHEMA),
        ("embedding_centroids", "embedding_centroids", np.float16),
        ("cooccurrence", "cooccurrence", SPARSE_SCHEMA),
        ("name_coverage", "name_coverage", np.float32),
        ("mention_counts", "mention_counts", np.float32),
        ("landmark_rows", "landmark_rows", np.int32),
        ("landmark_embeddings", "landmark_embeddings", np.float16),
    ),
)


def select_landmarks(labels: Ragged, max_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return ascending rows of `labels`: each topic's first question, then each topic's second, and so on."""
    permutation = rng.permutation(len(labels))
    shuffled = labels.take(permutation)
    by_topic = np.argsort(shuffled.values, kind="stable")
    ranks = np.empty(len(by_topic), np.int64)
    ranks[by_topic] = Ragged.from_lengths(by_topic, np.bincount(shuffled.values)).positions
    min_ranks = np.full(len(labels), len(labels))
    np.minimum.at(min_ranks, shuffled.row_ids, ranks)
    return np.sort(permutation[np.argsort(min_ranks, kind="stable")[:max_count]])


def _compute_term_centroids(members: SparseMatrix, documents: SparseMatrix) -> SparseMatrix:
    members = SparseMatrix.from_ragged(members.structure.truncate(MAX_CENTROID_QUESTIONS))
    centroids = SparseMatrix.stack_rows(
        [
            (members.take_rows(rows) @ documents).normalize_rows().prune_rows(CENTROID_TERM_COUNT)
            for rows in split_rows(np.arange(len(members)), TOPIC_CHUNK_SIZE)
        ]
    )
    return centroids.with_values(round_to_half(centroids.values))


def _compute_cooccurrence(members: SparseMatrix, labels: SparseMatrix) -> SparseMatrix:
    counts = members @ labels
    counts = counts.filter_entries(counts.columns != counts.row_ids).prune_rows(COOCCURRENCE_COUNT)
    return counts.with_values(round_to_half(counts.values / (members.lengths[counts.row_ids] + 1)))


def fit_scorers(
    questions: LabelledQuestions, rows: np.ndarray, names: TermVectors, settings: PlusSettings, rng: np.random.Generator
) -> SupervisedScorers:
    """Fit to these rows of `questions`. `names` has a row per topic."""
    documents = questions.documents if len(rows) == len(questions.labels) else questions.documents.take_rows(rows)
    gold = questions.labels.take(rows)
    topics, columns = np.unique(gold.values, return_inverse=True)
    labels = SparseMatrix.from_ragged(Ragged(columns, gold.offsets))
    members = labels.transpose(len(topics))
    name_ngrams = names.ngrams.take_rows(topics)
    name_words = names.words.take_rows(topics)
    name_terms = SparseMatrix.sum_matrices([name_ngrams, name_words]).normalize_rows()

    def sum_coverage(topic_terms: SparseMatrix) -> np.ndarray:
        return np.bincount(columns, documents.multiply_pairs(topic_terms, labels.structure)[1], len(topics))

    mean_weights = SparseMatrix(members.offsets, rows[members.columns], members.values).normalize_rows(1)
    landmark_rows = select_landmarks(gold, settings.landmarks, rng)
    return SupervisedScorers(
        topics=topics,
        question_counts=members.lengths,
        neighbors=NeighborIndex.from_documents(documents, labels),
        dual_encoder=fit_dual_encoder(documents, labels, name_terms, rng),
        term_centroids=_compute_term_centroids(members, documents),
        embedding_centroids=round_to_half(mean_weights.multiply_dense(questions.embeddings)),
        cooccurrence=_compute_cooccurrence(members, labels),
        name_coverage=(sum_coverage(name_terms) / members.lengths).astype(np.float32),
        mention_counts=sum_coverage(name_words.prune_rows(1).normalize_rows()).astype(np.float32),
        landmark_rows=landmark_rows,
        landmark_embeddings=round_to_half(questions.embeddings[rows[landmark_rows]]),
    )
