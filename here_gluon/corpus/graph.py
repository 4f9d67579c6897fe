"""Topics and the DAG that links them. All traversals are iterative, so the depth is unbounded."""

from __future__ import annotations

import difflib
import graphlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, override

import numpy as np

from here_gluon.corpus.limits import MAX_EDGES, MAX_TOPICS
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged

type Indices = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Topic:
    """`parents` holds ids, and `synonyms` alternative names. `unseen` is None where the input does not specify it."""

    id: str
    name: str
    description: str = ""
    parents: tuple[str, ...] = ()
    unseen: bool | None = None
    synonyms: tuple[str, ...] = ()

    def __str__(self) -> str:
        return quote_text(self.name) if self.name == self.id else f"{quote_text(self.name)} (id {quote_text(self.id)})"


def quote_text(text: str) -> str:
    """Quote user input for a message: truncated to 80 characters, with control characters escaped."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def normalize_whitespace(text: str) -> str:
    """Trim, replace no-break spaces and apply NFC, so that strings which render identically compare equal."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def normalize_name(name: str) -> str:
    """Return the key under which names match regardless of case, character width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class TopicNames:
    """Looks topics up by id, else by exact name, else by normalized id or name."""

    def __init__(self, topics: Sequence[Topic]) -> None:
        self.topics = topics
        self.ids = {topic.id: index for index, topic in enumerate(topics)}

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, topic in enumerate(self.topics):
            indices.setdefault(topic.name, []).append(index)
        return indices

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, topic in enumerate(self.topics):
            for key in {normalize_name(topic.name), normalize_name(topic.id)}:
                indices.setdefault(key, []).append(index)
        return indices

    def _find_by_name(self, text: str, normalized: bool) -> list[int]:
        return self._indices_by_key.get(normalize_name(text), []) if normalized else self._indices_by_name.get(text, [])

    def find_matches(self, text: str) -> list[int]:
        """Return the indices of all topics that `text` can refer to."""
        if text in self.ids:
            return [self.ids[text]]
        return self._find_by_name(text, normalized=False) or self._find_by_name(text, normalized=True)

    def get_index(self, text: str) -> int | None:
        """Return the index of the topic that `text` refers to, or None. Raise UserError if several match."""
        matches = self.find_matches(text)
        if len(matches) > 1:
            ids = ", ".join(quote_text(self.topics[index].id) for index in matches[:5])
            raise UserError(f"{quote_text(text)} is ambiguous: it names {len(matches)} topics ({ids}). Use an id.")
        return matches[0] if matches else None

    def format_close_matches(self, text: str) -> str:
        """Return a sentence that lists the names most similar to `text`, or an empty string."""
        close_matches = difflib.get_close_matches(text[:200], list(self._indices_by_name), n=3)
        return f" Close matches: {', '.join(map(quote_text, close_matches))}." if close_matches else ""

    def resolve_parents(self, topic: Topic) -> Topic:
        """Return `topic` with its parents deduplicated and converted to ids."""
        parent_ids = []
        for parent in topic.parents:
            index = self.get_index(parent)
            if index is None:
                hint = self.format_close_matches(parent)
                raise UserError(f"Topic {topic} has the unknown parent {quote_text(parent)}.{hint}")
            parent_ids.append(self.topics[index].id)
        parents = tuple(dict.fromkeys(parent_ids))
        return topic if parents == topic.parents else replace(topic, parents=parents)


class _OverlayTopicNames(TopicNames):
    """Reuses the name indices of `base`, so that an update costs no Python loop over the unchanged topics."""

    def __init__(self, base: TopicNames, topics: Sequence[Topic], changed_ids: Mapping[str, int]) -> None:
        self.topics = topics
        self.ids = {**base.ids, **changed_ids}
        # Overlays are flattened, to keep the lookup depth at one.
        self._base: TopicNames = base._base if isinstance(base, _OverlayTopicNames) else base
        earlier_indices = base._changed_indices if isinstance(base, _OverlayTopicNames) else []
        self._changed_indices: list[int] = sorted({*earlier_indices, *changed_ids.values()})
        self._changed = TopicNames([topics[index] for index in self._changed_indices])

    @override
    def _find_by_name(self, text: str, normalized: bool) -> list[int]:
        base_matches = self._base._find_by_name(text, normalized)
        unchanged = [index for index in base_matches if self.topics[index].id not in self._changed.ids]
        return sorted(unchanged + [self._changed_indices[i] for i in self._changed._find_by_name(text, normalized)])


class TopicGraph:
    """A validated DAG of topics. A topic's index is its position in `topics`."""

    def __init__(self, topics: Sequence[Topic]) -> None:
        _validate_size(len(topics), sum(len(topic.parents) for topic in topics))
        self.names = TopicNames(topics)
        if len(self.names.ids) < len(topics):
            _validate_unique_ids(topics)
        self.topics: tuple[Topic, ...] = tuple(
            self.names.resolve_parents(topic) if topic.parents else topic for topic in topics
        )
        self.names.topics = self.topics
        parent_rows = self._get_parent_rows(self.topics)
        self._validate_acyclic({index: row for index, row in enumerate(parent_rows) if row})
        self.parents = Ragged.from_rows(parent_rows)

    def __len__(self) -> int:
        return len(self.topics)

    @property
    def index(self) -> dict[str, int]:
        """Maps each topic id to its index."""
        return self.names.ids

    @property
    def edge_count(self) -> int:
        """The number of child-parent pairs."""
        return len(self.parents.values)

    @cached_property
    def children(self) -> Ragged:
        """Row i holds the indices of topic i's children, in ascending order."""
        edge_order = np.argsort(self.parents.values, kind="stable")
        child_counts = np.bincount(self.parents.values, minlength=len(self))
        return Ragged.from_lengths(self.parents.row_ids[edge_order].astype(np.int32), child_counts)

    @cached_property
    def leaves(self) -> np.ndarray:
        """A mask of the topics without children."""
        return np.bincount(self.parents.values, minlength=len(self)) == 0

    def get_descendant_mask(self, indices: Indices) -> np.ndarray:
        """Return a mask of the topics in `indices` and their descendants."""
        return self._compute_reachable_mask(indices, self.children)

    def get_ancestor_mask(self, indices: Indices) -> np.ndarray:
        """Return a mask of the topics in `indices` and their ancestors."""
        return self._compute_reachable_mask(indices, self.parents)

    def get_root_path(self, index: int) -> list[int]:
        """Return a shortest path from a root down to topic `index`. Ties go to the parent that is listed first."""
        queue = [int(index)]
        next_on_path = {int(index): -1}
        for node in queue:
            if not len(self.parents[node]):
                break
            for parent in self.parents[node].tolist():
                if parent not in next_on_path:
                    next_on_path[parent] = node
                    queue.append(parent)
        path = [node]
        while next_on_path[path[-1]] >= 0:
            path.append(next_on_path[path[-1]])
        return path

    def find_topic(self, id_or_name: str) -> int:
        """Return the index of a topic. Raise UserError if `id_or_name` is unknown or ambiguous."""
        index = self.names.get_index(id_or_name)
        if index is None:
            hint = self.names.format_close_matches(id_or_name)
            raise UserError(f"No topic has the id or name {quote_text(id_or_name)}.{hint}")
        return index

    def with_updated_topics(self, topics: Sequence[Topic]) -> Self:
        """Return a graph with new ids appended as unseen. Existing ids keep their index and `unseen` status.

        Only the updated topics and their ancestors are validated, because the server calls this for each request.
        """
        _validate_unique_ids(topics)
        merged = list(self.topics)
        changed_ids: dict[str, int] = {}
        for topic in topics:
            index = changed_ids[topic.id] = self.index.get(topic.id, len(merged))
            if index < len(self):
                merged[index] = replace(topic, unseen=merged[index].unseen)
            else:
                merged.append(replace(topic, unseen=True))
        changed_indices = list(changed_ids.values())

        graph = object.__new__(type(self))
        graph.names = _OverlayTopicNames(self.names, merged, changed_ids)
        for index in changed_indices:
            merged[index] = graph.names.resolve_parents(merged[index])
        graph.topics = tuple(merged)

        changed_rows = Ragged.from_rows(graph._get_parent_rows(merged[index] for index in changed_indices))
        source_rows = np.arange(len(graph))
        source_rows[changed_indices] = len(self) + np.arange(len(changed_indices))
        graph.parents = Ragged.concatenate([self.parents, changed_rows]).take(source_rows)
        _validate_size(len(graph), graph.edge_count)
        # Any new cycle passes through an updated topic.
        ancestors = np.flatnonzero(graph.get_ancestor_mask(changed_indices)).tolist()
        graph._validate_acyclic({index: graph.parents[index].tolist() for index in ancestors})
        return graph

    def without_topics(self, indices: Indices) -> TopicGraph:
        """Return a graph of the other topics, in order. Edges to the removed topics are dropped."""
        removed_ids = {self.topics[index].id for index in _convert_to_indices(indices)}
        return TopicGraph(
            [
                replace(topic, parents=tuple(parent for parent in topic.parents if parent not in removed_ids))
                for topic in self.topics
                if topic.id not in removed_ids
            ]
        )

    def _get_parent_rows(self, topics: Iterable[Topic]) -> list[list[int]]:
        index = self.index
        return [[index[parent] for parent in topic.parents] for topic in topics]

    def _compute_reachable_mask(self, indices: Indices, adjacency: Ragged) -> np.ndarray:
        reached = np.zeros(len(self), bool)
        frontier = _convert_to_indices(indices)
        while len(frontier):
            reached[frontier] = True
            neighbors = adjacency.take(frontier).values
            frontier = np.unique(neighbors[~reached[neighbors]])
        return reached

    def _validate_acyclic(self, parents: Mapping[int, list[int]]) -> None:
        try:
            graphlib.TopologicalSorter(parents).prepare()
        except graphlib.CycleError as error:
            cycle = [str(self.topics[index]) for index in error.args[1]]
            if len(cycle) > 21:
                cycle[10:-10] = [f"({len(cycle) - 20:,} more)"]
            raise UserError(f"The topics form a cycle, each a parent of the next: {' > '.join(cycle)}.") from None


def _convert_to_indices(indices: Indices) -> np.ndarray:
    array = np.asarray(indices)
    return np.flatnonzero(array) if array.dtype == bool else array.astype(np.int64)


def _validate_size(topic_count: int, edge_count: int) -> None:
    if topic_count > MAX_TOPICS:
        raise UserError(f"There are {topic_count:,} topics; the limit is {MAX_TOPICS:,}.")
    if edge_count > MAX_EDGES:
        raise UserError(f"There are {edge_count:,} edges to parents; the limit is {MAX_EDGES:,}.")


def _validate_unique_ids(topics: Iterable[Topic]) -> None:
    for topic_id, count in Counter(topic.id for topic in topics).most_common(1):
        if count > 1:
            raise UserError(f"Duplicate topic id {quote_text(topic_id)}: {count} topics have it.")
