"""The sparse operations against dense NumPy."""

import numpy as np
import pytest

from here_gluon.models.plus.matrices import SparseMatrix, compute_segment_max, matmul_transposed
from here_gluon.ragged import Ragged

COLUMN_COUNT = 40


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def sample_matrix(rng, row_count):
    """Return a matrix with empty rows and unsorted columns, and its dense form."""
    rows = Ragged.from_rows(rng.permutation(COLUMN_COUNT)[: rng.choice([0, 1, 9, 30])] for _ in range(row_count))
    matrix = SparseMatrix.from_ragged(rows, rng.normal(size=len(rows.values)))
    return matrix, to_dense(matrix)


def to_dense(matrix, column_count=COLUMN_COUNT):
    return matrix.to_scipy(column_count).toarray()


def test_products_and_sums_match_dense_ones(rng):
    left, dense_left = sample_matrix(rng, COLUMN_COUNT)
    right, dense_right = sample_matrix(rng, COLUMN_COUNT)
    np.testing.assert_allclose(to_dense(left @ right), dense_left @ dense_right, atol=1e-5)
    np.testing.assert_allclose(left.multiply_dense(dense_right), dense_left @ dense_right, atol=1e-5)
    np.testing.assert_allclose(
        matmul_transposed(dense_left[:2], dense_right), dense_left[:2] @ dense_right.T, atol=1e-5
    )
    total = SparseMatrix.sum_matrices([left, right], [2, -1])
    np.testing.assert_allclose(to_dense(total), 2 * dense_left - dense_right, atol=1e-5)
    np.testing.assert_allclose(left.sum_rows(), dense_left.sum(axis=1), atol=1e-5)


def test_pair_products_coverage_and_entries_match_their_definitions(rng):
    left, dense_left = sample_matrix(rng, 12)
    right, dense_right = sample_matrix(rng, COLUMN_COUNT)
    pairs = sample_matrix(rng, 12)[0].structure
    products, coverage = left.multiply_pairs(right, pairs)
    indices = (pairs.row_ids, pairs.values)
    np.testing.assert_allclose(products, (dense_left @ dense_right.T)[indices], atol=1e-5)
    np.testing.assert_allclose(coverage, ((dense_left != 0) @ dense_right.T**2)[indices], atol=1e-4)
    np.testing.assert_array_equal(left.get_entries(pairs), dense_left[indices])


def test_row_and_column_selection_match_dense_indexing(rng):
    matrix, dense = sample_matrix(rng, 12)
    np.testing.assert_array_equal(to_dense(matrix.take_rows(np.array([3, -1, 3]))), [dense[3], 0 * dense[0], dense[3]])
    columns = np.sort(rng.permutation(COLUMN_COUNT)[:15])
    np.testing.assert_array_equal(to_dense(matrix.select_columns(columns), 15), dense[:, columns])
    assert not len(matrix.select_columns(columns[:0]).values)


@pytest.mark.parametrize("count", [1, 7, 99])
def test_the_largest_entries_are_retained_with_ties_to_the_lower_column(rng, count):
    scores = rng.integers(-5, 5, (6, COLUMN_COUNT)).astype(np.float32)
    expected = np.sort(np.argsort(-scores, axis=1, kind="stable")[:, :count])
    np.testing.assert_array_equal(SparseMatrix.from_dense(scores, count).columns.reshape(6, -1), expected)


def test_segment_maxima_are_at_least_zero():
    maxima = compute_segment_max(np.array([1, 3, -2, 5], np.float32), np.array([0, 0, 2, 3, 4, 4]))
    assert maxima.tolist() == [0, 3, 0, 5, 0]
