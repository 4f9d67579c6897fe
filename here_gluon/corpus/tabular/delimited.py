"""CSV and TSV files."""

from __future__ import annotations

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

from here_gluon.corpus.limits import MAX_COLUMNS, MAX_LINE_LENGTH
from here_gluon.corpus.lines import Line, create_line_error
from here_gluon.corpus.tabular.cells import Record, Row
from here_gluon.corpus.tabular.columns import ColumnMapping, Schema
from here_gluon.corpus.tabular.headers import (
    Header,
    convert_rows,
    create_column_limit_error,
    create_header_error,
    select_header,
    validate_header,
)

DELIMITERS = ",\t;|，"
# For a single-column table, in which commas are text.
NO_DELIMITER = "\x1f"
MAX_HEADER_LINES = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


def find_delimited_header(head: Sequence[Line], schema: Schema) -> Header | None:
    """Return the header among the lines of `head`, with its delimiter. A title or notes may precede it."""

    def generate_candidates() -> Iterator[Header]:
        for index, (number, line) in enumerate(head):
            lines = [line]
            if _has_open_quote(line):
                lines = [text for _, text in head[index : index + MAX_HEADER_LINES]]
            for delimiter in [mark for mark in DELIMITERS if any(mark in text for text in lines)] or [NO_DELIMITER]:
                cells = next(_parse_leniently(lines, delimiter), [])
                yield Header(number, ColumnMapping(schema, cells), delimiter)

    def get_sample_rows(header: Header) -> list[list[str]]:
        lines = [line for number, line in head if number >= header.line_number]
        rows = _parse_leniently(lines, header.delimiter)
        return [row for row in rows if row != header.columns.header]

    return select_header(generate_candidates(), get_sample_rows)


def read_delimited_records(path: Path, schema: Schema, head: Sequence[Line], lines: Iterable[Line]) -> Iterator[Record]:
    """Return the records of a delimited table. `head` holds the first non-blank lines of `lines`."""
    header = find_delimited_header(head, schema)
    if header is None:
        if any(head[0][1].count(delimiter) >= MAX_COLUMNS for delimiter in DELIMITERS):
            raise create_column_limit_error(path, head[0][0])
        raise create_header_error(path, schema, *head[0])
    lines_above = [(number, line) for number, line in head if number < header.line_number]
    validate_header(path, header, [(n, next(_parse_leniently([line], header.delimiter))) for n, line in lines_above])
    remaining_lines = (line for line in lines if line[0] >= header.line_number)
    # Parsing consumes all of the header's lines, even if `head` ended inside a quoted name.
    cells = next(_parse_leniently((line for _, line in remaining_lines), header.delimiter))
    if len(cells) > len(header.columns.header):
        header = header._replace(columns=ColumnMapping(schema, cells))
    if cells and cells[-1].count("\n") >= MAX_HEADER_LINES:
        raise create_line_error(path, header.line_number, "a quotation mark in the header is unmatched.")
    rows = parse_delimited_rows(path, remaining_lines, header.delimiter, len(header.columns.header))
    return convert_rows(path, header, rows)


def parse_delimited_rows(path: Path, lines: Iterable[Line], delimiter: str, width: int) -> Iterator[Row]:
    """Yield the rows of a table of `width` columns, each numbered by its first line."""
    buffer = _LineBuffer(lines)
    reader = csv.reader(buffer, delimiter=delimiter, skipinitialspace=True, strict=True)

    def is_complete_tsv_row(line: Line) -> bool:
        # Excel quotes TSV cells, but most programs do not, and then a quotation mark is literal.
        return delimiter == "\t" and line[1].count("\t") == width - 1

    while True:
        row_lines = buffer.start_row()
        try:
            cells = next(reader, None)
            if cells is None:
                return
            is_literal = len(row_lines) > 1 and is_complete_tsv_row(row_lines[0]) and is_complete_tsv_row(row_lines[-1])
        except csv.Error as error:
            cells = []
            is_literal = is_complete_tsv_row(row_lines[0])
            if not is_literal:
                hint = 'A cell that starts with " must end with one, and each " inside it must be doubled.'
                cause = f"a quotation mark is unmatched ({error}). {hint}"
                raise create_line_error(path, row_lines[0][0], cause) from None
        number, first_line = row_lines[0]
        if is_literal:
            buffer.pushed_back.extendleft(reversed(row_lines[1:]))
        yield number, first_line.split("\t") if is_literal else cells


def _has_open_quote(line: str) -> bool:
    return line.count('"') % 2 == 1


def _parse_leniently(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yield rows, truncated just past the column limit. Stop at a cell that exceeds the length limit."""
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            yield row[: MAX_COLUMNS + 1]
    except csv.Error:
        yield []


class _LineBuffer:
    """Supplies lines to csv.reader, and retains those of the current row so that they can be parsed again."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.lines = iter(lines)
        self.pushed_back: deque[Line] = deque()
        self.row_lines: list[Line] = []
        self.row_length = 0

    def start_row(self) -> list[Line]:
        """Return the list that will collect the lines of the next row."""
        self.row_lines = []
        self.row_length = 0
        return self.row_lines

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self.pushed_back.popleft() if self.pushed_back else next(self.lines)
        self.row_lines.append(line)
        self.row_length += len(line[1])
        if self.row_length > MAX_LINE_LENGTH:
            raise csv.Error(f"the row exceeds the limit of {MAX_LINE_LENGTH:,} characters")
        return line[1]
