"""Resolves the questions' tag cells to topic indices."""

from __future__ import annotations

import logging
import re
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from here_gluon.corpus.graph import TopicGraph, normalize_name, quote_text
from here_gluon.corpus.graph_builder import TopicGraphBuilder, build_graph, warn_about_merged_paths
from here_gluon.corpus.limits import MAX_TOPICS, validate_count
from here_gluon.corpus.tabular.cells import MISSING_VALUES, Cell, parse_id
from here_gluon.corpus.tabular.list_cells import DEFAULT_SEPARATOR, ListCellParser, split_path
from here_gluon.corpus.tabular.separators import (
    HASH_SEPARATOR,
    compile_separator,
    find_names_with_commas,
    infer_separator,
    warn_about_mixed_separators,
)
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged

log = logging.getLogger(__name__)

BITS = {
    **dict.fromkeys(("1", "1.", "1.0", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "0.", "0.0", "false", "False", "FALSE"), False),
}
PROBABILITY = re.compile(r"0(?:\.\d*)?|1(?:\.0*)?")


class LabelResolver:
    """Collects one tag cell for each question.

    graph: the topics that the corpus's files define, if any.
    has_fixed_label_set: a tag outside `graph` is counted as unknown. Otherwise it becomes a topic.
    format_row_location: returns the file and line of a question, for messages.
    separator: the string between tags in a cell. By default it is inferred.
    redirects: maps deprecated or alternative ids to topic ids.
    """

    def __init__(
        self,
        graph: TopicGraph | None,
        has_fixed_label_set: bool,
        format_row_location: Callable[[int], str],
        separator: str | None = None,
        redirects: Mapping[str, str] | None = None,
    ) -> None:
        self.graph = graph
        self.has_fixed_label_set = has_fixed_label_set
        self.format_row_location = format_row_location
        self.separator = compile_separator(separator) if separator else None
        self.redirects = redirects or {}
        self.builder = TopicGraphBuilder(graph.topics if graph else ())
        self.parser = ListCellParser.from_topics(self.builder.topics, separator=self.separator or DEFAULT_SEPARATOR)
        self.values = array("i")
        self.lengths = array("i")
        self.tag_cache: dict[str, tuple[int, ...]] = {}
        self.unknown_counts: Counter[str] = Counter()
        self.first_unknown_row = 0
        self.topic_paths: list[list[str]] = []
        # Cells whose meaning depends on the rest of the column, and all cells after the first such one.
        self.deferred_cells: list[Cell] = []

    def add_cell(self, cell: Cell) -> None:
        """Append the next question's tags: a list of names, or any cell that ListCellParser accepts."""
        is_deferred = self.deferred_cells or (isinstance(cell, str) and not self.has_fixed_label_set)
        if is_deferred or (not self.values and self._parse_vector(len(self.lengths), cell)):
            self.deferred_cells.append(sys.intern(str(cell)) if isinstance(cell, str) else cell)
        else:
            self._resolve_cell(cell)

    def build_labels(self, path: Path) -> tuple[TopicGraph, Ragged]:
        """Return the graph, and one row of topic indices for each cell. Messages name `path`."""
        if not self._resolve_vectors(path):
            self._resolve_deferred_cells(path)
        self._validate_tags(path)
        warn_about_merged_paths(path, self.topic_paths)
        values = np.array(self.values, np.int32)
        graph = self.graph
        if graph is None or not self.has_fixed_label_set:
            # Sort by id, so that the topic order does not depend on the question order.
            topics = self.builder.build_topics()
            order = sorted(range(len(topics)), key=lambda index: topics[index].id)
            graph = build_graph([replace(topics[i], parents=tuple(sorted(topics[i].parents))) for i in order], path)
            values = np.argsort(order).astype(np.int32)[values]
        return graph, Ragged.from_lengths(values, np.asarray(self.lengths))

    def _parse_cell(self, row: int, cell: Cell) -> list[str]:
        try:
            return self.parser.parse_cell(cell)
        except UserError as error:
            raise UserError(f"{self.format_row_location(row)}: {error}") from None

    def _parse_vector(self, row: int, cell: Cell) -> list[bool] | None:
        """Return the bits of a cell that can be a 0/1 vector, an empty list for a blank cell, and otherwise None."""
        items = self._parse_cell(row, cell)
        if isinstance(cell, str) and "\n" in cell and "[" not in cell and _are_bits(items):
            items = [
                line if line in BITS else "0" for line in map(str.strip, cell.split("\n"))
            ]  # In a column series, a blank is 0.
        words = " ".join(items).split()
        return [BITS[word] for word in words] if len(words) != 1 and _are_bits(words) else None

    def _resolve_vectors(self, path: Path) -> bool:
        """If every non-blank cell is a 0/1 vector, read position i as topic i and return True."""
        if self.values or self.unknown_counts:
            return False
        first_row = len(self.lengths)
        rows = []
        first_rows_by_width: dict[int, int] = {}
        for row, cell in enumerate(self.deferred_cells, first_row):
            if (vector := self._parse_vector(row, cell)) is None:
                return False
            rows.append([position for position, bit in enumerate(vector) if bit])
            if vector:
                first_rows_by_width.setdefault(len(vector), row)
        if not any(rows):
            return False
        (width, row), *other_widths = first_rows_by_width.items()
        if other_widths:
            location = self.format_row_location(other_widths[0][1])
            raise UserError(
                f"{location}: this 0/1 vector has {other_widths[0][0]} positions, but the first has {width}."
            )
        topic_indices = self._map_vector_positions(path, width, row)
        for positions in rows:
            self.values.extend(topic_indices[position] for position in positions)
            self.lengths.append(len(positions))
        return True

    def _map_vector_positions(self, path: Path, width: int, row: int) -> list[int]:
        position_ids = list(map(str, range(width)))
        if not self.has_fixed_label_set:
            log.warning("%s: the tags are 0/1 vectors, so topics are named by position. Add a topics table.", path)
            return [self.builder.get_or_add_topic(position_id) for position_id in position_ids]
        ids = self.builder.names.ids
        if len(ids) != width:
            raise UserError(
                f"{self.format_row_location(row)}: the tags are 0/1 vectors of {width} positions, but the topics table "
                f"has {len(ids)} topics. It needs one row for each position."
            )
        return [ids[key] for key in position_ids] if ids.keys() == set(position_ids) else list(range(width))

    def _resolve_deferred_cells(self, path: Path) -> None:
        if not self.has_fixed_label_set:
            self._infer_parser(path)
        for cell in self.deferred_cells:
            self._resolve_cell(cell)

    def _infer_parser(self, path: Path) -> None:
        text_counts = Counter(cell for cell in self.deferred_cells if isinstance(cell, str))
        texts = [text for text in text_counts if not self.parser.is_known(text.strip())]
        separator = self.separator or infer_separator(path, texts)
        extra_names: set[str] = set()
        if separator is DEFAULT_SEPARATOR:
            extra_names = find_names_with_commas(text_counts)
            warn_about_mixed_separators(path, text_counts, extra_names)
        if markers := MISSING_VALUES.intersection(map(str.strip, text_counts)):
            # Stack Overflow has the tags "null" and "nan". A marker is a tag if it also occurs beside other tags.
            tags = {tag.strip() for text in text_counts if "\n" not in text for tag in _split_if_list(separator, text)}
            extra_names |= markers & (tags | self.parser.known_names)
            if missing_values := sorted(markers - extra_names):
                names = ", ".join(map(quote_text, missing_values))
                log.warning("%s: read as missing values: %s. To make one a topic, add a topics table.", path, names)
        self.parser = ListCellParser.from_topics(self.builder.topics, extra_names, separator)

    def _resolve_cell(self, cell: Cell) -> None:
        row = len(self.lengths)
        indices: dict[int, None] = {}
        try:
            tags = self.parser.parse_cell(cell)
            if len(tags) > 2 and tags[0][0] in "01":
                self._validate_not_vector(tags)
            for tag in dict.fromkeys(tags):
                tag_indices = self.tag_cache.get(tag)
                if tag_indices is None:
                    tag_indices = self.tag_cache[tag] = self._resolve_tag(tag)
                for index in tag_indices:
                    indices[index] = None
                if not tag_indices:
                    self.first_unknown_row = self.first_unknown_row if self.unknown_counts else row
                    self.unknown_counts[tag] += 1
                    validate_count(len(self.unknown_counts), MAX_TOPICS, "distinct unknown tags")
        except UserError as error:
            raise UserError(f"{self.format_row_location(row)}: {error}") from None
        self.values.extend(indices)
        self.lengths.append(len(indices))

    def _validate_not_vector(self, tags: list[str]) -> None:
        can_be_ids = self.has_fixed_label_set and len(set(tags)) == len(tags)
        if not can_be_ids and all(map(PROBABILITY.fullmatch, tags)):
            raise UserError(
                f"the tags {quote_text(', '.join(tags))} look like a vector of scores. 0/1 vectors are read only if "
                "every row has one, with no other values. Convert the column to 0/1 vectors or to topic names."
            )

    def _resolve_tag(self, tag: str) -> tuple[int, ...]:
        """Return the topics that `tag` refers to: one, none, or several that are joined by spaces or "#"."""
        if (index := self.builder.get_index(parse_id(tag))) is not None:
            return (index,)
        names = split_path(tag)
        if not self.has_fixed_label_set:
            self.topic_paths.append(names)
            return (self.builder.add_path(names),)
        if len(names) > 1:
            return self._resolve_path(names)
        ids = self.builder.names.ids
        if tag in self.redirects:
            return (ids[self.redirects[tag]],)
        if len(matches := self._indices_by_synonym.get(normalize_name(tag), set())) == 1:
            return tuple(matches)
        if self.separator is None:
            by_space = [ids.get(self.redirects.get(word, word)) for word in tag.split()]
            by_hash = [self.builder.get_index(name.strip()) for name in HASH_SEPARATOR.split(tag)[::2]]
            for candidates in (by_space, by_hash):
                if None not in candidates:
                    return tuple(index for index in candidates if index is not None)
        return ()

    @cached_property
    def _indices_by_synonym(self) -> dict[str, set[int]]:
        indices: dict[str, set[int]] = {}
        for index, topic in enumerate(self.builder.topics):
            for synonym in topic.synonyms:
                indices.setdefault(normalize_name(synonym), set()).add(index)
        return indices

    def _resolve_path(self, path_names: list[str]) -> tuple[int, ...]:
        """Return the last topic of a path. If its name is not unique, its ancestors disambiguate it."""
        names = self.builder.names
        if len(names.find_matches(path_names[-1])) < 2:
            return tuple(names.find_matches(path_names[-1]))
        matches = names.find_matches(path_names[0])
        for name in path_names[1:]:
            parent_ids = {names.topics[index].id for index in matches}
            matches = [i for i in names.find_matches(name) if parent_ids.intersection(names.topics[i].parents)]
        if len(matches) != 1:
            names.get_index(path_names[-1])  # Raises UserError with the candidates.
        return tuple(matches)

    def _validate_tags(self, path: Path) -> None:
        if unknown_count := self.unknown_counts.total():
            first_tag = next(iter(self.unknown_counts))
            most_common = ", ".join(quote_text(tag) for tag, _ in self.unknown_counts.most_common(3))
            cause = (
                f"{self.format_row_location(self.first_unknown_row)}: the tag {quote_text(first_tag)} is not in the "
                f"topics table.{self.builder.names.format_close_matches(first_tag)} In all, {unknown_count:,} of "
                f"{unknown_count + len(self.values):,} tags are unknown, most often {most_common}"
            )
            if unknown_count > len(self.values):
                raise UserError(f"{cause}. Check that the two files belong together, or pass --tag-separator.")
            log.warning("%s. They are dropped.", cause)
        if not self.values:
            raise UserError(f"{path}: no question has a topic.")
        names_by_key: dict[str, str] = {}
        for name in self.builder.added_indices:
            if (other_name := names_by_key.setdefault(normalize_name(name), name)) != name:
                examples = map(quote_text, (other_name, name))
                log.warning("Tags that differ only in case, such as %s and %s, are separate topics.", *examples)
                break


def _are_bits(words: list[str]) -> bool:
    return BITS.keys() >= set(words)


def _split_if_list(separator: re.Pattern[str], text: str) -> list[str]:
    fragments = separator.split(text)[::2]
    return fragments if len(fragments) > 1 else []
