"""Thread counts and OpenMP thread pools."""

import ctypes
import os
from contextlib import suppress

MAX_THREAD_COUNT = 16  # A training step's matrices are too small to use more.
OMP_PAUSE_SOFT = 1


def get_thread_count() -> int:
    """Return OMP_NUM_THREADS if it is set, and otherwise the cores that CPU affinity and cgroup limits allow."""
    configured_count = os.environ.get("OMP_NUM_THREADS", "")
    if configured_count.isdecimal() and int(configured_count) > 0:
        return int(configured_count)
    from joblib import cpu_count

    return min(cpu_count(), MAX_THREAD_COUNT)


def release_openmp_threads() -> None:
    """Stop the calling thread's OpenMP workers, before another thread runs the model.

    libgomp counts idle thread pools as active. If threads exceed cores it stops spin-waiting, which lowers throughput
    by about a third.
    """
    with suppress(OSError, AttributeError):  # The OpenMP runtime is not libgomp, or predates OpenMP 5.0.
        ctypes.CDLL("libgomp.so.1").omp_pause_resource_all(OMP_PAUSE_SOFT)
