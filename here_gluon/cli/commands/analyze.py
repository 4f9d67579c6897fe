"""`here-gluon analyze`."""

from argparse import Namespace

from here_gluon.cli.arguments import (
    Parser,
    add_data_arguments,
    add_json_argument,
    add_model_arguments,
    get_reader_options,
    load_tagger,
    parse_count,
)
from here_gluon.cli.commands.explain import add_output_argument
from here_gluon.cli.printing import print_json

HELP = "measure attention and errors over a split"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    add_model_arguments(parser)
    add_data_arguments(parser)
    parser.add_argument("--split", choices=("test", "valid", "all"), default="test")
    parser.add_argument("--max-questions", type=parse_count, metavar="N", help="measure attention on N questions")
    parser.add_argument("--seed", type=int, default=0, help="of the sampled questions, topics and words")
    add_output_argument(parser)
    add_json_argument(parser)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    from here_gluon.explain.render.figure import validate_figure_path

    for path in options.output:
        validate_figure_path(path, options.overwrite)
    analysis = load_tagger(options).analyze(
        options.data,
        split=options.split,
        max_questions=options.max_questions,
        seed=options.seed,
        **get_reader_options(options),
    )
    for path in options.output:
        analysis.save(path, options.overwrite)
    if options.json:
        print_json(analysis.to_dict())
    else:
        print(analysis)
