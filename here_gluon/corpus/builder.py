"""Collects the questions of any format into a Corpus, with the validation that all formats share."""

from __future__ import annotations

import logging
from array import array
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from here_gluon.corpus.corpus import Corpus
from here_gluon.corpus.graph import TopicGraph, quote_text
from here_gluon.corpus.labels import LabelResolver
from here_gluon.corpus.limits import MAX_QUESTIONS
from here_gluon.corpus.lines import create_line_error, format_location
from here_gluon.corpus.tabular.cells import Cell
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged

log = logging.getLogger(__name__)

NO_SPLIT = -1
# Rows with distinct ids are merged only if at least this fraction repeat an earlier row's text with another tag.
MIN_REPEATED_ROW_FRACTION = 0.1


class CorpusBuilder:
    """Collects rows. `keep_bodies=False` discards the bodies; LabelResolver documents the other parameters."""

    def __init__(
        self,
        graph: TopicGraph | None,
        has_fixed_label_set: bool,
        keep_bodies: bool,
        tag_separator: str | None = None,
        redirects: Mapping[str, str] | None = None,
    ) -> None:
        self.labels = LabelResolver(graph, has_fixed_label_set, self._format_row_location, tag_separator, redirects)
        self.keep_bodies = keep_bodies
        self.ids: list[str] = []
        self.titles: list[str] = []
        self.bodies: list[str] = []
        self.split_ids = array("b")
        self.line_numbers = array("q")
        self.row_numbers = array("q")
        self.blank_row_count = 0
        # (index of the file's first row, path)
        self.files: list[tuple[int, Path]] = []
        # None after any row has a list of tags, because the table then has one row for each question.
        self.body_hashes: array[int] | None = array("q")

    def start_file(self, path: Path) -> None:
        """Set the file that the following rows come from."""
        self.files.append((len(self.ids), path))

    def skip_row(self) -> None:
        """Count a blank row, so that default ids equal row numbers."""
        self.blank_row_count += 1

    def add_row(
        self, line_number: int, supplied_id: str, title: str, body: str, tags: Cell, split_id: int | None = None
    ) -> None:
        """Append a row. `tags` is a list of names, or any cell that ListCellParser accepts."""
        if len(self.ids) == MAX_QUESTIONS:
            cause = f"more than the limit of {MAX_QUESTIONS:,} questions."
            raise create_line_error(self.files[-1][1], line_number, cause)
        self.line_numbers.append(line_number)
        self.ids.append(supplied_id)
        self.row_numbers.append(len(self.ids) + self.blank_row_count)
        self.titles.append(title)
        self.bodies.append(body if self.keep_bodies else "")
        self.split_ids.append(NO_SPLIT if split_id is None else split_id)
        if self.body_hashes is not None:
            if isinstance(tags, list | dict) or (isinstance(tags, str) and tags.startswith("[")):
                self.body_hashes = None
            else:
                self.body_hashes.append(hash(body))
        self.labels.add_cell(tags)

    def build_corpus(self) -> Corpus:
        """Validate the rows, merge those that belong to one question, and return the corpus."""
        path = self.files[0][1]
        if not self.ids:
            raise UserError(f"{path} has no questions.")
        graph, labels = self.labels.build_labels(path)
        ids = [supplied_id or str(number) for supplied_id, number in zip(self.ids, self.row_numbers, strict=True)]
        corpus = Corpus(graph, ids, self.titles, self.bodies, labels, self._build_split())
        corpus.unknown_tags = self.labels.unknown_counts.total()
        rows = np.arange(len(corpus))
        if first_rows := self._group_rows_by_id() or self._group_rows_by_text(labels):
            corpus, rows = _merge_rows(corpus, first_rows)
            example = self._format_row_location(min(first_rows))
            log.warning(
                "Merged %d rows that repeat a question with further tags (first: %s).", len(first_rows), example
            )
        if not any(corpus.titles):
            raise UserError(f"{path}: every title is empty.")
        untitled_mask = np.fromiter(map(len, corpus.titles), int, len(corpus)) == 0
        for field, mask in (("topic", corpus.labels.lengths == 0), ("title", untitled_mask)):
            if mask.any():
                location = self._format_row_location(rows[mask.argmax()])
                log.warning("%d questions have no %s (first: %s).", mask.sum(), field, location)
        return corpus

    def _format_row_location(self, row: int) -> str:
        path = next(path for first_row, path in reversed(self.files) if first_row <= row)
        return format_location(path, self.line_numbers[row])

    def _group_rows_by_id(self) -> dict[int, int]:
        """Map each row that repeats an id to the first row with that id. Raise UserError if the two conflict."""
        if len(set(self.ids)) == len(self.ids):
            return {}
        rows_by_id: dict[str, int] = {}
        first_rows = {}
        for row, supplied_id in enumerate(self.ids):
            if supplied_id and (first_row := rows_by_id.setdefault(supplied_id, row)) != row:
                is_same_title = self.titles[row] in ("", self.titles[first_row])
                if not is_same_title or self.split_ids[row] != self.split_ids[first_row]:
                    raise UserError(
                        f"{self._format_row_location(row)}: duplicate question id {quote_text(supplied_id)}, first "
                        f"used in {self._format_row_location(first_row)} with another "
                        f"{'split' if is_same_title else 'title'}."
                    )
                first_rows[row] = first_row
        return first_rows

    def _group_rows_by_text(self, labels: Ragged) -> dict[int, int]:
        """If the table has one row for each tag, map each row that repeats a text to the first row with that text."""
        if self.body_hashes is None or labels.lengths.max() > 1:
            return {}
        rows_by_key: dict[tuple[str, int, int], int] = {}
        first_rows = {}
        for row, key in enumerate(zip(self.titles, self.body_hashes, self.split_ids, strict=True)):
            if key[0] and (first_row := rows_by_key.setdefault(key, row)) != row:
                first_rows[row] = first_row
        new_tag_count = sum(labels[row].tolist() != labels[first].tolist() for row, first in first_rows.items())
        min_count = MIN_REPEATED_ROW_FRACTION * len(labels) if any(self.ids) else 1
        return first_rows if new_tag_count >= min_count else {}

    def _build_split(self) -> np.ndarray | None:
        blank_count = self.split_ids.count(NO_SPLIT)
        if 0 < blank_count < len(self.split_ids):
            raise UserError(
                f"{self._format_row_location(self.split_ids.index(NO_SPLIT))}: the split is empty here and in "
                f"{blank_count - 1:,} more rows, but set in others. Set it in every row, or remove the column to "
                "sample a split."
            )
        return None if blank_count else np.array(self.split_ids, np.int8)


def _merge_rows(corpus: Corpus, first_rows: Mapping[int, int]) -> tuple[Corpus, np.ndarray]:
    """Move the labels of each row in `first_rows` to its first row. Return the corpus and the retained row indices."""
    label_rows = {row: corpus.labels[row].tolist() for row in range(len(corpus)) if row not in first_rows}
    for row, first_row in first_rows.items():
        label_rows[first_row] += corpus.labels[row].tolist()
    retained_rows = np.array(list(label_rows))
    labels = Ragged.from_rows(list(dict.fromkeys(row)) for row in label_rows.values())
    return replace(corpus.select_questions(retained_rows), labels=labels), retained_rows
