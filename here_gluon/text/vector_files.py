"""Readers of vector files: word2vec text and binary, GloVe, fastText's .bin and gensim's own format."""

import codecs
import logging
import lzma
import pickle
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from gensim.utils import open as open_compressed

from here_gluon.errors import UserError

log = logging.getLogger(__name__)

PICKLE_MAGIC = b"\x80"
FASTTEXT_MAGIC = struct.pack("<i", 793712314)
MAX_LINE_BYTES = 1 << 20
MAX_INVALID_WORD_FRACTION = 0.01  # With more words that are not UTF-8, the file has another encoding.
PARSE_ERRORS = (
    AssertionError,
    AttributeError,
    EOFError,
    MemoryError,
    OSError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    pickle.UnpicklingError,
    struct.error,
    zlib.error,
)

type WordsAndVectors = tuple[list[str], np.ndarray]


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _count_trailing_numbers(fields: list[bytes]) -> int:
    """The first field is never counted, because a word may be a number."""
    return sum(1 for _ in takewhile(_is_number, reversed(fields[1:])))


def _is_phrase_line(fields: list[bytes], vector_size: int) -> bool:
    """Whether the fields before the last `vector_size` are a phrase ("new york", "windows 10"), not surplus numbers."""
    if len(fields) <= vector_size + 1:
        return False
    last_word_field = fields[-vector_size - 1]
    return not _is_number(last_word_field) or (last_word_field.isdigit() and b"." in fields[-vector_size])


def _iterate_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the content of each line. Blank lines are allowed only at the end of the file."""
    previous_number = 0
    with open_compressed(str(path), "rb") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise UserError(f"{path}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes.")
            if line.strip():
                if number > previous_number + 1:
                    raise UserError(f"{path}, line {number - 1}: a blank line among the vectors.")
                previous_number = number
                yield number, line.rstrip()


def _read_text_format(path: Path, vector_size: int, expected_count: int | None) -> WordsAndVectors:
    """Parse the text format; `expected_count` is the header's, if there is one.

    gensim's parser cannot read a phrase, reports no line numbers, and broadcasts a single number over a whole row.
    """
    words = []
    buffer = bytearray()
    for number, line in _iterate_lines(path):
        if number == 1 and expected_count is not None:
            continue
        fields = line.split(b" ")
        if len(fields) != vector_size + 1 and not _is_phrase_line(fields, vector_size):
            raise UserError(
                f"{path}, line {number}: this vector has {len(fields) - 1} numbers, and the others {vector_size}."
            )
        try:
            buffer += np.array(list(map(float, fields[-vector_size:])), np.float32).tobytes()
        except ValueError:
            field = next(field for field in fields[-vector_size:] if not _is_number(field))
            raise UserError(
                f"{path}, line {number}: {field.decode(errors='replace')[:40]!r} is not a number."
            ) from None
        words.append(b" ".join(fields[:-vector_size]).decode(errors="surrogateescape"))
    if expected_count not in (None, len(words)):
        raise UserError(f"{path}, line 1: the header gives {expected_count:,} vectors, but {len(words):,} follow.")
    return words, np.frombuffer(buffer, np.float32).reshape(-1, vector_size)


def _unpack_keyed_vectors(keyed_vectors: KeyedVectors) -> WordsAndVectors:
    words = [str(word) for word in keyed_vectors.index_to_key if word is not None]  # A None for each repeated word.
    return words, keyed_vectors.vectors[: len(words)].astype(np.float32, copy=False)


def _read_fasttext_model(path: Path) -> WordsAndVectors:
    from gensim.models.fasttext import load_facebook_vectors

    try:
        return _unpack_keyed_vectors(load_facebook_vectors(str(path)))
    except NotImplementedError:
        raise UserError(
            f"{path} is a supervised or quantized fastText model, which gensim cannot read. Give its .vec file."
        ) from None


def _parse_file(path: Path, trusted: bool) -> WordsAndVectors:
    with open_compressed(str(path), "rb") as file:
        first_line = file.readline(MAX_LINE_BYTES)
        second_fields = file.readline(MAX_LINE_BYTES).split()
    if first_line.startswith(FASTTEXT_MAGIC):
        return _read_fasttext_model(path)
    if first_line.startswith(PICKLE_MAGIC):
        if not trusted:
            raise UserError(f"{path} is a pickle, which can run code. If you trust it, name it with --vectors.")
        model = KeyedVectors.load(str(path))
        return _unpack_keyed_vectors(getattr(model, "wv", model))
    if first_line.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UserError(f"{path} starts with a byte-order mark. Save it as UTF-8 without one.")
    first_fields = first_line.split()
    if len(first_fields) != 2 or not all(field.isdigit() for field in first_fields):
        return _read_text_format(path, max(_count_trailing_numbers(first_fields), 1), None)
    expected_count, vector_size = map(int, first_fields)
    if not expected_count or not vector_size:
        raise UserError(f"{path} contains no vectors.")
    # A raw float32 can end in a digit's byte by chance, so the text format needs more evidence than one number.
    number_count = _count_trailing_numbers(second_fields)
    if number_count and number_count >= min(vector_size, len(second_fields) - 1):
        return _read_text_format(path, vector_size, expected_count)
    keyed_vectors = KeyedVectors.load_word2vec_format(str(path), binary=True, unicode_errors="surrogateescape")
    return _unpack_keyed_vectors(keyed_vectors)


def _find_decoding_error(word: str) -> str | None:
    """Return why the bytes of a word decoded with `surrogateescape` are not UTF-8, or None if they are."""
    try:
        word.encode(errors="surrogateescape").decode()
    except UnicodeError as error:
        return getattr(error, "reason", "")
    return None


def _skip_unusable_words(path: Path, words: list[str], vectors: np.ndarray) -> WordsAndVectors:
    """Drop the words that no text can match: phrases, and words that are not UTF-8."""
    errors = list(map(_find_decoding_error, words))
    # The original word2vec tool truncates long words, even within a character.
    invalid_rows = [row for row, error in enumerate(errors) if error not in (None, "unexpected end of data")]
    if len(invalid_rows) > MAX_INVALID_WORD_FRACTION * len(words):
        raise UserError(
            f"{path} is not UTF-8: {len(invalid_rows):,} of {len(words):,} words cannot be decoded, first that of "
            f"vector {invalid_rows[0] + 1:,}. Save it as UTF-8."
        )
    usable_mask = np.array([error is None and " " not in word for word, error in zip(words, errors, strict=True)])
    if usable_mask.all():
        return words, vectors
    log.warning(
        "%s: skipped %s of %s words that contain a space or are not valid UTF-8, first that of vector %s.",
        path,
        *(f"{count:,}" for count in ((~usable_mask).sum(), len(words), usable_mask.argmin() + 1)),
    )
    return [word for word, is_usable in zip(words, usable_mask, strict=True) if is_usable], vectors[usable_mask]


def read_vector_file(path: Path, trusted: bool = True) -> WordsAndVectors:
    """Return the file's words and their float32 vectors. A pickle is read only if `trusted`."""
    try:
        words, vectors = _parse_file(path, trusted)
    except (FileNotFoundError, PermissionError):
        raise
    except PARSE_ERRORS as error:
        raise UserError(f"{path} is truncated, damaged, or not a word2vec, fastText or gensim file: {error}") from None
    non_finite_rows = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
    if len(non_finite_rows):
        row = non_finite_rows[0]
        raise UserError(f"{path}: vector {row + 1}, of {words[row]!r}, contains NaN or infinity.")
    words, vectors = _skip_unusable_words(path, words, vectors)
    if not vectors.size:
        raise UserError(f"{path} contains no vectors.")
    return words, vectors
