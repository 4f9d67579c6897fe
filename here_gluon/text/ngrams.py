"""TF-IDF vectors of character n-grams.

An n-gram is identified by a 64-bit hash, so one that is absent from the fitted texts (in a topic added later) still
matches itself. scikit-learn's vectorizer would drop it, and takes a second to import.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple, Self

import numpy as np
import regex
from scipy import sparse

from here_gluon.ragged import Ragged
from here_gluon.text.segment import LEGACY_VERSION, Segmenter

UNSPACED_SIZES = (1, 2)  # In Chinese and Japanese a character is nearly a word.
SPACED_SIZES = (3, 4, 5)  # Including a space at each end of a word.
TEXT_CHUNK_SIZE = 20_000

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_RUN = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+(?:\+\+|#)?)", regex.VERSION1)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def has_ngrams(text: str) -> bool:
    """Return whether `text` has a letter or a digit. All segmenter versions agree on this."""
    return _RUN.search(Segmenter(LEGACY_VERSION).normalize_text(text)) is not None


def _hash_ngrams(runs: Sequence[str], run_row_ids: np.ndarray, sizes: Sequence[int]) -> Iterator[np.ndarray]:
    """For each size, yield shape (2, occurrence_count): the row and the hash of each n-gram within one run."""
    lengths = np.fromiter(map(len, runs), np.int64, len(runs))
    characters = np.frombuffer("".join(runs).encode("utf-32-le"), np.uint32).astype(np.uint64)
    remaining_lengths = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(characters))
    row_ids = np.repeat(run_row_ids, lengths)
    hashes = np.zeros(len(characters), np.uint64)
    for size in range(1, max(sizes) + 1):
        hashes = (hashes + np.roll(characters, 1 - size)) * _HASH_MULTIPLIER
        if size in sizes:
            yield np.stack([row_ids, hashes.view(np.int64)])[:, remaining_lengths >= size]


def count_ngrams(
    texts: Sequence[str], sizes: Sequence[int], segmenter: Segmenter
) -> tuple[np.ndarray, sparse.csr_matrix]:
    """Return the sorted n-gram hashes, and their counts of shape (text_count, hash_count).

    `sizes` applies to scripts with spaces; Han and kana use UNSPACED_SIZES.
    """
    matches = [_RUN.findall(segmenter.normalize_text(text)) for text in texts]
    row_ids = np.repeat(np.arange(len(texts)), np.fromiter(map(len, matches), np.int64, len(texts)))
    unspaced_runs = [run for text_matches in matches for run, _ in text_matches]
    padded_words = [word and f" {word} " for text_matches in matches for _, word in text_matches]
    rows, hashes = np.hstack(
        [*_hash_ngrams(unspaced_runs, row_ids, UNSPACED_SIZES), *_hash_ngrams(padded_words, row_ids, sizes)]
    )
    keys, columns = np.unique(hashes, return_inverse=True)
    return keys, sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), (len(texts), len(keys)))


def _find_indices(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Return the index of each key in `sorted_keys`, or -1 if it is absent."""
    indices = np.searchsorted(sorted_keys, keys)
    return np.where(np.searchsorted(sorted_keys, keys, side="right") > indices, indices, -1)


class NgramVectors(NamedTuple):
    """Sparse vectors with a column for each n-gram that occurs in them."""

    keys: np.ndarray  # Sorted n-gram hashes.
    weights: sparse.csr_matrix  # (text_count, len(keys))

    def align_columns(self, keys: np.ndarray) -> sparse.csr_matrix:
        """Return the weights with a column for each of the sorted `keys`. Other n-grams are dropped."""
        columns = _find_indices(self.keys, keys)[self.weights.indices]
        retained = Ragged(columns, self.weights.indptr).filter_values(columns >= 0)
        shape = (self.weights.shape[0], len(keys))
        return sparse.csr_matrix((self.weights.data[columns >= 0], retained.values, retained.offsets), shape)


@dataclass(frozen=True, eq=False)
class TfIdf:
    """An n-gram's weight is (1 + ln count) · (1 + ln((1 + text_count) / (1 + document_frequency)))."""

    keys: np.ndarray  # Sorted hashes of the fitted n-grams.
    idf: np.ndarray  # One for each key, then one for any other n-gram.
    sizes: Sequence[int] = SPACED_SIZES

    @classmethod
    def fit(cls, texts: Iterable[str], sizes: Sequence[int] = SPACED_SIZES, *, segmenter: Segmenter) -> Self:
        """Count the document frequencies of `texts`, a chunk at a time."""
        keys = np.zeros(0, np.int64)
        document_frequency = np.zeros(0, np.int64)
        text_count = 0
        for chunk in batched(texts, TEXT_CHUNK_SIZE):
            chunk_keys, counts = count_ngrams(chunk, sizes, segmenter)
            keys, indices = np.unique(np.append(keys, chunk_keys), return_inverse=True)
            document_frequency = np.bincount(indices, np.append(document_frequency, counts.getnnz(axis=0)))
            text_count += len(chunk)
        idf = 1 + np.log((1 + text_count) / (1 + np.append(document_frequency, 0)))
        return cls(keys, idf.astype(np.float32), sizes)

    def compute_vectors(self, texts: Sequence[str], segmenter: Segmenter) -> NgramVectors:
        """Return a row of unit L2 norm for each text."""
        keys, weights = count_ngrams(texts, self.sizes, segmenter)
        row_ids = np.repeat(np.arange(len(texts)), np.diff(weights.indptr))
        weights.data = (1 + np.log(weights.data)) * self.idf[_find_indices(keys, self.keys)][weights.indices]
        weights.data /= np.sqrt(np.bincount(row_ids, weights.data**2))[row_ids]
        return NgramVectors(keys, weights)


class NameMatcher:
    """Cosine similarity between texts and a fixed list of names."""

    def __init__(self, tfidf: TfIdf, names: Sequence[str], segmenter: Segmenter) -> None:
        self.tfidf = tfidf
        self.segmenter = segmenter
        self.keys, weights = tfidf.compute_vectors(names, segmenter)
        self.names = weights.T.tocsr()

    def compute_cosines(self, texts: Sequence[str]) -> sparse.csr_matrix:
        """Return float32 cosines of shape (text_count, name_count)."""
        return self.tfidf.compute_vectors(texts, self.segmenter).align_columns(self.keys) @ self.names
