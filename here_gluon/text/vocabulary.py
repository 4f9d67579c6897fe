"""Text to word ids, for one text or for millions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, islice
from typing import override

import numpy as np

from here_gluon.ragged import Ragged
from here_gluon.system.progress import track_progress
from here_gluon.system.threads import get_thread_count
from here_gluon.text.segment import SENTENCE_END, Segmenter
from here_gluon.text.segmenter_cache import get_segmenter

PAD = 0  # The id of padding and of SENTENCE_END. Its vector is zero.
CHUNK_CHARACTER_COUNT = 200_000
MAX_SERIAL_CHUNK_COUNT = 4  # Up to this many chunks, starting worker processes costs more than it saves.
MAX_TEXT_LENGTH = 20_000  # In characters. Every model truncates longer texts.

type Splitter = Callable[[str], list[str]]


def _iterate_chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    character_count = 0
    for text in texts:
        chunk.append(text[:MAX_TEXT_LENGTH])
        character_count += len(chunk[-1]) + 1
        if character_count >= CHUNK_CHARACTER_COUNT:
            yield chunk
            chunk = []
            character_count = 0
    if chunk:
        yield chunk


def _segment_chunk(texts: list[str], split_text: Splitter) -> tuple[list[str], Ragged]:
    """Return the chunk's distinct words, and each text as indices into them."""
    indices: dict[str, int] = defaultdict(count().__next__)
    rows = Ragged.from_rows([list(map(indices.__getitem__, split_text(text))) for text in texts])
    return list(indices), rows


def _segment_texts(texts: Iterable[str], split_text: Splitter) -> Iterable[tuple[list[str], Ragged]]:
    """Return `_segment_chunk` of each chunk in order, computed on all cores if there are many chunks."""
    chunks = _iterate_chunks(texts)
    first_chunks = list(islice(chunks, MAX_SERIAL_CHUNK_COUNT + 1))
    if len(first_chunks) <= MAX_SERIAL_CHUNK_COUNT:
        return (_segment_chunk(chunk, split_text) for chunk in first_chunks)
    from joblib import Parallel, delayed

    jobs = (delayed(_segment_chunk)(chunk, split_text) for chunk in chain(first_chunks, chunks))
    return track_progress(Parallel(get_thread_count(), return_as="generator")(jobs), "segmenting", "chunks")


def remap_ids(rows: Ragged, new_ids: Sequence[int]) -> Ragged:
    """Replace each id by new_ids[id], dropping those that become negative."""
    values = np.asarray(new_ids, np.int32)[rows.values]
    return Ragged(values, rows.offsets).filter_values(values >= 0)


class Vocabulary:
    """The words that have vectors, in the order of the vector table, and the segmenter that produced them.

    `segmenter` defaults to the version for new models; a stored model passes its own.
    """

    def __init__(self, words: Sequence[str], segmenter: Segmenter | None = None) -> None:
        self.words = words
        self.segmenter = segmenter or get_segmenter()

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(zip(self.words, count()))

    def get_id(self, word: str) -> int:
        """Return the id of a normalized word, or -1 if it is out of vocabulary."""
        return self._ids.get(word, -1)

    def _encode_texts(self, texts: Iterable[str], split_text: Splitter) -> Ragged:
        chunks = _segment_texts(texts, split_text)
        return Ragged.concatenate([remap_ids(rows, list(map(self.get_id, words))) for words, rows in chunks])

    def encode(self, texts: Iterable[str]) -> Ragged:
        """Return a row of word ids for each text. Out-of-vocabulary words are dropped."""
        return self._encode_texts(texts, self.segmenter.split_words)

    def encode_sentences(self, texts: Iterable[str]) -> Ragged:
        """Like `encode`, with PAD after each sentence."""
        return self._encode_texts(texts, self.segmenter.split_sentence_words)


class GrowingVocabulary(Vocabulary):
    """A vocabulary that assigns the next id to each new word. It encodes a corpus before vectors are trained."""

    def __init__(self, segmenter: Segmenter | None = None) -> None:
        self._tokens = [SENTENCE_END]
        super().__init__(self._tokens, segmenter)

    @override
    def get_id(self, word: str) -> int:
        word_id = self._ids.setdefault(word, len(self._tokens))
        if word_id == len(self._tokens):
            self._tokens.append(word)
        return word_id
