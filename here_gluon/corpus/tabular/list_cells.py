"""The parser for list-valued cells (topics, parents and synonyms), and for paths such as `A > B > C`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

from here_gluon.corpus.graph import Topic, normalize_name, normalize_whitespace, quote_text
from here_gluon.corpus.limits import MAX_TAGS_PER_QUESTION, validate_count
from here_gluon.corpus.tabular.cells import MISSING_VALUES, Cell, parse_indicator, parse_text
from here_gluon.corpus.tabular.literals import COLLECTION_START, parse_literal
from here_gluon.errors import UserError

# Each separator pattern has exactly one group, so that `split` also returns the separators.
DEFAULT_SEPARATOR = re.compile(r"([,，、;；|｜\n\t])")
COMMA = re.compile(r"[,，、]")
NON_COMMA_SEPARATOR = re.compile(r"([;；|｜\n\t])")
# Only between spaces or between letters, so that "x>0" and "vector<int>" remain names.
PATH_SEPARATOR = re.compile(r"(?<=\s)[>＞›](?=\s)|(?<=[^\W\d])[>＞›](?=[^\W\d])")
QUOTED_COLLECTION_START = re.compile(r"""[\[({]\s*(?:[\[{]\s*)?['"]""")
BARE_COLLECTION = re.compile(r"\[([^\]]*)\]|\{([^{}]*)\}|\(([^(),]*,[^()]*)\)")
QUOTED_ITEM = re.compile(r'\s*(?:"([^"]*)"|([^,"]+))')
MAX_FRAGMENTS_PER_NAME = 32
LIST_KEYS = ("choices", "labels", "tags", "topics")
NAME_KEYS = ("name", "label", "tag", "title")
MIN_POSITIVE_WEIGHT = 0.5


def split_path(tag: str) -> list[str]:
    """Return the names in a path such as `A > B > C`. Any other tag is a path of one name."""
    return strip_items(PATH_SEPARATOR.split(tag))


def split_except_at_commas(text: str) -> list[str]:
    """Split `text` at every default separator except commas."""
    return strip_items(NON_COMMA_SEPARATOR.split(text, MAX_TAGS_PER_QUESTION)[::2])


def strip_items(items: Iterable[str]) -> list[str]:
    """Strip each item, and drop the empty ones."""
    return list(filter(None, map(str.strip, items)))


class ListCellParser:
    """Converts a cell to a list of names. One of `known_names` is never split, nor taken for a missing value."""

    def __init__(self, known_names: Iterable[str] = (), separator: re.Pattern[str] = DEFAULT_SEPARATOR) -> None:
        self.known_names = frozenset(known_names)
        self.separator = separator

    @classmethod
    def from_topics(
        cls, topics: Sequence[Topic], extra_names: Iterable[str] = (), separator: re.Pattern[str] = DEFAULT_SEPARATOR
    ) -> Self:
        """Create a parser that knows the ids and names of `topics`."""
        return cls([*(topic.id for topic in topics), *(topic.name for topic in topics), *extra_names], separator)

    @cached_property
    def _known_keys(self) -> frozenset[str]:
        return frozenset(map(normalize_name, self.known_names))

    @cached_property
    def _first_fragments(self) -> frozenset[str]:
        """The first fragment of each known name that contains a separator. Only there can fragments need rejoining."""
        compound_keys = filter(self.separator.search, self._known_keys)
        return frozenset(self.separator.split(key, 1)[0].strip() for key in compound_keys)

    def is_known(self, name: str) -> bool:
        """Return whether `name` is a known name, in any case or character width."""
        return name in self.known_names or normalize_name(name) in self._known_keys

    def parse_cell(self, cell: Cell) -> list[str]:
        """Return the names in a list, a mapping, a printed collection or delimited text."""
        names = self._parse_collection(cell) if isinstance(cell, list | tuple | dict) else self._parse_string(cell)
        if len(names) > MAX_TAGS_PER_QUESTION:
            validate_count(len(names), MAX_TAGS_PER_QUESTION, "items in one cell")
        return names

    def _parse_string(self, cell: Cell) -> list[str]:
        text = parse_text(cell)
        if "\n" in text:  # A series of columns is joined by newlines, and any of them can be missing.
            text = "\n".join(line for line in text.split("\n") if not self._is_missing(line.strip()))
        if not text or self._is_missing(text):
            return []
        if self.is_known(text):
            return [text]
        if text[0] == "<" and text[-1] == ">":
            return strip_items(re.split(r">[\s,;|]*<", text[1:-1]))
        if COLLECTION_START.match(text):
            return self._parse_printed_collection(text)
        if text[0] in "'\"" and isinstance(items := parse_literal(f"[{text}]"), list) and len(items) > 1:
            return self._parse_collection(items)
        return self._split_text(text)

    def _is_missing(self, text: str) -> bool:
        return text in MISSING_VALUES and text not in self.known_names

    def _parse_printed_collection(self, text: str) -> list[str]:
        if (value := parse_literal(text)) is not None:
            return self._parse_collection(value)
        match = BARE_COLLECTION.fullmatch(text)
        if match and text[0] == "{" and '"' in text and not re.search(r'"\s*:', text):
            # PostgreSQL quotes only the items that contain a space or a comma.
            return strip_items(quoted or bare for quoted, bare in QUOTED_ITEM.findall(text[1:-1]))
        if QUOTED_COLLECTION_START.match(text) or "..." in text:
            validate_count(text.count(","), MAX_TAGS_PER_QUESTION, "items in one cell")
            raise UserError(f"the list {quote_text(text)} is malformed or truncated.")
        return self._split_text(text[1:-1] if match else text)

    def _parse_collection(self, collection: Cell) -> list[str]:
        if isinstance(collection, dict):
            return self._parse_mapping(collection)
        names = []
        for item in collection:
            if isinstance(item, str):
                names.append(normalize_whitespace(item))
            elif isinstance(item, dict):
                names += self._parse_topic_object(item) or self._parse_mapping(item)
            elif isinstance(item, list) and len(collection) == 1 and not any(isinstance(i, list) for i in item):
                names += self._parse_collection(item)
            else:
                names.append(parse_text(item))
        return names if all(names) else list(filter(None, names))

    def _parse_mapping(self, mapping: Mapping[str, Cell]) -> list[str]:
        """Parse {"choices": [...]}, {"taxonomy": [[...]]}, {"name": ...}, or {name: weight} as spaCy writes it."""
        for key in LIST_KEYS:
            if isinstance(mapping.get(key), list):
                return self._parse_collection(mapping[key])
        paths = mapping.get("taxonomy")
        if isinstance(paths, list) and all(isinstance(path, list) for path in paths):
            return strip_items(" > ".join(map(parse_text, path)) for path in paths)
        flags = {name: _parse_weight(weight) for name, weight in mapping.items()}
        if None not in flags.values() and list(flags) != ["id"]:
            return strip_items(normalize_whitespace(name) for name, is_set in flags.items() if is_set)
        if names := self._parse_topic_object(mapping):
            return names
        raise UserError(f"expected a list of names, or an object of names and 0/1, not {quote_text(str(mapping))}.")

    def _parse_topic_object(self, mapping: Mapping[str, Cell]) -> list[str]:
        """Return the object's id if it is known, else its name, else its id."""
        ids, names = ([mapping[k] for k in keys if isinstance(mapping.get(k), str)] for keys in (["id"], NAME_KEYS))
        return strip_items(map(normalize_whitespace, [*filter(self.is_known, ids), *names, *ids]))[:1]

    def _split_text(self, text: str) -> list[str]:
        tokens = self.separator.split(text, 2 * MAX_TAGS_PER_QUESTION)
        fragments = tokens[::2]
        if len(fragments) == 1 or not self._first_fragments:
            return strip_items(fragments)
        can_extend = [normalize_name(fragment.rpartition(">")[2]) in self._first_fragments for fragment in fragments]
        if not any(can_extend):
            return strip_items(fragments)
        # best[i] = (unknown name count, name count, end of the first name) for the best parse of fragments[i:].
        best = {len(fragments): (0, 0, 0)}
        for start in reversed(range(len(fragments))):
            last_end = min(start + (MAX_FRAGMENTS_PER_NAME if can_extend[start] else 1), len(fragments))
            candidates = []
            for end in range(start + 1, last_end + 1):
                name = "".join(tokens[2 * start : 2 * end - 1])
                is_known = self.is_known(name) or all(map(self.is_known, split_path(name)))
                if is_known or end == start + 1:
                    candidates.append((best[end][0] + (not is_known), best[end][1] + 1, end))
            best[start] = min(candidates)
        names = []
        start = 0
        while start < len(fragments):
            end = best[start][2]
            names.append("".join(tokens[2 * start : 2 * end - 1]))
            start = end
        return strip_items(names)


def _parse_weight(cell: Cell) -> bool | None:
    if (is_set := parse_indicator(cell)) is not None:
        return is_set
    try:
        return float(cell) >= MIN_POSITIVE_WEIGHT
    except (TypeError, ValueError):
        return None
