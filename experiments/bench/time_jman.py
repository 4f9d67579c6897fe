"""Prints, as JSON, the documents per second that each model of the JMAN family trains on and ranks."""

import argparse
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import measure_seconds, read_training_rate

from here_gluon import Tagger, train
from here_gluon.corpus.read import read_corpus
from here_gluon.evaluation.rankings import rank_top_k
from here_gluon.metrics import TOP_K

MAX_RANKED_COUNT = 2000


def measure_model(name: str, corpus_directory: Path, model_directory: Path) -> dict[str, float]:
    """Ranking is timed from word ids to the top five, as in the PyTorch yardstick."""
    tagger = Tagger.load(train(corpus_directory, model_directory, name, epochs=2, vector_epochs=1, valid_questions=1))
    corpus = read_corpus(str(corpus_directory), bodies=True)
    questions = tagger.encode_questions(corpus.titles[:MAX_RANKED_COUNT], corpus.bodies[:MAX_RANKED_COUNT])
    rank_all = partial(rank_top_k, tagger.model, tagger.ranker, questions, [np.ones(len(tagger.graph), bool)], TOP_K)
    return {"train": read_training_rate(model_directory), "rank": len(questions) / measure_seconds(rank_all, 3)}


def main() -> None:
    """Train and rank with each model in turn."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="+")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        print(json.dumps({name: measure_model(name, options.corpus, Path(scratch) / name) for name in options.models}))


if __name__ == "__main__":
    main()
