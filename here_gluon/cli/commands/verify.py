"""`here-gluon verify`."""

from argparse import Namespace
from pathlib import Path

from here_gluon.cli.arguments import Parser, add_overwrite_argument

HELP = "check the code against the papers' equations"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "model_directory", metavar="MODEL", type=Path, nargs="?", help="check this trained HERE's blocks and weights"
    )
    parser.add_argument("--model", metavar="PACKAGE:CLASS", help="allow the import of a model from outside")
    parser.add_argument("--device", default="cpu", help="cpu (default), gpu or gpu:1")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write a page with each formula and its code")
    add_overwrite_argument(parser)


def run_command(options: Namespace) -> int:
    """Run the checks, and return 1 if any fails."""
    from here_gluon.verify.run import run_verification

    passed = run_verification(options.model_directory, options.model, options.device, options.html, options.overwrite)
    return 0 if passed else 1
