"""Infers from a whole column how its cells separate names, for corpora without a topics table."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from here_gluon.corpus.graph import normalize_whitespace, quote_text
from here_gluon.corpus.tabular.cells import MISSING_VALUES
from here_gluon.corpus.tabular.list_cells import (
    COMMA,
    DEFAULT_SEPARATOR,
    NON_COMMA_SEPARATOR,
    PATH_SEPARATOR,
    split_except_at_commas,
    split_path,
    strip_items,
)
from here_gluon.corpus.tabular.literals import COLLECTION_START
from here_gluon.errors import UserError

log = logging.getLogger(__name__)

WHITESPACE_SEPARATOR = re.compile(r"(\s+)")
# doccano joins labels with "#". In "C##Java" and "c#-4.0", a "#" belongs to the name.
HASH_SEPARATOR = re.compile(r"(?<=\S)(#)(?=[^#\s-])")
HASH_IN_NAME = re.compile(r"://|(?<![A-Za-z])[CFcf]#(?!#)|[A-Za-z]#\d+$")
NUMBER_OR_HASHTAG = re.compile(r"-?\d+|#\w+")
# Where spaces separate tags, a multi-word tag is written as a slug, such as "ice-cream".
SLUG = re.compile(r"[a-z\d]+(?:[-_][a-z\d]+)+")
FUNCTION_WORDS = frozenset(("and", "&", "of", "for", "in", "to", "the", "und", "der", "et", "de", "des"))
NAMED_SEPARATORS = {"space": WHITESPACE_SEPARATOR, " ": WHITESPACE_SEPARATOR, "#": HASH_SEPARATOR}


def compile_separator(separator: str) -> re.Pattern[str]:
    """Return the pattern for a value of `tag_separator`. A newline always separates, as it joins a column series."""
    return NAMED_SEPARATORS.get(separator) or re.compile(f"({re.escape(separator)}|\n)")


def infer_separator(path: Path, cells: Collection[str]) -> re.Pattern[str]:
    """Return the separator pattern for the distinct `cells`. Raise UserError if spaces may or may not separate."""
    texts = [text for text in map(str.strip, cells) if text not in MISSING_VALUES and text != "[]"]
    delimited_count = sum(bool(DEFAULT_SEPARATOR.search(text)) for text in texts)
    plain_texts = [text for text in texts if not (COLLECTION_START.match(text) or text.startswith("<"))]
    if sum(bool(HASH_SEPARATOR.search(t)) and not HASH_IN_NAME.search(t) for t in plain_texts) > delimited_count:
        return HASH_SEPARATOR
    is_undelimited = not delimited_count and len(plain_texts) == len(texts)
    if is_undelimited and not any(map(PATH_SEPARATOR.search, texts)) and _is_space_separated(path, texts):
        return WHITESPACE_SEPARATOR
    return DEFAULT_SEPARATOR


def _is_space_separated(path: Path, texts: list[str]) -> bool:
    """Distinguish combinations of one-word tags from single multi-word tags, by how their words recur."""
    word_lists = [text.split() for text in texts if text]
    phrases = [words for words in word_lists if len(words) > 1]
    if not phrases:
        return False
    cell_counts = Counter(word for words in word_lists for word in set(words))
    if all(map(NUMBER_OR_HASHTAG.fullmatch, cell_counts)):
        return True
    if _are_natural_phrases(phrases):
        return False
    example = quote_text(" ".join(phrases[0]))
    # A set of multi-word names has more words than names. Combinations of tags soon outnumber the tags.
    if len(phrases) > len(cell_counts):
        log.warning("%s: spaces are read as tag separators, as in %s. Override with --tag-separator.", path, example)
        return True
    overlapping_count = sum(any(cell_counts[word] > 1 for word in words) for words in phrases)
    do_words_recur = overlapping_count > 1 and 2 * overlapping_count >= len(word_lists)
    single_words = {words[0] for words in word_lists if len(words) == 1}
    slug_count = sum(any(map(SLUG.fullmatch, words)) for words in phrases)
    hint = "Pass --tag-separator space if spaces separate tags, or --tag-separator , if they do not."
    if (do_words_recur and any(map(single_words.intersection, phrases))) or slug_count > max(1, len(phrases) / 4):
        raise UserError(f"{path}: a cell such as {example} could be one tag or several. {hint}")
    if do_words_recur:
        log.warning("%s: a cell such as %s is read as one tag. %s", path, example, hint)
    return False


def _are_natural_phrases(phrases: list[list[str]]) -> bool:
    """Return whether some phrases contain function words, or most are in sentence case."""
    function_word_count = sum(not FUNCTION_WORDS.isdisjoint(words[1:-1]) for words in phrases)
    sentence_case_count = sum(words[0].istitle() and words[-1].islower() for words in phrases)
    return function_word_count > 0.02 * len(phrases) or sentence_case_count > len(phrases) / 2


def find_names_with_commas(cells: Collection[str]) -> set[str]:
    """Return the names that contain a comma: "a, b; c" makes "a, b" one, unless a and b are both tags elsewhere."""
    simple_names: set[str] = set()
    candidates: set[str] = set()
    for cell in cells:
        fragments = split_except_at_commas(cell)
        for fragment in fragments:
            if not COMMA.search(fragment):
                simple_names.add(fragment)
            elif len(fragments) > 1:
                candidates.add(fragment)
    paths = (path for path in candidates if not simple_names.issuperset(strip_items(COMMA.split(path))))
    return {name for path in paths for name in split_path(normalize_whitespace(path))}


def warn_about_mixed_separators(path: Path, cells: Collection[str], names_with_commas: set[str]) -> None:
    """Warn if `cells` contain both commas and other separators."""
    if any(map(NON_COMMA_SEPARATOR.search, cells)) and any(map(COMMA.search, cells)):
        names = sorted(filter(COMMA.search, names_with_commas))
        log.warning(
            "%s mixes commas with other separators between tags. Commas were read as separators%s. "
            "To override this, pass --tag-separator or add a topics table.",
            path,
            f", except in {len(names)} names such as {quote_text(names[0])}" if names else "",
        )
