"""Hashed TF-IDF vectors of character n-grams and of words. A term that training never saw still matches itself."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np
import regex

from here_gluon.models.plus.kernels import hashing
from here_gluon.models.plus.matrices import SparseMatrix
from here_gluon.models.plus.stored_state import Schema
from here_gluon.text.segment import Segmenter

TEXT_CHUNK_SIZE = 4096
_CHARACTER_CLASS = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}])|([\p{L}\p{M}\p{N}])|([+#])")
_CLASS_BY_GROUP = {1: hashing.UNSPACED, 2: hashing.SPACED, 3: hashing.SUFFIX}


class TermVectors(NamedTuple):
    """Two (texts, buckets) matrices."""

    ngrams: SparseMatrix
    words: SparseMatrix  # Words, their prefixes, and bigrams of prefixes.


@cache
def _classify_character(code_point: int) -> int:
    match = _CHARACTER_CLASS.match(chr(code_point))
    return _CLASS_BY_GROUP[match.lastindex] if match else hashing.SEPARATOR


def count_terms(texts: Sequence[str], segmenter: Segmenter) -> TermVectors:
    """Return the number of occurrences of each term in each text."""
    padded = [f" {segmenter.normalize_text(text)} " if text else "" for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), np.int32)
    class_table = np.zeros(characters.max(initial=0) + 1, np.uint8)
    class_table[characters] = 1
    code_points = np.flatnonzero(class_table)
    class_table[code_points] = list(map(_classify_character, code_points.tolist()))
    offsets = np.cumsum([0, *map(len, padded)])
    ngram_offsets, ngrams, word_offsets, words = hashing.hash_terms(characters, class_table[characters], offsets)
    occurrences = (
        SparseMatrix(ngram_offsets, ngrams, np.ones(len(ngrams), np.float32)),
        SparseMatrix(word_offsets, words, np.ones(len(words), np.float32)),
    )
    return TermVectors(*(SparseMatrix.sum_matrices([matrix]) for matrix in occurrences))


@dataclass(frozen=True, eq=False)
class TermWeighting:
    """A term weighs (1 + ln count) · (1 + ln((1 + texts) / (1 + texts that contain it)))."""

    terms: np.ndarray  # The buckets that occur in the fitted texts, ascending.
    frequencies: np.ndarray  # The number of texts that contain each.
    text_count: np.ndarray  # ()

    @classmethod
    def from_texts(cls, texts: Iterable[str], segmenter: Segmenter) -> TermWeighting:
        """Count the texts that contain each term."""
        frequencies = np.zeros(hashing.BUCKET_COUNT, np.int32)
        text_count = 0
        for chunk in batched(texts, TEXT_CHUNK_SIZE):
            for counts in count_terms(chunk, segmenter):
                np.add.at(frequencies, counts.columns, np.int32(1))
            text_count += len(chunk)
        terms = np.flatnonzero(frequencies)
        return cls(terms, frequencies[terms], np.array(text_count))

    @cached_property
    def frequency_table(self) -> np.ndarray:
        """`frequencies` by bucket."""
        table = np.zeros(hashing.BUCKET_COUNT, np.int32)
        table[self.terms] = self.frequencies
        return table

    def _weigh_counts(self, counts: SparseMatrix) -> SparseMatrix:
        frequencies = self.frequency_table[counts.columns].astype(np.float32)
        idf = np.maximum(np.float32(1 + np.log1p(self.text_count)) - np.log1p(frequencies), 1)
        return counts.with_values((1 + np.log(counts.values)) * idf).normalize_rows()

    def vectorize_texts(self, texts: Sequence[str], segmenter: Segmenter) -> TermVectors:
        """Return rows of unit length, or empty ones."""
        chunks = [
            tuple(map(self._weigh_counts, count_terms(chunk, segmenter))) for chunk in batched(texts, TEXT_CHUNK_SIZE)
        ]
        return (
            TermVectors(*map(SparseMatrix.stack_rows, zip(*chunks, strict=True)))
            if chunks
            else count_terms([], segmenter)
        )


TERM_WEIGHTING_SCHEMA = Schema(
    TermWeighting,
    (("terms", "terms", np.int32), ("frequencies", "frequencies", np.int32), ("text_count", "text_count", np.int64)),
)
