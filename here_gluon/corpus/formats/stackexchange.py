"""A Stack Exchange dump: questions from Posts.xml, topics from Tags.xml, descriptions from the tags' excerpts."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.parsers import expat

from here_gluon.corpus.builder import CorpusBuilder
from here_gluon.corpus.corpus import Corpus
from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.corpus.graph_builder import build_graph
from here_gluon.corpus.limits import MAX_LINE_LENGTH, MAX_TOPICS
from here_gluon.corpus.lines import create_length_error, create_line_error, join_into_blocks, read_numbered_lines
from here_gluon.corpus.tabular.cells import Record, parse_text

QUESTION_POST_TYPE = "1"
TAG_EXCERPT_POST_TYPE = "4"
# Sufficient for the sanitized HTML of posts. html.parser takes quadratic time on unclosed tags.
BLOCK_TAG = re.compile(r"</?(?:p|br|div|pre|blockquote|li|hr|t[rdh]|h[1-6])\b[^<>]*>", re.IGNORECASE)
ANY_TAG = re.compile(r"<[A-Za-z/!][^<>]*>")
# Dumps contain characters that XML 1.0 forbids, both raw and as references. Line breaks are skipped for speed.
CHARACTER_REFERENCES = re.compile(r"&#(?!x[AD];)(?:x[0-9A-Fa-f]{1,6}|\d{1,7});(?:&#(?:x[Dd][0-9A-Fa-f]{3}|5\d{4});)*")
FORBIDDEN_CHARACTERS = [chr(code) for code in (*range(1, 32), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"]


def convert_html_to_text(markup: str) -> str:
    """Strip the tags from `markup`. Block elements become lines."""
    text = html.unescape(ANY_TAG.sub("", BLOCK_TAG.sub("\n", markup)))
    return parse_text("\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines()))))


def read_post_records(path: Path, encoding: str | None) -> Iterator[Record]:
    """Yield records of id, title and body."""
    for number, row in _parse_rows(path, encoding):
        if row.get("PostTypeId") == QUESTION_POST_TYPE:
            yield number, [row.get("Id"), row.get("Title"), convert_html_to_text(row.get("Body", ""))]


def read_stackexchange(posts: Path, tags: Path | None, encoding: str | None, keep_bodies: bool) -> Corpus:
    """Read Posts.xml, with the topics of Tags.xml if `tags` is not None."""
    graph, excerpt_ids = _read_tags(tags, encoding) if tags else (None, {})
    builder = CorpusBuilder(graph, has_fixed_label_set=tags is not None, keep_bodies=keep_bodies)
    builder.start_file(posts)
    excerpts: dict[str | None, str] = {}
    for number, row in _parse_rows(posts, encoding):
        body = row.get("Body", "")
        if row.get("PostTypeId") == QUESTION_POST_TYPE:
            body = convert_html_to_text(body) if keep_bodies else ""
            tag_names = _split_tags(row.get("Tags", ""))
            builder.add_row(number, parse_text(row.get("Id")), parse_text(row.get("Title")), body, tag_names)
        elif row.get("PostTypeId") == TAG_EXCERPT_POST_TYPE:
            # Excerpts are plain text, in which "<div>" is literal. A few are wrapped in a paragraph.
            excerpts[row.get("Id")] = convert_html_to_text(body) if body.startswith("<p>") else html.unescape(body)
    corpus = builder.build_corpus()
    topics = [
        replace(topic, description=parse_text(excerpts.get(excerpt_ids.get(topic.id, ""))))
        for topic in corpus.graph.topics
    ]
    return replace(corpus, graph=TopicGraph(topics))


def _read_tags(path: Path, encoding: str | None) -> tuple[TopicGraph, dict[str, str]]:
    """Return the graph of the tags, and the id of each tag's excerpt post."""
    topics: list[Topic] = []
    excerpt_ids: dict[str, str] = {}
    for number, row in _parse_rows(path, encoding):
        if len(topics) == MAX_TOPICS:
            raise create_line_error(path, number, f"more than the limit of {MAX_TOPICS:,} topics.")
        if name := parse_text(row.get("TagName")):
            topics.append(Topic(name, name))
            excerpt_ids[name] = row.get("ExcerptPostId", "")
    return build_graph(topics, path), excerpt_ids


def _split_tags(cell: str) -> list[str]:
    """Older dumps write <a><b>, newer ones |a|b|."""
    return cell.strip("<>").split("><") if cell.startswith("<") else cell.split("|")


def _replace_forbidden_characters(text: str) -> str:
    for character in FORBIDDEN_CHARACTERS:
        text = text.replace(character, " ")
    return CHARACTER_REFERENCES.sub(_repair_references, text)


def _repair_references(match: re.Match[str]) -> str:
    """Join surrogate pairs, and replace references to forbidden characters with spaces."""
    codes = (int(code[1:], 16) if code[0] == "x" else int(code) for code in match[0][2:-1].split(";&#"))
    text = "".join(chr(code) if 0 < code <= 0x10FFFF else " " for code in codes)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(" " if character in FORBIDDEN_CHARACTERS else f"&#{ord(character)};" for character in text)


def _parse_rows(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the attributes of each <row>. expat is used directly because it builds no tree and reports lines."""
    parser = expat.ParserCreate()
    rows: list[tuple[int, dict[str, str]]] = []

    def handle_element(name: str, attributes: dict[str, str]) -> None:
        if name == "row":
            rows.append((parser.CurrentLineNumber, attributes))

    def reject_doctype(*_: object) -> None:
        raise create_line_error(path, parser.CurrentLineNumber, "a Stack Exchange dump has no DOCTYPE.")

    parser.StartElementHandler = handle_element
    parser.StartDoctypeDeclHandler = reject_doctype
    pending_length = 0
    try:
        for _, block in join_into_blocks(read_numbered_lines(path, encoding)):
            parser.Parse(_replace_forbidden_characters(block), False)
            pending_length = 0 if rows else pending_length + len(block)
            # expat may defer a long row until its buffer has doubled.
            if pending_length > 2 * MAX_LINE_LENGTH:
                raise create_length_error(path, parser.CurrentLineNumber)
            yield from rows
            rows.clear()
        parser.Parse("", True)
    except expat.ExpatError as error:
        cause = f"the XML is damaged or truncated ({expat.ErrorString(error.code)})."
        raise create_line_error(path, error.lineno, cause) from None
    yield from rows
