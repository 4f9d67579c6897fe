"""Files as numbered lines of text: gzip, decoding, line endings and the line length limit."""

from __future__ import annotations

import codecs
import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from here_gluon.corpus.limits import MAX_LINE_LENGTH, MAX_LINES_TO_HEADER
from here_gluon.errors import UserError

log = logging.getLogger(__name__)

type Line = tuple[int, str]

STDIN = Path("-")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
# Decodes any byte. For inspecting a file's ASCII content without detecting its encoding.
RAW_ENCODING = "charmap"
CANDIDATE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "koi8-r"),
)
# chardet scores short samples low. Its wrong results on them stay below MIN_CONFIDENCE, and rarely are one of the
# COMMON_ENCODINGS, so those are accepted at a lower confidence.
MIN_CONFIDENCE = 0.15
COMMON_ENCODINGS = ("cp1252", "gb18030")
MIN_COMMON_CONFIDENCE = 0.02
BLOCK_LENGTH = 256 * 1024
SAMPLE_BYTES = 64 * 1024
# Long ASCII runs bias chardet towards cp1252. They are shortened by multiples of 4 bytes, which keeps UTF-16 aligned.
LONG_ASCII_RUN = re.compile(rb"([ -~\r\n]{16})(?:[ -~\r\n]{4})+(?=[ -~\r\n]{16})")
NON_ASCII_BYTE = re.compile(rb"[\x80-\xff]")

# Undecodable bytes become NUL, which is rejected line by line, so that the error can give the line number.
codecs.register_error("here_gluon.nul", lambda error: ("\0", error.end))


def get_format_suffix(path: Path) -> str:
    """Return the extension that identifies the format: ".csv" for questions.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_path(path: Path) -> str:
    """Return `path` as error messages show it."""
    return "standard input" if path == STDIN else str(path)


def format_location(path: Path, line_number: int) -> str:
    """Return "PATH, line N", or "PATH, row N" for a binary table."""
    unit = "row" if get_format_suffix(path) in (*WORKBOOK_SUFFIXES, ".parquet") else "line"
    return f"{format_path(path)}, {unit} {line_number}"


def create_line_error(path: Path, line_number: int, cause: object) -> UserError:
    """Return a UserError whose message is `cause`, prefixed with its location."""
    return UserError(f"{format_location(path, line_number)}: {cause}")


def create_length_error(path: Path, line_number: int) -> UserError:
    """Return the error for a line or record that exceeds MAX_LINE_LENGTH."""
    return create_line_error(path, line_number, f"longer than the limit of {MAX_LINE_LENGTH:,} characters.")


def read_numbered_lines(path: Path, encoding: str | None = None, split_long_lines: bool = False) -> Iterator[Line]:
    """Yield each line with its 1-based number. Line endings are translated to "\\n".

    A line longer than MAX_LINE_LENGTH raises UserError, or with `split_long_lines` is yielded in chunks that share
    one line number.
    """
    line_number = 1
    try:
        with ExitStack() as stack:
            file = _open_text(path, encoding, stack)
            for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
                if len(line) > MAX_LINE_LENGTH and not split_long_lines:
                    raise create_length_error(path, line_number)
                if "\0" in line:
                    cause = f"not {file.encoding} text (a NUL, or undecodable bytes)."
                    raise create_line_error(path, line_number, f"{cause} Save the file as UTF-8, or pass --encoding.")
                # Concatenated files have byte-order marks after line 1.
                yield line_number, line.removeprefix("\ufeff")
                line_number += line[-1] == "\n"
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{format_path(path)} is a damaged or incomplete gzip file: {error}.") from None
    except UnicodeError as error:
        raise create_line_error(path, line_number, f"{error}. Check --encoding.") from None
    except OSError as error:
        raise UserError(f"Cannot read {format_path(path)}: {error.strerror or error}.") from None


def read_raw_head(path: Path, count: int = MAX_LINES_TO_HEADER) -> list[Line] | None:
    """Return the first `count` lines with one character for each byte, or None if `path` is not an 8-bit text file."""
    try:
        return list(islice(read_numbered_lines(path, RAW_ENCODING), count)) if path.is_file() else None
    except UserError:
        return None


def peek_lines(lines: Iterable[Line], count: int = MAX_LINES_TO_HEADER) -> tuple[list[Line], Iterator[Line]]:
    """Return the first `count` non-blank lines, and an iterator over all the lines, including those."""
    lines = iter(lines)
    head: list[Line] = []
    first_number = last_number = size = 0
    for last_number, line in lines:
        first_number = first_number or last_number
        if line.strip():
            head.append((last_number, line))
            size += len(line)
            if len(head) == count or size > MAX_LINE_LENGTH:
                break
    # Blank lines are regenerated, so that any number of them takes constant memory.
    lines_by_number = dict(head)
    numbers = range(first_number or 1, last_number + 1)
    return head, chain(((number, lines_by_number.get(number, "\n")) for number in numbers), lines)


def join_into_blocks(lines: Iterable[Line]) -> Iterator[Line]:
    """Join lines into blocks, each numbered by its first line. expat rescans an incomplete element on each call."""
    block = io.StringIO()
    first_number = 0
    for number, line in lines:
        first_number = first_number or number
        block.write(line)
        if block.tell() >= BLOCK_LENGTH:
            yield first_number, block.getvalue()
            block = io.StringIO()
            first_number = 0
    if block.tell():
        yield first_number, block.getvalue()


def _open_text(path: Path, encoding: str | None, stack: ExitStack) -> io.TextIOWrapper:
    file: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
    is_seekable = path != STDIN and file.seekable()
    if hasattr(file, "peek") and file.peek(2).startswith(b"\x1f\x8b"):
        file = stack.enter_context(gzip.GzipFile(fileobj=file))  # noqa: SIM115
    sample = b""
    if is_seekable and encoding not in (RAW_ENCODING, "utf-8"):
        sample = _read_non_ascii_sample(file)
        file.seek(0)
    detected = _detect_encoding(sample) if sample else None
    try:
        text = io.TextIOWrapper(file, encoding or detected or "utf-8", "here_gluon.nul")
    except LookupError:
        raise UserError(f"Unknown encoding {encoding!r}. Try utf-8, gb18030, utf-16 or cp1252.") from None
    stack.callback(text.detach)
    if not encoding and detected and not detected.startswith("utf"):
        log.warning("%s is not UTF-8 and was read as %s. If that is wrong, pass --encoding.", path, detected)
    # One --encoding applies to all files of a corpus, whose encodings may differ.
    if encoding and detected in ("utf-8", "utf-8-sig") and "utf-8" not in codecs.lookup(encoding).name:
        log.warning("%s looks like UTF-8, but is read as %s because of --encoding.", path, encoding)
    return text


def _read_non_ascii_sample(file: BinaryIO) -> bytes:
    """Return the non-ASCII parts of the first block that has any, or nothing for an ASCII file."""
    while block := file.read(SAMPLE_BYTES) + file.readline(MAX_LINE_LENGTH):
        if not block.isascii():
            return LONG_ASCII_RUN.sub(rb"\1", block + file.read(SAMPLE_BYTES))[:SAMPLE_BYTES]
        if len(block) > MAX_LINE_LENGTH:
            break
    return b""


def _detect_encoding(sample: bytes) -> str | None:
    """Return chardet's result, or None to reject it. The file is then decoded as UTF-8, which fails by line."""
    import chardet

    result = chardet.detect(sample, include_encodings=CANDIDATE_ENCODINGS, compat_names=False, no_match_encoding=None)
    encoding = result["encoding"]
    if encoding is None or result["confidence"] < MIN_COMMON_CONFIDENCE:
        return None
    # A code page decodes UTF-8 with one corrupt byte without an error, but garbles every other non-ASCII character.
    if encoding.startswith("cp125") and _is_mostly_valid_utf8(sample):
        return None
    if result["confidence"] >= MIN_CONFIDENCE:
        return encoding
    text = sample.decode(encoding, "replace")
    return next((common for common in COMMON_ENCODINGS if sample.decode(common, "replace") == text), None)


def _is_mostly_valid_utf8(sample: bytes) -> bool:
    valid_bytes = sample.decode("utf-8", "ignore").encode()
    return 2 * len(NON_ASCII_BYTE.findall(valid_bytes)) > len(NON_ASCII_BYTE.findall(sample))
