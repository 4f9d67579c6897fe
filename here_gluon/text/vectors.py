"""Word vector tables, read from the user's file or trained on the corpus."""

import hashlib
import logging
from collections.abc import Sequence
from importlib.metadata import version as get_package_version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from here_gluon.errors import UserError
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings
from here_gluon.system.atomic_io import replace_file_atomically, save_array
from here_gluon.system.cache import get_cache_directory
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.system.locking import lock_path
from here_gluon.system.source_hash import hash_source
from here_gluon.text import word2vec
from here_gluon.text.segment import SENTENCE_END, Segmenter
from here_gluon.text.vocabulary import PAD, remap_ids
from here_gluon.text.word2vec import Word2VecParameters

log = logging.getLogger(__name__)

MEAN_VECTOR_NORM = 8.0  # Of trained vectors, averaged over tokens: a component is then about 0.5 at k = 256.
MIN_PRUNED_TOKEN_COUNT = 20_000  # A smaller corpus retains every word, whatever `vector_min_count` is.
TOKEN_BUDGET = 10_000_000  # The default number of epochs processes about this many tokens.
EPOCH_RANGE = (3, 50)
WIDE_WINDOW_MAX_TOKEN_COUNT = 2_000_000  # A larger corpus gets half the window, to save time.
SKIP_GRAM_MAX_TOKEN_COUNT = 10_000_000  # A larger corpus gets CBOW, which takes about a fifth of the time.
SUBSAMPLING_MIN_COUNT = 40  # Words with fewer occurrences are never subsampled.


class WordVectors(NamedTuple):
    """Row i of `table` is the vector of words[i]. Row 0 is padding, and zero."""

    words: list[str]
    table: np.ndarray  # (len(words), vector_size), float32


def _build_table(words: Sequence[str], vectors: np.ndarray, rows: np.ndarray) -> WordVectors:
    table = np.zeros((len(rows) + 1, vectors.shape[1]), np.float32)
    np.take(vectors, rows, axis=0, out=table[1:], mode="clip")  # The default mode would buffer a second copy.
    return WordVectors([SENTENCE_END, *words], table)


def read_vectors(path: Path, segmenter: Segmenter, trusted: bool = True) -> WordVectors:
    """Read a vector file, with unscaled vectors and normalized words.

    Of words with the same normalized form, the one that is already normalized wins, and otherwise the first.
    gensim's own format is a pickle, so it is read only if `trusted`, that is, if the user named the file.
    """
    from here_gluon.text.vector_files import read_vector_file

    words, vectors = read_vector_file(path, trusted)
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        key = segmenter.normalize_text(word)
        if key and (key not in rows or (word == key and words[rows[key]] != key)):
            rows[key] = row
    return _build_table(list(rows), vectors, np.array(list(rows.values())))


def _select_words(
    all_words: Sequence[str], texts: Ragged, required_ids: np.ndarray, settings: DataSettings
) -> list[str]:
    """Return the words that get a vector, most frequent first."""
    from here_gluon.runtime.nlp import Vocab

    min_count = settings.vector_min_count if len(texts.values) >= MIN_PRUNED_TOKEN_COUNT else 1
    counts = np.bincount(texts.values, minlength=len(all_words))
    counts[required_ids] = np.maximum(counts[required_ids], min_count)
    counts[PAD] = 0
    counter = {word: count for word, count in zip(all_words, counts.tolist(), strict=True) if count}
    special_tokens = dict.fromkeys(["unknown_token", "padding_token", "bos_token", "eos_token"])
    return Vocab(counter, min_freq=min_count, **special_tokens).idx_to_token


def select_parameters(token_count: int, settings: DataSettings) -> Word2VecParameters:
    """Return the parameters in `settings`, with defaults for a corpus of `token_count` tokens."""
    # A wide window and strong subsampling make vectors encode subject matter rather than syntax.
    window = 20 if token_count < WIDE_WINDOW_MAX_TOKEN_COUNT else 10
    sample = float(np.clip(SUBSAMPLING_MIN_COUNT / token_count, 1e-4, 0.5))
    epochs = int(np.clip(TOKEN_BUDGET // token_count, *EPOCH_RANGE))
    is_large = token_count > SKIP_GRAM_MAX_TOKEN_COUNT
    return Word2VecParameters(
        size=settings.vector_size,
        epochs=settings.vector_epochs or epochs,
        seed=settings.split_seed,
        window=settings.vector_window or window,
        sample=settings.vector_sample or sample,
        algorithm=settings.vector_algorithm or ("cbow" if is_large else "skip-gram"),
    )


def _load_or_train_vectors(words: list[str], texts: Ragged, parameters: Word2VecParameters) -> np.ndarray:
    content_hash = hashlib.sha256(texts.values.tobytes() + texts.offsets.tobytes()).hexdigest()
    code_version = [hash_source([Path(word2vec.__file__)]), get_package_version("gensim")]
    path = get_cache_directory("vectors") / f"{compute_fingerprint(content_hash, words, parameters, code_version)}.npy"
    with lock_path(path, wait=True):
        if not path.exists():
            log.info("Training word vectors: %s words of text, %d epochs", f"{len(texts.values):,}", parameters.epochs)
            checkpoint = path.with_suffix(".unfinished.npz")
            vectors = word2vec.train_word2vec(words, texts, parameters, checkpoint)
            with replace_file_atomically(path) as temporary_path:
                save_array(temporary_path, vectors)
            checkpoint.unlink(missing_ok=True)
    return np.load(path)


def train_vectors(
    all_words: Sequence[str], texts: Ragged, required_ids: np.ndarray, settings: DataSettings
) -> WordVectors:
    """Train vectors on `texts` (indices into `all_words`), or load them from the cache; center and scale.

    The words in `required_ids` are exempt from `vector_min_count`. `vector_max_words` is applied after training, so
    that models with different limits share the cache.
    """
    words = _select_words(all_words, texts, required_ids, settings)
    if not words:
        raise UserError("The training questions and the topics contain no words.")
    ids = {word: index for index, word in enumerate(words)}
    texts = remap_ids(texts, [ids.get(word, -1) for word in all_words])
    vectors = _load_or_train_vectors(words, texts, select_parameters(len(texts.values), settings))
    vectors -= vectors.mean(axis=0)
    # One factor for all rows: skip-gram gives stop words small norms, and at unit norm they would dominate a mean.
    mean_norm = np.average(np.linalg.norm(vectors, axis=1), weights=np.bincount(texts.values, minlength=len(words)))
    vectors *= MEAN_VECTOR_NORM / max(mean_norm, 1e-12)
    retained_words = words[: settings.vector_max_words]
    return _build_table(retained_words, vectors, np.arange(len(retained_words)))
