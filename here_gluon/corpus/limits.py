"""Upper bounds on input sizes, set far above real use. docs/data.md lists them."""

from here_gluon.errors import UserError

# Characters in a text line, a table row (all its lines together), a JSON record or an XML element.
MAX_LINE_LENGTH = 4_000_000
MAX_COLUMNS = 16_384
MAX_TOPICS = 1_000_000
MAX_EDGES = 5_000_000
MAX_QUESTIONS = 50_000_000
MAX_TAGS_PER_QUESTION = 10_000
# Uncompressed size.
MAX_WORKBOOK_BYTES = 1024**3
# Non-blank lines that are searched for a table's header.
MAX_LINES_TO_HEADER = 50


def validate_count(count: int, limit: int, unit: str) -> None:
    """Raise UserError if `count` exceeds `limit`. The caller prefixes the location."""
    if count > limit:
        raise UserError(f"more than the limit of {limit:,} {unit}.")
