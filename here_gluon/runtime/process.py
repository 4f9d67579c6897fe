"""Process-wide settings that must precede the import of MXNet. A variable that the user has set is kept."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from here_gluon.system import allocator, cuda
from here_gluon.system.threads import get_thread_count

ENVIRONMENT_DEFAULTS = {
    # Long spin-waits make a step several times slower whenever other work shares the cores.
    "GOMP_SPINCOUNT": "3000",
    # MXNet's start-up timing of each operator leaves the element-wise ones on a single thread.
    "MXNET_USE_OPERATOR_TUNING": "0",
    # From eight gradients into one tensor on, MXNet chains them, and then also computes those that nothing needs.
    "MXNET_EXEC_INPLACE_GRAD_SUM_CAP": "1024",
    "MXNET_MKLDNN_CACHE_NUM": "512",
}


def configure_process() -> None:
    """Set thread counts, MXNet's engine and the allocator, and load the CUDA libraries of a GPU install."""
    # MXNet's default is half of the cores.
    os.environ.setdefault("OMP_NUM_THREADS", str(get_thread_count()))
    # numba applies its own thread count, by default every core, to the OpenMP runtime that it shares with MXNet.
    if "numba" not in sys.modules:
        os.environ.setdefault("NUMBA_NUM_THREADS", str(get_thread_count()))
    for name, value in ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if cuda.is_cuda_build_installed():
        cuda.configure_cuda()
    else:
        # CPU operators already use every core, so the asynchronous engine only adds synchronization and copies.
        os.environ.setdefault("MXNET_ENGINE_TYPE", "NaiveEngine")
    allocator.configure_allocator()
    vars(np).setdefault("bool", bool)  # MXNet needs the alias that NumPy 1.24 removed.


@contextmanager
def select_avx2_blas() -> Iterator[None]:
    """MXNet's bundled OpenBLAS selects Prescott kernels on unrecognized CPUs. Override that during its import only."""
    features = np.core._multiarray_umath.__cpu_features__
    should_override = features["AVX2"] and features["FMA3"] and "OPENBLAS_CORETYPE" not in os.environ
    if should_override:
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    yield
    if should_override:
        del os.environ["OPENBLAS_CORETYPE"]


@contextmanager
def skip_optional_imports() -> Iterator[None]:
    """MXNet imports these for features that are not used here, and continues without them. They cost over a second."""
    names = [name for name in ("sklearn", "scipy.stats") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(names))  # type: ignore[arg-type]  # None makes an import raise ImportError.
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]


@contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Discard what C++ code writes to file descriptor 2."""
    saved_descriptor = os.dup(2)
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null_descriptor, 2)
        yield
    finally:
        os.dup2(saved_descriptor, 2)
        os.close(saved_descriptor)
        os.close(null_descriptor)
