"""Atomic replacement of files and directories, and array writers that report a full disk."""

import errno
import os
import shutil
import stat
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from here_gluon.errors import UserError
from here_gluon.system.signals import unwind_on_termination

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
READ_ONLY_ERRNOS = (errno.EACCES, errno.EROFS)
# Interrupted runs of earlier releases leave paths with these markers, which the next run removes or restores.
TEMPORARY_MARKER = "draft"
BACKUP_MARKER = "replaced"


def get_sibling_path(path: Path, suffix: str) -> Path:
    """Return the hidden path `.NAME.SUFFIX` in the directory of `path`."""
    return path.with_name(f".{path.name}.{suffix}")


def save_array(path: Path, array: np.ndarray) -> None:
    """Write an .npy file. On a full disk, np.save can truncate the file without raising."""
    with path.open("wb") as file:
        np.lib.format.write_array(SimpleNamespace(write=file.write), array, allow_pickle=False)


def save_arrays(path: Path, /, **arrays: Any) -> None:
    """Write an .npz file. np.savez would pickle object arrays, and prints a traceback after a failed write."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def link_or_copy_file(source: Path, destination: Path) -> None:
    """Create `destination` as a hard link to `source`, or as a copy if the file system cannot link them."""
    try:
        os.link(source, destination)
    except FileExistsError:
        raise
    except OSError:  # File systems report a lack of hard links as EPERM, EOPNOTSUPP, ENOSYS, EXDEV or EMLINK.
        shutil.copyfile(source, destination)


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """Convert a full disk or an unwritable directory into a UserError that names `path`, not a temporary file."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FULL_ERRNOS:
            raise UserError(f"Cannot write {path}: {error.strerror}. Free disk space, and run this again.") from None
        failed_path = Path(str(error.filename))
        is_helper_path = failed_path.name.startswith(".") and path.name in failed_path.name
        if error.errno in READ_ONLY_ERRNOS and (is_helper_path or failed_path in path.parents):
            raise UserError(f"Cannot write {path}: {error.strerror}. Choose a writable directory.") from None
        raise


def _sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_permissions(source: Path, destination: Path, extra_mode: int = 0) -> None:
    """Give `destination` the mode and ownership of `source`, as far as this user and file system allow."""
    with suppress(FileNotFoundError):
        status = source.stat()
        with suppress(OSError):
            os.chown(destination, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        with suppress(OSError):
            destination.chmod(stat.S_IMODE(status.st_mode) | extra_mode)


def get_temporary_path(path: Path, process_id: int | str) -> Path:
    """Return the file that a process writes before renaming it to `path`. Its suffix is that of `path`."""
    return path.with_name(f".{TEMPORARY_MARKER}-{process_id}-{path.name}")


@contextmanager
def replace_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary file that replaces `path`, with the same permissions, if the block succeeds.

    It takes no lock. For a path that the user named, use `outputs.write_output_file`.
    """
    temporary_path = get_temporary_path(path, os.getpid())
    with unwind_on_termination(), report_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary_path.touch(0o600 if path.exists() else 0o666)  # Private content is never exposed.
            yield temporary_path
            _sync_to_disk(temporary_path)
            _copy_permissions(path, temporary_path)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically with `text` in UTF-8."""
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def restore_replaced_directory(path: Path) -> None:
    """Restore `path` from its backup, if a replacement was interrupted between its two renames."""
    backup_directory = get_sibling_path(path, BACKUP_MARKER)
    if backup_directory.exists() and not path.exists():
        backup_directory.rename(path)


def _copy_other_entries(source: Path, destination: Path, own_names: Collection[str]) -> None:
    """Copy the entries of `source` that are neither in `own_names` nor already in `destination`."""
    excluded_names = {*own_names, *(entry.name for entry in destination.iterdir())}
    shutil.copytree(
        source,
        destination,
        symlinks=True,
        ignore=lambda directory, _: excluded_names if Path(directory) == source else (),
        dirs_exist_ok=True,
    )


@contextmanager
def replace_directory_atomically(path: Path, own_names: Collection[str] | None = None) -> Iterator[Path]:
    """Yield a temporary directory that replaces `path`, with the same permissions, if the block succeeds.

    With `own_names`, the user's entries in `path` are preserved: all that the block did not write and that are not
    in `own_names`. Without it, the old contents are deleted. The caller holds the lock on `path`.
    """
    temporary_directory = get_sibling_path(path, TEMPORARY_MARKER)
    backup_directory = get_sibling_path(path, BACKUP_MARKER)
    with unwind_on_termination(), report_write_errors(path):
        try:
            shutil.rmtree(temporary_directory, ignore_errors=True)
            temporary_directory.mkdir(parents=True)
            _copy_permissions(path, temporary_directory, extra_mode=stat.S_IRWXU)
            yield temporary_directory
            for entry in temporary_directory.iterdir():
                if not entry.is_symlink() and entry.stat().st_nlink == 1:  # A link shares its target's permissions.
                    _copy_permissions(path / entry.name, entry)
            if own_names is not None and path.exists():
                _copy_other_entries(path, temporary_directory, own_names)
            for entry in [*temporary_directory.iterdir(), temporary_directory]:
                if not entry.is_symlink():
                    _sync_to_disk(entry)
            if path.exists():
                shutil.rmtree(backup_directory, ignore_errors=True)
                path.rename(backup_directory)
            temporary_directory.rename(path)
            _sync_to_disk(path.parent)
        finally:
            restore_replaced_directory(path)
            if backup_directory.exists() and not temporary_directory.exists():
                backup_directory.rename(temporary_directory)  # A partly deleted backup must never be restored.
            shutil.rmtree(temporary_directory, ignore_errors=True)
