"""Topics tables. Parents may be a column, `child,parent` rows or `A > B > C` paths."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from here_gluon.corpus.graph import Topic, TopicNames, quote_text
from here_gluon.corpus.graph_builder import TopicGraphBuilder, warn_about_merged_paths
from here_gluon.corpus.limits import MAX_TOPICS, validate_count
from here_gluon.corpus.lines import create_line_error
from here_gluon.corpus.tabular.cells import Cell, parse_flag, parse_id, parse_text
from here_gluon.corpus.tabular.columns import TOPICS
from here_gluon.corpus.tabular.list_cells import NON_COMMA_SEPARATOR, ListCellParser, split_except_at_commas, split_path
from here_gluon.corpus.tabular.tables import read_table
from here_gluon.corpus.topic_updates import TopicUpdate, resolve_topic_update
from here_gluon.errors import UserError

# A comma between digits belongs to the name, as in "1,2-diol".
SYNONYM_COMMA = re.compile(r"([，、]|(?<!\d),|,(?!\d))")


class _Edge(NamedTuple):
    """`allows_new_topics` is true for paths and `child,parent` rows, whose topics need no row of their own."""

    line_number: int
    child: str
    parent: str
    allows_new_topics: bool


class TopicsTable:
    """The rows of a topics table, merged with the `existing` topics of a model, if any."""

    def __init__(self, path: Path, encoding: str | None, existing: TopicNames) -> None:
        self.path = path
        self.existing = existing
        self.topics: dict[str, Topic] = {}
        self.line_numbers: dict[str, int] = {}
        # (line number, topic id, cell, whether the row is a `child,parent` row)
        self.parent_cells: list[tuple[int, str, Cell, bool]] = []
        self.synonym_cells: list[tuple[int, str, Cell]] = []
        self.topic_paths: list[tuple[int, str, list[str]]] = []
        for line_number, cells in read_table(path, TOPICS, encoding):
            try:
                self._add_row(line_number, cells)
            except UserError as error:
                raise create_line_error(path, line_number, error) from None
        if not self.topics:
            raise UserError(f"{path} has a header but no topics.")
        self._add_synonyms()

    def build_topics(self, resolve_parents: bool) -> list[Topic]:
        """Return the table's topics. Without `resolve_parents`, a parent that has no row is returned as written."""
        topics = list(self.topics.values())
        if not self.parent_cells and all(len(names) == 1 for _, _, names in self.topic_paths):
            return topics
        builder = TopicGraphBuilder(
            [*topics, *(topic for topic in self.existing.topics if topic.id not in self.topics)]
        )
        first_added_index = len(builder.topics)
        for edge in self._generate_edges(ListCellParser.from_topics(builder.topics)):
            try:
                if resolve_parents and not edge.allows_new_topics and builder.get_index(edge.parent) is None:
                    hint = builder.names.format_close_matches(edge.parent)
                    child = self.topics[edge.child]
                    raise UserError(f"topic {child} has the unknown parent {quote_text(edge.parent)}.{hint}")
                builder.add_edge(builder.get_or_add_topic(edge.child), builder.get_or_add_topic(edge.parent))
            except UserError as error:
                raise create_line_error(self.path, edge.line_number, error) from None
        warn_about_merged_paths(self.path, [names for _, topic_id, names in self.topic_paths if topic_id == names[-1]])
        all_topics = builder.build_topics()
        added_topics = all_topics[first_added_index:] if resolve_parents else []
        return [*all_topics[: len(topics)], *sorted(added_topics, key=lambda topic: topic.id)]

    def _add_row(self, line_number: int, cells: list[Cell]) -> None:
        id_cell, name_cell, description, parents, unseen, path_cell, child, synonyms = cells
        explicit_name = parse_text(name_cell)
        name = explicit_name or parse_text(child)
        path = parse_text(path_cell)
        path_names = split_path(path or name) if path or parents is None else []
        if (not path and len(path_names) > 1) or (path_names and not name):
            name = path_names[-1]
        elif path and path_names[-1] not in (name, parse_text(id_cell)):
            path_names.append(name)
        if not name:
            raise UserError("the topic has no name.")
        supplied_id = parse_id(id_cell) or (parse_id(child) if explicit_name else "")
        if supplied_id and child is None and supplied_id in self.topics:
            first_line = self.line_numbers[supplied_id]
            raise UserError(f"duplicate topic id {quote_text(supplied_id)}, first used on line {first_line}.")
        topic = Topic(supplied_id or parse_id(name), name, parse_text(description), (), parse_flag(unseen))
        if self.existing.topics:
            # The row's own parents and synonyms are appended later, when all rows have been read.
            has_parents = parents is not None or len(path_names) > 1
            update = TopicUpdate(
                supplied_id, name, topic.description, () if has_parents else None, None if synonyms is None else ()
            )
            topic = replace(resolve_topic_update(update, self.existing), unseen=topic.unseen)
        self._add_topic(line_number, topic)
        if parents:
            self.parent_cells.append((line_number, topic.id, parents, child is not None))
        if synonyms:
            self.synonym_cells.append((line_number, topic.id, synonyms))
        if path_names:
            self.topic_paths.append((line_number, topic.id, path_names))

    def _add_topic(self, line_number: int, topic: Topic) -> None:
        """Merge repeated rows: a table without ids may have one row for each parent of a topic."""
        if earlier := self.topics.get(topic.id):
            has_conflicting_status = {earlier.unseen, topic.unseen} == {False, True}
            if len({earlier.description, topic.description} - {""}) > 1 or has_conflicting_status:
                raise UserError(
                    f"{quote_text(topic.name)} is ambiguous: line {self.line_numbers[topic.id]} has a topic of that "
                    "name. Add an id column."
                )
            unseen = topic.unseen if earlier.unseen is None else earlier.unseen
            topic = replace(earlier, description=earlier.description or topic.description, unseen=unseen)
        self.topics[topic.id] = topic
        self.line_numbers.setdefault(topic.id, line_number)
        validate_count(len(self.topics), MAX_TOPICS, "topics")

    def _add_synonyms(self) -> None:
        # Synonyms often contain commas, so commas separate only in a column that has no other separator.
        texts = (cell.strip() for _, _, cell in self.synonym_cells if isinstance(cell, str))
        separator = NON_COMMA_SEPARATOR if any(map(NON_COMMA_SEPARATOR.search, texts)) else SYNONYM_COMMA
        parser = ListCellParser(separator=separator)
        for line_number, topic_id, cell in self.synonym_cells:
            topic = self.topics[topic_id]
            try:
                synonyms = tuple(dict.fromkeys([*topic.synonyms, *parser.parse_cell(cell)]))
            except UserError as error:
                raise create_line_error(self.path, line_number, error) from None
            self.topics[topic_id] = replace(topic, synonyms=synonyms)

    def _generate_edges(self, parser: ListCellParser) -> Iterator[_Edge]:
        for line_number, topic_id, cell, is_edge_row in self.parent_cells:
            try:
                parents = parser.parse_cell(cell)
                # In a `child,parent` row, a comma is part of the parent's name unless it separates known topics.
                if is_edge_row and isinstance(cell, str) and not all(map(parser.is_known, parents)):
                    parents = split_except_at_commas(parse_text(cell))
            except UserError as error:
                raise create_line_error(self.path, line_number, error) from None
            for parent in parents:
                yield _Edge(line_number, topic_id, parent, is_edge_row)
        ids_by_path = {tuple(names): topic_id for _, topic_id, names in self.topic_paths}
        for line_number, topic_id, names in self.topic_paths:
            # The parent's own row identifies it exactly, even where names repeat.
            parent_path = tuple(names[:-1])
            ancestors = [ids_by_path[parent_path]] if parent_path in ids_by_path else parent_path
            for parent, child in pairwise([*ancestors, topic_id]):
                yield _Edge(line_number, child, parent, True)
