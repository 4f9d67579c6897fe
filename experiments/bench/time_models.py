"""Prints, as JSON, each model's training and ranking time on a corpus that has vectors.bin.

It uses only the public API, so the Python of an earlier release can run it too.
"""

import argparse
import csv
import json
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from here_gluon import Tagger, train

# Test questions to rank, so that each model takes about a second.
QUESTION_COUNTS = {"arch3": 32, "dazer": 100, "zagcnn": 256, "here": 256}
DEFAULT_QUESTION_COUNT = 1000
UNTRAINED_MODELS = ("w2vm", "ngram")


def write_test_subset(corpus: Path, output_directory: Path, question_count: int) -> Path:
    """Write a corpus of test questions at evenly spaced quantiles of the title length."""
    questions = map(json.loads, (corpus / "questions.jsonl").read_text().splitlines())
    by_length = sorted((x for x in questions if x["split"] == "test"), key=lambda x: len(x["title"]))
    selected = [by_length[int((n + 0.5) * len(by_length) / question_count)] for n in range(question_count)]
    output_directory.mkdir()
    shutil.copy(corpus / "topics.jsonl", output_directory)
    (output_directory / "questions.jsonl").write_text("".join(json.dumps(x) + "\n" for x in selected))
    return output_directory


def measure_evaluation(tagger: Tagger, corpus: Path) -> float:
    """Return the seconds of `evaluate`."""
    start_time = time.perf_counter()
    tagger.evaluate(corpus)
    return time.perf_counter() - start_time


def measure_model(name: str, corpus: Path, epoch_count: int, scratch: Path) -> dict[str, float]:
    """Return the seconds and rate of the fastest epoch, batching included, and the questions ranked per second."""
    model = train(
        corpus, scratch / "model", name, epochs=epoch_count, valid_questions=1, vectors=corpus / "vectors.bin"
    )
    tagger = Tagger.load(model)
    result = {}
    if name not in UNTRAINED_MODELS:
        with (model / "log.csv").open() as log:
            epoch = min(csv.DictReader(log), key=lambda row: float(row["seconds"]))
        result = {"epoch_seconds": float(epoch["seconds"]), "train": int(epoch["examples"]) / float(epoch["seconds"])}
    question_count = QUESTION_COUNTS.get(name, DEFAULT_QUESTION_COUNT)
    single = write_test_subset(corpus, scratch / "single", 1)
    measure_evaluation(tagger, single)  # Traces the graphs and encodes the topics.
    overhead = measure_evaluation(tagger, single)
    seconds = measure_evaluation(tagger, write_test_subset(corpus, scratch / "subset", question_count))
    return result | {"rank": (question_count - 1) / (seconds - overhead)}


def main() -> None:
    """Train and evaluate each model in turn."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    results = {}
    for name in options.models:
        with TemporaryDirectory() as scratch:
            results[name] = measure_model(name, options.corpus, options.epochs, Path(scratch))
        print(name, results[name], file=sys.stderr)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
