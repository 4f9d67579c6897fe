"""What the feature groups of one set of pairs share."""

from __future__ import annotations

import numpy as np

from here_gluon.models.plus.matrices import SparseMatrix, compute_segment_max, multiply_dense_pairs
from here_gluon.models.plus.retrieval import RetrievalBatch
from here_gluon.models.plus.terms import TermVectors
from here_gluon.ragged import Ragged


def compress_scores(scores: np.ndarray) -> np.ndarray:
    """A signed logarithm: scores are mostly small, and their ratios matter."""
    return np.arcsinh(scores * np.float32(50))


class PairContext:
    """Question i of `batch` with each topic of pairs[i]. Vectors are gathered once per distinct topic."""

    def __init__(self, batch: RetrievalBatch, pairs: Ragged) -> None:
        self.batch = batch
        self.retriever = batch.retriever
        self.pairs = pairs
        self.question_ids = pairs.row_ids
        self.parents = self.retriever.parents.take_rows(pairs.values).normalize_rows(1)  # (pairs, topics)
        self.topics = np.unique(np.concatenate([pairs.values, batch.predicted.columns, self.parents.columns]))
        self.vectors = self.retriever.index.take_vectors(self.topics)
        # The pairs again, with each topic as its index in `topics` and `vectors`.
        self.local_pairs = Ragged(np.searchsorted(self.topics, pairs.values), pairs.offsets)
        self.local_ids = self.local_pairs.values
        self.pair_names = self.vectors.name_rows.take(self.local_ids)
        self.preferred_names = TermVectors(
            *(matrix.take_rows(self.vectors.name_rows.offsets[:-1]) for matrix in self.vectors.names)
        )

    def match_names(self, queries: SparseMatrix, names: SparseMatrix) -> np.ndarray:
        """Return (2, pairs): the cosine and the coverage, each the best over the topic's name and synonyms."""
        name_pairs = Ragged(self.pair_names.values, self.pair_names.offsets[self.pairs.offsets])
        matches = queries.multiply_pairs(names, name_pairs)
        if len(name_pairs.values) == len(self.local_ids):
            return matches
        return compute_segment_max(matches.T, self.pair_names.offsets).T

    def multiply_embeddings(self, questions: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Return (pairs,) inner products. `topics` has a row for each of `self.topics`."""
        return multiply_dense_pairs(questions, topics, self.question_ids, self.local_ids)

    def compute_rival_scores(self, scores: SparseMatrix) -> np.ndarray:
        """Return the best score of any other topic, or zero."""
        best = scores.prune_rows(1)
        best_topics = np.full(len(scores), -1)
        best_topics[best.row_ids] = best.columns
        others = scores.filter_entries(scores.columns != best_topics[scores.row_ids])
        first, second = (compute_segment_max(part.values, part.offsets)[self.question_ids] for part in (best, others))
        return np.where(self.pairs.values == best_topics[self.question_ids], second, first)
