"""Gives every model the same one-factor-at-a-time search, and prints its validation F1 as CSV. No test split is read.

Each trial runs a fixed number of epochs. `stopped_F1` is what the default stopping rule would have retained from that
run, and `best_F1` the maximum over its epochs, which is optimistic: the gap bounds what early stopping can cost.
"""

import argparse
import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.prepare import prepare_dataset
from here_gluon.models.base import Model
from here_gluon.models.nn.parameters import get_state_dict, load_state_dict
from here_gluon.models.registry import get_model_class
from here_gluon.models.stopping import check_early_stopping
from here_gluon.runtime import mx
from here_gluon.settings import DataSettings
from here_gluon.training.loop import compute_validation_metrics, fit_model

MODELS = ["w2vm", "arch1", "arch2", "arch3", "dazer", "zagcnn", "here"]


class Trial(NamedTuple):
    learning_rate: float = 0.001
    vector_scale: float = 1
    weight_scale: float = 1  # Of the initial matrices. √6 gives He's initialization.
    is_tied: bool = False  # Arch-I only: W starts as [R, −R], so that W z = R (ē − c).


TRIALS = {
    "default": Trial(),
    "learning rate 0.0003": Trial(learning_rate=0.0003),
    "learning rate 0.003": Trial(learning_rate=0.003),
    "vectors x 0.33": Trial(vector_scale=1 / 3),
    "vectors x 3": Trial(vector_scale=3),
    "He initialization": Trial(weight_scale=6**0.5),
    "tied initialization": Trial(is_tied=True),
}


def create_model(data: Dataset, name: str, trial: Trial, epoch_count: int, seed: int) -> Model:
    """Return an initialized model that trains for exactly `epoch_count` epochs."""
    model_class = get_model_class(name)
    settings = model_class.Settings(learning_rate=trial.learning_rate, epochs=epoch_count, patience=epoch_count)
    model = model_class(settings, data.vectors * np.float32(trial.vector_scale), len(data.topics))
    model.initialize_parameters(seed, [mx.cpu()])
    weights = {path: x * trial.weight_scale if x.ndim > 1 else x for path, x in get_state_dict(model).items()}
    if trial.is_tied:
        weights["head.W"][:, model.k :] = -weights["head.W"][:, : model.k]
        weights["head.w"] = -np.abs(weights["head.w"])
    load_state_dict(model, weights)
    return model


def replay_stopping(model: Model, history: list[dict[str, Any]], steps_per_epoch: int) -> float:
    """Return the validation F1 that the default stopping rule retains from `history`."""
    for count in range(1, len(history) + 1):
        if check_early_stopping(history[:count], model.Settings(), steps_per_epoch).should_stop:
            break
    return max(record["valid_F1"] for record in history[:count])


def run_trial(model: Model, data: Dataset, seed: int) -> dict[str, Any]:
    """Train `model`, and return its columns of the CSV."""
    with TemporaryDirectory() as directory:
        state = fit_model(model, data, seed, Path(directory) / "checkpoint.npz")
    if not state.history:
        return dict.fromkeys(("stopped_F1", "best_F1"), round(compute_validation_metrics(model, data)["valid_F1"], 4))
    scores = [record["valid_F1"] for record in state.history]
    return {
        "stopped_F1": round(replay_stopping(model, state.history, state.total_steps // len(scores)), 4),
        "best_F1": round(max(scores), 4),
        "last_loss": round(state.history[-1]["loss"], 4),
        "F1_by_epoch": " ".join(f"{score:.3f}" for score in scores),
    }


def list_trials(models: Sequence[str], trials: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the (model, trial) pairs that apply. An untrained model has only the default."""
    for trial in trials:
        for name in models:
            model_class = get_model_class(name)
            is_trainable = model_class.is_trainable(model_class.Settings())
            if trial == "default" or (is_trainable and (name == "arch1" or not TRIALS[trial].is_tied)):
                yield name, trial


def main() -> None:
    """Run the search on one corpus."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--vectors")
    options = parser.parse_args()
    data = prepare_dataset(options.data, DataSettings(vectors=options.vectors))
    writer = csv.DictWriter(sys.stdout, ["model", "trial", "stopped_F1", "best_F1", "last_loss", "F1_by_epoch"])
    writer.writeheader()
    for name, trial in list_trials(options.models, options.trials):
        model = create_model(data, name, TRIALS[trial], options.epochs, options.seed)
        writer.writerow({"model": name, "trial": trial} | run_trial(model, data, options.seed))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
