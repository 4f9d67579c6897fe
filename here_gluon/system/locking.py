"""Inter-process locks on paths."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from here_gluon.errors import UserError
from here_gluon.system.atomic_io import get_sibling_path, report_write_errors, restore_replaced_directory
from here_gluon.system.signals import unwind_on_termination

log = logging.getLogger(__name__)


def _acquire_lock(lock: FileLock, path: Path, wait: bool) -> None:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise UserError(f"Another process is writing {path}. Wait for it, or choose another path.") from None
        log.info("Waiting for another process that is writing %s", path)
        lock.acquire()


@contextmanager
def lock_path(path: Path, wait: bool = False) -> Iterator[None]:
    """Hold an exclusive lock on `path`. If another process holds it, block if `wait` and raise UserError otherwise.

    The lock file is removed on exit. After SIGKILL the kernel releases the lock, and the next holder removes the file.
    """
    lock_file = get_sibling_path(path, "lock")
    lock = FileLock(lock_file)
    with unwind_on_termination():
        try:
            with report_write_errors(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                _acquire_lock(lock, path, wait)
            restore_replaced_directory(path)
            yield
        finally:
            if lock.is_locked:
                # Unlinked before the release: filelock retries when the inode that it locked has no links.
                with suppress(OSError):
                    lock_file.unlink()
                lock.release()
