"""Which words of a question a model reads, and their collation for its graph."""

from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Questions
from here_gluon.models.batching import Segments, build_segments, deduplicate_words
from here_gluon.models.jman.settings import FamilySettings
from here_gluon.ragged import Ragged
from here_gluon.runtime import Tensor
from here_gluon.text.vocabulary import PAD


class Documents(NamedTuple):
    titles: Ragged  # Word ids, one row per document.
    sentences: Ragged  # Word ids, one row per sentence. No sentence is empty.
    bodies: Ragged  # Rows of `sentences`, in order, one row per document.

    def count_words(self) -> np.ndarray:
        """Return each document's number of words."""
        return self.titles.lengths + np.diff(self.sentences.offsets[self.bodies.offsets])


def _join_rows(first: Ragged, second: Ragged) -> Ragged:
    """Return each row of `first` followed by that row of `second`."""
    interleaved = np.arange(2 * len(first)).reshape(2, -1).T.ravel()
    return Ragged(Ragged.concatenate([first, second]).take(interleaved).values, first.offsets + second.offsets)


def _create_padding_rows(length: int, row_count: int) -> Ragged:
    return Ragged.from_lengths(np.full(length * row_count, PAD, np.int32), np.full(row_count, length))


def _insert_sentence_breaks(bodies: Ragged, width: int) -> Ragged:
    """Insert PAD after every `width` words of each body that has no inner sentence break, as in JMAN's own files."""
    is_word = bodies.values != PAD
    is_unbroken = bodies.filter_values(~is_word).lengths <= 1
    indices = np.flatnonzero(is_unbroken[bodies.row_ids] & is_word & (bodies.positions % width == width - 1)) + 1
    offsets = bodies.offsets + np.searchsorted(indices, bodies.offsets, side="right")
    return Ragged(np.insert(bodies.values, indices, PAD), offsets)


def _split_sentences(bodies: Ragged, settings: FamilySettings) -> tuple[Ragged, Ragged]:
    """Return the `sentences` and `bodies` of Documents, truncated, from word ids with PAD after each sentence."""
    ends = np.flatnonzero(bodies.values == PAD)
    sentences = Ragged(bodies.values, np.append(0, ends + 1)).filter_values(bodies.values != PAD)
    sentence_rows = Ragged(np.arange(len(ends)), np.searchsorted(ends, bodies.offsets))
    retained = sentence_rows.filter_values(sentences.lengths > 0).truncate(settings.sentences)
    return sentences.take(retained.values, settings.sentence_words), Ragged(
        np.arange(len(retained.values)), retained.offsets
    )


def separate_titles(questions: Questions, settings: FamilySettings) -> Documents:
    """Build JMAN's input: a title, and the sentences of the body."""
    bodies = _insert_sentence_breaks(questions.bodies, settings.sentence_words)
    return Documents(questions.titles.truncate(settings.question_words), *_split_sentences(bodies, settings))


def prepend_titles(questions: Questions, settings: FamilySettings) -> Documents:
    """Build HAN's input: the title is the first sentence."""
    titles = _join_rows(questions.titles.truncate(settings.question_words), _create_padding_rows(1, len(questions)))
    merged = _join_rows(titles, _insert_sentence_breaks(questions.bodies, settings.sentence_words))
    return Documents(_create_padding_rows(0, len(questions)), *_split_sentences(merged, settings))


def flatten_documents(questions: Questions, settings: FamilySettings) -> Documents:
    """Build Bi-GRU's input: the title and the body are one sequence, which is stored in `titles`."""
    body_words = questions.bodies.filter_values(questions.bodies.values != PAD)
    text = _join_rows(questions.titles.truncate(settings.question_words), body_words)
    no_sentences = _split_sentences(_create_padding_rows(0, len(questions)), settings)
    return Documents(text.truncate(settings.sentences * settings.sentence_words), *no_sentences)


class DocumentBatch(NamedTuple):
    vectors: Tensor  # (words, k)  each distinct word once
    titles: Segments  # of rows of `vectors`, one per document
    sentences: Segments  # of rows of `vectors`
    bodies: Segments  # of sentences, one per document


def build_document_batch(documents: Documents) -> DocumentBatch:
    """Collate documents. The number of documents is not padded."""
    titles, sentences, bodies = documents
    vectors, rows = deduplicate_words(np.concatenate([titles.values, sentences.values]))
    title_rows, sentence_rows = np.split(rows, [len(titles.values)])
    return DocumentBatch(
        vectors,
        build_segments(Ragged(title_rows, titles.offsets), len(titles)),
        build_segments(Ragged(sentence_rows, sentences.offsets)),
        build_segments(bodies, len(titles)),
    )
