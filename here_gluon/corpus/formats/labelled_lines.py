"""One question a line: JMAN's `title __abstract__ body __label__tag tag`, and fastText's `__label__tag text`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from here_gluon.corpus.lines import Line, create_line_error
from here_gluon.corpus.tabular.cells import Record
from here_gluon.corpus.tabular.json_records import is_json

LABEL_MARKER = "__label__"
BODY_MARKER = "__abstract__"


def is_labelled_lines(path: Path, head: Sequence[Line]) -> bool:
    """Return whether most lines of `head` have a marker. A table or plain text may merely mention one."""
    if len(head) == 1 and f"{LABEL_MARKER} " in head[0][1] and BODY_MARKER not in head[0][1]:
        return False
    marked_count = sum(LABEL_MARKER in line or BODY_MARKER in line for _, line in head)
    return 2 * marked_count > len(head) and not is_json(path, head)


def read_labelled_records(
    path: Path, head: Sequence[Line], lines: Iterable[Line], require_tags: bool
) -> Iterator[Record]:
    """Yield records of id, title, body, tags and split."""
    leading_marker_count = sum(line.lstrip().startswith(LABEL_MARKER) for _, line in head)
    is_fasttext = 2 * leading_marker_count > len(head) or any(line.count(LABEL_MARKER) > 1 for _, line in head)
    for number, line in lines:
        if require_tags and not line.strip():
            yield number, []
            continue
        if require_tags and LABEL_MARKER not in line:
            raise create_line_error(path, number, f"there is no {LABEL_MARKER} in this line, but the others have one.")
        if is_fasttext:
            words = line.split()
            tags = [word.removeprefix(LABEL_MARKER) for word in words if word.startswith(LABEL_MARKER)]
            text = " ".join(word for word in words if not word.startswith(LABEL_MARKER))
        else:
            text, _, tail = line.partition(LABEL_MARKER)
            tags = tail.replace(LABEL_MARKER, " ").split()
        title, _, body = text.partition(BODY_MARKER)
        yield number, [None, title, body, tags, None]
