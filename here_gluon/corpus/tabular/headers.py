"""Selection of a table's header among its first rows, for every table format."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from here_gluon.corpus.graph import quote_text
from here_gluon.corpus.limits import MAX_COLUMNS
from here_gluon.corpus.lines import create_line_error, format_location, format_path
from here_gluon.corpus.tabular.cells import Cell, Record, Row, parse_indicator
from here_gluon.corpus.tabular.columns import INPUT, ColumnMapping, Schema
from here_gluon.errors import UserError

log = logging.getLogger(__name__)


class Header(NamedTuple):
    """`delimiter` is empty for formats other than delimited text."""

    line_number: int
    columns: ColumnMapping
    delimiter: str = ""


def select_header(
    candidates: Iterable[Header], get_sample_rows: Callable[[Header], Iterable[list[Cell]]]
) -> Header | None:
    """Return the earliest candidate that matches the most fields, or None.

    If none is complete, `get_sample_rows` supplies the rows under a candidate, which are searched for 0/1 columns.
    """
    candidates = list(candidates)
    best = max(candidates, key=lambda header: header.columns.score, default=None)
    if best and best.columns.score:
        return best
    for header in sorted(candidates, key=lambda header: -len(header.columns.indices)):
        columns = header.columns
        if columns.missing_fields != [columns.schema.indicator_field]:
            continue
        if names := _find_indicator_names(columns, list(get_sample_rows(header))):
            return header._replace(columns=ColumnMapping(columns.schema, columns.header, names))
    return None


def _find_indicator_names(columns: ColumnMapping, rows: Sequence[list[Cell]]) -> set[str]:
    """Return the unused columns that hold 0/1 values, if at least two of them are non-blank."""
    values = {columns.header[i]: [row[i] for row in rows if i < len(row)] for i in columns.unused_indices}
    names = {name for name, cells in values.items() if _is_mostly_binary(cells)}
    non_blank_count = sum(any(cell not in ("", None) for cell in values[name]) for name in names)
    # In a file of two rows, pandas' index column also holds only 0 and 1.
    return {name for name in names if not name.startswith(("Unnamed:", "__index"))} if non_blank_count > 1 else set()


def _is_mostly_binary(cells: list[Cell]) -> bool:
    """A majority suffices, so that one mistyped cell raises an error later instead of dropping its topic."""
    flags = [parse_indicator(cell) for cell in cells if cell not in ("", None)]
    return not flags or 2 * flags.count(None) < len(flags)


def create_header_error(path: Path, schema: Schema, line_number: int, first_row: str) -> UserError:
    """Return the error for a table in which no row names the required columns."""
    hint = " Plain text, one question a line, belongs in a .txt file." if schema is INPUT else ""
    cause = f"a {schema.name} table must name the column{'s' * (len(schema.required) > 1)} {schema}"
    return create_line_error(path, line_number, f"{cause}, but it starts with {quote_text(first_row.strip())}.{hint}")


def create_column_limit_error(path: Path, line_number: int) -> UserError:
    """Return the error for a row of more than MAX_COLUMNS cells."""
    return create_line_error(path, line_number, f"more than the limit of {MAX_COLUMNS:,} columns.")


def validate_header(path: Path, header: Header, head: Iterable[Row] = ()) -> None:
    """Raise UserError if `header` is ambiguous. Warn about unused columns, and about rows of `head` above it."""
    columns = header.columns
    try:
        columns.validate_header()
    except UserError as error:
        raise create_line_error(path, header.line_number, error) from None

    def format_names(indices: list[int]) -> str:
        return ", ".join(quote_text(columns.header[index].strip()) for index in indices[:20])

    if columns.indicator_indices:
        names = format_names(columns.indicator_indices)
        log.warning("%s has no topics column, so each 0/1 column is read as a topic: %s.", format_path(path), names)
    if columns.unused_indices and columns.schema is not INPUT:
        log.warning("%s: these columns are not used: %s.", format_path(path), format_names(columns.unused_indices))
    min_length = max(2, columns.min_row_length)
    if any(number < header.line_number and sum(map(bool, cells)) >= min_length for number, cells in head):
        log.warning("%s is the header; the rows above it are not read.", format_location(path, header.line_number))


def convert_rows(path: Path, header: Header, rows: Iterable[Row]) -> Iterator[Record]:
    """Yield the record of each row of text under `header`. A blank row or a repeated header has no cells."""
    columns = header.columns
    width = 1 + max(index for index, name in enumerate(columns.header) if name.strip())
    min_length = columns.min_row_length if header.delimiter else 0
    for number, cells in rows:
        if len(cells) > MAX_COLUMNS:
            raise create_column_limit_error(path, number)
        if not any(map(str.strip, cells)) or (width > 1 and cells == columns.header):
            yield number, []
            continue
        try:
            if len(cells) < min_length:
                raise UserError(
                    f"the row ends after {len(cells)} of the header's {width} cells: {quote_text(cells[-1])}. "
                    "It is truncated, or has a line break outside quotation marks."
                )
            if extra_cell := next(filter(str.strip, cells[width:]), None):
                hint = f"Quote cells that contain {header.delimiter!r}" if header.delimiter else "Name that column"
                raise UserError(f"{quote_text(extra_cell)} is in a column past the header's {width}. {hint}.")
            record = columns.select_cells(cells + [""] * (width - len(cells)))
        except UserError as error:
            raise create_line_error(path, number, error) from None
        yield number, record
