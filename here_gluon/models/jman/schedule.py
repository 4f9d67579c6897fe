"""The order of an epoch's documents, and the learning rate."""

from typing import Any

import numpy as np

from here_gluon.models.jman.settings import FamilySettings
from here_gluon.models.sampling import RowBatchSampler
from here_gluon.models.stopping import EpochDecision, History

DEFAULT_EPOCH_COUNT = 100
BUCKET_COUNT = 20


def create_stratified_sampler(
    rows: np.ndarray, lengths: np.ndarray, batch_size: int, rng: np.random.Generator
) -> RowBatchSampler:
    """Shuffle each bucket of similar `lengths`, and distribute it round-robin over all batches.

    The CPU kernels compute no padding, so batches of similar lengths would save nothing; these have equal work.
    """
    from here_gluon.runtime.nlp import FixedBucketSampler

    shuffled = rng.permutation(len(rows))
    step_count = -(-len(rows) // batch_size)
    keys = np.unique(np.quantile(lengths + 1, np.linspace(0, 1, BUCKET_COUNT + 1)[1:], method="higher")).tolist()
    # Its own shuffling would use NumPy's global state.
    buckets = FixedBucketSampler(lengths[shuffled] + 1, len(rows), None, keys, shuffle=False)
    by_length = rows[shuffled[np.concatenate(list(buckets))]]
    return RowBatchSampler([by_length[step::step_count] for step in rng.permutation(step_count)])


def reduce_learning_rate_on_plateau(
    history: History, settings: FamilySettings, steps_per_epoch: int = 0
) -> EpochDecision:
    """Halve the learning rate whenever the validation loss has risen, and retain the final weights.

    Without validation questions, the training loss is used.
    """
    losses: list[Any] = [record.get("valid_loss", record["loss"]) for record in history]
    rate = settings.learning_rate / 2 ** int((np.diff(losses) > 0).sum())
    is_below_minimum = rate < min(settings.least_learning_rate, settings.learning_rate)
    return EpochDecision(True, is_below_minimum or len(history) >= (settings.epochs or DEFAULT_EPOCH_COUNT), rate)
