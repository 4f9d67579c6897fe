"""Stopping policies: after each epoch, whether to keep its weights, whether to stop, and the next learning rate."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

DEFAULT_EPOCH_COUNT = 20
DEFAULT_PATIENCE = 3
# A small corpus can stay on a plateau for a hundred steps, so both defaults grow to cover a number of steps.
MIN_TRAINING_STEPS = 1000
MIN_PATIENCE_STEPS = 200
MAX_EPOCH_COUNT = 200
MAX_PATIENCE = 100

type History = Sequence[dict[str, Any]]  # One record per finished epoch, the latest last.


class EpochDecision(NamedTuple):
    is_best: bool  # The weights after this epoch replace the retained ones.
    should_stop: bool
    learning_rate: float  # For the next epoch.


class StoppingPolicy(Protocol):
    def __call__(self, history: History, settings: Any, steps_per_epoch: int) -> EpochDecision:
        """Decide after the last epoch of `history`."""


def _count_epochs(step_count: int, steps_per_epoch: int, minimum: int, maximum: int) -> int:
    return int(np.clip(-(-step_count // steps_per_epoch), minimum, maximum))


def check_early_stopping(history: History, settings: Any, steps_per_epoch: int) -> EpochDecision:
    """Stop after `settings.epochs` epochs, or after `settings.patience` epochs without a higher validation F1."""
    max_epochs = settings.epochs or _count_epochs(
        MIN_TRAINING_STEPS, steps_per_epoch, DEFAULT_EPOCH_COUNT, MAX_EPOCH_COUNT
    )
    patience = settings.patience or _count_epochs(MIN_PATIENCE_STEPS, steps_per_epoch, DEFAULT_PATIENCE, MAX_PATIENCE)
    scores = [record["valid_F1"] for record in history]
    # A tie retains the latest weights, but only an improvement resets the counter.
    is_best = scores[-1] is None or scores[-1] == max(scores)
    epochs_since_best = 0 if scores[-1] is None else len(scores) - 1 - int(np.argmax(scores))
    return EpochDecision(is_best, len(history) >= max_epochs or epochs_since_best >= patience, settings.learning_rate)
