"""The topics' names, synonyms and descriptions as vectors, and their search. Nothing here uses a label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from here_gluon.corpus.graph import Topic
from here_gluon.dataset.inputs import Topics
from here_gluon.models.plus.inverted_index import InvertedIndex
from here_gluon.models.plus.matrices import SparseMatrix, matmul_transposed
from here_gluon.models.plus.terms import TermVectors
from here_gluon.models.plus.vectorizer import (
    ENCODER_SPACE,
    WORD_SPACE,
    QuestionVectors,
    TextVectorizer,
    truncate_strings,
)
from here_gluon.ragged import Ragged

POSTING_BUDGET = 10_000
MAX_DENSE_SEARCH_TOPICS = 50_000  # A larger vocabulary is searched by its terms alone.


def describe_topic(topic: Topic) -> str:
    """Join the name, the synonyms and the description."""
    return ". ".join(filter(None, (topic.name, *topic.synonyms, topic.description)))


class TopicVectors(NamedTuple):
    """A batch of topics. Each has a row of `names` for its preferred name, followed by one per synonym."""

    name_rows: Ragged
    names: TermVectors
    descriptions: SparseMatrix  # N-grams of `describe_topic`; empty where that is only the name.
    embeddings: dict[str, np.ndarray]  # By space: (topics, 2, dimensions), the name's and then the description's.


class _Segment:
    """Some topics, numbered from zero in the order of `indices`."""

    def __init__(self, vectorizer: TextVectorizer, topics: Topics, indices: np.ndarray) -> None:
        self.vectorizer = vectorizer
        self.topics = topics
        self.indices = indices
        records = [topics.graph.topics[index] for index in indices.tolist()]
        names = [name for topic in records for name in (topic.name, *topic.synonyms)]
        name_counts = np.array([1 + len(topic.synonyms) for topic in records])
        self.name_rows = Ragged.from_lengths(np.arange(len(names)), name_counts)
        self.name_topics = self.name_rows.row_ids
        self.names = self._vectorize_texts(names)
        described = [row for row, topic in enumerate(records) if topic.description or topic.synonyms]
        description_rows = np.full(len(records), -1)
        description_rows[described] = np.arange(len(described))
        descriptions = self._vectorize_texts([describe_topic(records[row]) for row in described])
        self.descriptions = descriptions.ngrams.take_rows(description_rows)
        self._embeddings: dict[str, np.ndarray] = {}
        self._is_embedded = np.zeros(len(indices), bool)

    def _vectorize_texts(self, texts: list[str]) -> TermVectors:
        truncated = truncate_strings(texts, self.vectorizer.settings.text_words)
        return self.vectorizer.weighting.vectorize_texts(truncated, self.topics.segmenter)

    @cached_property
    def name_index(self) -> InvertedIndex:
        return InvertedIndex.from_documents(self.names.ngrams)

    @cached_property
    def description_index(self) -> InvertedIndex:
        return InvertedIndex.from_documents(self.descriptions)

    def _compute_embeddings(self, indices: np.ndarray) -> dict[str, list[np.ndarray]]:
        limit = self.vectorizer.settings.text_words
        fields = (self.topics.names, self.topics.descriptions)
        embeddings = {WORD_SPACE: [self.vectorizer.pooling.embed_texts(field.take(indices, limit)) for field in fields]}
        if encoder := self.vectorizer.encoder:
            records = [self.topics.graph.topics[index] for index in indices]
            texts = ([topic.name for topic in records], list(map(describe_topic, records)))
            embeddings[ENCODER_SPACE] = list(map(encoder.encode_texts, texts))
        return embeddings

    def _ensure_embeddings(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Embed on first use, since a process that tags a few questions needs few of a large vocabulary's topics."""
        missing = rows[~self._is_embedded[rows]]
        if len(missing) or not self._embeddings:
            for space, fields in self._compute_embeddings(self.indices[missing]).items():
                if space not in self._embeddings:
                    self._embeddings[space] = np.empty((len(self.indices), 2, fields[0].shape[1]), np.float32)
                self._embeddings[space][missing] = np.stack(fields, axis=1)
            self._is_embedded[missing] = True
        return self._embeddings

    @cached_property
    def search_embeddings(self) -> dict[str, np.ndarray]:
        """By space, the sum of the name's and the description's embedding."""
        embeddings = self._ensure_embeddings(np.arange(len(self.indices)))
        return {space: table[:, 0] + table[:, 1] for space, table in embeddings.items()}

    def take_vectors(self, rows: np.ndarray) -> TopicVectors:
        name_rows = self.name_rows.take(rows)
        return TopicVectors(
            Ragged(np.arange(len(name_rows.values)), name_rows.offsets),
            TermVectors(*(matrix.take_rows(name_rows.values) for matrix in self.names)),
            self.descriptions.take_rows(rows),
            {space: table[rows] for space, table in self._ensure_embeddings(rows).items()},
        )


class _SegmentSearch:
    """A batch of questions against one segment. Results are (questions, all topics) matrices."""

    def __init__(self, segment: _Segment, is_current: np.ndarray, questions: QuestionVectors, is_dense: bool) -> None:
        self.segment = segment
        self.is_current = is_current
        self.name_queries = [
            segment.name_index.prepare_queries(field.ngrams) for field in (questions.title, questions.body)
        ]
        self.description_queries = segment.description_index.prepare_queries(questions.document)
        self.dense_scores = {
            space: matmul_transposed(embeddings, segment.search_embeddings[space]) if is_dense else embeddings[:, :0]
            for space, embeddings in questions.embeddings.items()
        }

    def _select_rows(self, mask: np.ndarray) -> np.ndarray:
        """The base segment's indices are a range, so a slice replaces the slower gather."""
        indices = self.segment.indices
        return (mask[: len(indices)] if indices[-1] == len(indices) - 1 else mask[indices]) & self.is_current

    def search_embeddings(self, space: str, mask: np.ndarray, count: int) -> SparseMatrix:
        """Search one space."""
        scores = self.dense_scores[space]
        rows = np.flatnonzero(self._select_rows(mask)[: scores.shape[1]])
        return SparseMatrix.from_dense(scores.take(rows, axis=1), count).map_columns(self.segment.indices[rows])

    def search_names(self, queries: SparseMatrix, mask: np.ndarray, count: int) -> SparseMatrix:
        """Search the names and the synonyms."""
        segment = self.segment
        name_mask = self._select_rows(mask)
        if len(segment.name_topics) > len(name_mask):
            name_mask = name_mask[segment.name_topics]
        hits = segment.name_index.search_documents(queries, name_mask, count, POSTING_BUDGET)
        return SparseMatrix(hits.offsets, segment.indices[segment.name_topics[hits.columns]], hits.values)

    def search_fields(self, mask: np.ndarray, count: int) -> list[SparseMatrix]:
        """See `TopicSearch.search_fields`."""
        index = self.segment.description_index
        hits = index.search_documents(self.description_queries, self._select_rows(mask), count, POSTING_BUDGET)
        return [
            *(self.search_names(queries, mask, count) for queries in self.name_queries),
            hits.map_columns(self.segment.indices),
            *(self.search_embeddings(space, mask, count) for space in self.dense_scores),
        ]


def _merge_hits(hits: Sequence[SparseMatrix], count: int) -> SparseMatrix:
    """Retain each row's `count` best entries over all segments. Synonyms stay separate entries."""
    if len(hits) == 1:
        return hits[0]
    stacked = SparseMatrix.stack_rows(hits)
    interleaved = stacked.take_rows(np.arange(len(stacked)).reshape(len(hits), -1).T.ravel())
    return SparseMatrix(interleaved.offsets[:: len(hits)], interleaved.columns, interleaved.values).prune_rows(count)


class TopicSearch:
    """A batch of questions, prepared for searches under several masks."""

    def __init__(self, segments: list[_SegmentSearch]) -> None:
        self._segments = segments

    def search_title(self, mask: np.ndarray, count: int) -> SparseMatrix:
        """Return (questions, topics): the n-gram cosines of the `count` names that best match each title."""
        return _merge_hits([part.search_names(part.name_queries[0], mask, count) for part in self._segments], count)

    def search_embeddings(self, space: str, mask: np.ndarray, count: int) -> SparseMatrix:
        """Return (questions, topics): the `count` nearest in a space, or none in a vocabulary too large to search."""
        return _merge_hits([part.search_embeddings(space, mask, count) for part in self._segments], count)

    def search_fields(self, mask: np.ndarray, count: int) -> list[SparseMatrix]:
        """Return the `count` best topics by title and name, by body and name, by description, and in each space."""
        by_segment = (part.search_fields(mask, count) for part in self._segments)
        return [_merge_hits(hits, count) for hits in zip(*by_segment, strict=True)]


@dataclass(frozen=True, eq=False)
class TopicIndex:
    """A base segment, and a small one that supersedes it for added and edited topics."""

    segments: tuple[_Segment, ...]
    segment_ids: np.ndarray  # Of each topic.

    @classmethod
    def from_topics(cls, vectorizer: TextVectorizer, topics: Topics) -> TopicIndex:
        """Vectorize every topic."""
        return cls((_Segment(vectorizer, topics, np.arange(len(topics))),), np.zeros(len(topics), np.int8))

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> TopicIndex:
        """Vectorize only the topics that differ from the base segment's."""
        indices = np.union1d(np.flatnonzero(self.segment_ids), changed_indices).astype(np.int64)
        if not len(indices):
            return self
        segment_ids = np.zeros(len(topics), np.int8)
        segment_ids[indices] = 1
        base = self.segments[0]
        return TopicIndex((base, _Segment(base.vectorizer, topics, indices)), segment_ids)

    def get_preferred_names(self) -> TermVectors:
        """Return the base segment's preferred names, a row per topic."""
        base = self.segments[0]
        return TermVectors(*(matrix.take_rows(base.name_rows.offsets[:-1]) for matrix in base.names))

    @cached_property
    def _current_masks(self) -> list[np.ndarray]:
        return [self.segment_ids[segment.indices] == number for number, segment in enumerate(self.segments)]

    def prepare_search(self, questions: QuestionVectors) -> TopicSearch:
        """Do the part of a search that does not depend on the mask."""
        is_dense = len(self.segments[0].indices) <= MAX_DENSE_SEARCH_TOPICS
        return TopicSearch(
            [
                _SegmentSearch(segment, is_current, questions, is_dense)
                for segment, is_current in zip(self.segments, self._current_masks, strict=True)
            ]
        )

    def take_vectors(self, indices: np.ndarray) -> TopicVectors:
        """Return the vectors of these topics."""
        if len(self.segments) == 1:
            return self.segments[0].take_vectors(indices)
        segment_ids = self.segment_ids[indices]
        parts = [
            segment.take_vectors(np.searchsorted(segment.indices, indices[segment_ids == segment_id]))
            for segment_id, segment in enumerate(self.segments)
        ]
        order = np.argsort(np.argsort(segment_ids, kind="stable"))
        name_counts = np.concatenate([part.name_rows.lengths for part in parts])
        name_rows = Ragged.from_lengths(np.arange(name_counts.sum()), name_counts).take(order)
        names = map(SparseMatrix.stack_rows, zip(*(part.names for part in parts), strict=True))
        return TopicVectors(
            Ragged(np.arange(len(name_rows.values)), name_rows.offsets),
            TermVectors(*(matrix.take_rows(name_rows.values) for matrix in names)),
            SparseMatrix.stack_rows([part.descriptions for part in parts]).take_rows(order),
            {space: np.concatenate([part.embeddings[space] for part in parts])[order] for space in parts[0].embeddings},
        )
