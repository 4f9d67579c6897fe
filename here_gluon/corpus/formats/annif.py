"""Annif's subject vocabularies (TSV and CSV) and its document TSV files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from here_gluon.corpus.formats.concepts import Concept
from here_gluon.corpus.graph import quote_text
from here_gluon.corpus.limits import MAX_TOPICS
from here_gluon.corpus.lines import Line, create_line_error
from here_gluon.corpus.tabular.cells import Record
from here_gluon.corpus.tabular.delimited import parse_delimited_rows

URI = re.compile(r"<[A-Za-z][\w+.-]*+:[^<>\s]++>|https?://[^<>\s]++")
URI_LIST = re.compile(rf"\s*+(?:(?:{URI.pattern})\s*+)*+")
ANNIF_CSV_HEADER = re.compile(r'^(?:\xef\xbb\xbf)?"?uri"?,.*\blabel_[a-z]{2}')


def is_annif_subjects(head: Sequence[Line]) -> bool:
    """Return whether `head` starts with `<uri> TAB label`, and is not a document whose text is a URI."""
    if not head:
        return False
    uri, tab, _ = head[0][1].partition("\t")
    return bool(tab and URI.fullmatch(uri.strip(' "'))) and not is_annif_documents(head)


def is_annif_documents(head: Sequence[Line]) -> bool:
    """Return whether `head` has no header, and most of its lines are `text TAB <uri> <uri>`."""
    cells = [line.partition("\t")[2].strip().strip('"') for _, line in head]
    matches = [bool(URI_LIST.fullmatch(cell)) for cell in cells]
    has_subjects = any(cell and is_match for cell, is_match in zip(cells, matches, strict=True))
    return has_subjects and matches[0] and 2 * sum(matches) > len(head)


def read_document_records(path: Path, lines: Iterable[Line]) -> Iterator[Record]:
    """Yield records of id, title, body, tags and split. The document's text is the title."""
    for number, cells in parse_delimited_rows(path, lines, "\t", 2):
        if not any(map(str.strip, cells)):
            yield number, []
            continue
        subjects = " ".join(cells[1:])
        if not URI_LIST.fullmatch(subjects):
            cause = f"expected subject URIs after the tab, such as <http://example.org/1>, not {quote_text(subjects)}."
            raise create_line_error(path, number, cause)
        yield number, [None, cells[0], None, re.findall(r"[^<>\s]+", subjects), None]


def read_tsv_subjects(path: Path, lines: Iterable[Line]) -> dict[str, Concept]:
    """Read lines of URI, label and optional notation."""
    concepts: dict[str, Concept] = {}
    for number, cells in parse_delimited_rows(path, lines, "\t", 2):
        if any(map(str.strip, cells)):
            uri, label = [*cells, ""][:2]
            if not URI.fullmatch(uri.strip()):
                raise create_line_error(path, number, f"expected <uri>, a tab and a label, not {quote_text(uri)}.")
            _add_concept(concepts, path, number, uri, {"": label})
    return concepts


def read_csv_subjects(path: Path, lines: Iterable[Line]) -> dict[str, Concept]:
    """Read a table with the columns uri, notation and label_<language>."""
    rows = (row for row in parse_delimited_rows(path, lines, ",", 0) if any(row[1]))
    _, header = next(rows)
    concepts: dict[str, Concept] = {}
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise create_line_error(path, number, f"more cells than the header's {len(header)}. Quote any commas.")
        pairs = zip(header, cells, strict=False)
        labels = {name.removeprefix("label_").lower(): cell for name, cell in pairs if name.startswith("label_")}
        _add_concept(concepts, path, number, cells[0], labels)
    return concepts


def _add_concept(concepts: dict[str, Concept], path: Path, line_number: int, uri: str, labels: dict[str, str]) -> None:
    uri = uri.strip().strip("<>")
    if uri in concepts or not uri:
        raise create_line_error(path, line_number, f"duplicate or empty subject URI {quote_text(uri)}.")
    if len(concepts) == MAX_TOPICS:
        raise create_line_error(path, line_number, f"more than the limit of {MAX_TOPICS:,} topics.")
    concepts[uri] = Concept([(language, label) for language, label in labels.items() if label.strip()])
