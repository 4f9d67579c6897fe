"""Rank correlations and means with confidence intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

MIN_WORD_COUNT = 3  # With two words a rank correlation is always 1 or -1.


class MeanEstimate(NamedTuple):
    """A mean and its 95% t interval. A value is None if `sample_count` is too small to define it."""

    mean: float | None
    low: float | None
    high: float | None
    sample_count: int


def compute_rank_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Spearman's correlation of each pair of rows of two (rows, words) arrays that are padded with NaN.

    It is NaN where a row is constant or has fewer than MIN_WORD_COUNT values.
    """
    is_padding = np.isnan(first) | np.isnan(second)
    word_counts = (~is_padding).sum(axis=1)

    def center_ranks(values: np.ndarray) -> np.ndarray:
        ranks = pd.DataFrame(np.where(is_padding, np.nan, values)).rank(axis=1).to_numpy()
        return np.nan_to_num(ranks - (word_counts[:, None] + 1) / 2)

    x, y = map(center_ranks, (first, second))
    norms = np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    is_defined = (norms > 0) & (word_counts >= MIN_WORD_COUNT)
    return np.divide((x * y).sum(axis=1), norms, out=np.full(len(x), np.nan), where=is_defined)


def estimate_mean(values: np.ndarray) -> MeanEstimate:
    """Estimate the mean of the `values` that are not NaN."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return MeanEstimate(float(values[0]) if len(values) else None, None, None, len(values))
    mean = float(values.mean())
    margin = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return MeanEstimate(mean, mean - margin, mean + margin, len(values))
