"""Output files that the user names."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from here_gluon.errors import UserError
from here_gluon.system.atomic_io import get_temporary_path, replace_file_atomically
from here_gluon.system.locking import lock_path


def validate_output_file(path: Path, overwrite: bool) -> None:
    """Raise UserError unless a file may be written at `path`. Call it early, to fail before slow work."""
    if path.is_dir():
        raise UserError(f"{path} is a directory. Give the path of a file.")
    if path.is_file() and not overwrite:
        raise UserError(f"{path} exists. Choose another name, or replace it with --overwrite.")


def _remove_stale_temporary_files(path: Path) -> None:
    """Remove the temporary files of writers that were killed. The caller holds the lock on `path`."""
    prefix, suffix = get_temporary_path(path, "*").name.split("*", 1)
    for stale_path in path.parent.glob(f"{prefix}*{glob.escape(suffix)}"):
        if stale_path.name.removeprefix(prefix).removesuffix(suffix).isdigit():
            stale_path.unlink(missing_ok=True)


@contextmanager
def write_output_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` if the block succeeds.

    Raises UserError if another process is writing `path`, or if it exists and `overwrite` is false. A symbolic link
    is followed, and a device or a named pipe is written directly.
    """
    validate_output_file(path, overwrite)
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve() if path.is_symlink() else path
    with lock_path(target):
        validate_output_file(path, overwrite)  # Another writer may have finished before the lock was acquired.
        _remove_stale_temporary_files(target)
        with replace_file_atomically(target) as temporary_path:
            yield temporary_path
