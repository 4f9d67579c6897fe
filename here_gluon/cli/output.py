"""The file that `--output` names."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from here_gluon.errors import UserError
from here_gluon.system.outputs import validate_output_file, write_output_file


def _is_same_file(path: Path, input_path: Path) -> bool:
    """Compare inodes, which covers links, case-insensitive names and a redirected standard input."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if input_path == Path("-") else input_path.stat()
        return os.path.samestat(path.stat(), status)
    return False


def validate_output(path: Path, overwrite: bool, inputs: Iterable[str | Path | None]) -> None:
    """Raise UserError if `path` may not be written, or is one of `inputs` or a file of a directory among them."""
    for input_path in map(Path, filter(None, inputs)):
        files = list(input_path.iterdir()) if input_path.is_dir() else [input_path]
        if path.is_file() and any(_is_same_file(path, file) for file in files):
            raise UserError(f"--output {path} is an input of this command, and would be lost. Choose another name.")
    validate_output_file(path, overwrite)


@contextmanager
def open_output(path: Path, overwrite: bool, is_csv: bool) -> Iterator[TextIO]:
    """Yield a text file that replaces `path` if the block succeeds."""
    encoding = "utf-8-sig" if is_csv else "utf-8"  # Excel reads a CSV as UTF-8 only if it has a byte-order mark.
    with (
        write_output_file(path, overwrite) as temporary_path,
        temporary_path.open("w", encoding=encoding, newline="") as file,
    ):
        yield file
