"""here-plus's ablation on the valid split, as CSV. Each row omits the residual HERE and one group of features.

The first stage takes most of the time and is the same in every row, so it is fitted once.
"""

import argparse
import csv
import sys
from typing import get_args

import numpy as np

from here_gluon.corpus.corpus import VALID
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.evaluation.rankings import rank_questions
from here_gluon.models.plus.model import HerePlus
from here_gluon.models.plus.settings import Group, PlusSettings
from here_gluon.settings import DataSettings, validate_settings


def print_ablation(source: str, seed_count: int) -> None:
    """Print the mean metrics of `seed_count` pairs of heads for each omitted group."""
    data = prepare_dataset(source, DataSettings(hide_leaves=True, **HerePlus.data_defaults))
    model = HerePlus(validate_settings(PlusSettings, {}), data.vectors, len(data.topics))
    pairs = model.fit_first_stage(data, np.random.default_rng(0))

    def evaluate_heads(seed: int) -> list[float]:
        model.fit_heads(data, pairs, np.random.default_rng(seed))
        rankings = rank_questions(model, model.ranker(data.topics), data.topics, data.get_evaluation_set(VALID))
        metrics = rankings.compute_metrics()
        return [metrics["zero_shot"]["F1"], metrics["generalized"]["F1"], metrics["generalized"]["calibration_error"]]

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["without", "seeds", "zero-shot F1", "generalized F1", "calibration error"])
    # Bodies also change the first stage: to measure them, train with --set 'without=["body"]'.
    for group in ("here", *(group for group in get_args(Group) if group not in ("here", "body"))):
        model.settings = validate_settings(PlusSettings, {"without": ("here", group)})
        writer.writerow([group, seed_count, *np.mean(list(map(evaluate_heads, range(seed_count))), axis=0).round(4)])
        sys.stdout.flush()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print_ablation(options.data, options.seeds)
