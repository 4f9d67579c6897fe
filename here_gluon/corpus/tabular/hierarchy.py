"""A hierarchy file: `child,parent` rows, with or without a header, or `A > B > C` paths."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from here_gluon.corpus.corpus import Corpus
from here_gluon.corpus.graph import Topic, TopicGraph, quote_text
from here_gluon.corpus.graph_builder import TopicGraphBuilder, build_graph, warn_about_merged_paths
from here_gluon.corpus.lines import create_line_error, get_format_suffix, peek_lines, read_numbered_lines
from here_gluon.corpus.tabular.cells import Record, parse_flag, parse_text
from here_gluon.corpus.tabular.columns import HIERARCHY
from here_gluon.corpus.tabular.delimited import DELIMITERS, find_delimited_header, parse_delimited_rows
from here_gluon.corpus.tabular.json_records import JSON_SUFFIXES, is_json
from here_gluon.corpus.tabular.list_cells import split_path
from here_gluon.corpus.tabular.tables import is_binary_table, read_table
from here_gluon.errors import UserError

log = logging.getLogger(__name__)


class HierarchyFile:
    """A file of edges. Headerless `child,parent` rows are a JMAN knowledge base, which may contain cycles."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.encoding = encoding
        is_table = is_binary_table(path) or get_format_suffix(path) in JSON_SUFFIXES
        self.head = [] if is_table else peek_lines(read_numbered_lines(path, encoding))[0]
        has_header = not self.head or is_json(path, self.head) or find_delimited_header(self.head, HIERARCHY)
        self.is_path_list = not has_header and any(len(split_path(line)) > 1 for _, line in self.head)
        self.is_knowledge_base = not has_header and not self.is_path_list

    def extend_topics(self, topics: Sequence[Topic]) -> TopicGraph:
        """Add the edges to `topics`, which must include every name. If `topics` is empty, the file defines them."""
        builder = TopicGraphBuilder(topics)
        for line_number, names in self._read_paths():
            try:
                if topics and (unknown_names := [name for name in names if builder.get_index(name) is None]):
                    hint = builder.names.format_close_matches(unknown_names[0])
                    raise UserError(f"{quote_text(unknown_names[0])} is not in the topics table.{hint}")
                builder.add_path(names)
            except UserError as error:
                raise create_line_error(self.path, line_number, error) from None
        return build_graph(builder.build_topics(), self.path)

    def link_corpus(self, corpus: Corpus) -> Corpus:
        """Add the edges between the topics of `corpus`. Edges to other names are skipped, as in JMAN."""
        builder = TopicGraphBuilder(corpus.graph.topics)
        skipped_count = 0
        for line_number, names in self._read_paths():
            try:
                for parent, child in pairwise(map(builder.get_index, names)):
                    if parent is None or child is None:
                        skipped_count += 1
                    elif parent != child:
                        builder.add_edge(child, parent)
            except UserError as error:
                raise create_line_error(self.path, line_number, error) from None
        if not builder.edges:
            raise UserError(f"{self.path} links no two topics of the corpus. Expected rows of child,parent.")
        if skipped_count:
            log.warning("%s: skipped %d edges to topics that the corpus lacks.", self.path, skipped_count)
        if self.is_knowledge_base:
            self._break_cycles(builder, np.bincount(corpus.labels.values, minlength=len(corpus.graph)))
        return replace(corpus, graph=build_graph(builder.build_topics(), self.path))

    def _read_paths(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each line's number and its topic names, from the top down."""
        explicit_paths = []
        for line_number, (child, parent, path, is_true) in self._read_records():
            try:
                names = split_path(parse_text(path)) or list(filter(None, (parse_text(parent), parse_text(child))))
                if parse_flag(is_true) is False or not names:
                    continue
            except UserError as error:
                raise create_line_error(self.path, line_number, error) from None
            if path:
                explicit_paths.append(names)
            yield line_number, names[:1] if self.is_knowledge_base and names[0] == names[-1] else names
        warn_about_merged_paths(self.path, explicit_paths)

    def _read_records(self) -> Iterator[Record]:
        """Yield records of child, parent, path, and whether the edge is true."""
        lines = read_numbered_lines(self.path, self.encoding)
        if self.is_path_list:
            yield from ((number, [None, None, line.strip().strip('"'), None]) for number, line in lines)
        elif self.is_knowledge_base:
            delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for _, line in self.head))
            for number, cells in parse_delimited_rows(self.path, lines, delimiter, 2):
                if any(map(str.strip, cells)) and (len(cells) < 2 or any(map(str.strip, cells[3:]))):
                    raise create_line_error(self.path, number, "expected child,parent or child,parent,true|false.")
                child, parent, is_true = [*cells, "", "", ""][:3]
                yield number, [child, parent, None, is_true]
        else:
            yield from ((number, [*cells, None]) for number, cells in read_table(self.path, HIERARCHY, self.encoding))

    def _break_cycles(self, builder: TopicGraphBuilder, label_counts: np.ndarray) -> None:
        """Within each strongly connected component, keep only the edges whose parent is the more frequent topic."""
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import connected_components

        edges = builder.edges
        adjacency = coo_matrix((np.ones(len(edges)), tuple(zip(*edges, strict=True))), (len(label_counts),) * 2)
        component = connected_components(adjacency, connection="strong")[1]
        rank = [(count, topic.id) for count, topic in zip(label_counts.tolist(), builder.topics, strict=True)]
        dropped = [
            (child, parent)
            for child, parent in edges
            if component[child] == component[parent] and rank[parent] < rank[child]
        ]
        for edge in dropped:
            del edges[edge]
        if dropped:
            child, parent = (builder.topics[index] for index in dropped[0])
            log.warning("%s: dropped %d edges in cycles, such as %s under %s.", self.path, len(dropped), child, parent)
