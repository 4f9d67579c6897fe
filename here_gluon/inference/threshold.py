"""Chooses a loaded model's `min_score` on a corpus."""

from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import rank_in_batches
from here_gluon.evaluation.threshold import Threshold, select_threshold
from here_gluon.inference.evaluation_data import load_evaluation_data
from here_gluon.inference.predictor import Predictor
from here_gluon.metrics import NO_TOPIC, TOP_K, compute_hit_mask


def choose_threshold(
    predictor: Predictor,
    data: str | Path,
    precision: float,
    top_k: int = TOP_K,
    split: str = "valid",
    **reader_options: Any,
) -> Threshold:
    """Return the lowest `min_score` at which `tag`, with this `top_k`, reaches `precision` on `split`."""
    if not 0 < precision <= 1:
        raise UserError(f"`precision` must be above 0 and at most 1, such as 0.8, not {precision}.")
    if top_k < 1:
        raise UserError(f"`top_k` must be 1 or more, not {top_k}.")
    evaluation_data = load_evaluation_data(predictor, data, split, **reader_options)
    questions = evaluation_data.evaluation_set.questions
    gold = evaluation_data.evaluation_set.gold
    if 2 * evaluation_data.trained_question_count > len(gold):
        raise UserError(
            f"The model was trained on {evaluation_data.trained_question_count:,} of these {len(gold):,} questions, so "
            "their precision does not hold for new ones. Use other questions, or a model trained without --refit."
        )
    # The corpus's other topics were appended. They count as misses, since the deployed model cannot return them.
    mask = predictor.select_candidate_mask()
    with predictor.lock:
        top = rank_in_batches(predictor.model, predictor.ranker, questions, mask, min(top_k, len(mask)))
    scores = np.where(top.indices == NO_TOPIC, -np.inf, predictor.model.postprocess_scores(top.scores))
    return select_threshold(scores.astype(np.float64), compute_hit_mask(top.indices, gold), len(gold.values), precision)
