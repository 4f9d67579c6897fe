"""Draws the README's figure, docs/attention.svg, from the built-in sample."""

from pathlib import Path

import small

from here_gluon import Tagger

QUESTION = "Crafted image with a large width causes an integer overflow and a heap overflow"
OUTPUT_PATH = Path(__file__).resolve().parent.parent / "docs" / "attention.svg"

if __name__ == "__main__":
    OUTPUT_PATH.write_text(Tagger.load(small.train_here()).explain(QUESTION, among="unseen").to_svg(), "utf-8")
