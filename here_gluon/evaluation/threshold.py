"""Selects the score threshold at which tags reach a target precision."""

import logging
from itertools import count
from typing import TypedDict

import numpy as np

from here_gluon.errors import UserError

log = logging.getLogger(__name__)

MIN_TAGGED_QUESTION_COUNT = 30  # With fewer, the 95% interval of a precision of 0.7 is wider than about ±0.15.
MAX_PRECISION_SHORTFALL = 0.05  # Warn if the interval extends further than this below the target.
NORMAL_QUANTILE = 1.96  # Two-sided, 95%.


class Threshold(TypedDict):
    """`min_score`, and the micro-averaged metrics of the tags that score at least that."""

    min_score: float
    precision: float
    recall: float
    precision_interval: list[float]  # 95%.
    coverage: float  # The fraction of questions that get a tag.
    tags: int
    questions: int


def _round_between(lower: float, upper: float) -> float:
    """Return a short decimal in (lower, upper], near the midpoint, so that rounding noise flips neither tag."""
    midpoint = (lower + upper) / 2
    rounded = (round(midpoint, digits) for digits in count(2))
    threshold = next(value for value in rounded if abs(value - midpoint) <= (upper - lower) / 4)
    return threshold if threshold > lower else upper


def compute_precision_interval(hit_counts: np.ndarray, tag_counts: np.ndarray) -> list[float]:
    """Return the 95% Wilson interval of precision, from each question's counts.

    The tags of one question are correlated, so the sample size is the effective one of a cluster sample.
    """
    tag_count = tag_counts.sum()
    p = hit_counts.sum() / tag_count
    variance = np.square(hit_counts - p * tag_counts).sum() / tag_count**2
    n = min(p * (1 - p) / variance, tag_count) if variance > 1e-12 else np.count_nonzero(tag_counts)
    z = NORMAL_QUANTILE
    half_width = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    return np.clip((p + z**2 / (2 * n) + np.array([-half_width, half_width])) / (1 + z**2 / n), 0, 1).tolist()


def select_threshold(scores: np.ndarray, hit_mask: np.ndarray, gold_count: int, target_precision: float) -> Threshold:
    """Return the lowest threshold, and so the highest recall, whose precision is at least `target_precision`.

    `scores` and `hit_mask` are (questions, k), and a score of -inf is padding. `gold_count` counts all gold labels.
    """
    is_tag = np.isfinite(scores)
    negated_scores, score_ranks = np.unique(-scores[is_tag], return_inverse=True)
    thresholds = -negated_scores  # Distinct and descending: tied tags are accepted together.
    precisions = np.bincount(score_ranks, hit_mask[is_tag]).cumsum() / np.bincount(score_ranks).cumsum()
    tagged_counts = np.asarray(np.searchsorted(np.sort(-scores.max(axis=1)), negated_scores, side="right"))
    is_measurable = tagged_counts >= MIN_TAGGED_QUESTION_COUNT
    if not is_measurable.any():
        raise UserError(
            f"The split is too small to tell: {is_tag.any(axis=1).sum()} questions get tags, and at least "
            f"{MIN_TAGGED_QUESTION_COUNT} are required. Label more, or give --split all if none was trained on."
        )
    reaching = np.flatnonzero(is_measurable & (precisions >= target_precision))
    if not len(reaching):
        message = (
            f"Precision {target_precision} cannot be reached: the highest is {precisions[is_measurable].max():.3f}"
        )
        if (precisions >= target_precision).any():
            message += (
                f". A threshold that tags only {tagged_counts[precisions >= target_precision].max()} of the questions "
                "does reach it, but that sample is too small to tell"
            )
        raise UserError(f"{message}. Lower --precision, or label more questions.")

    index = reaching[-1]
    next_score = thresholds[index + 1] if index + 1 < len(thresholds) else thresholds[index] - 0.001
    min_score = _round_between(float(next_score), float(thresholds[index]))
    is_accepted = scores >= min_score
    hit_counts = (is_accepted & hit_mask).sum(axis=1)
    interval = compute_precision_interval(hit_counts, is_accepted.sum(axis=1))
    if interval[0] < target_precision - MAX_PRECISION_SHORTFALL:
        log.warning(
            "The split is too small to tell closely: on new questions, precision may be %.2f to %.2f (95%% interval).",
            *interval,
        )
    return Threshold(
        min_score=min_score,
        precision=float(precisions[index]),
        recall=float(hit_counts.sum() / gold_count),
        precision_interval=interval,
        coverage=float(tagged_counts[index] / len(scores)),
        tags=int(is_accepted.sum()),
        questions=len(scores),
    )
