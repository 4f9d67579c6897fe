"""Row-wise operations on sparse matrices, and products of listed pairs of rows."""

import numpy as np

from here_gluon.models.plus.kernels.primitives import (
    EMPTY_SLOT,
    CsrArrays,
    compile_kernel,
    create_hash_table,
    find_slot,
    select_largest,
)


@compile_kernel
def multiply_sparse(left: CsrArrays, right: CsrArrays) -> CsrArrays:
    """Return the matrix product. Either operand may repeat a column within a row; the result does not."""
    offsets, right_rows, factors = left
    right_offsets, right_columns, right_values = right
    capacities = np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        for right_row in right_rows[offsets[row] : offsets[row + 1]]:
            capacities[row] += right_offsets[right_row + 1] - right_offsets[right_row]
    out_offsets = np.zeros(len(offsets), np.int64)
    out_columns = np.empty(capacities.sum(), np.int32)
    out_values = np.empty(len(out_columns), np.float32)
    size = 0
    for row in range(len(offsets) - 1):
        keys = create_hash_table(3 * capacities[row])
        positions = np.empty(len(keys), np.uint32)
        for i in range(offsets[row], offsets[row + 1]):
            for j in range(right_offsets[right_rows[i]], right_offsets[right_rows[i] + 1]):
                slot = find_slot(keys, right_columns[j])
                if keys[slot] == EMPTY_SLOT:
                    keys[slot] = right_columns[j]
                    positions[slot] = size
                    out_columns[size] = right_columns[j]
                    out_values[size] = 0
                    size += 1
                out_values[positions[slot]] += factors[i] * right_values[j]
        out_offsets[row + 1] = size
    return out_offsets, out_columns[:size], out_values[:size]


@compile_kernel
def take_rows(matrix: CsrArrays, rows: np.ndarray) -> CsrArrays:
    """Return these rows. A negative index gives an empty row."""
    offsets, columns, values = matrix
    out_offsets = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows)):
        out_offsets[i + 1] = out_offsets[i] + (offsets[rows[i] + 1] - offsets[rows[i]] if rows[i] >= 0 else 0)
    out_columns = np.empty(out_offsets[-1], np.int32)
    out_values = np.empty(out_offsets[-1], np.float32)
    for i in range(len(rows)):
        source = np.uint64(offsets[rows[i]])
        target = np.uint64(out_offsets[i])
        for j in range(np.uint64(out_offsets[i + 1] - out_offsets[i])):
            out_columns[target + j] = columns[source + j]
            out_values[target + j] = values[source + j]
    return out_offsets, out_columns, out_values


@compile_kernel
def sum_segments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the sum of each segment values[offsets[i]:offsets[i + 1]]."""
    sums = np.zeros(len(offsets) - 1, np.float32)
    for row in range(len(sums)):
        for value in values[offsets[row] : offsets[row + 1]]:
            sums[row] += value
    return sums


@compile_kernel
def find_indices(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each key's index in `sorted_keys`, or -1. Hashes are uniform, so interpolation needs few probes."""
    indices = np.full(len(keys), -1, np.int32)
    for i in range(len(keys)):
        low = 0
        high = len(sorted_keys) - 1
        low_key = sorted_keys[0] if high >= 0 else 0  # Bounds of the keys from low to high.
        high_key = sorted_keys[high] if high >= 0 else 0
        while low <= high and low_key <= keys[i] <= high_key:
            probe = low + int((keys[i] - low_key) / (high_key - low_key + 1) * (high - low + 1))
            if sorted_keys[probe] == keys[i]:
                indices[i] = probe
                break
            if sorted_keys[probe] < keys[i]:
                low = probe + 1
                low_key = sorted_keys[probe] + 1
            else:
                high = probe - 1
                high_key = sorted_keys[probe] - 1
    return indices


@compile_kernel
def select_row_maxima(offsets: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the ascending flat indices of each row's `count` largest values."""
    selected = np.empty(min(len(values), count * (len(offsets) - 1)), np.int64)
    size = 0
    for row in range(len(offsets) - 1):
        for index in select_largest(values[offsets[row] : offsets[row + 1]], count):
            selected[size] = offsets[row] + index
            size += 1
    return selected[:size]


@compile_kernel
def multiply_sparse_pairs(left: CsrArrays, right: CsrArrays, offsets: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """Return (2, pairs): each pair's inner product, and the right row's squared norm over their shared columns."""
    left_offsets, left_columns, left_values = left
    right_offsets, right_columns, right_values = right
    out = np.zeros((2, len(right_rows)), np.float32)
    for row in range(len(offsets) - 1):
        if left_offsets[row] == left_offsets[row + 1]:
            continue
        # Most lookups miss, so a sparse table saves mispredicted branches.
        keys = create_hash_table(16 * (left_offsets[row + 1] - left_offsets[row]))
        table = np.zeros(len(keys), np.float32)
        for i in range(left_offsets[row], left_offsets[row + 1]):
            slot = find_slot(keys, left_columns[i])
            keys[slot] = left_columns[i]
            table[slot] += left_values[i]
        for pair in range(offsets[row], offsets[row + 1]):
            start = right_offsets[right_rows[pair]]
            columns = right_columns[start : right_offsets[right_rows[pair] + 1]]
            values = right_values[start : start + len(columns)]
            product = np.float32(0)
            coverage = np.float32(0)
            for j in range(len(columns)):
                left_value = table[find_slot(keys, columns[j])]
                product += left_value * values[j]
                coverage += np.float32(left_value != 0) * values[j] * values[j]
            out[0, pair] = product
            out[1, pair] = coverage
    return out


@compile_kernel
def multiply_dense_pairs(
    left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray
) -> np.ndarray:
    """Return (pairs,): the inner product of left[left_rows[i]] and right[right_rows[i]]."""
    out = np.empty(len(right_rows), np.float32)
    for pair in range(len(out)):
        left_vector = left[left_rows[pair]]
        right_vector = right[right_rows[pair]]
        product = np.float32(0)
        for j in range(len(left_vector)):
            product += left_vector[j] * right_vector[j]
        out[pair] = product
    return out


@compile_kernel
def multiply_dense(matrix: CsrArrays, table: np.ndarray) -> np.ndarray:
    """Return (rows, table's width): the product of a sparse and a dense matrix."""
    offsets, columns, values = matrix
    out = np.zeros((len(offsets) - 1, table.shape[1]), np.float32)
    for row in range(len(out)):
        total = out[row]
        for i in range(offsets[row], offsets[row + 1]):
            vector = table[columns[i]]
            weight = values[i]
            for j in range(len(total)):
                total[j] += weight * vector[j]
    return out


@compile_kernel
def apply_adagrad(
    matrix: CsrArrays, gradients: np.ndarray, table: np.ndarray, accumulators: np.ndarray, learning_rate: float
) -> None:
    """Update `table` in place from the gradients of `multiply_dense(matrix, table)`, with one accumulator per row."""
    offsets, columns, values = matrix
    for row in range(len(gradients)):
        gradient = gradients[row]
        mean_square = np.float32(0)
        for j in range(len(gradient)):
            mean_square += gradient[j] * gradient[j]
        mean_square /= len(gradient)
        for i in range(offsets[row], offsets[row + 1]):
            accumulators[columns[i]] += mean_square * values[i] * values[i]
            step = np.float32(learning_rate * values[i] / np.sqrt(accumulators[columns[i]]))
            vector = table[columns[i]]
            for j in range(len(gradient)):
                vector[j] -= step * gradient[j]
