"""Hashes character n-grams, words, prefixes and prefix bigrams. Stored models depend on every constant here."""

import numpy as np

from here_gluon.models.plus.kernels.primitives import compile_kernel

SEPARATOR, SPACED, UNSPACED, SUFFIX = range(4)  # Character classes. A suffix belongs to the preceding word: C++, C#.
BUCKET_COUNT = 2**22
NGRAM_SIZE = 4
PREFIX_LENGTH = 5  # A word's prefix substitutes for a language-specific stem.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
NGRAM_SEED, WORD_SEED, PREFIX_SEED = 1, 2, 3
WORD_BOUNDARY = 32


@compile_kernel
def _mix_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (state ^ value) * HASH_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


@compile_kernel
def _hash_span(characters: np.ndarray, classes: np.ndarray, start: int, end: int, seed: int) -> np.uint64:
    """Hash a span. A character of another class than the span's middle one counts as a word boundary."""
    state = np.uint64(seed) * HASH_MULTIPLIER
    for index in range(start, end):
        is_inside = classes[index] == classes[(start + end) // 2]
        state = _mix_hash(state, np.uint64(characters[index] if is_inside else WORD_BOUNDARY))
    return state


@compile_kernel
def hash_terms(
    characters: np.ndarray, classes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the offsets and buckets of the n-grams, then those of the word terms.

    Each text starts and ends with a separator. In unspaced scripts a character is a word, and n-grams have sizes 1, 2.
    """
    for index in range(1, len(classes)):
        if classes[index] == SUFFIX:
            classes[index] = SPACED if classes[index - 1] == SPACED else SEPARATOR
    mask = np.uint64(BUCKET_COUNT - 1)
    ngrams = np.empty(2 * len(characters), np.int32)
    words = np.empty(3 * len(characters), np.int32)
    ngram_offsets = np.zeros(len(offsets), np.int64)
    word_offsets = np.zeros(len(offsets), np.int64)
    ngram_count = 0
    word_count = 0
    for row in range(len(offsets) - 1):
        start = offsets[row]
        previous_prefix = np.uint64(0)
        while start < offsets[row + 1]:
            end = start + 1
            if classes[start] == SEPARATOR:
                start = end
                continue
            if classes[start] == UNSPACED:
                for last in range(end, end + 1 + (classes[end] == UNSPACED)):
                    ngrams[ngram_count] = _hash_span(characters, classes, start, last, NGRAM_SEED) & mask
                    ngram_count += 1
            else:
                while classes[end] == SPACED:
                    end += 1
                for first in range(start - 1, max(end + 2 - NGRAM_SIZE, start)):
                    last = min(first + NGRAM_SIZE, end + 1)
                    ngrams[ngram_count] = _hash_span(characters, classes, first, last, NGRAM_SEED) & mask
                    ngram_count += 1
                words[word_count] = _hash_span(characters, classes, start, end, WORD_SEED) & mask
                word_count += 1
            prefix = _hash_span(characters, classes, start, min(end, start + PREFIX_LENGTH), PREFIX_SEED)
            words[word_count] = prefix & mask
            word_count += 1
            if previous_prefix:
                words[word_count] = _mix_hash(previous_prefix * HASH_MULTIPLIER, prefix) & mask
                word_count += 1
            previous_prefix = prefix
            start = end
        ngram_offsets[row + 1] = ngram_count
        word_offsets[row + 1] = word_count
    return ngram_offsets, ngrams[:ngram_count], word_offsets, words[:word_count]
