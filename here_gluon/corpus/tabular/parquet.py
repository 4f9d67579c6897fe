"""Parquet files, read in batches with PyArrow."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from here_gluon.corpus.limits import MAX_LINE_LENGTH, MAX_LINES_TO_HEADER
from here_gluon.corpus.lines import create_length_error, create_line_error
from here_gluon.corpus.tabular.cells import Cell, Record
from here_gluon.corpus.tabular.columns import INPUT, ColumnMapping, Schema
from here_gluon.corpus.tabular.headers import Header, create_header_error, select_header, validate_header
from here_gluon.errors import UserError

BATCH_SIZE = 256


def read_parquet_records(path: Path, schema: Schema) -> Iterator[Record]:
    """Yield one record for each row, numbered from 1. Unused columns are not decoded."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise UserError(f"{path}: Parquet needs the 'parquet' extra: pip install 'pyarrow<26'") from None
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield from _read_records(path, schema, file)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"Cannot read {path} as a Parquet file: {error}") from None


def _read_records(path: Path, schema: Schema, file: Any) -> Iterator[Record]:
    names = file.schema_arrow.names
    header = select_header(
        [Header(1, ColumnMapping(schema, names))], lambda _: islice(_read_rows(file, names), MAX_LINES_TO_HEADER)
    )
    if header is None:
        raise create_header_error(path, schema, 1, ", ".join(names))
    validate_header(path, header)
    used_names = [names[index] for indices in header.columns.indices.values() for index in indices]
    for number, row in enumerate(_read_rows(file, used_names), 1):
        if sum(len(cell) for cell in row if isinstance(cell, str)) > MAX_LINE_LENGTH:
            raise create_length_error(path, number)
        try:
            cells = header.columns.select_cells(row) if schema is INPUT or any(row) else []
        except UserError as error:
            raise create_line_error(path, number, error) from None
        yield number, cells


def _read_rows(file: Any, used_names: list[str]) -> Iterator[list[Cell]]:
    """Yield full-width rows, with None in the columns outside `used_names`. A null is blank, as in a CSV file."""
    names = file.schema_arrow.names
    class_names = _get_class_names(file.schema_arrow.metadata or {})
    for batch in file.iter_batches(BATCH_SIZE, columns=used_names, use_threads=False):
        for item in batch.to_pylist(maps_as_pydicts="lossy"):
            yield [_convert_value(item[name], class_names.get(name)) if name in item else None for name in names]


def _get_class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Return the names that Hugging Face `datasets` stores for the integers of each ClassLabel column."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        item_features = {
            name: feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            for name, feature in features.items()
        }
        return {name: item["names"] for name, item in item_features.items() if item.get("_type") == "ClassLabel"}
    except (AttributeError, LookupError, TypeError, ValueError):
        return {}


def _convert_value(value: Any, class_names: list[str] | None = None) -> Cell:
    """Convert an Arrow value to the types that the JSON reader yields: numbers become strings."""
    match value:
        case str() | bool():
            return value
        case None:
            return ""
        case list():
            return [_convert_value(item, class_names) for item in value]
        case dict():
            return {str(key): _convert_value(item) for key, item in value.items()}
        case bytes():
            return value.decode()
        case int() if class_names and value < len(class_names):
            return class_names[value] if value >= 0 else ""  # -1 marks an unlabelled row.
        case float() if math.isnan(value):
            return ""
        # pandas stores an integer column with missing values as floats. Larger ones may have lost digits.
        case float() if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        case _:
            return str(value)
