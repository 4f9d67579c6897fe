"""A test of the difference between two variants that covers both trials (seeds or folds) and test questions.

The sample variance of the runs covers all that differs between runs. Added to it is the question-sampling variance
that the runs share, which more trials do not reduce. `simulation.py` measures the error rate and the power.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import optimize, special, stats

SIGNIFICANCE_LEVEL = 0.05
MIN_P_VALUE = 1e-16
MAX_TRIAL_COUNT = 1000  # The limit of SEEDS and FOLDS.
# Welch's degrees of freedom use exponent 2, which exceeds the level at 2 or 3 seeds when the variances are unequal.
# Exponent 1 gives n - 1 degrees of freedom, and an error rate near 1% when they are equal.
VARIANCE_SHARE_EXPONENT = 1.5

type FloatArray = Any  # A float, or an array with one value for each simulated comparison.


@dataclass(frozen=True)
class Difference:
    """A difference of two means over runs, with the components of its variance."""

    mean: FloatArray
    run_variances: tuple[FloatArray, ...]  # The sample variance of each independent group of runs.
    run_counts: tuple[int, ...]
    shared_question_variance: FloatArray
    question_variance: FloatArray  # Of the difference for these very runs, shared or not.

    def compute_margin(self, level: float = SIGNIFICANCE_LEVEL) -> FloatArray:
        """Return the half-width of the two-sided confidence interval at 1 - `level`.

        Each component has its own critical value. One pooled t quantile would gain degrees of freedom exactly when a
        few runs agree by chance, and exceed `level`.
        """
        z_squared = special.ndtri(level / 2) ** 2
        squared_margin = z_squared * self.shared_question_variance
        if self.run_counts:
            variances = [variance / count for variance, count in zip(self.run_variances, self.run_counts, strict=True)]
            variances = [np.maximum(variance, np.finfo(float).tiny) for variance in variances]
            run_variance = sum(variances)
            degrees_of_freedom = 1 / sum(
                (variance / run_variance) ** VARIANCE_SHARE_EXPONENT / (count - 1)
                for variance, count in zip(variances, self.run_counts, strict=True)
            )
            squared_margin = squared_margin + special.stdtrit(degrees_of_freedom, level / 2) ** 2 * run_variance
        return np.sqrt(np.maximum(squared_margin, z_squared * self.question_variance))

    def compute_p_value(self) -> float:
        """Return the smallest two-sided level at which the confidence interval excludes zero."""
        magnitude = round(abs(float(self.mean)), 12)  # A mean of equal values can differ from them by rounding.
        if magnitude == 0:
            return 1.0
        if self.compute_margin(MIN_P_VALUE) <= magnitude:
            return MIN_P_VALUE
        log_level = optimize.brentq(lambda x: self.compute_margin(np.exp(x)) - magnitude, np.log(MIN_P_VALUE), 0)
        return float(np.exp(log_level))

    def with_trial_count(self, trial_count: int) -> Self:
        """Return the difference that `trial_count` trials would give if the mean and the variances stayed."""
        run_counts = (trial_count,) * len(self.run_counts)
        return replace(self, run_counts=run_counts, question_variance=self.shared_question_variance)


def estimate_difference(first: np.ndarray, second: np.ndarray, covariance: np.ndarray, paired: bool) -> Difference:
    """Compare the runs' metrics `first` (..., n) and `second` (..., m). A group of one run is taken as deterministic.

    `covariance` (..., n + m, n + m) is that of all the runs' metrics under resampling of the test questions.
    With `paired`, n equals m and runs of equal index share a fold or a split.
    """
    n = first.shape[-1]
    first_block = covariance[..., :n, :n]
    second_block = covariance[..., n:, n:]
    cross_block = covariance[..., :n, n:]
    question_variance = first_block.mean((-2, -1)) + second_block.mean((-2, -1)) - 2 * cross_block.mean((-2, -1))
    if paired:
        groups = [(first - second, first_block + second_block - cross_block - cross_block.swapaxes(-2, -1))]
    else:
        groups = [(first, first_block), (second, second_block)]
    groups = [(values, block) for values, block in groups if values.shape[-1] > 1]
    # The run-by-question interaction is in both the runs' sample variance and `question_variance`: count it once.
    interaction_variance = sum(
        (block.diagonal(0, -2, -1).mean(-1) - block.mean((-2, -1))) / (values.shape[-1] - 1) for values, block in groups
    )
    return Difference(
        mean=first.mean(-1) - second.mean(-1),
        run_variances=tuple(values.var(-1, ddof=1) for values, _ in groups),
        run_counts=tuple(values.shape[-1] for values, _ in groups),
        shared_question_variance=np.maximum(question_variance - interaction_variance, 0),
        question_variance=np.maximum(question_variance, 0),
    )


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Apply the Benjamini-Hochberg correction, which bounds the expected share of false verdicts among all verdicts."""
    return stats.false_discovery_control(p_values).tolist() if p_values else []


def compute_t_test_p_value(first: Sequence[float], second: Sequence[float], paired: bool) -> float | None:
    """Return the papers' two-sided t-test over runs. A single value stands for a deterministic model at every seed."""
    run_count = max(len(first), len(second))
    samples = [np.resize(values, run_count) if len(values) == 1 else np.array(values) for values in (first, second)]
    if run_count < 2 or not any(map(np.ptp, samples)):
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy warns of precision loss for a constant sample.
        p_value = float((stats.ttest_rel if paired else stats.ttest_ind)(*samples).pvalue)
    return None if np.isnan(p_value) else p_value
