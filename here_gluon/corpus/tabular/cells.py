"""Parsers for scalar table cells. A cell is None where its column is absent."""

from __future__ import annotations

import json
import re
from typing import Any

from here_gluon.corpus.corpus import TEST, TRAIN, VALID
from here_gluon.corpus.graph import normalize_name, normalize_whitespace, quote_text
from here_gluon.errors import UserError

type Cell = Any
# A line or row number, and cells: a row's in file order, a record's in the order of a schema's fields.
type Row = tuple[int, list[Cell]]
type Record = tuple[int, list[Cell]]

FLAGS = {
    **dict.fromkeys(("true", "t", "1", "1.0", "yes", "y", "是", "真", "unseen", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "0", "0.0", "no", "n", "否", "假", "seen", "falsch", "faux"), False),
}
SPLITS = {
    **dict.fromkeys(("train", "training", "训练", "训练集"), TRAIN),
    **dict.fromkeys(("valid", "dev", "val", "validation", "development", "验证", "验证集"), VALID),
    **dict.fromkeys(("test", "testing", "测试", "测试集"), TEST),
}
# What pandas, R, Python and databases write for a missing value.
MISSING_VALUES = frozenset(("nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"))
INDICATORS = {**FLAGS, "x": True, "✓": True, "": False, **dict.fromkeys(map(str.lower, MISSING_VALUES), False)}
# Numbers stay strings, so that no id loses a digit. pandas writes a missing value as NaN.
JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
ROUNDED_NUMBER = re.compile(r"-?\d(?:[.,]\d+)?[Ee]\+(?:1[1-9]|[2-9]\d)")


def parse_text(cell: Cell) -> str:
    """Return the cell as normalized text. Raise UserError for a list or a mapping."""
    if isinstance(cell, str):
        return normalize_whitespace(cell)
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return str(cell).lower()
    raise UserError(f"expected text, not {quote_text(str(cell))}.")


def parse_id(cell: Cell) -> str:
    """Return the cell as text. Raise UserError for a number in scientific notation, which has lost digits."""
    value = parse_text(cell)
    if "+" in value and ROUNDED_NUMBER.fullmatch(value):
        raise UserError(
            f"the id {quote_text(value)} is a long number that a spreadsheet has rounded. "
            "Import the ids again into a column formatted as Text."
        )
    return value


def parse_flag(cell: Cell) -> bool | None:
    """Return the cell as a boolean, or None if it is blank."""
    if cell is None or isinstance(cell, bool):
        return cell
    value = normalize_name(parse_text(cell))
    if value and value not in FLAGS:
        raise UserError(f"expected true or false (or 1/0, yes/no), not {quote_text(parse_text(cell))}.")
    return FLAGS.get(value)


def parse_indicator(cell: Cell) -> bool | None:
    """Return whether a cell of an indicator column is set, or None if it holds any other value. Blank is False."""
    if isinstance(cell, list | dict):
        return None
    if cell in INDICATORS:
        return INDICATORS[cell]
    value = normalize_name(parse_text(cell))
    try:
        return INDICATORS[value] if value in INDICATORS else {0.0: False, 1.0: True}.get(float(value))
    except ValueError:
        return None


def parse_split(cell: Cell) -> int | None:
    """Return TRAIN, VALID or TEST, or None if the cell is blank."""
    if isinstance(cell, str) and cell in SPLITS:
        return SPLITS[cell]
    value = normalize_name(parse_text(cell))
    if value and value not in SPLITS:
        raise UserError(f"the split must be train, valid or test, not {quote_text(parse_text(cell))}.")
    return SPLITS.get(value)
