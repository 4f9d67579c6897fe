"""numba compilation with a disk cache that tolerates a read-only installation and a full disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, override

import numba
from numba.core.caching import FunctionCache

from here_gluon.system.cache import find_cache_directory


class _OptionalCache(FunctionCache):
    """A cache whose I/O errors only cost a compilation."""

    @override
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    @override
    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def _create_cache(function: Callable[..., Any]) -> _OptionalCache:
    """Raise RuntimeError, as numba does, if no directory is writable."""
    try:
        return _OptionalCache(function)
    except RuntimeError:  # None of NUMBA_CACHE_DIR, the installation and the home directory is writable.
        numba.config.CACHE_DIR = str(find_cache_directory("numba") or "")  # type: ignore[attr-defined]
        return _OptionalCache(function)


def compile_kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return a decorator like `numba.njit(cache=True, **options)` that also works where no cache can be written."""

    def decorate_function(function: Function) -> Function:
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):
            dispatcher._cache = _create_cache(function)
        return dispatcher

    return decorate_function
