"""Replaces a fraction of a corpus's labels, and measures how many of those errors `audit` lists. Prints JSON."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from here_gluon.corpus.corpus import Corpus
from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.write import write_corpus
from here_gluon.inference.audit import LabelIssue, audit
from here_gluon.ragged import Ragged

NOISE_TYPES = ("uniform", "frequency", "sibling")

type Pair = tuple[str, str]  # A question's id and a topic's id.


def corrupt_labels(corpus: Corpus, fraction: float, seed: int) -> tuple[Corpus, dict[Pair, str], set[Pair]]:
    """Return the corrupted corpus, the noise type of each inserted label, and the removed labels.

    A replacement is, in turn, any topic, a topic sampled by its frequency, or a sibling of the original in the DAG.
    """
    rng = np.random.default_rng(seed)
    graph = corpus.graph
    original = corpus.labels
    labels = Ragged(original.values.copy(), original.offsets)
    row_ids = original.row_ids
    inserted: dict[Pair, str] = {}
    removed = set()
    for index in rng.permutation(len(row_ids)):
        if len(inserted) == round(fraction * len(row_ids)):
            break
        row = row_ids[index]
        noise_type = NOISE_TYPES[len(inserted) % len(NOISE_TYPES)]
        siblings = graph.children.take(graph.parents[original.values[index]]).values
        choices = {"uniform": np.arange(len(graph)), "frequency": original.values, "sibling": siblings}[noise_type]
        choices = choices[~np.isin(choices, np.append(original[row], labels[row]))]
        if len(choices):
            labels.values[index] = rng.choice(choices)
            inserted[corpus.ids[row], graph.topics[labels.values[index]].id] = noise_type
            removed.add((corpus.ids[row], graph.topics[original.values[index]].id))
    return replace(corpus, labels=labels), inserted, removed


def score_issues(issues: list[LabelIssue], errors: dict[Pair, str] | set[Pair]) -> dict[str, Any]:
    """Return the precision and recall of `issues`. The corpus's own errors count as false positives."""
    is_error = np.array([(issue["question_id"], issue["topic_id"]) in errors for issue in issues])
    return {
        "errors": len(errors),
        "listed": len(issues),
        "precision": is_error.mean(),
        "precision_of_first_500": is_error[:500].mean(),
        "recall": is_error.sum() / len(errors),
    }


def main() -> None:
    """Corrupt a temporary copy of DATA, and audit it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--fraction", type=float, default=0.05)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    corpus, inserted, removed = corrupt_labels(read_corpus(options.data), options.fraction, options.seed)
    with TemporaryDirectory() as directory:
        write_corpus(corpus, Path(directory))
        result = audit(directory)
    listed = {(issue["question_id"], issue["topic_id"]) for issue in result["wrong"]}
    recalls = {
        f"recall_{name}": np.mean([pair in listed for pair, noise_type in inserted.items() if noise_type == name])
        for name in NOISE_TYPES
    }
    scores = {
        "labels": result["labels"],
        "wrong": score_issues(result["wrong"], inserted) | recalls,
        "missing": score_issues(result["missing"], removed),
        "confused_pairs": len(result["confused"]),
    }
    print(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
