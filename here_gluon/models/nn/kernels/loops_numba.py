"""The compiled loops of `functions`. They have their own file because numba's disk cache is keyed on the file.

A gradient that scatters into a table is split between threads by column, so no two threads write to one element
and the result does not depend on the thread count.
"""

from typing import Any

import numpy as np
from numba import get_num_threads, prange

from here_gluon.system.jit import compile_kernel

type Array = np.ndarray

ZERO = np.float32(0)
MIN_COLUMNS_PER_THREAD = 32
FAST_MATH = {"reassoc", "contract", "nsz", "nnan"}  # Lets sums and maxima be vectorized.

compile_serial = compile_kernel(nogil=True, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)
compile_parallel = compile_kernel(
    nogil=True, fastmath=FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, parallel=True
)


def split_width(width: int) -> Array:
    """Return the boundaries of each thread's columns."""
    block_count = -(-width // MIN_COLUMNS_PER_THREAD)
    thread_count = min(get_num_threads(), block_count)
    return np.minimum(np.arange(thread_count + 1) * block_count // thread_count * MIN_COLUMNS_PER_THREAD, width)


@compile_serial
def _clip_index(index: Any, row_count: int) -> np.uint64:
    return np.uint64(min(max(index, 0), row_count - 1))


@compile_serial
def compose_indices(first: Array, second: Array) -> Array:
    """Return first[second]. NumPy would convert `second` to 64 bits, which takes longer than the lookup."""
    composed = np.empty_like(second)
    for j in range(len(second)):
        composed[j] = first[_clip_index(second[j], len(first))]
    return composed


@compile_parallel
def compute_softmax(output: Array, logits: Array, offsets: Array) -> None:
    """Write the softmax of each segment."""
    for segment in prange(len(offsets) - 1):
        x = logits[offsets[segment] : offsets[segment + 1]]
        y = output[offsets[segment] : offsets[segment + 1]]
        maximum = np.float32(-np.inf)
        for j in range(len(x)):
            maximum = max(maximum, x[j])
        total = ZERO
        for j in range(len(x)):
            y[j] = np.exp(x[j] - maximum)
            total += y[j]
        for j in range(len(x)):
            y[j] /= total
    for j in range(offsets[-1], len(output)):
        output[j] = 0


@compile_serial
def add_softmax_gradient(logit_gradient: Array, output_gradient: Array, output: Array, offsets: Array) -> None:
    """Add y_j (g_j − Σ_i y_i g_i) to each logit's gradient."""
    for segment in range(len(offsets) - 1):
        members = range(offsets[segment], min(offsets[segment + 1], len(output)))
        mean_gradient = ZERO
        for j in members:
            mean_gradient += output[j] * output_gradient[j]
        for j in members:
            logit_gradient[j] += output[j] * (output_gradient[j] - mean_gradient)


@compile_parallel
def compute_weighted_sum(output: Array, weights: Array, table: Array, index: Array, offsets: Array) -> None:
    """Write Σ_j weights[j] table[index[j]] for each segment."""
    row_count, width = table.shape
    for segment in prange(len(output)):
        for c in range(width):
            output[segment, c] = 0
        last = min(offsets[segment + 1], len(index)) - 1
        for j in range(offsets[segment], last + 1, 4):  # Four members share each load and store of the output.
            row0 = _clip_index(index[j], row_count)
            row1 = _clip_index(index[min(j + 1, last)], row_count)
            row2 = _clip_index(index[min(j + 2, last)], row_count)
            row3 = _clip_index(index[min(j + 3, last)], row_count)
            w0 = weights[j]
            w1 = weights[j + 1] if j + 1 <= last else ZERO
            w2 = weights[j + 2] if j + 2 <= last else ZERO
            w3 = weights[j + 3] if j + 3 <= last else ZERO
            for c in range(width):
                output[segment, c] += (
                    w0 * table[row0, c] + w1 * table[row1, c] + w2 * table[row2, c] + w3 * table[row3, c]
                )


@compile_parallel
def add_weighted_sum_gradients(
    weight_gradient: Array,
    table_gradient: Array,
    output_gradient: Array,
    weights: Array,
    table: Array,
    index: Array,
    offsets: Array,
    column_bounds: Array,
) -> None:
    """Add the gradients of `compute_weighted_sum`. An empty gradient array is skipped."""
    row_count, width = table.shape
    segment_count = len(output_gradient) if len(weight_gradient) else 0
    thread_count = len(column_bounds) - 1 if len(table_gradient) else 0
    for segment in prange(segment_count):
        for j in range(offsets[segment], min(offsets[segment + 1], len(index))):
            row = _clip_index(index[j], row_count)
            total = ZERO
            for c in range(width):
                total += output_gradient[segment, c] * table[row, c]
            weight_gradient[j] += total
    for thread in prange(thread_count):
        for source in range(len(output_gradient)):
            for j in range(offsets[source], min(offsets[source + 1], len(index))):
                target = _clip_index(index[j], row_count)
                weight = weights[j]
                for column in range(np.uint64(column_bounds[thread]), np.uint64(column_bounds[thread + 1])):
                    table_gradient[target, column] += weight * output_gradient[source, column]


@compile_parallel
def compute_relu_dot(
    output: Array, w: Array, a: Array, a_index: Array, b: Array, b_index: Array, bias: np.float32
) -> None:
    """Write w · relu(a[a_index[j]] + b[b_index[j]]) + bias for each j."""
    last = len(output) - 1
    for block in prange((len(output) + 3) // 4):  # Four outputs share each load of w. The last one may be repeated.
        j0 = 4 * np.int64(block)
        j1 = min(j0 + 1, last)
        j2 = min(j0 + 2, last)
        j3 = min(j0 + 3, last)
        a0 = _clip_index(a_index[j0], len(a))
        a1 = _clip_index(a_index[j1], len(a))
        a2 = _clip_index(a_index[j2], len(a))
        a3 = _clip_index(a_index[j3], len(a))
        b0 = _clip_index(b_index[j0], len(b))
        b1 = _clip_index(b_index[j1], len(b))
        b2 = _clip_index(b_index[j2], len(b))
        b3 = _clip_index(b_index[j3], len(b))
        sum0 = sum1 = sum2 = sum3 = ZERO
        for c in range(len(w)):
            sum0 += w[c] * max(a[a0, c] + b[b0, c], ZERO)
            sum1 += w[c] * max(a[a1, c] + b[b1, c], ZERO)
            sum2 += w[c] * max(a[a2, c] + b[b2, c], ZERO)
            sum3 += w[c] * max(a[a3, c] + b[b3, c], ZERO)
        output[j0] = sum0 + bias
        output[j1] = sum1 + bias
        output[j2] = sum2 + bias
        output[j3] = sum3 + bias


@compile_parallel
def add_relu_dot_gradients(
    w_gradient: Array,
    a_gradient: Array,
    b_gradient: Array,
    output_gradient: Array,
    w: Array,
    a: Array,
    a_index: Array,
    b: Array,
    b_index: Array,
    column_bounds: Array,
) -> None:
    """Add the gradients of `compute_relu_dot`, recomputing the hidden layer."""
    for thread in prange(len(column_bounds) - 1):
        for j in range(len(output_gradient)):
            gradient = output_gradient[j]
            a_row = _clip_index(a_index[j], len(a))
            b_row = _clip_index(b_index[j], len(b))
            for c in range(np.uint64(column_bounds[thread]), np.uint64(column_bounds[thread + 1])):
                z = a[a_row, c] + b[b_row, c]
                gated_gradient = gradient if z > 0 else ZERO
                z_gradient = gated_gradient * w[c]
                w_gradient[c] += gated_gradient * z
                a_gradient[a_row, c] += z_gradient
                b_gradient[b_row, c] += z_gradient


@compile_serial
def _compute_moments(x: Array, epsilon: np.float32) -> tuple[np.float32, np.float32]:
    """Return the mean of x, and 1 / √(variance + epsilon)."""
    total = squares = ZERO
    for c in range(len(x)):
        total += x[c]
    mean = total / np.float32(len(x))
    for c in range(len(x)):
        squares += (x[c] - mean) * (x[c] - mean)
    return mean, np.float32(1) / np.sqrt(squares / np.float32(len(x)) + epsilon)


@compile_serial
def compute_layer_norm(output: Array, x: Array, gain: Array, shift: Array, epsilon: np.float32) -> None:
    """Write the LayerNorm of each row."""
    for row in range(len(x)):
        mean, scale = _compute_moments(x[row], epsilon)
        for c in range(len(gain)):
            output[row, c] = (x[row, c] - mean) * scale * gain[c] + shift[c]


@compile_serial
def add_layer_norm_gradients(
    x_gradient: Array,
    gain_gradient: Array,
    shift_gradient: Array,
    output_gradient: Array,
    x: Array,
    gain: Array,
    epsilon: np.float32,
) -> None:
    """Add the gradients of `compute_layer_norm`."""
    width = np.float32(len(gain))
    for row in range(len(x)):
        mean, scale = _compute_moments(x[row], epsilon)
        total = correlation = ZERO
        for c in range(len(gain)):
            total += output_gradient[row, c] * gain[c]
            correlation += output_gradient[row, c] * gain[c] * (x[row, c] - mean) * scale
        for c in range(len(gain)):
            normalized = (x[row, c] - mean) * scale
            gradient = output_gradient[row, c]
            x_gradient[row, c] += scale * (gradient * gain[c] - (total + normalized * correlation) / width)
            gain_gradient[c] += gradient * normalized
            shift_gradient[c] += gradient
