"""The cache directory. It holds only recomputable data, and is private because that derives from the user's text."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from here_gluon.errors import UserError

CACHE_VARIABLE = "HERE_GLUON_CACHE"


def _get_preferred_root() -> Path:
    if configured_root := os.environ.get(CACHE_VARIABLE):
        return Path(configured_root)
    root = user_cache_path("here_gluon")
    if not root.is_absolute():  # `~` is not expanded for a user with neither HOME nor a passwd entry.
        raise FileNotFoundError(root)
    return root


def _get_temporary_root() -> Path:
    root = Path(tempfile.gettempdir(), f"here_gluon-{os.getuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    status = root.lstat()
    # The temporary directory is shared, and numba executes what it finds in its cache.
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(root)
    return root


def find_cache_directory(name: str) -> Path | None:
    """Create and return the writable cache subdirectory `name`, or return None if there is none.

    The root is HERE_GLUON_CACHE or the user's cache directory; if that is not writable, a private temporary directory.
    """
    for get_root in (_get_preferred_root, _get_temporary_root):
        with suppress(OSError, RuntimeError):
            root = get_root()
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (root / name).mkdir(exist_ok=True)
            if os.access(root / name, os.W_OK | os.X_OK):
                return root / name
    return None


def get_cache_directory(name: str) -> Path:
    """Like `find_cache_directory`, for callers that cannot work without it: raise UserError instead of None."""
    if directory := find_cache_directory(name):
        return directory
    raise UserError(f"No cache directory can be written. Set {CACHE_VARIABLE} to a writable directory with free space.")
