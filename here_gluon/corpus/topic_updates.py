"""The rule that merges a row into a model's topics. Files, the Python API and the server all use it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from here_gluon.corpus.graph import Topic, TopicGraph, TopicNames, normalize_whitespace
from here_gluon.errors import UserError

type TopicRow = Topic | Mapping[str, Any]
type TopicSource = str | Path | Iterable[TopicRow]


@dataclass(frozen=True)
class TopicUpdate:
    """One row. `id` is empty, and `parents` or `synonyms` is None, if the row omits that field."""

    id: str
    name: str
    description: str = ""
    parents: tuple[str, ...] | None = None
    synonyms: tuple[str, ...] | None = None

    @classmethod
    def from_mapping(cls, row: Mapping[str, Any]) -> Self:
        """Validate a mapping with the keys of a topics table. A value of None equals an absent key."""
        name = row.get("name")
        description = row.get("description") or ""
        if not isinstance(name, str) or not name.strip() or not isinstance(description, str):
            raise UserError("A topic needs a name, and its name and description must be text.")
        return cls(
            "" if row.get("id") is None else normalize_whitespace(str(row["id"])),
            normalize_whitespace(name),
            normalize_whitespace(description),
            _convert_to_strings(row.get("parents")),
            _convert_to_strings(row.get("synonyms")),
        )


def resolve_topic_update(update: TopicUpdate, existing: TopicNames) -> Topic:
    """Return the topic that `update` defines, given the existing topics.

    A row with an id replaces that topic, but omitted parents and synonyms are retained. A row without an id extends
    the topic of that name: its parents and synonyms are appended, and a non-empty description replaces the old one.
    """
    index = existing.ids.get(update.id) if update.id else existing.get_index(update.name)
    if index is None:
        topic_id = update.id or update.name
        return Topic(topic_id, update.name, update.description, update.parents or (), synonyms=update.synonyms or ())
    topic = existing.topics[index]
    if update.id:
        return replace(
            topic,
            name=update.name,
            description=update.description,
            parents=topic.parents if update.parents is None else update.parents,
            synonyms=topic.synonyms if update.synonyms is None else update.synonyms,
        )
    return replace(
        topic,
        description=update.description or topic.description,
        parents=tuple(dict.fromkeys(topic.parents + (update.parents or ()))),
        synonyms=tuple(dict.fromkeys(topic.synonyms + (update.synonyms or ()))),
    )


def resolve_topic_updates(rows: Iterable[TopicRow], graph: TopicGraph) -> list[Topic]:
    """Return the topics to pass to `graph.with_updated_topics`. A `Topic` is complete, so it is returned unchanged."""
    return [
        row if isinstance(row, Topic) else resolve_topic_update(TopicUpdate.from_mapping(row), graph.names)
        for row in rows
    ]


def _convert_to_strings(value: Any) -> tuple[str, ...] | None:
    if value is None:
        return None
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(filter(None, (normalize_whitespace(str(item)) for item in items)))
