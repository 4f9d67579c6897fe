"""Approximate maximum inner product search over sparse vectors, at a bounded cost per query."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from here_gluon.models.plus.kernels.search import renumber_columns, search_postings
from here_gluon.models.plus.matrices import SparseMatrix, as_kernel_array


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    """The documents that contain each term."""

    terms: np.ndarray  # Ascending.
    postings: SparseMatrix  # (terms, documents)

    @classmethod
    def from_documents(cls, documents: SparseMatrix) -> InvertedIndex:
        """Index the rows of a (documents, terms) matrix."""
        terms, columns = renumber_columns(documents.columns)
        order = np.argsort(terms)
        ranks = np.empty(len(terms), np.int32)
        ranks[order] = np.arange(len(terms))
        return cls(
            terms[order], SparseMatrix(documents.offsets, ranks[columns], documents.values).transpose(len(terms))
        )

    def prepare_queries(self, queries: SparseMatrix) -> SparseMatrix:
        """Map the queries to this index's terms, ordered by postings per squared weight so that a budget goes far."""
        queries = queries.select_columns(self.terms)
        return queries.sort_rows(self.postings.lengths[queries.columns] / (queries.values**2 + 1e-12))

    def search_documents(
        self, prepared_queries: SparseMatrix, mask: np.ndarray, count: int, budget: int
    ) -> SparseMatrix:
        """Return (queries, documents): the `count` best within `mask`, from at most about `budget` postings each."""
        if not len(prepared_queries.values):
            return prepared_queries
        mask = as_kernel_array(mask, bool)
        return SparseMatrix(*search_postings(prepared_queries.arrays, self.postings.arrays, mask, count, budget))
