"""`here-gluon explain`."""

from __future__ import annotations

import mimetypes
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from here_gluon.cli.arguments import (
    Parser,
    add_candidate_arguments,
    add_json_argument,
    add_model_arguments,
    add_overwrite_argument,
    get_candidate_filters,
    load_tagger,
    parse_count,
    parse_text,
)
from here_gluon.cli.printing import print_json
from here_gluon.errors import UserError

if TYPE_CHECKING:
    from here_gluon.explain.comparison import Comparison
    from here_gluon.explain.explanation import Explanation

HELP = "show the words behind a tag"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    add_model_arguments(parser)
    parser.add_argument("text", metavar="TEXT", type=parse_text)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument(
        "--topic", action="append", default=[], help="an id or name (default: the best topic); repeat for a heat map"
    )
    selection.add_argument("--top-k", type=parse_count, metavar="N", help="a heat map of the N best topics")
    parser.add_argument(
        "--compare", action="append", default=[], metavar="MODEL", type=Path, help="another model, side by side"
    )
    parser.add_argument(
        "--method", choices=("attention", "leave-one-out"), help="default: attention, if the model has any"
    )
    add_output_argument(parser)
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write a page")
    add_json_argument(parser)
    add_candidate_arguments(parser)


def add_output_argument(parser: Parser) -> None:
    """Declare `--output` and `--overwrite` for a command that writes figures."""
    description = "also write .html, .svg, .pdf or .png, by the suffix; repeatable"
    parser.add_argument("--output", action="append", default=[], metavar="FILE", type=Path, help=description)
    add_overwrite_argument(parser)


def _validate_outputs(options: Namespace) -> None:
    from here_gluon.explain.render.figure import validate_figure_path, validate_replaceable

    for path in options.output:
        validate_figure_path(path, options.overwrite)
    if options.html:
        media_type = mimetypes.guess_type(options.html.name)[0]
        if media_type not in (None, "text/html", "application/xhtml+xml", "text/plain"):
            raise UserError(
                f"--html writes HTML, but the suffix of {options.html} means {media_type}. "
                "Use --output for .svg, .pdf or .png."
            )
        validate_replaceable(options.html, options.overwrite)


def _compute_figure(options: Namespace) -> Explanation | Comparison:
    question = {"title": options.text, "body": options.body}
    keywords = get_candidate_filters(options) | {"method": options.method}
    tagger = load_tagger(options)
    if not options.compare and not options.top_k and len(options.topic) <= 1:
        return tagger.explain(question, *options.topic, **keywords)
    others = {
        str(path): load_tagger(Namespace(**vars(options) | {"model_directory": path})) for path in options.compare
    }
    label = str(options.model_directory) if others else None
    return tagger.compare_topics(question, options.topic or options.top_k or 5, others=others, label=label, **keywords)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    from here_gluon.explain.render.figure import write_figure

    _validate_outputs(options)
    figure = _compute_figure(options)
    for path in options.output:
        figure.save(path, options.overwrite)
    if options.html:
        write_figure(options.html, figure.to_html().encode(), options.overwrite)
    if options.json:
        print_json(figure.to_dict())
    else:
        print(figure.to_terminal(sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
