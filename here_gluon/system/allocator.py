"""glibc malloc tuning. MXNet has no CPU memory pool, so by default each step would mmap and page-fault its arrays."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_MMAP_MAX = -4
DEFAULT_MMAP_MAX = 65536
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def _set_malloc_option(option: int, value: int) -> None:
    if GLIBC:
        GLIBC.mallopt(option, value)


def configure_allocator() -> None:
    """Serve allocations of up to 32 MiB, glibc's maximum threshold, from the heap."""
    _set_malloc_option(M_MMAP_THRESHOLD, 32 << 20)
    _set_malloc_option(M_TRIM_THRESHOLD, 256 << 20)


@contextmanager
def disable_mmap_allocation() -> Iterator[None]:
    """Serve all allocations from the heap. Use it only around loops: freed heap memory may stay resident."""
    _set_malloc_option(M_MMAP_MAX, 0)
    try:
        yield
    finally:
        _set_malloc_option(M_MMAP_MAX, DEFAULT_MMAP_MAX)
