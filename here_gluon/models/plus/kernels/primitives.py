"""What the kernels share: the compiler's options, a hash table of column indices, and top-k selection."""

import numpy as np

from here_gluon.system import jit

type CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # int64 offsets, int32 columns, float32 values.

EMPTY_SLOT = -1

compile_kernel = jit.compile_kernel(nogil=True, fastmath={"nsz", "nnan", "reassoc", "contract"}, error_model="numpy")


@compile_kernel
def create_hash_table(min_size: int) -> np.ndarray:
    """Return the empty keys of an open-addressing table whose size is a power of two above `min_size`."""
    size = 64
    while size <= min_size:
        size *= 2
    return np.full(size, EMPTY_SLOT, np.int32)


@compile_kernel
def find_slot(keys: np.ndarray, key: int) -> np.uint32:
    """Return the slot that holds `key`, or the empty slot at which to insert it."""
    mask = np.uint32(len(keys) - 1)
    slot = np.uint32(np.uint32(key) * np.uint32(40503)) & mask
    while keys[slot] != key and keys[slot] != EMPTY_SLOT:
        slot = np.uint32(slot + np.uint32(1)) & mask
    return slot


@compile_kernel
def _find_kth_largest(values: np.ndarray, count: int) -> float:
    """Return the smallest of the `count` largest values, using a min-heap."""
    heap = np.full(count, np.float32(-3e38))
    for value in values:
        if value > heap[0]:
            parent = 0
            child = 1
            while child < count:
                if child + 1 < count:
                    child += heap[child + 1] < heap[child]
                if heap[child] >= value:
                    break
                heap[parent] = heap[child]
                parent = child
                child = 2 * parent + 1
            heap[parent] = value
    return heap[0]


@compile_kernel
def select_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the ascending indices of the `count` largest values. Ties go to the lower index."""
    if len(values) <= count:
        return np.arange(len(values))
    threshold = _find_kth_largest(values, count)
    tie_count = count
    for index in range(len(values)):
        tie_count -= values[index] > threshold
    selected = np.empty(count, np.int64)
    size = 0
    for index in range(len(values)):
        if values[index] >= threshold and (values[index] > threshold or tie_count > 0):
            tie_count -= values[index] == threshold
            selected[size] = index
            size += 1
    return selected
