"""The entry points: read a corpus or topics, or stream questions or plain lines."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from here_gluon.corpus.builder import CorpusBuilder
from here_gluon.corpus.corpus import Corpus
from here_gluon.corpus.formats import annif
from here_gluon.corpus.formats.concepts import Concept, TopicSet, convert_concepts
from here_gluon.corpus.formats.cup import is_cup_questions, read_cup, read_cup_records
from here_gluon.corpus.formats.cwe import read_examples, read_weaknesses
from here_gluon.corpus.formats.labelled_lines import is_labelled_lines, read_labelled_records
from here_gluon.corpus.formats.obo import read_obo
from here_gluon.corpus.formats.skos import read_skos
from here_gluon.corpus.formats.stackexchange import read_post_records, read_stackexchange
from here_gluon.corpus.graph import Topic, TopicGraph, TopicNames
from here_gluon.corpus.graph_builder import build_graph
from here_gluon.corpus.layout import TABLE_SUFFIXES, VOCABULARY_SUFFIXES, Layout, find_layout, validate_format
from here_gluon.corpus.limits import MAX_LINES_TO_HEADER
from here_gluon.corpus.lines import (
    STDIN,
    Line,
    create_line_error,
    format_path,
    get_format_suffix,
    peek_lines,
    read_numbered_lines,
)
from here_gluon.corpus.tabular.cells import Record, parse_id, parse_split, parse_text
from here_gluon.corpus.tabular.columns import INPUT, QUESTIONS, TOPICS
from here_gluon.corpus.tabular.delimited import find_delimited_header
from here_gluon.corpus.tabular.hierarchy import HierarchyFile
from here_gluon.corpus.tabular.json_records import is_json
from here_gluon.corpus.tabular.tables import read_all_records, read_text_records
from here_gluon.corpus.tabular.topics import TopicsTable
from here_gluon.corpus.tabular.workbook import has_named_sheet
from here_gluon.corpus.topic_updates import TopicSource, resolve_topic_updates
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged

__all__ = ["Question", "read_corpus", "read_topic_updates", "read_topics", "stream_lines", "stream_questions"]

log = logging.getLogger(__name__)


class Question(NamedTuple):
    """A question to tag."""

    id: str
    title: str
    body: str


def read_corpus(
    path: str | Path,
    encoding: str | None = None,
    bodies: bool = True,
    hierarchy: Path | None = None,
    language: str | None = None,
    tag_separator: str | None = None,
) -> Corpus:
    """Read a directory, a file of questions or of topics, "builtin:cwe" or "builtin:cwe-weaknesses".

    Topics alone give a corpus of no questions.

    bodies: False leaves every body empty, to save memory.
    hierarchy: a file of further edges between the corpus's topics.
    language: selects among a vocabulary's labels. The default is English, or the only language present.
    tag_separator: the string between the tags in a cell, or "space". By default it is inferred.
    """
    layout = find_layout(path)
    if layout.unread:
        log.warning(
            "Not read: %s. A corpus is a directory with the files questions.*, topics.*, hierarchy.*, unlabelled.txt "
            "and vectors.*, which may be gzipped. For a fixed split, add a `split` column.",
            ", ".join(map(str, layout.unread[:10])),
        )
    hierarchies = [HierarchyFile(Path(file), encoding) for file in (layout.hierarchy, hierarchy) if file]
    first_file = layout.files[0]
    if layout.format == "cwe":
        corpus = read_examples(first_file) if str(path) == "builtin:cwe" else read_weaknesses(first_file, bodies)
    elif layout.format == "cup" and layout.labels and layout.topics:
        corpus = read_cup(first_file, layout.labels, layout.topics, encoding, bodies)
    elif layout.format == "stackexchange":
        corpus = read_stackexchange(first_file, layout.topics, encoding, bodies)
    else:
        # Beside tables, the corpus's hierarchy file may define topics. In other formats it only links existing tags.
        defines_topics = layout.hierarchy and get_format_suffix(first_file) in TABLE_SUFFIXES
        corpus = _read_tables(
            layout, hierarchies.pop(0) if defines_topics else None, encoding, bodies, language, tag_separator
        )
    for hierarchy_file in hierarchies:
        corpus = hierarchy_file.link_corpus(corpus)
    corpus.unlabelled = layout.unlabelled
    corpus.vectors = layout.vectors
    notice_encoding = "utf-8" if layout.format == "cwe" else None
    corpus.notice = "\n\n".join("\n".join(stream_lines(file, notice_encoding)).strip() for file in layout.notices)
    return corpus


def read_topics(
    path: str | Path, encoding: str | None = None, graph: TopicGraph | None = None, language: str | None = None
) -> list[Topic]:
    """Read a topics table or a vocabulary, for `TopicGraph.with_updated_topics`.

    With `graph`, rows are merged with its topics and parents are resolved. Without it, a table's parents may be
    outside the file, and are returned as written.
    """
    existing = graph.names if graph else TopicNames([])
    return _read_topic_set(Path(path), encoding, language, existing, resolve_parents=graph is not None).topics


def read_topic_updates(
    source: TopicSource, graph: TopicGraph, encoding: str | None = None, language: str | None = None
) -> list[Topic]:
    """Return the topics to pass to `graph.with_updated_topics`, from a topics file or from rows in memory."""
    if isinstance(source, str | Path):
        return read_topics(source, encoding, graph, language)
    return resolve_topic_updates(source, graph)


def stream_questions(path: str | Path, encoding: str | None = None) -> Iterator[Question]:
    """Yield the questions of a table or of plain text, in constant memory. Raise UserError if there are none.

    "-" is standard input, from which each question is yielded as soon as its line arrives. A row without an id gets
    its 1-based row number. A blank table row is counted but not yielded; a blank line of plain text is yielded.
    """
    path = Path(path)
    is_empty = True
    for row_number, (line_number, cells) in enumerate(_read_input_records(path, encoding), 1):
        if not cells:
            continue
        try:
            question = Question(parse_id(cells[0]) or str(row_number), parse_text(cells[1]), parse_text(cells[2]))
        except UserError as error:
            raise create_line_error(path, line_number, error) from None
        is_empty = False
        yield question
    if is_empty:
        raise UserError(f"There are no questions in {format_path(path)}: it is empty, or has only a header.")


def stream_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of a text file, gzipped or not, without their line endings."""
    return (line.rstrip("\n") for _, line in read_numbered_lines(Path(path), encoding))


def _read_topic_set(
    path: Path, encoding: str | None, language: str | None, existing: TopicNames, resolve_parents: bool
) -> TopicSet:
    if (concepts := _read_concepts(path, encoding)) is not None:
        return convert_concepts(path, concepts, language, existing)
    return TopicSet(TopicsTable(path, encoding, existing).build_topics(resolve_parents), {})


def _read_concepts(path: Path, encoding: str | None) -> dict[str, Concept] | None:
    """Return the concepts of a vocabulary, or None if `path` is a topics table."""
    suffix = get_format_suffix(path)
    if suffix in VOCABULARY_SUFFIXES:
        return read_obo(path, encoding) if suffix == ".obo" else read_skos(path, encoding)
    if suffix in (".tsv", ".csv") and path.is_file():
        head, lines = peek_lines(read_numbered_lines(path, encoding))
        if annif.is_annif_subjects(head):
            return annif.read_tsv_subjects(path, lines)
        if head and annif.ANNIF_CSV_HEADER.search(head[0][1]):
            return annif.read_csv_subjects(path, lines)
    return None


def _read_tables(
    layout: Layout,
    hierarchy: HierarchyFile | None,
    encoding: str | None,
    keep_bodies: bool,
    language: str | None,
    tag_separator: str | None,
) -> Corpus:
    first_file = layout.files[0]
    topics_file = layout.topics or (first_file if has_named_sheet(first_file, TOPICS) else None)
    graph = None
    redirects: dict[str, str] = {}
    if topics_file:
        topics, redirects = _read_topic_set(topics_file, encoding, language, TopicNames([]), resolve_parents=True)
        if any(topic.unseen is not None for topic in topics):
            topics = [replace(topic, unseen=False) if topic.unseen is None else topic for topic in topics]
        graph = build_graph(topics, topics_file)
    if hierarchy:
        graph = hierarchy.extend_topics(graph.topics if graph else ())
    if graph and not layout.questions:
        return Corpus(graph, [], [], [], Ragged.from_rows([]))
    builder = CorpusBuilder(graph, topics_file is not None, keep_bodies, tag_separator, redirects)
    for path, file_split_id in layout.questions.items():
        _add_questions(builder, path, encoding, file_split_id)
    return builder.build_corpus()


def _add_questions(builder: CorpusBuilder, path: Path, encoding: str | None, file_split_id: int | None) -> None:
    builder.start_file(path)
    initial_count = len(builder.ids)
    for line_number, cells in _read_question_records(path, encoding):
        if not cells:
            builder.skip_row()
            continue
        id_cell, title, body, tags, split = cells
        try:
            supplied_id = parse_id(id_cell)
            title = parse_text(title)
            # A discarded body is only hashed, to compare rows.
            body = parse_text(body) if builder.keep_bodies else str(body or "").strip()
            split_id = parse_split(split)
        except UserError as error:
            raise create_line_error(path, line_number, error) from None
        builder.add_row(line_number, supplied_id, title, body, tags, file_split_id if split_id is None else split_id)
    if len(builder.ids) == initial_count:
        raise UserError(f"{path} has a header but no questions.")


def _is_table_by_suffix(path: Path) -> bool:
    """A .tsv file can also hold Annif's documents, which have no header."""
    return get_format_suffix(path) in TABLE_SUFFIXES and get_format_suffix(path) != ".tsv"


def _read_question_records(path: Path, encoding: str | None) -> Iterator[Record]:
    validate_format(path)
    if _is_table_by_suffix(path):
        return read_all_records(path, QUESTIONS, encoding)
    head, lines = peek_lines(read_numbered_lines(path, encoding))
    if annif.is_annif_documents(head) and not find_delimited_header(head, QUESTIONS):
        return annif.read_document_records(path, lines)
    if get_format_suffix(path) != ".tsv" and is_labelled_lines(path, head):
        return read_labelled_records(path, head, lines, require_tags=True)
    return read_text_records(path, QUESTIONS, head, lines)


def _read_input_records(path: Path, encoding: str | None) -> Iterator[Record]:
    validate_format(path)
    if _is_table_by_suffix(path):
        yield from read_all_records(path, INPUT, encoding)
        return
    if get_format_suffix(path) == ".xml":
        yield from read_post_records(path, encoding)
        return
    lines = read_numbered_lines(path, encoding)
    if path == STDIN:
        # No answer may wait for later input, so leading blank lines are yielded and one line decides the format.
        for number, line in lines:
            if line.strip():
                lines = chain([(number, line)], lines)
                break
            yield number, [None, "", None]
    head, lines = peek_lines(lines, 1 if path == STDIN else MAX_LINES_TO_HEADER)
    has_header = _has_unambiguous_header(head)
    if annif.is_annif_documents(head) and not has_header:
        yield from annif.read_document_records(path, lines)
    elif get_format_suffix(path) == ".tsv":
        yield from read_text_records(path, INPUT, head, lines)
    elif is_labelled_lines(path, head):
        yield from read_labelled_records(path, head, lines, require_tags=False)
    elif is_cup_questions(head):
        yield from read_cup_records(path, lines)
    elif is_json(path, head) or has_header:
        yield from read_text_records(path, INPUT, head, lines)
    else:
        yield from ((number, [None, line, None]) for number, line in lines)


def _has_unambiguous_header(head: Sequence[Line]) -> bool:
    """Return whether text of unknown format is a table. A line such as "Question, or comment?" is not a header."""
    header = find_delimited_header(head, INPUT)
    if header is None:
        return False
    starts_tsv = header.delimiter == "\t" and header.line_number == head[0][0]
    return starts_tsv or header.columns.score > 1 or bool(find_delimited_header(head, QUESTIONS))
