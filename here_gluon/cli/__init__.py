"""The `here-gluon` command. MXNet is not imported here, so `--help` is instant."""

import argparse
import sys
from collections.abc import Sequence

from here_gluon import __version__
from here_gluon.cli import console
from here_gluon.cli.commands import (
    analyze,
    audit,
    evaluate,
    explain,
    export,
    inspect,
    serve,
    tag,
    threshold,
    topics,
    train,
    verify,
)

COMMANDS = {
    "inspect": inspect,
    "train": train,
    "evaluate": evaluate,
    "tag": tag,
    "threshold": threshold,
    "audit": audit,
    "topics": topics,
    "explain": explain,
    "analyze": analyze,
    "export": export,
    "serve": serve,
    "verify": verify,
}


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Parse a command line. `run_command` of the result is the selected command's function."""
    description = "Tag questions with topics from a DAG, unseen ones included."
    parser = argparse.ArgumentParser(prog="here-gluon", description=description)
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.HELP, description=command.HELP)
        subparser.set_defaults(run_command=command.run_command)
        command.add_arguments(subparser)
    if arguments and arguments[0] in subparsers.choices:
        # Allows options between MODEL and TEXT, which argparse cannot parse through a subcommand.
        return subparsers.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if arguments is None:
        console.restart_in_utf8_mode()
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    return console.run_command(lambda: options.run_command(options))
