"""Test F1 against the number of labelled training questions, as CSV.

The word vectors see all the corpus's text at every size, and its unseen topics stay unseen. `omikuji` needs omikuji and
scikit-learn, and `--encoder` needs the extra `encoder`.
"""

import argparse
import csv
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from here_gluon.corpus.corpus import SPLIT_NAMES, TEST, TRAIN, VALID
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import unpack_strings
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.evaluation.rankings import rank_questions
from here_gluon.metrics import NO_TOPIC, TOP_K, compute_cup_metrics
from here_gluon.models.plus.model import HerePlus
from here_gluon.models.registry import get_model_class
from here_gluon.ragged import Ragged
from here_gluon.runtime import mx
from here_gluon.settings import DataSettings, validate_settings
from here_gluon.training.loop import fit_model

UNUSED_SPLIT = 3


def subsample_training_split(directory: Path, size: int | None, seed: int) -> Dataset:
    """Open a dataset with only `size` of its training questions. A smaller sample is part of a larger one."""
    data = Dataset(directory)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(data.split == TRAIN))
    data.split = data.split.copy()
    data.split[rows[len(rows) if size is None else size :]] = UNUSED_SPLIT
    return data


def evaluate_model(
    data: Dataset, name: str, settings: dict[str, object], seed: int, split_id: int
) -> list[float | None]:
    """Return the zero-shot F1, the generalized F1 and the calibration error."""
    model_class = get_model_class(name)
    model = model_class(validate_settings(model_class.Settings, settings), data.vectors, len(data.topics))
    model.initialize_parameters(seed, [mx.cpu()])
    with TemporaryDirectory() as directory:
        fit_model(model, data, seed, Path(directory, "checkpoint.npz"))
    metrics = rank_questions(
        model, model.ranker(data.topics), data.topics, data.get_evaluation_set(split_id)
    ).compute_metrics()
    generalized = metrics["generalized"]
    return [(metrics["zero_shot"] or {}).get("F1"), generalized["F1"], generalized.get("calibration_error")]


def evaluate_omikuji(data: Dataset, split_id: int) -> list[float | None]:
    """As `evaluate_model`. Omikuji needs labels, and cannot rank unseen topics."""
    from omikuji_peer import select_tagger

    def list_examples(rows: np.ndarray) -> tuple[list[str], list[list[int]]]:
        titles = unpack_strings(data.questions.title_text.take(rows))
        return titles, [row.tolist() for row in data.seen_labels.take(rows)]

    if not len(data.train_rows):
        return [None] * 3
    _, tagger = select_tagger(*list_examples(data.train_rows), *list_examples(np.flatnonzero(data.split == VALID)))
    rows = np.flatnonzero(data.generalized & (data.split == split_id))
    ranked = Ragged.from_rows(tagger.rank_topics(list_examples(rows)[0])).to_padded_array(TOP_K, fill=NO_TOPIC)
    return [None, compute_cup_metrics(ranked, data.labels.take(rows))["F1"], None]


def print_curve(directory: Path, options: argparse.Namespace) -> None:
    """Print a row for each size and model."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["labelled questions", "model", "zero-shot F1", "generalized F1", "calibration error"])
    split_id = SPLIT_NAMES.index(options.split)
    for size in options.sizes:
        data = subsample_training_split(directory, None if size == "all" else int(size), options.seed)
        for name in options.models:
            if name == "omikuji":
                values = evaluate_omikuji(data, split_id)
            else:
                settings = {"encoder": options.encoder} if name == "here-plus" else {}
                values = evaluate_model(data, name, settings, options.seed, split_id)
            writer.writerow([size, name, *("" if value is None else f"{value:.4f}" for value in values)])
            sys.stdout.flush()


def parse_options() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sizes", nargs="+", default=["0", "100", "1000", "all"])
    parser.add_argument("--models", nargs="+", default=["here-plus", "ngram", "omikuji"])
    parser.add_argument("--encoder", help="for here-plus")
    parser.add_argument("--split", choices=["valid", "test"], default=SPLIT_NAMES[TEST])
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse_options()
    print_curve(prepare_dataset(arguments.data, DataSettings(**HerePlus.data_defaults)).directory, arguments)
