"""`here-gluon tag`."""

from __future__ import annotations

import logging
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from here_gluon.cli import arguments, printing
from here_gluon.cli.streaming import batch_available_items
from here_gluon.errors import UserError

if TYPE_CHECKING:
    from here_gluon.inference.predictor import Question
    from here_gluon.inference.results import Result
    from here_gluon.tagger import Tagger

log = logging.getLogger(__name__)

HELP = "tag questions"


def add_arguments(parser: arguments.Parser) -> None:
    """Declare the command's arguments."""
    arguments.add_model_arguments(parser)
    parser.add_argument("texts", metavar="TEXT", type=arguments.parse_text, nargs="*")
    parser.add_argument("--input", metavar="FILE", help="a questions table, or one question a line; - is stdin")
    parser.add_argument("--output", metavar="FILE", type=Path, help="a .jsonl or .csv file instead of stdout")
    parser.add_argument("--top-k", metavar="N", type=arguments.parse_count, default=5, help="at most N tags (5)")
    parser.add_argument("--min-score", metavar="S", type=arguments.parse_score, help="only tags that score S or more")
    parser.add_argument("--paths", action="store_true", help="show each topic's path from its root")
    parser.add_argument("--csv", action="store_true", help="print CSV")
    arguments.add_json_argument(parser)
    arguments.add_candidate_arguments(parser)
    arguments.add_overwrite_argument(parser)


def _read_questions(options: Namespace) -> Iterable[Question]:
    if bool(options.texts) == bool(options.input):
        raise UserError("Give either the questions' TEXT or --input FILE.")
    if options.body and len(options.texts) != 1:
        raise UserError("--body requires exactly one TEXT.")
    if options.texts:
        return [{"title": text, "body": options.body} for text in options.texts]
    from here_gluon.corpus.read import stream_questions

    return (question._asdict() for question in stream_questions(options.input, options.encoding))


def _select_output_format(options: Namespace) -> printing.OutputFormat:
    suffix = options.output.suffix.lower() if options.output else None
    is_jsonl = options.json or suffix == ".jsonl"
    is_csv = options.csv or suffix == ".csv"
    if is_jsonl and is_csv:
        raise UserError("Both JSON and CSV were requested. Choose one.")
    if options.output and not (is_jsonl or is_csv):
        raise UserError("The name of --output must end in .jsonl or .csv.")
    return "csv" if is_csv else "jsonl" if is_jsonl else "text"


def _stream_results(
    tagger: Tagger, questions: Iterable[Question], options: Namespace, file: TextIO
) -> Iterator[Result]:
    """Input from a pipe is tagged as it arrives, and `file` is flushed before waiting for more."""
    from here_gluon.evaluation.rankings import MAX_QUESTION_BATCH_SIZE

    filters = arguments.get_candidate_filters(options)
    tagger.select_candidate_mask(**filters)  # An invalid filter fails before any input arrives.
    is_pipe = options.input and (options.input == "-" or not Path(options.input).is_file())
    batches: Iterable[Iterable[Question]] = [questions]
    if is_pipe:
        batches = batch_available_items(questions, MAX_QUESTION_BATCH_SIZE)
    for batch in batches:
        yield from tagger.stream(batch, options.top_k, min_score=options.min_score, paths=options.paths, **filters)
        file.flush()


def _log_result_notes(results: Iterable[Result]) -> Iterator[Result]:
    """Pass `results` through, then warn how many were truncated or had their body ignored."""
    counts: Counter[str] = Counter()
    for result in results:
        counts.update(key for key in printing.RESULT_NOTES if key in result)
        yield result
    for key, count in counts.items():
        log.warning("%s of the results are marked %s.", f"{count:,}", printing.RESULT_NOTES[key])


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    from here_gluon.cli.output import open_output, validate_output
    from here_gluon.system.progress import track_progress

    questions = _read_questions(options)
    output_format = _select_output_format(options)
    if options.output:
        validate_output(options.output, options.overwrite, [options.input, options.topics, options.model_directory])
    is_csv = output_format == "csv"
    with open_output(options.output, options.overwrite, is_csv) if options.output else nullcontext(sys.stdout) as file:
        tagger = arguments.load_tagger(options)
        results: Iterable[Result] = _stream_results(tagger, questions, options, file)
        if options.input and (options.output or not sys.stdout.isatty()):
            results = _log_result_notes(track_progress(results, "tagging", "questions"))
        printing.write_results(results, file, output_format, min(options.top_k, len(tagger.graph)), options.paths)
