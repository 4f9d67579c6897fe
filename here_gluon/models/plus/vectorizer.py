"""Turns questions into the sparse and dense vectors that retrieval and the features use."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics, unpack_strings
from here_gluon.models.plus.matrices import SparseMatrix, normalize_rows, round_to_half
from here_gluon.models.plus.sentence_encoder import SentenceEncoder
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.terms import TEXT_CHUNK_SIZE, TermVectors, TermWeighting
from here_gluon.models.plus.word_pooling import WordPooling
from here_gluon.ragged import Ragged
from here_gluon.text.segment import Segmenter
from here_gluon.text.vocabulary import PAD

CHARACTERS_PER_WORD = 8  # Converts `text_words` to a limit in characters.
MAX_DOCUMENT_TERMS = 256
TITLE_WEIGHT = 0.7  # Relative to the body.
MIN_BODY_SHARE = 0.05  # Of the training questions, for the heads to learn features of bodies.
STATISTICS_SAMPLE_SIZE = 30_000  # Questions for the word vectors' IDF and whitening.
MIN_SAMPLE_SIZE = 2000
WORD_SPACE = "meaning"  # An embedding space has the name of its feature group.
ENCODER_SPACE = "encoder"


def split_rows(rows: np.ndarray, chunk_size: int) -> list[np.ndarray]:
    """Split into consecutive chunks, of which there is at least one."""
    return np.split(rows, np.arange(chunk_size, len(rows), chunk_size))


def truncate_words(words: Ragged, limit: int) -> Ragged:
    """Drop the sentence separators, and retain each row's first `limit` words."""
    return words.filter_values(words.values != PAD).truncate(limit)


def truncate_strings(strings: list[str], word_limit: int) -> list[str]:
    """Apply the character limit that corresponds to `word_limit`."""
    return [string[: CHARACTERS_PER_WORD * word_limit] for string in strings]


class QuestionTexts(NamedTuple):
    titles: list[str]
    bodies: list[str]
    joined: list[str]


def _get_body_limit(settings: PlusSettings) -> int:
    return 0 if "body" in settings.without else settings.text_words


def read_texts(questions: Questions, settings: PlusSettings) -> QuestionTexts:
    """Return the questions' strings within the length limits."""
    titles = truncate_strings(unpack_strings(questions.title_text), settings.text_words)
    bodies = truncate_strings(unpack_strings(questions.body_text), _get_body_limit(settings))
    joined = [f"{title}\n{body}" if body else title for title, body in zip(titles, bodies, strict=True)]
    return QuestionTexts(titles, bodies, joined)


def _join_rows(first: Ragged, second: Ragged) -> Ragged:
    interleaved = Ragged.concatenate([first, second]).take(np.arange(2 * len(first)).reshape(2, -1).T.ravel())
    return Ragged(interleaved.values, interleaved.offsets[::2])


@dataclass(frozen=True, eq=False)
class QuestionVectors:
    """A batch of questions. Every vector has unit length, or is zero."""

    title: TermVectors
    body: TermVectors
    title_words: Ragged
    body_words: Ragged
    document: SparseMatrix  # The heaviest terms of both fields.
    title_embeddings: np.ndarray  # In the word space.
    embeddings: dict[str, np.ndarray]  # Of both fields, by space.


@dataclass(frozen=True, eq=False)
class TextVectorizer:
    """All that is fitted to the texts without their labels."""

    settings: PlusSettings
    weighting: TermWeighting
    pooling: WordPooling
    has_body_field: bool  # With too few bodies in training the heads cannot weigh one, so a body extends its title.
    encoder: SentenceEncoder | None

    @classmethod
    def from_corpus(
        cls,
        settings: PlusSettings,
        vectors: np.ndarray,
        questions: Questions,
        topics: Topics,
        encoder: SentenceEncoder | None,
    ) -> TextVectorizer:
        """Fit to the training questions and the topics."""

        chunks = map(questions.take, split_rows(np.arange(len(questions)), TEXT_CHUNK_SIZE))
        question_texts = (text for chunk in chunks for text in read_texts(chunk, settings).joined)
        topic_texts = (f"{topic.name} {topic.description}" for topic in topics.graph.topics)
        weighting = TermWeighting.from_texts(chain(question_texts, topic_texts), topics.segmenter)
        sample = questions.take(np.arange(0, len(questions), len(questions) // STATISTICS_SAMPLE_SIZE + 1))
        # Topics pad a small sample, and are all of it in a cold start.
        descriptions = topics.descriptions.take(np.arange(min(len(topics), max(MIN_SAMPLE_SIZE - len(sample), 0))))
        texts = Ragged.concatenate([_join_rows(sample.titles, sample.bodies), descriptions])
        titles = Ragged.concatenate([sample.titles, descriptions])
        pooling = WordPooling.from_texts(vectors, texts, titles.truncate(settings.text_words))
        body_count = np.count_nonzero(questions.body_text.lengths)
        has_body_field = body_count > MIN_BODY_SHARE * len(questions) and "body" not in settings.without
        return cls(settings, weighting, pooling, has_body_field, encoder)

    def vectorize_questions(self, questions: Questions, segmenter: Segmenter) -> QuestionVectors:
        """Read at most `text_words` words of each title and each body."""
        titles, bodies, texts = read_texts(questions, self.settings)
        title_words = truncate_words(questions.titles, self.settings.text_words)
        body_words = truncate_words(questions.bodies, _get_body_limit(self.settings))
        if not self.has_body_field:
            titles = texts
            bodies = [""] * len(texts)
            title_words = _join_rows(title_words, body_words)
            body_words = body_words.truncate(0)
        title = self.weighting.vectorize_texts(titles, segmenter)
        body = self.weighting.vectorize_texts(bodies, segmenter)
        document = SparseMatrix.sum_matrices([*title, *body], [TITLE_WEIGHT, TITLE_WEIGHT, 1, 1])
        # A term of one training text links no two of them, and would displace the terms that do.
        document = document.filter_entries(self.weighting.frequency_table[document.columns] > 1)
        document = document.prune_rows(MAX_DOCUMENT_TERMS).normalize_rows()
        document = document.with_values(round_to_half(document.values))
        title_embeddings = self.pooling.embed_texts(title_words)
        embeddings = {WORD_SPACE: title_embeddings}
        if len(body_words.values):
            embeddings[WORD_SPACE] = normalize_rows(title_embeddings + self.pooling.embed_texts(body_words))
        if self.encoder:
            embeddings[ENCODER_SPACE] = self.encoder.encode_texts(texts)
        return QuestionVectors(title, body, title_words, body_words, document, title_embeddings, embeddings)
