"""The compiled loop of `pooled_product`."""

from typing import Any

import numpy as np
from numba import prange

from here_gluon.models.nn.kernels.matmul import multiply_matrices, multiply_packed
from here_gluon.models.nn.kernels.panels import WIDTH, Array
from here_gluon.models.nn.kernels.simd import (
    compile_parallel,
    compile_serial,
    fill_vector,
    load_vector,
    select_max,
    sum_elements,
)

BLOCK_SIZE = 48  # Pairs that are multiplied by W together. Their operands stay in the L2 cache.


@compile_serial
def _count_equal_segments(members: Array, offsets: Array, segment: Any, limit: Any) -> Any:
    """Return how many segments from `segment` on, up to `limit`, have the same members: at least 1."""
    begin = offsets[segment]
    length = offsets[segment + 1] - begin
    for count in range(1, limit):
        if offsets[segment + count + 1] - offsets[segment + count] != length:
            return count
        for j in range(length):
            if members[begin + count * length + j] != members[begin + j]:
                return count
    return limit


@compile_serial
def _compute_block(output: Array, operands: tuple[Any, ...], start: Any) -> None:
    w, bias, panels, beta, x, a, members, offsets, y, y_index, b, b_index = operands
    count = min(BLOCK_SIZE, len(output) - start)
    product = np.empty((count, x.shape[1]), np.float32)
    hidden = np.empty((count, len(w)), np.float32)
    first = 0
    while first < count:  # The pairs of one question share their words, so their weighted sums are a matrix product.
        pair_count = _count_equal_segments(members, offsets, start + first, count - first)
        begin = offsets[start + first]
        length = offsets[start + first + 1] - begin
        weights = beta[begin : begin + pair_count * length].reshape((pair_count, length))
        for table, sums in ((x, product), (a, hidden)):
            rows = np.empty((length, table.shape[1]), np.float32)
            for j in range(length):
                member = min(max(members[begin + j], 0), len(table) - 1)
                for c in range(table.shape[1]):
                    rows[j, c] = table[member, c]
            multiply_matrices(weights, rows, sums[first : first + pair_count], False)
        first += pair_count
    for row in range(count):
        y_row = min(max(y_index[start + row], 0), len(y) - 1)
        for c in range(x.shape[1]):
            product[row, c] *= y[y_row, c]
    multiply_packed(product, panels, hidden, True)
    for row in range(count):
        b_row = min(max(b_index[start + row], 0), len(b) - 1)
        total = fill_vector(0.0)
        for c in range(0, len(w), WIDTH):
            h = select_max(load_vector(hidden, (row, c)) + load_vector(b, (b_row, c)), 0.0)
            total = total + h * load_vector(w, (c,))
        output[start + row] = sum_elements(total) + bias


@compile_parallel
def compute_pooled_product(output: Array, operands: tuple[Any, ...]) -> None:
    """Write the formula of `pooled_product` for each segment. `operands` are the inputs of `PooledProduct`."""
    for block in prange((len(output) + BLOCK_SIZE - 1) // BLOCK_SIZE):
        _compute_block(output, operands, np.int64(block) * BLOCK_SIZE)
