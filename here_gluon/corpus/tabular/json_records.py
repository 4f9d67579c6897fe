"""JSON Lines, JSON arrays and concatenated JSON objects, all streamed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from here_gluon.corpus.limits import MAX_COLUMNS, MAX_LINE_LENGTH, MAX_LINES_TO_HEADER, validate_count
from here_gluon.corpus.lines import STDIN, Line, create_length_error, create_line_error, get_format_suffix
from here_gluon.corpus.tabular.cells import JSON_DECODER, Cell, Record
from here_gluon.corpus.tabular.columns import INPUT, ColumnMapping, Schema
from here_gluon.corpus.tabular.headers import Header, create_header_error, select_header, validate_header
from here_gluon.errors import UserError

type NumberedObject = tuple[int, dict[str, Cell]]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
JSON_START = re.compile(r'\s*(?:\[\s*)?\{[{\s]*"|\s*\[\s*\{?\s*$|\s*\{\s*$')
# Whitespace, and the punctuation of an enclosing array.
BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


def is_json(path: Path, head: Sequence[Line]) -> bool:
    """Return whether the suffix of `path`, or else the first line of `head`, indicates JSON."""
    return get_format_suffix(path) in JSON_SUFFIXES or (bool(head) and bool(JSON_START.match(head[0][1])))


def read_json_records(path: Path, schema: Schema, lines: Iterable[Line]) -> Iterator[Record]:
    """Yield one record for each JSON object. The objects need not have the same keys."""
    objects = _parse_objects(path, lines)
    # A pipe's first answer must not wait for further input.
    head = list(islice(objects, 1 if path == STDIN else MAX_LINES_TO_HEADER))
    if not head:
        return
    header = select_header(
        (Header(number, ColumnMapping(schema, list(item))) for number, item in head),
        lambda header: [[item.get(key) for key in header.columns.header] for _, item in head],
    )
    if header is None:
        raise create_header_error(path, schema, head[0][0], ", ".join(head[0][1]))
    validate_header(path, header)
    indicator_names = {header.columns.header[index] for index in header.columns.indicator_indices}
    known_keys = set(header.columns.header)

    @lru_cache(maxsize=256)
    def map_columns(keys: tuple[str, ...]) -> ColumnMapping:
        columns = ColumnMapping(schema, keys)
        if indicator_names:
            # Sparse objects list only their own topics, so a key that the header lacks is an indicator too.
            new_keys = {keys[index] for index in columns.unused_indices} - known_keys
            columns = ColumnMapping(schema, keys, indicator_names | new_keys)
        columns.validate_header()
        return columns

    for number, item in chain(head, objects):
        values = list(item.values())
        try:
            cells = map_columns(tuple(item)).select_cells(values) if schema is INPUT or any(values) else []
        except UserError as error:
            raise create_line_error(path, number, error) from None
        yield number, cells


def _parse_objects(path: Path, lines: Iterable[Line]) -> Iterator[NumberedObject]:
    """Yield each non-empty object that is at the top level or in a top-level array, with its first line's number."""
    lines = iter(lines)
    array_depth = 0
    line_number = 1
    for line_number, text in lines:
        position = 0
        while True:
            if not text.startswith("{", position):
                gap = BETWEEN_OBJECTS.match(text, position).group()  # type: ignore[union-attr]
                array_depth += gap.count("[") - gap.count("]")
                position += len(gap)
                if position == len(text):
                    break
                line_number += gap.count("\n")
            start = position
            try:
                item, position = _decode_object(text, start)
            except json.JSONDecodeError as error:
                text = _extend_incomplete_text(path, line_number, text, start, error, lines)
                position = 0
                continue
            except UserError as error:
                raise create_line_error(path, line_number, error) from None
            if position - start > MAX_LINE_LENGTH:
                raise create_length_error(path, line_number)
            if item:
                yield line_number, item
            if position == len(text) - 1 and text[position] == "\n":
                break
            line_number += text.count("\n", start, position)
    if array_depth > 0:
        raise create_line_error(path, line_number, "the JSON array has no closing bracket; the file is truncated.")


def _decode_object(text: str, start: int) -> tuple[dict[str, Cell], int]:
    if text[start] != "{":
        raise UserError('expected JSON objects, one a line or in an array, such as {"title": ...}.')
    try:
        item, end = JSON_DECODER.raw_decode(text, start)
        if text.find("\\ud", start, end) >= 0 or text.find("\\uD", start, end) >= 0:
            json.dumps(item, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise UserError("a \\u escape holds half of a character (an unpaired surrogate).") from None
    except RecursionError:
        raise UserError("the JSON is nested too deeply.") from None
    validate_count(len(item), MAX_COLUMNS, "keys")
    return _flatten_label_studio_task(item) if "annotations" in item else item, end


def _extend_incomplete_text(
    path: Path, line_number: int, text: str, start: int, error: json.JSONDecodeError, lines: Iterator[Line]
) -> str:
    """Return `text[start:]` with more input appended. Raise UserError if more input cannot fix `error`."""
    chunks = [text[start:]]
    if len(chunks[0]) > MAX_LINE_LENGTH:
        raise create_length_error(path, line_number)
    # No token spans lines, so an error before the last line ending is a syntax error.
    if error.pos >= len(text) or not text.endswith("\n"):
        added_length = 0
        for _, line in lines:
            chunks.append(line)
            added_length += len(line)
            # Doubling keeps parsing linear. A closing brace at the left margin probably completes the object.
            if added_length >= len(chunks[0]) or line.startswith(("}", " }", "  }")):
                break
    if len(chunks) == 1:
        error_line = line_number + text.count("\n", start, min(error.pos, len(text) - 1))
        raise create_line_error(path, error_line, f"not a JSON object ({error.msg}: column {error.colno}).")
    return "".join(chunks)


def _flatten_label_studio_task(item: dict[str, Cell]) -> dict[str, Cell]:
    """Convert a task of Label Studio's full JSON export to a flat record. Other objects are unchanged."""
    try:
        annotations = [annotation for annotation in item["annotations"] if not annotation.get("was_cancelled")]
        values = [result["value"] for annotation in annotations for result in annotation["result"]]
        topics = [value for value in values if "choices" in value or "taxonomy" in value]
        return {"id": item.get("id"), **item["data"], "topics": topics}
    except (AttributeError, KeyError, TypeError):
        return item
