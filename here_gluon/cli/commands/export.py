"""`here-gluon export`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from here_gluon.cli.arguments import Parser, add_model_arguments, add_overwrite_argument, load_tagger

HELP = "write a `here` model as NumPy arrays or ONNX"


def add_arguments(parser: Parser) -> None:
    """Declare the command's arguments."""
    add_model_arguments(parser)
    parser.add_argument("--format", choices=("npz", "onnx"), required=True)
    parser.add_argument("--out", metavar="PATH", type=Path, required=True)
    add_overwrite_argument(parser)


def run_command(options: Namespace) -> None:
    """Run the command with parsed `options`."""
    if options.format == "npz":
        from here_gluon.export.npz import export_npz

        export_npz(load_tagger(options), options.out, overwrite=options.overwrite)
    else:
        from here_gluon.export.onnx import export_onnx

        export_onnx(load_tagger(options), options.out, overwrite=options.overwrite)
