"""The training questions, searched by their terms. Ridge regression on a question's neighbors scores their topics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from here_gluon.models.plus.inverted_index import InvertedIndex
from here_gluon.models.plus.kernels.search import solve_local_ridge
from here_gluon.models.plus.matrices import SparseMatrix
from here_gluon.models.plus.stored_state import SPARSE_SCHEMA, Schema

INDEXED_TERM_COUNT = 96  # Per document. Retrieved documents are rescored with all their terms.
POSTING_BUDGET = 30_000
NEIGHBOR_TERM_BUDGET = 24_576  # Short documents allow more neighbors.
NEIGHBOR_COUNT_RANGE = (96, 192)
OVERFETCH_FACTOR = 1.5
RIDGE_FACTORS = (0.4, 2.5)  # Of the setting `ridge`. Clean labels favor the first, and noisy labels the second.
SWEEP_COUNT = 3
FEEDBACK_NEIGHBOR_COUNT = 16


class NeighborScores(NamedTuple):
    """Each matrix has a row per question."""

    neighbors: SparseMatrix  # Cosines of training questions.
    weak_ridge: SparseMatrix  # Scores of labelled topics, as are the next three.
    strong_ridge: SparseMatrix
    votes: SparseMatrix
    sharp_votes: SparseMatrix  # Approximates the cosine of the nearest question that has the topic.
    feedback: SparseMatrix  # Pseudo-relevance feedback: the nearest questions' terms.


@dataclass(frozen=True, eq=False)
class NeighborIndex:
    """Training questions and their labels."""

    documents: SparseMatrix  # (questions, buckets)
    labels: SparseMatrix  # (questions, labelled topics)
    index: InvertedIndex

    @classmethod
    def from_documents(cls, documents: SparseMatrix, labels: SparseMatrix) -> NeighborIndex:
        """Index unit vectors."""
        return cls(documents, labels, InvertedIndex.from_documents(documents.prune_rows(INDEXED_TERM_COUNT)))

    def find_neighbors(self, queries: SparseMatrix) -> SparseMatrix:
        """Return (queries, questions): the cosines of the nearest training questions, in descending order."""
        mean_length = (len(self.documents.values) + 1) / (len(self.documents) + 1)
        count = int(np.clip(NEIGHBOR_TERM_BUDGET / mean_length, *NEIGHBOR_COUNT_RANGE))
        mask = np.ones(len(self.documents), bool)
        prepared = self.index.prepare_queries(queries)
        hits = self.index.search_documents(prepared, mask, int(OVERFETCH_FACTOR * count), POSTING_BUDGET)
        neighbors = hits.with_values(queries.multiply_pairs(self.documents, hits.structure)[0]).prune_rows(count)
        return neighbors.sort_rows(2 - neighbors.values)

    def score_topics(self, queries: SparseMatrix, ridge: float) -> NeighborScores:
        """Score the topics of each query's neighbors."""
        neighbors = self.find_neighbors(queries)
        ridges = ridge * np.array(RIDGE_FACTORS, np.float32)
        coefficients = solve_local_ridge(neighbors.arrays, self.documents.arrays, ridges, SWEEP_COUNT)
        weak_ridge, strong_ridge = (neighbors.with_values(alpha) @ self.labels for alpha in coefficients)
        weights = neighbors.with_values(neighbors.values**2)
        sharp_votes = neighbors.with_values(neighbors.values**8) @ self.labels
        return NeighborScores(
            neighbors,
            weak_ridge,
            strong_ridge,
            votes=weights.normalize_rows(1) @ self.labels,
            sharp_votes=sharp_votes.with_values(sharp_votes.values ** (1 / 8)),
            feedback=(weights.prune_rows(FEEDBACK_NEIGHBOR_COUNT) @ self.documents).normalize_rows(),
        )


NEIGHBOR_INDEX_SCHEMA = Schema(
    NeighborIndex,
    (
        ("documents", "documents", SPARSE_SCHEMA),
        ("labels", "labels", SPARSE_SCHEMA),
        (
            "index",
            "index",
            Schema(InvertedIndex, (("terms", "terms", np.int32), ("postings", "postings", SPARSE_SCHEMA))),
        ),
    ),
)
