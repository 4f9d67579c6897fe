"""The memory layout that the kernels' matrix product reads. It is apart from `matmul` so that it needs no numba."""

import numpy as np

type Array = np.ndarray

WIDTH = 16  # Floats in a panel's row and in a kernel's vector: two AVX2 registers, or one of AVX-512.
CACHE_LINE_BYTES = 64


def allocate_aligned(*shape: int) -> Array:
    """Return an uninitialized float32 array that starts at a cache line."""
    size = int(np.prod(shape))
    buffer = np.empty(size + CACHE_LINE_BYTES // 4, np.float32)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // 4
    return buffer[start : start + size].reshape(shape)


def pack_panels(matrix: Array) -> Array:
    """Copy a (depth, columns) matrix to zero-padded (panels, depth, WIDTH), for `multiply_packed`."""
    depth, column_count = matrix.shape
    full_count, remainder = divmod(column_count, WIDTH)
    panels = allocate_aligned(full_count + bool(remainder), depth, WIDTH)
    panels[:full_count] = matrix[:, : full_count * WIDTH].reshape(depth, full_count, WIDTH).transpose(1, 0, 2)
    if remainder:
        panels[-1] = 0
        panels[-1, :, :remainder] = matrix[:, -remainder:]
    return panels
