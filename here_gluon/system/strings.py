"""Users' text in terminals."""

import re
from collections.abc import Iterable
from typing import Any

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def strip_control_characters(text: str) -> str:
    """Replace line breaks, escape characters and bidirectional overrides with spaces."""
    return _CONTROL_CHARACTER.sub(" ", text)


def _format_cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if type(value) is int else strip_control_characters(str(value))


def format_table(rows: Iterable[Iterable[Any]], indent: str = "") -> str:
    """Return `rows` as columns that are left-aligned by display width. A header is simply the first row.

    A float gets four decimals, an int thousands separators, and None a dash. Strings are never parsed as numbers.
    """
    from tabulate import tabulate  # Deferred, because the import takes 0.1 s. It measures widths with wcwidth.

    cells = [[_format_cell(value) for value in row] for row in rows]
    table = tabulate(cells, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)
    return "\n".join(f"{indent}{line}".rstrip() for line in table.splitlines())
