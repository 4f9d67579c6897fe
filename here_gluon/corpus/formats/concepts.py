"""Converts the concepts of a SKOS, OBO or Annif vocabulary to topics: languages, deprecation and external parents."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from here_gluon.corpus.graph import Topic, TopicNames, normalize_whitespace, quote_text
from here_gluon.corpus.topic_updates import TopicUpdate, resolve_topic_update
from here_gluon.errors import UserError

log = logging.getLogger(__name__)

# A lower-case language tag, which is empty for untagged text, and the text.
type Label = tuple[str, str]

DEFAULT_LANGUAGE = "en"


@dataclass(slots=True)
class Concept:
    """A vocabulary entry in all its languages. `parents` and `synonyms` are None if the format lacks them."""

    names: list[Label] = field(default_factory=list)
    synonyms: list[Label] | None = None
    definitions: list[Label] = field(default_factory=list)
    parents: list[str] | None = None
    is_deprecated: bool = False
    replacements: list[str] = field(default_factory=list)
    alternative_ids: list[str] = field(default_factory=list)


class TopicSet(NamedTuple):
    """`redirects` maps deprecated and alternative ids to the ids of `topics`."""

    topics: list[Topic]
    redirects: dict[str, str]


def convert_concepts(
    path: Path, concepts: Mapping[str, Concept], language: str | None, existing: TopicNames
) -> TopicSet:
    """Return a topic for each concept that is not deprecated, merged with the `existing` topics of a model, if any."""
    active = {concept_id: concept for concept_id, concept in concepts.items() if not concept.is_deprecated}
    if not active:
        raise UserError(f"{path} has no concepts{' that are not deprecated' if concepts else ''}.")
    language = _select_language(path, active.values(), language)
    topics = []
    untranslated: list[Topic] = []
    external_edges: list[tuple[str, str]] = []
    for concept_id, concept in active.items():
        names = _select_texts(concept.names, language)
        name = (names or _select_fallback_names(path, concept_id, concept))[0]
        synonyms = [text for text in [*names[1:], *_select_texts(concept.synonyms or [], language)] if text != name]
        parents = []
        for parent in _skip_deprecated_parents(concept, concepts):
            if parent in active or parent in existing.ids:
                parents.append(parent)
            else:
                external_edges.append((concept_id, parent))
        update = TopicUpdate(
            concept_id,
            name,
            " ".join(_select_texts(concept.definitions, language)),
            None if concept.parents is None else tuple(parents),
            None if concept.synonyms is None else tuple(dict.fromkeys(synonyms)),
        )
        topics.append(resolve_topic_update(update, existing))
        if not names:
            untranslated.append(topics[-1])
    if untranslated:
        message = "%s: %d concepts have no label in %r and use another language, such as %s."
        log.warning(message, path, len(untranslated), language, untranslated[0])
    if external_edges:
        message = "%s: dropped %d edges to concepts outside the file, such as from %s to %s."
        log.warning(message, path, len(external_edges), *map(quote_text, external_edges[0]))
    if len(active) < len(concepts):
        log.warning("%s: skipped %d deprecated concepts.", path, len(concepts) - len(active))
    return TopicSet(topics, _build_redirects(concepts, active))


def _get_primary_subtag(language: str) -> str:
    return language.partition("-")[0]


def _select_language(path: Path, concepts: Iterable[Concept], requested: str | None) -> str:
    """Return `requested`, else English, else the only language. An empty result selects untagged labels."""
    tag_counts = Counter(tag for concept in concepts for tag, _ in concept.names)
    languages = sorted({_get_primary_subtag(tag) for tag in tag_counts if tag})
    if requested:
        requested = requested.lower().replace("_", "-")
        if languages and _get_primary_subtag(requested) not in languages and "" not in tag_counts:
            raise UserError(f"{path} has no labels in --language {requested}. Its languages: {', '.join(languages)}.")
        return requested
    if DEFAULT_LANGUAGE in languages:
        return DEFAULT_LANGUAGE
    if not languages or tag_counts.most_common(1)[0][0] == "":
        return ""
    if len(languages) > 1:
        raise UserError(f"{path} has no English labels. Choose with --language among: {', '.join(languages)}.")
    return languages[0]


def _select_texts(labels: list[Label], language: str) -> list[str]:
    """Return the texts in `language`: exact matches, then regional variants, then untagged ones."""
    language_subtag = _get_primary_subtag(language)
    matching = [label for label in labels if _get_primary_subtag(label[0]) in (language_subtag, "")]
    matching.sort(key=lambda label: (label[0] != language, not label[0]))
    return list(filter(None, (normalize_whitespace(text) for _, text in matching)))


def _select_fallback_names(path: Path, concept_id: str, concept: Concept) -> list[str]:
    for language in (DEFAULT_LANGUAGE, *sorted(tag for tag, _ in concept.names)):
        if names := _select_texts(concept.names, language):
            return names
    raise UserError(f"{path}: the concept {concept_id[:500]!r} has no label. Add one, or mark it as deprecated.")


def _skip_deprecated_parents(concept: Concept, concepts: Mapping[str, Concept]) -> list[str]:
    """Return the parents, with each deprecated one replaced by its own parents."""
    queue = list(dict.fromkeys(concept.parents or ()))
    visited = set(queue)
    parents = []
    for parent_id in queue:
        parent = concepts.get(parent_id)
        if parent is None or not parent.is_deprecated:
            parents.append(parent_id)
            continue
        for ancestor_id in parent.parents or ():
            if ancestor_id not in visited:
                visited.add(ancestor_id)
                queue.append(ancestor_id)
    return parents


def _build_redirects(concepts: Mapping[str, Concept], active: Mapping[str, Concept]) -> dict[str, str]:
    redirects = {alias: concept_id for concept_id, concept in active.items() for alias in concept.alternative_ids}
    for concept_id, concept in concepts.items():
        if concept.is_deprecated and len(concept.replacements) == 1 and concept.replacements[0] in active:
            redirects[concept_id] = concept.replacements[0]
    return redirects
