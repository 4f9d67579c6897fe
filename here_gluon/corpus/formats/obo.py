"""OBO 1.2 and 1.4 ontologies, parsed by fastobo. `import` clauses are not followed."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

from here_gluon.corpus.formats.concepts import Concept
from here_gluon.corpus.graph import quote_text
from here_gluon.corpus.limits import MAX_TOPICS
from here_gluon.corpus.lines import create_line_error, read_numbered_lines
from here_gluon.errors import UserError

USED_TAGS = frozenset(("id", "name", "def", "synonym", "is_a", "is_obsolete", "replaced_by", "alt_id"))


def read_obo(path: Path, encoding: str | None) -> dict[str, Concept]:
    """Return the [Term] stanzas by id, in file order. Stanzas with the same id are merged, as the format specifies."""
    import fastobo

    text, line_numbers = _extract_terms(path, encoding)
    try:
        document = fastobo.loads(text, threads=1)
    except SyntaxError as error:
        index = min(max((error.lineno or 1) - 1, 0), len(line_numbers) - 1)
        cause = f"invalid OBO syntax in {quote_text(text.split('\n')[index])} ({error.msg})."
        raise create_line_error(path, line_numbers[index], cause) from None
    except (TypeError, ValueError) as error:
        raise UserError(f"{path} is not a valid OBO file: {error}") from None
    concepts: dict[str, Concept] = {}
    for frame in document:
        concept = concepts.setdefault(str(frame.id), Concept(synonyms=[], parents=[]))
        for clause in frame:
            _apply_clause(concept, clause)
    return concepts


def _extract_terms(path: Path, encoding: str | None) -> tuple[str, list[int]]:
    """Return the used clauses of all terms, and their line numbers.

    Published ontologies often violate the grammar in other clauses, such as `xref`, and fastobo would reject them.
    """
    text = io.StringIO()
    line_numbers = []
    term_count = 0
    is_in_term = False
    for number, line in read_numbered_lines(path, encoding):
        line = line.strip()
        if line.startswith("["):
            is_in_term = line.startswith("[Term]")
            term_count += is_in_term
            if term_count > MAX_TOPICS:
                raise create_line_error(path, number, f"more than the limit of {MAX_TOPICS:,} topics.")
        if is_in_term and (line.startswith("[") or line.partition(":")[0] in USED_TAGS):
            text.write(line + "\n")
            line_numbers.append(number)
    return text.getvalue(), line_numbers


def _apply_clause(concept: Concept, clause: Any) -> None:
    assert concept.synonyms is not None and concept.parents is not None
    match clause.raw_tag():
        case "name":
            concept.names.append(("", clause.name))
        case "def":
            concept.definitions.append(("", clause.definition))
        # A BROAD synonym names a more general concept.
        case "synonym" if clause.synonym.scope != "BROAD":
            concept.synonyms.append(("", clause.synonym.desc))
        case "is_a":
            concept.parents.append(str(clause.term))
        case "is_obsolete":
            concept.is_deprecated = clause.obsolete
        case "replaced_by":
            concept.replacements.append(str(clause.term))
        case "alt_id":
            concept.alternative_ids.append(str(clause.alt_id))
