"""Accumulates topics and edges while files are being read."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from here_gluon.corpus.graph import Topic, TopicGraph, TopicNames, quote_text
from here_gluon.corpus.limits import MAX_EDGES, MAX_TOPICS, validate_count
from here_gluon.corpus.tabular.cells import parse_id
from here_gluon.errors import UserError

log = logging.getLogger(__name__)

# pandas writes an integer column that has missing values as floats.
INTEGRAL_FLOAT = re.compile(r"(-?\d{1,15})\.0")


class TopicGraphBuilder:
    """A mutable list of topics, and the edges to add between them."""

    def __init__(self, topics: Sequence[Topic] = ()) -> None:
        self.topics = list(topics)
        self.names = TopicNames(topics)
        self.added_indices: dict[str, int] = {}
        # An ordered set of (child index, parent index).
        self.edges: dict[tuple[int, int], None] = {}

    def get_index(self, name: str) -> int | None:
        """Return the index of the topic with this id or name, or None."""
        if name in self.added_indices:
            return self.added_indices[name]
        index = self.names.get_index(name)
        if index is None and (match := INTEGRAL_FLOAT.fullmatch(name)):
            return self.names.ids.get(match[1])
        return index

    def get_or_add_topic(self, name: str) -> int:
        """Return the index of the topic with this id or name, which is appended if it is new."""
        index = self.get_index(name)
        if index is None:
            validate_count(len(self.topics) + 1, MAX_TOPICS, "topics")
            index = self.added_indices[name] = len(self.topics)
            self.topics.append(Topic(parse_id(name), name))
        return index

    def add_edge(self, child: int, parent: int) -> None:
        """Add an edge between two topic indices."""
        self.edges[child, parent] = None
        validate_count(len(self.edges), MAX_EDGES, "edges to parents")

    def add_path(self, names: Sequence[str]) -> int:
        """Add a path that is listed from the top down, and return the index of its last topic."""
        indices = [self.get_or_add_topic(name) for name in names]
        for parent, child in pairwise(indices):
            self.add_edge(child, parent)
        return indices[-1]

    def build_topics(self) -> list[Topic]:
        """Return the topics, with the added edges appended to their parents."""
        added_parents: dict[int, list[str]] = {}
        for child, parent in self.edges:
            added_parents.setdefault(child, []).append(self.topics[parent].id)
        topics = list(self.topics)
        for index, parents in added_parents.items():
            topics[index] = replace(topics[index], parents=tuple(dict.fromkeys([*topics[index].parents, *parents])))
        return topics


def build_graph(topics: Sequence[Topic], path: Path) -> TopicGraph:
    """Return the graph of `topics`. Validation errors are prefixed with `path`."""
    try:
        return TopicGraph(topics)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def warn_about_merged_paths(path: Path, topic_paths: Iterable[Sequence[str]]) -> None:
    """Warn about names that occur under several parents in `topic_paths`, since each becomes a single topic."""
    parents: dict[str, set[str]] = {}
    for names in topic_paths:
        for parent, child in pairwise(names):
            parents.setdefault(child, set()).add(parent)
    if shared_names := sorted(name for name, parent_names in parents.items() if len(parent_names) > 1):
        log.warning(
            "%s: %d names occur under several parents (%s). Each is read as one topic; if it is not, rename it.",
            *(path, len(shared_names), ", ".join(map(quote_text, shared_names[:5]))),
        )
