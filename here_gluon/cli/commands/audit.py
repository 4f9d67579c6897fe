"""`here-gluon audit`."""

from __future__ import annotations

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from here_gluon.cli import arguments, printing
from here_gluon.errors import UserError
from here_gluon.system.jsonl import write_json_lines

if TYPE_CHECKING:
    from here_gluon.inference.audit import Audit

log = logging.getLogger(__name__)

HELP = "list labels that are probably wrong or missing, and confused topics, as CSV"
CSV_COLUMNS = [
    *("issue", "question_id", "title", "topic_id", "topic_name", "probability", "labels"),
    *("other_topic_id", "other_topic_name", "count", "rate"),
]


def add_arguments(parser: arguments.Parser) -> None:
    """Declare the command's arguments."""
    arguments.add_data_arguments(parser)
    parser.add_argument("--output", metavar="FILE", type=Path, help="a .csv or .json file instead of stdout")
    parser.add_argument("--folds", metavar="N", type=arguments.parse_count, default=5, help="of cross-validation (5)")
    parser.add_argument("--seed", metavar="N", type=int, default=0)
    arguments.add_settings_argument(parser)
    arguments.add_reader_arguments(parser)
    arguments.add_json_argument(parser)
    arguments.add_overwrite_argument(parser)


def _flatten_audit(audit: Audit) -> Iterator[dict[str, Any]]:
    for issue, entries in (("wrong", audit["wrong"]), ("missing", audit["missing"])):
        yield from ({**entry, "issue": issue, "labels": "; ".join(entry["labels"])} for entry in entries)
    yield from ({**pair, "issue": "confused"} for pair in audit["confused"])


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    from here_gluon.cli.output import open_output, validate_output
    from here_gluon.inference.audit import audit_with_settings

    settings = arguments.collect_settings(options)
    is_csv = not options.json
    if options.output:
        suffix = options.output.suffix.lower()
        if suffix != ".json" and not (suffix == ".csv" and is_csv):
            raise UserError("The name of --output must end in .json, or in .csv without --json.")
        is_csv = suffix == ".csv"
        if Path(options.data).is_dir() and options.output.resolve().is_relative_to(Path(options.data).resolve()):
            raise UserError(f"Nothing is written into a corpus: choose an --output outside {options.data}.")
        validate_output(options.output, options.overwrite, [options.data, settings.get("hierarchy")])
    with open_output(options.output, options.overwrite, is_csv) if options.output else nullcontext(sys.stdout) as file:
        audit = audit_with_settings(settings, options.data, options.folds, options.seed)
        if is_csv:
            printing.write_csv(_flatten_audit(audit), file, CSV_COLUMNS)
        else:
            write_json_lines([audit], file)
    log.info(
        "Of %d labels, %d are suspect; %d may be missing; %d pairs of topics are confused.",
        audit["labels"],
        len(audit["wrong"]),
        len(audit["missing"]),
        len(audit["confused"]),
    )
