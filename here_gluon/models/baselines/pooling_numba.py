"""The CPU loops of `pooling`."""

import numpy as np

from here_gluon.models.nn.kernels.panels import WIDTH, Array
from here_gluon.models.nn.kernels.simd import compile_serial, load_vector, select_max, select_min, store_vector


@compile_serial
def select_top_k(output: Array, rows: Array, offsets: Array) -> None:
    """Write output[s, :, j], the largest values of column j in segment s, by insertion into a sorted list."""
    output.fill(0)
    count = output.shape[1]
    for segment in range(len(output)):
        for position in range(offsets[segment + 1] - offsets[segment]):
            for j in range(0, rows.shape[1], WIDTH):
                x = load_vector(rows, (offsets[segment] + position, j))
                for rank in range(min(position, count)):
                    current = load_vector(output, (segment, rank, j))
                    store_vector(output, (segment, rank, j), select_max(x, current))
                    x = select_min(x, current)
                if position < count:
                    store_vector(output, (segment, position, j), x)


@compile_serial
def add_top_k_gradient(gradient: Array, output_gradient: Array, output: Array, rows: Array, offsets: Array) -> None:
    """Add each selected value's gradient to the row that it came from. Of equal values, the first rows are selected."""
    for segment in range(len(output)):
        start, end = offsets[segment], offsets[segment + 1]
        for j in range(rows.shape[1]):
            row = np.int64(start)
            for rank in range(min(end - start, output.shape[1])):
                is_tied = rank > 0 and output[segment, rank, j] == output[segment, rank - 1, j]
                row = row + 1 if is_tied else np.int64(start)
                while row < end - 1 and rows[row, j] != output[segment, rank, j]:
                    row += 1
                gradient[min(row, end - 1), j] += output_gradient[segment, rank, j]
