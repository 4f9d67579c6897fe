"""Evaluates a loaded model on a corpus."""

from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.corpus.graph import TopicGraph
from here_gluon.errors import UserError
from here_gluon.evaluation.rankings import Rankings
from here_gluon.inference.evaluation_data import EvaluationData, load_evaluation_data
from here_gluon.inference.predictor import Predictor
from here_gluon.metrics import TOP_K, compute_inverse_propensities, compute_standard_metrics

MAX_NDCG_K = 1000


def _build_topic_table(rankings: Rankings, graph: TopicGraph) -> list[dict[str, Any]]:
    counts = rankings.count_by_topic()
    table = []
    for index in np.argsort(-counts["questions"], kind="stable"):
        topic = graph.topics[index]
        questions, ranked, hits = (int(counts[name][index]) for name in ("questions", "ranked", "hits"))
        if questions or ranked:
            table.append(
                {"id": topic.id, "name": topic.name, "unseen": topic.unseen}
                | {"questions": questions, "ranked": ranked, "hits": hits}
                | {"precision": hits / ranked if ranked else None, "recall": hits / questions if questions else None}
            )
    return table


def _compute_standard_metrics(rankings: Rankings, data: EvaluationData) -> dict[str, float | None] | None:
    if (selection := rankings.select_protocol("generalized")) is None:
        return None
    weights = None
    if data.train_label_counts.any():
        weights = compute_inverse_propensities(data.train_label_counts, data.train_question_count)
    return compute_standard_metrics(selection.ranked, selection.gold, weights)


def evaluate_corpus(
    predictor: Predictor,
    data: str | Path,
    split: str = "test",
    ndcg: int | None = None,
    by_topic: bool = False,
    **reader_options: Any,
) -> dict[str, Any]:
    """Return the metrics of `split`. `ndcg` adds nDCG at that cutoff, and `by_topic` a row for each topic."""
    if ndcg is not None and not 1 <= ndcg <= MAX_NDCG_K:
        raise UserError(f"The cutoff `ndcg` must be 1 to {MAX_NDCG_K:,}, not {ndcg:,}.")
    evaluation_data = load_evaluation_data(predictor, data, split, **reader_options)
    rankings = evaluation_data.compute_rankings(max(ndcg or 0, TOP_K))
    metrics = rankings.compute_metrics(ndcg) | {"standard": _compute_standard_metrics(rankings, evaluation_data)}
    if evaluation_data.trained_question_count:
        metrics["training_questions_scored"] = evaluation_data.trained_question_count
    if by_topic:
        metrics["topics"] = _build_topic_table(rankings, evaluation_data.predictor.graph)
    return metrics
