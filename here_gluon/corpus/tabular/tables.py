"""Reads a table of any format as records: a line number, and cells in the order of a schema's fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from here_gluon.corpus.layout import validate_format
from here_gluon.corpus.lines import Line, format_path, get_format_suffix, peek_lines, read_numbered_lines
from here_gluon.corpus.tabular.cells import Record
from here_gluon.corpus.tabular.columns import Schema
from here_gluon.corpus.tabular.delimited import read_delimited_records
from here_gluon.corpus.tabular.json_records import JSON_SUFFIXES, is_json, read_json_records
from here_gluon.corpus.tabular.parquet import read_parquet_records
from here_gluon.corpus.tabular.workbook import is_workbook, read_workbook_records
from here_gluon.errors import UserError


def read_table(path: Path, schema: Schema, encoding: str | None = None) -> Iterator[Record]:
    """Stream the records of the non-blank rows."""
    return (record for record in read_all_records(path, schema, encoding) if record[1])


def read_all_records(path: Path, schema: Schema, encoding: str | None = None) -> Iterator[Record]:
    """Stream one record for each row under the header. A blank row's record has no cells."""
    validate_format(path)
    if is_workbook(path):
        return read_workbook_records(path, schema)
    if get_format_suffix(path) == ".parquet":
        return read_parquet_records(path, schema)
    # A JSON array is often a single line.
    lines = read_numbered_lines(path, encoding, split_long_lines=get_format_suffix(path) in JSON_SUFFIXES)
    return read_text_records(path, schema, *peek_lines(lines))


def read_text_records(path: Path, schema: Schema, head: Sequence[Line], lines: Iterable[Line]) -> Iterator[Record]:
    """Stream the records of JSON or delimited text. `head` holds the first non-blank lines of `lines`."""
    if not head:
        raise UserError(f"{format_path(path)} is empty.")
    if is_json(path, head):
        return read_json_records(path, schema, lines)
    return read_delimited_records(path, schema, head, lines)


def is_binary_table(path: Path) -> bool:
    """Return whether `path` is a table that cannot be read as lines of text."""
    return is_workbook(path) or get_format_suffix(path) == ".parquet"
