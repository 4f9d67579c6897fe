"""Deterministic, resumable word2vec training with gensim. This file's hash is part of the vector cache's key."""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from here_gluon.ragged import Ragged
from here_gluon.system.atomic_io import replace_file_atomically, save_arrays
from here_gluon.system.progress import track_progress

CHECKPOINT_SECONDS = 60  # The minimum interval between checkpoints, each written at the end of an epoch.
# CBOW makes one update per token, skip-gram one per context word, so CBOW needs the higher initial learning rate.
LEARNING_RATES = {"skip-gram": 0.025, "cbow": 0.1}


class Word2VecParameters(NamedTuple):
    """All that determines the vectors, apart from the text."""

    size: int
    epochs: int
    seed: int
    window: int = 5
    sample: float = 1e-3  # Words with a higher relative frequency are subsampled.
    algorithm: Literal["skip-gram", "cbow"] = "skip-gram"


class _Sentences:
    """The corpus as a restartable iterable of word lists, as gensim requires."""

    def __init__(self, words: Sequence[str], rows: Ragged) -> None:
        self.words = np.array(words, object)
        self.rows = rows

    def __iter__(self) -> Iterator[list[str]]:
        return (self.words[row].tolist() for row in self.rows)


def _save_checkpoint(path: Path, model: Any, completed_epochs: int) -> None:
    _, key, position, *_ = model.random.get_state()
    with replace_file_atomically(path) as temporary_path:
        save_arrays(
            temporary_path,
            done=completed_epochs,
            words=model.wv.vectors,
            contexts=model.syn1neg,
            key=key,
            position=position,
        )


def _load_checkpoint(path: Path, model: Any) -> int:
    """Restore `model`, and return the number of completed epochs."""
    with np.load(path) as arrays:
        model.wv.vectors = arrays["words"]
        model.syn1neg = arrays["contexts"]
        model.random.set_state(("MT19937", arrays["key"], int(arrays["position"])))
        return int(arrays["done"])


def _create_model(words: Sequence[str], rows: Ragged, parameters: Word2VecParameters) -> Any:
    from gensim.models import Word2Vec

    model = Word2Vec(
        vector_size=parameters.size,
        sg=int(parameters.algorithm == "skip-gram"),
        alpha=LEARNING_RATES[parameters.algorithm],
        window=parameters.window,
        sample=parameters.sample,
        min_count=1,
        seed=parameters.seed,
        workers=1,  # With more, the result depends on thread scheduling.
    )
    counts = np.bincount(rows.values, minlength=len(words))
    model.build_vocab_from_freq(dict(zip(words, counts.tolist(), strict=True)))
    # NumPy requests huge pages for a copy but not for np.zeros. Fewer TLB misses save about 15% of the time.
    model.syn1neg = model.syn1neg.copy()
    return model


def train_word2vec(
    words: Sequence[str], rows: Ragged, parameters: Word2VecParameters, checkpoint: Path | None = None
) -> np.ndarray:
    """Return vectors of shape (len(words), size). `rows` holds indices into `words`, each of which must occur."""
    model = _create_model(words, rows, parameters)
    sentences = _Sentences(words, rows)
    epochs = parameters.epochs
    rates = np.linspace(model.alpha, model.min_alpha, epochs + 1)
    logging.getLogger("gensim").setLevel(logging.ERROR)  # It warns when `train` is called once per epoch.
    first_epoch = _load_checkpoint(checkpoint, model) if checkpoint and checkpoint.exists() else 0
    checkpoint_time = time.perf_counter()
    for epoch in track_progress(range(first_epoch, epochs), "word2vec", "epochs", initial=first_epoch, total=epochs):
        model.train(sentences, total_examples=len(rows), epochs=1, start_alpha=rates[epoch], end_alpha=rates[epoch + 1])
        if checkpoint and time.perf_counter() - checkpoint_time > CHECKPOINT_SECONDS:
            _save_checkpoint(checkpoint, model, epoch + 1)
            checkpoint_time = time.perf_counter()
    return model.wv[list(words)]


def train_skip_gram(words: Sequence[str], rows: Ragged, size: int, epochs: int, seed: int, window: int) -> np.ndarray:
    """Return `train_word2vec` with the skip-gram algorithm and gensim's default subsampling."""
    return train_word2vec(words, rows, Word2VecParameters(size, epochs, seed, window))
