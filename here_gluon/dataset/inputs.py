"""Questions and topics as model inputs: word ids, and their stored form."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from here_gluon.corpus.graph import Indices, Topic, TopicGraph
from here_gluon.ragged import Ragged
from here_gluon.system.atomic_io import save_arrays
from here_gluon.text.segment import Segmenter
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vocabulary import MAX_TEXT_LENGTH, Vocabulary

# Attribute name -> stored name. Existing files depend on the stored names, so those never change.
QUESTION_FILE_STEMS = {"titles": "titles", "bodies": "bodies", "title_text": "title_text", "body_text": "body_text"}
TOPIC_KEYS = {"id": "id", "name": "name", "description": "description", "parents": "parents", "unseen": "unseen"}
TOPIC_WORD_KEYS = {
    "names": ("name_values", "name_offsets"),
    "descriptions": ("description_values", "description_offsets"),
}
TOPIC_SYNONYMS_KEY = "synonyms"  # Written only for a topic that has synonyms.
TRAINED_ROWS_KEY = "trained_rows"
TOPIC_TABLE_FILE = "topics.json"
TOPIC_ARRAYS_FILE = "topics.npz"


def pack_strings(strings: Sequence[str]) -> Ragged:
    """Return a row of UTF-8 bytes for each string, truncated to MAX_TEXT_LENGTH characters."""
    buffer = bytearray()
    offsets = np.zeros(len(strings) + 1, np.int64)
    for row, string in enumerate(strings, 1):
        buffer += string[:MAX_TEXT_LENGTH].encode("utf-8", "replace")
        offsets[row] = len(buffer)
    return Ragged(np.frombuffer(buffer, np.uint8), offsets)


def unpack_strings(packed: Ragged) -> list[str]:
    """Return the strings of `pack_strings`."""
    return [row.tobytes().decode() for row in packed]


@dataclass(frozen=True, eq=False)
class Questions:
    """One row per question in each field."""

    titles: Ragged  # Word ids, without out-of-vocabulary words.
    bodies: Ragged  # Word ids, with PAD after each sentence. Rows are empty unless the model reads bodies.
    title_text: Ragged  # UTF-8, for `unpack_strings`. It is not normalized.
    body_text: Ragged

    @classmethod
    def encode(cls, vocabulary: Vocabulary, titles: Sequence[str], bodies: Sequence[str]) -> Self:
        """Segment `titles` and `bodies`, which have equal lengths."""
        if any(bodies):
            body_ids = vocabulary.encode_sentences(bodies)
        else:
            body_ids = Ragged.from_lengths(np.zeros(0, np.int32), np.zeros(len(titles), np.int64))
        return cls(vocabulary.encode(titles), body_ids, pack_strings(titles), pack_strings(bodies))

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Memory-map the files that `save` wrote."""
        return cls(**{name: Ragged.load(directory / stem) for name, stem in QUESTION_FILE_STEMS.items()})

    def save(self, directory: Path) -> None:
        """Write two .npy files per field."""
        for name, stem in QUESTION_FILE_STEMS.items():
            getattr(self, name).save(directory / stem)

    def __len__(self) -> int:
        return len(self.titles)

    def take(self, rows: np.ndarray) -> Self:
        """Return the questions at the indices `rows`."""
        return type(self)(*(getattr(self, column.name).take(rows) for column in fields(self)))


def serialize_topic(topic: Topic) -> dict[str, Any]:
    """Return the topic's row of topics.json."""
    row = {key: getattr(topic, name) for name, key in TOPIC_KEYS.items()}
    return row | {TOPIC_SYNONYMS_KEY: topic.synonyms} if topic.synonyms else row


def _deserialize_topic(row: dict[str, Any]) -> Topic:
    values = {name: row[key] for name, key in TOPIC_KEYS.items()}
    values["parents"] = tuple(values["parents"])
    return Topic(**values, synonyms=tuple(row.get(TOPIC_SYNONYMS_KEY, ())))


def _encode_topic_texts(vocabulary: Vocabulary, topics: Sequence[Topic]) -> tuple[Ragged, Ragged]:
    """Return the word ids of the names and of the descriptions. An empty description is replaced by the name."""
    names = vocabulary.encode(topic.name for topic in topics)
    descriptions = vocabulary.encode(topic.description for topic in topics)
    rows = np.arange(len(topics))
    source_rows = np.where(descriptions.lengths, rows, rows + len(topics))
    return names, Ragged.concatenate([descriptions, names]).take(source_rows)


@dataclass(frozen=True, eq=False)
class Topics:
    """A topic graph and its word ids. A model that reads characters normalizes them with `segmenter`."""

    graph: TopicGraph  # Every topic's `unseen` is set.
    names: Ragged
    descriptions: Ragged  # The name, for a topic without a description.
    trained_rows: np.ndarray  # Each topic's index at training time, or -1 if it was added later.
    segmenter: Segmenter = field(default_factory=get_segmenter)

    @classmethod
    def encode(cls, vocabulary: Vocabulary, graph: TopicGraph) -> Self:
        """Segment the names and descriptions of a training graph."""
        return cls(graph, *_encode_topic_texts(vocabulary, graph.topics), np.arange(len(graph)), vocabulary.segmenter)

    def _rebuild_for_graph(
        self, graph: TopicGraph, previous_indices: np.ndarray, changed_indices: np.ndarray, vocabulary: Vocabulary
    ) -> Self:
        """Segment the topics at `changed_indices`, and copy the rest from `previous_indices` (-1 for a new topic)."""
        changed_texts = _encode_topic_texts(vocabulary, [graph.topics[index] for index in changed_indices.tolist()])
        names, descriptions = map(Ragged.concatenate, zip((self.names, self.descriptions), changed_texts, strict=True))
        source_rows = previous_indices.copy()
        source_rows[changed_indices] = len(self) + np.arange(len(changed_indices))
        if not np.array_equal(source_rows, np.arange(len(names))):  # Appending alone needs no reordering.
            names = names.take(source_rows)
            descriptions = descriptions.take(source_rows)
        trained_rows = np.append(self.trained_rows, -1)[previous_indices]
        return type(self)(graph, names, descriptions, trained_rows, self.segmenter)

    def with_graph(self, graph: TopicGraph, vocabulary: Vocabulary) -> Self:
        """Return the topics of any other graph, matched by id. Only new or changed text is segmented."""
        previous_indices = np.array([self.graph.index.get(topic.id, -1) for topic in graph.topics])
        previous_texts = [(topic.name, topic.description) for topic in self.graph.topics]
        changed_mask = [
            previous_index < 0 or previous_texts[previous_index] != (topic.name, topic.description)
            for previous_index, topic in zip(previous_indices.tolist(), graph.topics, strict=True)
        ]
        return self._rebuild_for_graph(graph, previous_indices, np.flatnonzero(changed_mask), vocabulary)

    def with_updated_graph(self, graph: TopicGraph, changed_indices: Indices, vocabulary: Vocabulary) -> Self:
        """Like `with_graph`, without a Python loop over all topics.

        `graph` has these topics at their indices, then the added ones. `changed_indices` includes every replaced topic.
        """
        changed_indices = np.union1d(np.asarray(changed_indices, np.int64), np.arange(len(self), len(graph)))
        previous_indices = np.arange(len(graph))
        previous_indices[len(self) :] = -1
        topics = self._rebuild_for_graph(graph, previous_indices, changed_indices, vocabulary)
        unseen_mask = self.unseen[previous_indices]
        unseen_mask[changed_indices] = [graph.topics[index].unseen for index in changed_indices.tolist()]
        vars(topics)["unseen"] = unseen_mask  # Fills the cached property.
        return topics

    @classmethod
    def load(cls, directory: Path, segmenter: Segmenter) -> Self:
        """Read the files that `save` wrote. `segmenter` is that of the stored vocabulary."""
        rows = json.loads((directory / TOPIC_TABLE_FILE).read_text("utf-8"))
        graph = TopicGraph([_deserialize_topic(row) for row in rows])
        with np.load(directory / TOPIC_ARRAYS_FILE) as arrays:
            texts = {name: Ragged(*(arrays[key] for key in keys)) for name, keys in TOPIC_WORD_KEYS.items()}
            return cls(graph, **texts, trained_rows=arrays[TRAINED_ROWS_KEY], segmenter=segmenter)

    def save(self, directory: Path) -> None:
        """Write topics.json and topics.npz."""
        rows = ",\n".join(json.dumps(serialize_topic(topic), ensure_ascii=False) for topic in self.graph.topics)
        (directory / TOPIC_TABLE_FILE).write_text(f"[\n{rows}\n]\n", "utf-8")
        arrays: dict[str, np.ndarray] = {}
        for name, (values_key, offsets_key) in TOPIC_WORD_KEYS.items():
            arrays |= {values_key: getattr(self, name).values, offsets_key: getattr(self, name).offsets}
        save_arrays(directory / TOPIC_ARRAYS_FILE, **arrays, **{TRAINED_ROWS_KEY: self.trained_rows})

    def __len__(self) -> int:
        return len(self.graph)

    @cached_property
    def unseen(self) -> np.ndarray:
        """The mask of unseen topics."""
        return np.array([topic.unseen for topic in self.graph.topics], bool)
