"""SKOS and SKOS-XL vocabularies in Turtle, N-Triples or RDF/XML, parsed by Oxigraph, which has no network access."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, override
from xml.parsers import expat

from here_gluon.corpus.formats.concepts import Concept, Label
from here_gluon.corpus.graph import quote_text
from here_gluon.corpus.limits import MAX_EDGES, MAX_LINE_LENGTH, MAX_TOPICS
from here_gluon.corpus.lines import (
    Line,
    create_length_error,
    create_line_error,
    join_into_blocks,
    peek_lines,
    read_numbered_lines,
    read_raw_head,
)
from here_gluon.errors import UserError

# Maps a subject to its objects: labels for literals, and ids for resources.
type Property = defaultdict[str, set[Label | str]]

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
PROPERTIES = {
    RDF + "type": "type",
    **{SKOS + name: name for name in ("broader", "narrower", "definition", "scopeNote")},
    **{namespace + "prefLabel": "prefLabel" for namespace in (SKOS, SKOS_XL)},
    **{namespace + name: "altLabel" for namespace in (SKOS, SKOS_XL) for name in ("altLabel", "hiddenLabel")},
    SKOS_XL + "literalForm": "value",
    RDF + "value": "value",
    "http://www.w3.org/2000/01/rdf-schema#label": "label",
    "http://www.w3.org/2002/07/owl#deprecated": "deprecated",
    "http://purl.org/dc/terms/isReplacedBy": "isReplacedBy",
}
NON_CONCEPT_TYPES = frozenset(SKOS + name for name in ("ConceptScheme", "Collection", "OrderedCollection"))
# Resolves relative IRIs and is then removed, so that ids do not depend on the file's location.
BASE_IRI = "relative://base/"
XML_START = re.compile(r"\s*<(?:\?xml|!|[\w:]*RDF\b)")
XML_ENCODING = re.compile(r"""(?<=<\?xml)([^>]*?)\sencoding\s*=\s*["']([^"']*)["']""")
ENTITY_REFERENCE = re.compile(r"&([^&;\s]+);")
MAX_ENTITY_LENGTH = 1_000
MAX_STATEMENTS = 10 * MAX_EDGES


def read_skos(path: Path, encoding: str | None) -> dict[str, Concept]:
    """Return the concepts by URI. Everything is sorted, so that all serializations give the same result."""
    properties = _read_properties(path, encoding)
    types = properties["type"]
    for parent, children in properties["narrower"].items():
        for child in children:
            if isinstance(child, str):
                properties["broader"][child].add(parent)
    # Some vocabularies type their concepts only with a subclass of skos:Concept, or not at all.
    linked_ids = {*properties["broader"], *(parent for parents in properties["broader"].values() for parent in parents)}
    concept_ids = {subject for subject in types if SKOS + "Concept" in types[subject]}
    concept_ids |= {
        subject
        for subject in properties["prefLabel"]
        if (subject in linked_ids or not concept_ids) and NON_CONCEPT_TYPES.isdisjoint(types.get(subject, ()))
    }
    if not concept_ids:
        raise UserError(f"{path} has no skos:Concept. For an OWL ontology, use its OBO or SKOS version.")

    def get_labels(name: str, subject: str) -> list[Label]:
        labels: list[Label | str] = []
        for value in properties[name].get(subject, ()):
            labels += properties["value"].get(value, ()) if isinstance(value, str) else [value]
        return sorted(label for label in labels if not isinstance(label, str))

    def get_resources(name: str, subject: str) -> list[str]:
        return sorted(value for value in properties[name].get(subject, ()) if isinstance(value, str))

    return {
        subject: Concept(
            names=get_labels("prefLabel", subject) or get_labels("label", subject),
            synonyms=get_labels("altLabel", subject),
            definitions=_merge_definitions(get_labels("definition", subject), get_labels("scopeNote", subject)),
            parents=get_resources("broader", subject),
            is_deprecated=any(text.lower() in ("true", "1") for _, text in get_labels("deprecated", subject)),
            replacements=get_resources("isReplacedBy", subject),
        )
        for subject in sorted(concept_ids)
    }


def _merge_definitions(definitions: list[Label], scope_notes: list[Label]) -> list[Label]:
    """Use a scope note in each language that has no definition."""
    languages = {language for language, _ in definitions}
    return definitions + [note for note in scope_notes if note[0] not in languages]


def _read_properties(path: Path, encoding: str | None) -> defaultdict[str, Property]:
    import pyoxigraph

    encoding = encoding or _read_declared_encoding(path)
    head, lines = peek_lines(read_numbered_lines(path, encoding, split_long_lines=True), 1)
    if not head:
        raise UserError(f"{path} is empty.")
    is_xml = bool(XML_START.match(head[0][1]))
    blocks = join_into_blocks(lines)
    stream = _Utf8Stream(path, _validate_xml(path, blocks) if is_xml else blocks)
    rdf_format = pyoxigraph.RdfFormat.RDF_XML if is_xml else pyoxigraph.RdfFormat.TURTLE
    properties: defaultdict[str, Property] = defaultdict(lambda: defaultdict(set))
    concept_count = 0
    try:
        # Lenient parsing accepts malformed IRIs and language tags, which published vocabularies contain.
        statements = pyoxigraph.parse(stream, rdf_format, base_iri=BASE_IRI, lenient=True)  # type: ignore[arg-type]
        for count, statement in enumerate(statements, 1):
            stream.pending_length = 0
            name = PROPERTIES.get(statement.predicate.value)
            node = statement.object
            if name is None or isinstance(node, pyoxigraph.Triple):
                continue
            value = (
                ((node.language or "").lower(), node.value) if isinstance(node, pyoxigraph.Literal) else _get_id(node)
            )
            properties[name][_get_id(statement.subject)].add(value)
            concept_count += value == SKOS + "Concept"
            if concept_count > MAX_TOPICS or count > MAX_STATEMENTS:
                raise UserError(f"{path}: more than the limit of {MAX_TOPICS:,} topics or {MAX_STATEMENTS:,} triples.")
    except SyntaxError as error:
        location = f"{path}, line {error.lineno}" if error.lineno else path
        raise UserError(
            f"{location}: invalid {rdf_format.name}: {quote_text(str(error.msg).split(': ', 1)[-1])}"
        ) from None
    return properties


def _read_declared_encoding(path: Path) -> str | None:
    """Return the encoding in an XML declaration, unless it is a Unicode one, for which a byte-order mark decides."""
    head = read_raw_head(path, 1)
    match = XML_ENCODING.search(head[0][1]) if head else None
    return match[2] if match and not match[2].lower().startswith("utf") else None


def _get_id(node: Any) -> str:
    return str(node.value).removeprefix(BASE_IRI)


def _validate_xml(path: Path, blocks: Iterable[Line]) -> Iterator[Line]:
    """Pass `blocks` through expat, because Oxigraph reports no line numbers and does not limit entity expansion."""
    parser = expat.ParserCreate()
    entity_lengths: dict[str, int] = {}

    def validate_entity(name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None:
            raise create_line_error(path, parser.CurrentLineNumber, f"the external entity {name!r} is not allowed.")
        entity_lengths[name] = len(value) + sum(entity_lengths.get(key, 0) for key in ENTITY_REFERENCE.findall(value))
        if entity_lengths[name] > MAX_ENTITY_LENGTH:
            cause = f"the entity {name!r} expands to more than the limit of {MAX_ENTITY_LENGTH:,} characters."
            raise create_line_error(path, parser.CurrentLineNumber, cause)

    parser.EntityDeclHandler = validate_entity
    try:
        for index, (number, block) in enumerate(blocks):
            if index == 0:  # The text is already decoded, and Oxigraph rejects any declared encoding but UTF-8.
                block = XML_ENCODING.sub(r"\1", block, 1)
            parser.Parse(block, False)
            yield number, block
        parser.Parse("", True)
    except expat.ExpatError as error:
        raise create_line_error(path, error.lineno, f"invalid RDF/XML: {expat.ErrorString(error.code)}.") from None


class _Utf8Stream(io.RawIOBase):
    """Lines as a byte stream. The consumer resets `pending_length` after each triple, which bounds a triple's size."""

    def __init__(self, path: Path, lines: Iterable[Line]) -> None:
        self.path = path
        self.lines = iter(lines)
        self.buffer = bytearray()
        self.pending_length = 0

    @override
    def read(self, size: int = -1, /) -> bytes:
        while (size < 0 or len(self.buffer) < size) and (line := next(self.lines, None)):
            self.pending_length += len(line[1])
            if self.pending_length > 3 * MAX_LINE_LENGTH:
                raise create_length_error(self.path, line[0])
            self.buffer += line[1].encode()
        data = bytes(self.buffer if size < 0 else self.buffer[:size])
        del self.buffer[: len(data)]
        return data
