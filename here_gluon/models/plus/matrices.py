"""Sparse and dense float32 matrix operations whose cost does not depend on the number of columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from here_gluon.models.nn.layers import apply_linear
from here_gluon.models.plus.kernels import products
from here_gluon.models.plus.kernels.primitives import CsrArrays
from here_gluon.ragged import Ragged
from here_gluon.runtime import nd

SMALL_ROW_COUNT = 32
MIN_NORM = np.float32(1e-12)


def as_kernel_array(array: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Return a writable, contiguous array: numba compiles a kernel again for each other kind."""
    return array if array.dtype == dtype and array.flags.carray else np.array(array, dtype, order="C")


def matmul_transposed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return left rightᵀ. MXNet is twice as fast as NumPy's BLAS, whose threads would also compete with its own."""
    if not left.size or not right.size:
        return np.zeros((len(left), len(right)), np.float32)
    if len(left) == 1:  # An MXNet call costs more than one row's products.
        return multiply_dense_pairs(left, right, np.zeros(len(right), np.int32), np.arange(len(right)))[None]
    if len(left) <= SMALL_ROW_COUNT < len(right):
        # FullyConnected repacks its second operand, which a few rows do not amortize.
        return matmul_transposed(right, left).T.copy()
    # from_numpy makes its argument read-only, so it receives a view.
    left_tensor, right_tensor = (nd.from_numpy(as_kernel_array(operand).view()) for operand in (left, right))
    return apply_linear(nd, left_tensor, right_tensor, len(right)).asnumpy()


def multiply_dense_pairs(
    left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    """Return (pairs,): the inner product of left[left_rows[i]] and right[right_rows[i]]."""
    rows = (as_kernel_array(indices, np.int32) for indices in (left_rows, right_rows))
    return products.multiply_dense_pairs(as_kernel_array(left), as_kernel_array(right), *rows)


def normalize_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each nonzero row to unit length."""
    return matrix / np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None], MIN_NORM)


def round_to_half(array: np.ndarray) -> np.ndarray:
    """Round to the precision at which large arrays are stored, so that saving a model changes no score."""
    return array.astype(np.float16).astype(np.float32)


def compute_segment_max(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the maximum of zero and each segment values[offsets[i]:offsets[i + 1]], along the first axis."""
    maxima = np.zeros((len(offsets) - 1, *values.shape[1:]), np.float32)
    nonempty = np.flatnonzero(np.diff(offsets))
    if len(nonempty):
        maxima[nonempty] = np.maximum(np.maximum.reduceat(values, offsets[nonempty]), 0)
    return maxima


class SparseMatrix:
    """Compressed sparse rows with unsorted columns. Row i is at offsets[i]:offsets[i + 1]."""

    def __init__(self, offsets: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        self.offsets = as_kernel_array(offsets, np.int64)
        self.columns = as_kernel_array(columns, np.int32)
        self.values = as_kernel_array(values)

    @classmethod
    def from_ragged(cls, rows: Ragged, values: np.ndarray | None = None) -> SparseMatrix:
        """Row i has `values`, by default ones, at the columns rows[i]."""
        return cls(rows.offsets, rows.values, np.ones(len(rows.values), np.float32) if values is None else values)

    @classmethod
    def from_dense(cls, scores: np.ndarray, count: int) -> SparseMatrix:
        """Retain the `count` largest entries of each row."""
        offsets = np.arange(len(scores) + 1)
        values = as_kernel_array(scores).ravel()
        selected = products.select_row_maxima(offsets * scores.shape[1], values, count)
        return cls(offsets * min(count, scores.shape[1]), selected % max(scores.shape[1], 1), values[selected])

    @classmethod
    def stack_rows(cls, parts: Sequence[SparseMatrix]) -> SparseMatrix:
        """Concatenate vertically."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
        return cls(offsets, np.concatenate([x.columns for x in parts]), np.concatenate([x.values for x in parts]))

    @classmethod
    def sum_matrices(cls, parts: Sequence[SparseMatrix], weights: Sequence[float] | None = None) -> SparseMatrix:
        """Return the weighted sum of matrices with equal row counts, without repeated columns."""
        row_count = len(parts[0])
        rows = np.arange(row_count)[:, None] + row_count * np.arange(len(parts))
        factors = np.ones(rows.shape, np.float32)
        factors[:] = weights or 1
        return cls(np.arange(row_count + 1) * len(parts), rows.ravel(), factors.ravel()) @ cls.stack_rows(parts)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __matmul__(self, right: SparseMatrix) -> SparseMatrix:
        return SparseMatrix(*products.multiply_sparse(self.arrays, right.arrays))

    @property
    def arrays(self) -> CsrArrays:
        """The form that kernels take."""
        return self.offsets, self.columns, self.values

    @property
    def structure(self) -> Ragged:
        """Each row's columns."""
        return Ragged(self.columns, self.offsets)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of entries in each row."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row_ids(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(len(self)).repeat(self.lengths)

    def with_values(self, values: np.ndarray) -> SparseMatrix:
        """Replace the entries' values."""
        return SparseMatrix(self.offsets, self.columns, values)

    def map_columns(self, mapping: np.ndarray) -> SparseMatrix:
        """Move column c to mapping[c], and drop it where that is negative."""
        columns = mapping[self.columns]
        return SparseMatrix(self.offsets, columns, self.values).filter_entries(columns >= 0)

    def select_columns(self, sorted_columns: np.ndarray) -> SparseMatrix:
        """Retain these columns, renumbered by their index in `sorted_columns`."""
        indices = products.find_indices(as_kernel_array(sorted_columns, np.int32), self.columns)
        return SparseMatrix(self.offsets, indices, self.values).filter_entries(indices >= 0)

    def filter_entries(self, mask: np.ndarray) -> SparseMatrix:
        """Retain the entries where `mask` is true."""
        return self._take_entries(mask.nonzero()[0])

    def prune_rows(self, count: int) -> SparseMatrix:
        """Retain the `count` largest entries of each row."""
        return self._take_entries(products.select_row_maxima(self.offsets, self.values, count))

    def _take_entries(self, entries: np.ndarray) -> SparseMatrix:
        if len(entries) == len(self.values):
            return self
        return SparseMatrix(entries.searchsorted(self.offsets), self.columns[entries], self.values[entries])

    def sort_rows(self, keys: np.ndarray) -> SparseMatrix:
        """Order each row's entries by ascending `keys`, which are nonnegative."""
        order = np.argsort(self.row_ids << 32 | as_kernel_array(keys).view(np.uint32), kind="stable")
        return SparseMatrix(self.offsets, self.columns[order], self.values[order])

    def take_rows(self, rows: np.ndarray) -> SparseMatrix:
        """Return these rows. A negative index gives an empty row."""
        return SparseMatrix(*products.take_rows(self.arrays, as_kernel_array(rows, np.int64)))

    def sum_rows(self) -> np.ndarray:
        """Return (rows,) sums."""
        return products.sum_segments(self.values, self.offsets)

    def normalize_rows(self, order: int = 2) -> SparseMatrix:
        """Scale each nonzero row to a unit L1 or L2 norm."""
        norms = self.with_values(np.abs(self.values) ** order).sum_rows() ** (1 / order)
        return self.with_values(self.values / np.repeat(np.maximum(norms, MIN_NORM), self.lengths))

    def transpose(self, column_count: int) -> SparseMatrix:
        """Return (column_count, rows)."""
        transposed = self.to_scipy(column_count).tocsc()
        return SparseMatrix(transposed.indptr, transposed.indices, transposed.data)

    def to_scipy(self, column_count: int) -> sparse.csr_matrix:
        """Return a matrix that shares this one's arrays."""
        return sparse.csr_matrix((self.values, self.columns, self.offsets), (len(self), column_count))

    def multiply_dense(self, table: np.ndarray) -> np.ndarray:
        """Return the dense product with `table`."""
        return products.multiply_dense(self.arrays, as_kernel_array(table))

    def multiply_pairs(self, right: SparseMatrix, pairs: Ragged) -> np.ndarray:
        """Return (2, pairs) for row i against the rows pairs[i] of `right`.

        The first row holds inner products. The second holds coverage: the right row's squared norm over shared columns.
        """
        offsets = as_kernel_array(pairs.offsets, np.int64)
        right_rows = as_kernel_array(pairs.values, np.int32)
        return products.multiply_sparse_pairs(self.arrays, right.arrays, offsets, right_rows)

    def get_entries(self, pairs: Ragged) -> np.ndarray:
        """Return (pairs,): the entries of row i at the columns pairs[i], or zero."""
        if not len(self.values) or not len(pairs.values):
            return np.zeros(len(pairs.values), np.float32)
        entries = np.arange(len(pairs.values) + 1)
        indicators = SparseMatrix.from_ragged(Ragged(pairs.values, entries))
        return self.multiply_pairs(indicators, Ragged(entries[:-1], pairs.offsets))[0]
