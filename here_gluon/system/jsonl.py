"""JSON Lines output."""

import json
from collections.abc import Iterable
from typing import Any, TextIO


def write_json_lines(rows: Iterable[Any], file: TextIO) -> None:
    """Write each row to `file` as one line of JSON, without escaping non-ASCII text."""
    file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
