"""Substring search over the topics' names, synonyms and ids."""

from collections.abc import Sequence
from functools import cached_property
from heapq import nsmallest

from here_gluon.corpus.graph import TopicGraph, normalize_name


class TopicSearch:
    """The keys are built by the first search, so that a large vocabulary does not delay the server's start."""

    def __init__(self, graph: TopicGraph) -> None:
        self.graph = graph

    @cached_property
    def _keys(self) -> list[str]:
        """Per topic: its normalized name, id and synonyms, each enclosed in newlines."""
        texts = (map(normalize_name, (topic.name, topic.id, *topic.synonyms)) for topic in self.graph.topics)
        return ["\n".join(("", *fields, "")) for fields in texts]

    def find_topics(self, query: str, limit: int) -> tuple[int, list[int]]:
        """Return the number of topics that contain every word of `query`, and the indices of the best `limit`.

        Exact matches come first, then names that start with `query`, then shorter names.
        """
        query = normalize_name(query)
        keys = self._keys
        indices: Sequence[int] = range(len(keys))
        for word in set(query.split()):
            indices = [index for index in indices if word in keys[index]]

        def get_sort_key(index: int) -> tuple[bool, bool, int]:
            key = keys[index]
            return f"\n{query}\n" not in key, not key.startswith(query, 1), key.index("\n", 1)

        return len(indices), nsmallest(limit, indices, get_sort_key)
