"""Parses the collections that JSON, Python, NumPy, R and Spark print into a table cell."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import warnings

from here_gluon.corpus.limits import MAX_TAGS_PER_QUESTION
from here_gluon.corpus.tabular.cells import JSON_DECODER, Cell

_CONSTRUCTORS = r"(?:np\.\w+|numpy\.\w+|c|list|set|frozenset|tuple|array|tensor|WrappedArray|ArraySeq)"
COLLECTION_START = re.compile(rf"[\[({{]|{_CONSTRUCTORS}\(")
TOKEN = re.compile(
    rf"""[\s,]*+(?:
        (?P<string>u?'(?:[^'\\\n]|\\.)*+'|u?"(?:[^"\\\n]|\\.)*+")
      | (?P<open>[\[({{]|{_CONSTRUCTORS}\()
      | (?P<close>[\])}}])
      | (?P<number>[-+]?\d++(?:\.\d*+)?(?:[eE][-+]?\d+)?)(?=[\s,:\])}}])
      | (?P<keyword>(?i:true|false|none|null|nan))(?=[\s,\])}}])
      | (?P<colon>:)
      | (?P<dtype>dtype=(?:[\w.]+|'[^']*'))
    )""",
    re.VERBOSE,
)
KEYWORDS = {"true": True, "false": False}
MAX_DEPTH = 8
MAX_TOKENS = 8 * MAX_TAGS_PER_QUESTION
_COLON = object()


def parse_literal(text: str) -> Cell:
    """Return the list or dict that `text` represents, or None if it is not a literal.

    Items are quoted strings, numbers (returned as strings), booleans, nulls or collections. Commas between them are
    optional, because NumPy omits them.
    """
    if text.startswith("[") and "\\" not in text and text.count("[") == 1 and "{" not in text:
        with contextlib.suppress(ValueError):  # A fast path for flat JSON arrays, such as long 0/1 vectors.
            return JSON_DECODER.decode(text)
    stack: list[tuple[str, list[Cell]]] = [("", [])]
    position = 0
    for _ in range(MAX_TOKENS):
        match = TOKEN.match(text, position)
        if match is None or len(stack) > MAX_DEPTH:
            return None
        position = match.end()
        token = match[match.lastgroup or 0]
        items = stack[-1][1]
        match match.lastgroup:
            case "open":
                stack.append((token, []))
            case "close":
                if len(stack) == 1 or (value := _build_collection(*stack.pop())) is None:
                    return None
                if len(stack) == 1:
                    return (value if isinstance(value, list | dict) else [value]) if position == len(text) else None
                stack[-1][1].append(value)
            case "string":
                if (value := _unquote_string(token)) is None:
                    return None
                items.append(value)
            case "number":
                items.append(token)
            case "keyword":
                items.append(KEYWORDS.get(token.lower()))
            case "colon":
                items.append(_COLON)
    return None


def _build_collection(opening: str, items: list[Cell]) -> Cell:
    if any(item is _COLON for item in items):
        is_mapping = len(items) % 3 == 0 and all(item is _COLON for item in items[1::3])
        if opening == "{" and is_mapping and all(isinstance(key, str) for key in items[::3]):
            return dict(zip(items[::3], items[2::3], strict=True))
        return None
    # A constructor with one argument wraps it: array([...]), np.str_('a').
    return items[0] if len(opening) > 1 and len(items) == 1 else items


def _unquote_string(token: str) -> str | None:
    token = token.removeprefix("u")
    if "\\" not in token:
        return token[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            # JSON alone has the escape \/, and Python alone has \x and \'.
            is_json = token[0] == '"' and not re.search(r"\\[xU']", token)
            value: str = json.loads(token) if is_json else ast.literal_eval(token)
        return value.encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, SyntaxError):
        return None
