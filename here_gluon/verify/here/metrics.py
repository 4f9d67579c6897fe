"""Compares the metrics of section 4.2 with their equations."""

import numpy as np

from here_gluon import metrics
from here_gluon.ragged import Ragged
from here_gluon.verify.harness import Outcome, compare_arrays
from here_gluon.verify.here import reference


def _compute_sample_metrics() -> tuple[dict[str, float], list[list[int]], list[set[int]]]:
    """Return the product's metrics for random rankings, some short and some with more than five gold topics."""
    rng = np.random.default_rng(0)
    rankings = [rng.permutation(12)[:length].tolist() for length in rng.integers(0, 9, 60)]
    gold = [rng.permutation(12)[:length].tolist() for length in rng.integers(1, 8, 60)]
    ranked = Ragged.from_rows(rankings).to_padded_array(8, fill=metrics.NO_TOPIC)
    return metrics.compute_cup_metrics(ranked, Ragged.from_rows(gold)), rankings, list(map(set, gold))


def check_eq15() -> Outcome:
    """P@5."""
    actual, rankings, gold = _compute_sample_metrics()
    return compare_arrays(actual["P@5"], reference.compute_eq15(rankings, gold))


def check_recall() -> Outcome:
    """R@5."""
    actual, rankings, gold = _compute_sample_metrics()
    return compare_arrays(actual["R@5"], reference.compute_recall(rankings, gold))


def check_eq16() -> Outcome:
    """F1, from the product's own P@5 and R@5."""
    actual, _, _ = _compute_sample_metrics()
    return compare_arrays(actual["F1"], reference.compute_eq16(actual["P@5"], actual["R@5"]))
