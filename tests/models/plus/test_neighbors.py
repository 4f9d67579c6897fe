"""Search and local ridge regression against their definitions."""

import numpy as np
import pytest

from here_gluon.models.plus.inverted_index import InvertedIndex
from here_gluon.models.plus.kernels.search import solve_local_ridge
from here_gluon.models.plus.matrices import SparseMatrix
from here_gluon.models.plus.neighbors import NeighborIndex


def sample_documents(rng, count):
    documents = SparseMatrix.from_dense(rng.random((count, 50)) ** 4, 6).normalize_rows()
    return documents, documents.to_scipy(50).toarray()


@pytest.mark.parametrize("seed", range(3))
def test_a_search_within_its_budget_is_exact_and_respects_the_mask(seed):
    rng = np.random.default_rng(seed)
    documents, dense_documents = sample_documents(rng, 200)
    queries, dense_queries = sample_documents(rng, 8)
    mask = rng.random(200) < 0.5
    index = InvertedIndex.from_documents(documents)
    hits = index.search_documents(index.prepare_queries(queries), mask, 5, budget=10_000)
    expected = SparseMatrix.from_dense(dense_queries @ dense_documents.T * mask, 5)
    np.testing.assert_allclose(hits.to_scipy(200).toarray(), expected.to_scipy(200).toarray(), atol=1e-6)


def test_a_small_budget_goes_to_the_rarest_term():
    documents = SparseMatrix(np.arange(5), np.array([7, 7, 7, 9]), np.ones(4))
    index = InvertedIndex.from_documents(documents)
    queries = index.prepare_queries(SparseMatrix(np.array([0, 2]), np.array([7, 9]), np.ones(2)))
    assert index.search_documents(queries, np.ones(4, bool), 4, budget=2).columns.tolist() == [3]


@pytest.mark.parametrize("seed", range(3))
def test_local_ridge_converges_to_the_closed_form(seed):
    rng = np.random.default_rng(seed)
    documents, dense_documents = sample_documents(rng, 60)
    queries, dense_queries = sample_documents(rng, 4)
    neighbors = NeighborIndex.from_documents(documents, documents).find_neighbors(queries)
    ridges = np.array([0.4, 2.5], np.float32)
    for ridge, alpha in zip(ridges, solve_local_ridge(neighbors.arrays, documents.arrays, ridges, 200), strict=True):
        for row, query in enumerate(dense_queries):
            X = dense_documents[neighbors.structure[row]]
            expected = np.linalg.solve(X @ X.T + ridge * np.eye(len(X)), X @ query)
            np.testing.assert_allclose(alpha[neighbors.row_ids == row], expected, atol=1e-4)
