"""Excel workbooks. Cells are read as Excel displays them."""

from __future__ import annotations

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from here_gluon.corpus.graph import normalize_name, quote_text
from here_gluon.corpus.layout import TABLE_NAMES
from here_gluon.corpus.limits import MAX_COLUMNS, MAX_LINE_LENGTH, MAX_LINES_TO_HEADER, MAX_WORKBOOK_BYTES
from here_gluon.corpus.lines import WORKBOOK_SUFFIXES, create_length_error, create_line_error, get_format_suffix
from here_gluon.corpus.tabular.cells import Record, Row
from here_gluon.corpus.tabular.columns import ColumnMapping, Schema, is_list_column
from here_gluon.corpus.tabular.headers import Header, convert_rows, create_header_error, select_header, validate_header
from here_gluon.errors import UserError

MERGE_CELL = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
# Digit placeholders between optional literals, such as 000, #,##0.00, 0% or "T"000.
NUMBER_FORMAT = re.compile(
    r'(?P<prefix>(?:"[^"]*"|\\.)*)(?P<integer>[#,0]*[#0])(?:\.(?P<fraction>[0#]+))?(?P<suffix>%|(?:"[^"]*"|\\.)*)(?:_.)?'
)
SCAN_BLOCK_BYTES = 1024**2


class FormulaError(str):
    """The value of a failed formula, such as #N/A."""


class MergedRange(NamedTuple):
    """Inclusive, 1-based bounds."""

    first_column: int
    first_row: int
    last_column: int
    last_row: int


def is_workbook(path: Path) -> bool:
    """Return whether `path` has the suffix of an Excel workbook."""
    return get_format_suffix(path) in WORKBOOK_SUFFIXES


def has_named_sheet(path: Path, schema: Schema) -> bool:
    """Return whether `path` is a workbook of several sheets, one of which is named after `schema`."""
    if not is_workbook(path):
        return False
    with _open_sheets(path) as sheets:
        return len(sheets) > 1 and any(normalize_name(name) in TABLE_NAMES[schema.name] for name in sheets)


def read_workbook_records(path: Path, schema: Schema) -> Iterator[Record]:
    """Yield the records of the sheet that is named after `schema`, else of the only sheet that has its header."""
    with _open_sheets(path) as sheets:
        names = [name for name in sheets if normalize_name(name) in TABLE_NAMES[schema.name]] or list(sheets)
        non_blank_rows = {name: (row for row in sheets[name] if any(map(str.strip, row[1]))) for name in names}
        heads = {name: list(islice(rows, MAX_LINES_TO_HEADER)) for name, rows in non_blank_rows.items()}
        name, header = _select_sheet(path, schema, heads)
        validate_header(path, header, heads[name])
        rows = (row for row in chain(heads[name], non_blank_rows[name]) if row[0] > header.line_number)
        previous_number = header.line_number
        for number, cells in convert_rows(path, header, rows):
            if error := next((cell for cell in cells if isinstance(cell, FormulaError)), None):
                raise create_line_error(path, number, f"a cell shows the formula error {error}.")
            yield from ((blank_number, []) for blank_number in range(previous_number + 1, number))
            yield number, cells
            previous_number = number


def _select_sheet(path: Path, schema: Schema, heads: dict[str, list[Row]]) -> tuple[str, Header]:
    headers = {name: header for name, head in heads.items() if (header := _find_header(schema, head))}
    if not headers:
        for number, cells in chain.from_iterable(heads.values()):
            raise create_header_error(path, schema, number, ", ".join(cells))
        raise UserError(f"{path} is empty.")
    # A sheet of notes can match one field by chance, such as "Title".
    name, *other_names = [name for name, header in headers.items() if header.columns.score > 1] or headers
    if other_names:
        raise UserError(
            f"{path}: the sheets {quote_text(name)} and {quote_text(other_names[0])} both hold a {schema.name} table. "
            f"Rename the one to read to {schema.name!r}, or merge them."
        )
    return name, headers[name]


def _find_header(schema: Schema, head: list[Row]) -> Header | None:
    return select_header(
        (Header(number, ColumnMapping(schema, cells)) for number, cells in head),
        lambda header: [cells for number, cells in head if number > header.line_number],
    )


@contextmanager
def _open_sheets(path: Path) -> Iterator[dict[str, Iterator[Row]]]:
    """Open the visible sheets by name. Rows are read lazily."""
    import openpyxl

    with _translate_errors(path), warnings.catch_warnings(), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise UserError(f"{path} unzips to more than the limit of {MAX_WORKBOOK_BYTES >> 20} MiB. Save it as CSV.")
        warnings.simplefilter("ignore")  # The warnings concern styles.
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        yield {sheet.title: _read_rows(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    finally:
        book.close()


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no common exception class for a damaged file.
        raise UserError(f"Cannot read {path} as an .xlsx workbook: {error}. It may be damaged or encrypted.") from None


def _read_rows(path: Path, sheet: Any) -> Iterator[Row]:
    # Some programs record wrong dimensions, and openpyxl would drop the rows outside them.
    sheet.reset_dimensions()
    with _translate_errors(path):
        ranges_by_first_row = _find_merged_ranges(sheet)
        active_merges: list[tuple[MergedRange, str]] = []
        for number, row in enumerate(sheet.iter_rows(), 1):
            try:
                cells = [_format_cell(cell) for cell in row]
            except UnicodeError:
                raise create_line_error(path, number, "a cell holds half of a character (a lone surrogate).") from None
            active_merges = [(merged, value) for merged, value in active_merges if merged.last_row >= number]
            for merged in ranges_by_first_row.get(number, ()):
                if merged.first_column <= len(cells):
                    active_merges.append((merged, cells[merged.first_column - 1]))
            for merged, value in active_merges:
                # A value repeats down its rows. Only a header such as "Tags" also repeats across its columns.
                last_column = min(merged.last_column, MAX_COLUMNS) if is_list_column(value) else merged.first_column
                cells += [""] * (last_column - len(cells))
                cells[merged.first_column - 1 : last_column] = [value] * (last_column - merged.first_column + 1)
            if sum(map(len, cells)) > MAX_LINE_LENGTH:
                raise create_length_error(path, number)
            yield number, cells


def _find_merged_ranges(sheet: Any) -> dict[int, set[MergedRange]]:
    """Scan the sheet's XML. openpyxl's read-only mode omits merged cells, and its full mode loads every cell."""
    from openpyxl.utils.cell import range_boundaries

    ranges_by_first_row: dict[int, set[MergedRange]] = {}
    overlap = b""
    with sheet._get_source() as source:
        for block in iter(partial(source.read, SCAN_BLOCK_BYTES), b""):
            text = overlap + block
            for reference in MERGE_CELL.findall(text) if b"mergeCell" in text else ():
                merged = MergedRange(*range_boundaries(reference.decode()))
                ranges_by_first_row.setdefault(merged.first_row, set()).add(merged)
            overlap = block[-128:]
    return ranges_by_first_row


def _format_cell(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return FormulaError(value)
    if isinstance(value, str):
        return _unescape_text(value).replace("\r\n", "\n")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return _format_number(value, cell.number_format)


def _unescape_text(text: str) -> str:
    """Decode _xHHHH_ escapes. They are UTF-16 code units, so an emoji takes two."""
    if "_x" not in text:
        return text
    from openpyxl.utils.escape import unescape

    return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16")


def _format_number(value: float, number_format: str) -> str:
    """Apply `number_format`, unless it is unsupported or would hide digits of `value`."""
    unformatted = str(int(value)) if value == int(value) else str(value)
    # Excel stores 15 digits. Scientific notation makes `parse_id` reject a number that lost the others.
    if abs(value) >= 1e15:
        return f"{value:.14E}" if isinstance(value, float) or len(unformatted.strip("-0")) <= 15 else unformatted
    match = NUMBER_FORMAT.fullmatch(number_format.partition(";")[0])
    if match is None:
        return unformatted
    magnitude = abs(value) * (100 if match["suffix"] == "%" else 1)
    placeholders = match["fraction"] or ""
    integer, _, fraction = f"{magnitude:.{len(placeholders)}f}".partition(".")
    if abs(float(f"{integer}.{fraction}0") - magnitude) > 1e-9:
        return unformatted
    integer = f"{int(integer):,}" if "," in match["integer"] else integer.zfill(match["integer"].count("0"))
    fraction = fraction.rstrip("0").ljust(placeholders.count("0"), "0")
    prefix, suffix = (re.sub(r'\\(.)|"', r"\1", match[group]) for group in ("prefix", "suffix"))
    return f"{'-' * (value < 0)}{prefix}{integer}{'.' * bool(fraction)}{fraction}{suffix}"
