"""The files of the 2017 Zhihu Cup (the paper's Dataset III). The word fields are read, not the character fields."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from here_gluon.corpus.builder import CorpusBuilder
from here_gluon.corpus.corpus import Corpus
from here_gluon.corpus.graph import Topic, TopicGraph, quote_text
from here_gluon.corpus.graph_builder import build_graph
from here_gluon.corpus.limits import MAX_TOPICS
from here_gluon.corpus.lines import Line, create_line_error, read_numbered_lines
from here_gluon.corpus.tabular.cells import Record, Row

log = logging.getLogger(__name__)

QUESTION_FIELDS = ("id", "title characters", "title words", "description characters", "description words")
TOPIC_FIELDS = ("id", "parents", "name characters", "name words", "description characters", "description words")
LABEL_FIELDS = ("question id", "topic ids")
QUESTION_LINE = re.compile(r"-?\d+\t[c\d,]*\t[w\d,]*(\t|$)")


def is_cup_questions(head: Sequence[Line]) -> bool:
    """Return whether `head` has the format of the Cup's question files."""
    return bool(head) and all(QUESTION_LINE.match(line) for _, line in head) and "\tw" in head[0][1]


def read_cup_records(path: Path, lines: Iterable[Line]) -> Iterator[Record]:
    """Yield records of id, title and body."""
    for number, (question_id, _, title, _, body) in _parse_rows(path, lines, QUESTION_FIELDS):
        yield number, [question_id, _join_tokens(title), _join_tokens(body)]


def read_cup(questions: Path, labels: Path, topics: Path, encoding: str | None, keep_bodies: bool) -> Corpus:
    """Read the Cup's three training files. Questions whose title has no words are dropped."""
    builder = CorpusBuilder(_read_graph(topics, encoding), has_fixed_label_set=True, keep_bodies=keep_bodies)
    builder.start_file(questions)
    label_reader = _LabelReader(labels, encoding)
    untitled_count = 0
    for number, (question_id, title, body) in read_cup_records(questions, read_numbered_lines(questions, encoding)):
        tags = label_reader.pop_tags(question_id)
        if title:
            builder.add_row(number, question_id, title, body, tags)
        else:
            untitled_count += 1
    if untitled_count:
        log.warning("%s: dropped %d questions whose title has no words.", questions, untitled_count)
    if remaining := label_reader.count_remaining():
        log.warning("%s: %d rows match no question in %s, which may be truncated.", labels, remaining, questions.name)
    corpus = builder.build_corpus()
    corpus.segmented = True
    return corpus


def _parse_rows(path: Path, lines: Iterable[Line], fields: tuple[str, ...]) -> Iterator[Row]:
    # Editors strip the trailing tabs of an empty description.
    min_field_count = max(2, len(fields) - 2)
    for number, line in lines:
        if line.isspace():
            continue
        cells = line.rstrip("\n").split("\t", len(fields))
        if not min_field_count <= len(cells) <= len(fields):
            raise create_line_error(path, number, f"expected {len(fields)} fields between tabs ({', '.join(fields)}).")
        yield number, cells + [""] * (len(fields) - len(cells))


def _join_tokens(cell: str) -> str:
    return cell.replace(",", " ").strip()


def _read_graph(path: Path, encoding: str | None) -> TopicGraph:
    topics: list[Topic] = []
    for number, cells in _parse_rows(path, read_numbered_lines(path, encoding), TOPIC_FIELDS):
        if len(topics) == MAX_TOPICS:
            raise create_line_error(path, number, f"more than the limit of {MAX_TOPICS:,} topics.")
        topic_id, parents, _, name, _, description = cells
        parent_ids = tuple(_join_tokens(parents).split())
        topics.append(Topic(topic_id, _join_tokens(name), _join_tokens(description), parent_ids))
    return build_graph(topics, path)


class _LabelReader:
    """Joins labels to questions. It buffers nothing if both files have the same order, as the Cup's do."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.rows = _parse_rows(path, read_numbered_lines(path, encoding), LABEL_FIELDS)
        self.buffered_cells: dict[str, str] = {}

    def pop_tags(self, question_id: str) -> list[str]:
        """Return and discard the topic ids of `question_id`."""
        while question_id not in self.buffered_cells and (row := next(self.rows, None)):
            number, (labelled_id, tags) = row
            if labelled_id in self.buffered_cells:
                raise create_line_error(self.path, number, f"duplicate question id {quote_text(labelled_id)}.")
            self.buffered_cells[labelled_id] = tags
        return self.buffered_cells.pop(question_id, "").split(",")

    def count_remaining(self) -> int:
        """Return the number of rows that matched no question."""
        return len(self.buffered_cells) + sum(1 for _ in self.rows)
