"""Ranks questions in batches, and computes the metrics of an evaluation set's rankings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from here_gluon.dataset.dataset import EvaluationSet
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.errors import UserError
from here_gluon.evaluation.protocols import (
    PROTOCOLS,
    ProtocolName,
    ProtocolRankings,
    compute_candidate_mask,
    select_gold,
)
from here_gluon.metrics import (
    NO_TOPIC,
    TOP_K,
    compute_calibration_error,
    compute_cup_metrics,
    compute_hit_mask,
    compute_ndcg,
    compute_set_metrics,
    select_top_k,
)
from here_gluon.models.ranking import TopK, TopKRanker
from here_gluon.ragged import Ragged
from here_gluon.system.allocator import disable_mmap_allocation
from here_gluon.system.progress import track_progress

if TYPE_CHECKING:
    from here_gluon.models.base import Model, Ranker

SCORE_CHUNK_SIZE = 4_000_000  # Elements of one dense (questions, candidates) array.
MAX_QUESTION_BATCH_SIZE = 512


def compute_batch_size(candidate_count: int) -> int:
    """Return the number of questions per batch when each is scored against `candidate_count` topics."""
    return int(np.clip(SCORE_CHUNK_SIZE // max(candidate_count, 1), 1, MAX_QUESTION_BATCH_SIZE))


def compute_ranking_batch_size(ranker: Ranker, candidate_mask: np.ndarray) -> int:
    """Return the number of questions per call of `rank_top_k`."""
    return compute_batch_size(0 if isinstance(ranker, TopKRanker) else np.count_nonzero(candidate_mask))


def _validate_scores(scores: np.ndarray) -> None:
    if np.isnan(scores).any():
        raise UserError("The model's scores are NaN: its training diverged. Lower `learning_rate`.")


@disable_mmap_allocation()
def score_candidates(model: Model, ranker: Ranker, questions: Questions, candidates: np.ndarray) -> np.ndarray:
    """Return (questions, candidates) scores. A question that the model cannot score gets -inf."""
    scores = np.full((len(questions), len(candidates)), -np.inf, np.float32)
    rows = np.flatnonzero(model.compute_scorable_mask(questions))
    if len(rows) and len(candidates):
        scores[rows] = ranker.scores(questions.take(rows), candidates)
    _validate_scores(scores)
    return scores


def _create_empty_top_k(question_count: int, k: int) -> TopK:
    return TopK(np.full((question_count, k), NO_TOPIC, np.int32), np.full((question_count, k), -np.inf, np.float32))


def _select_masked_top_k(scores: np.ndarray, candidates: np.ndarray, candidate_mask: np.ndarray, k: int) -> TopK:
    column_mask = candidate_mask[candidates]
    if not column_mask.any():
        return _create_empty_top_k(len(scores), k)
    if not column_mask.all():
        scores = scores[:, column_mask]
        candidates = candidates[column_mask]
    columns = select_top_k(scores, k)
    is_padding = columns == NO_TOPIC
    return TopK(
        np.where(is_padding, NO_TOPIC, candidates[columns]),
        np.where(is_padding, -np.inf, np.take_along_axis(scores, columns, axis=1)),
    )


def rank_top_k(
    model: Model, ranker: Ranker, questions: Questions, candidate_masks: Sequence[np.ndarray], k: int
) -> list[TopK]:
    """Return the best k topics within each (topic_count,) mask. `tag` and `evaluate` both rank through this."""
    if not isinstance(ranker, TopKRanker):
        candidates = np.flatnonzero(np.logical_or.reduce(candidate_masks))
        scores = score_candidates(model, ranker, questions, candidates)
        return [_select_masked_top_k(scores, candidates, mask, k) for mask in candidate_masks]
    results = [_create_empty_top_k(len(questions), k) for _ in candidate_masks]
    rows = np.flatnonzero(model.compute_scorable_mask(questions))
    if len(rows):
        for result, top in zip(results, ranker.rank_top_k(questions.take(rows), candidate_masks, k), strict=True):
            _validate_scores(top.scores)
            result.indices[rows] = top.indices
            result.scores[rows] = top.scores
    return results


@dataclass(frozen=True, eq=False)
class Rankings:
    """The best topics of each question of an evaluation set: among all topics, the seen and the unseen."""

    gold: Ragged
    unseen_topics: np.ndarray  # (topic_count,) mask.
    zero_shot: np.ndarray  # (questions,) masks of each protocol's question set.
    generalized: np.ndarray
    among_all: np.ndarray  # (questions, k), padded with NO_TOPIC.
    among_seen: np.ndarray
    among_unseen: np.ndarray | None  # None for a model that cannot rank unseen topics.
    probabilities: np.ndarray | None = None  # Of `among_all`, for a model whose scores are calibrated.
    set_sizes: np.ndarray | None = None  # (questions, 2): |P ∩ G| and |P|, for a model with a threshold.

    def select_protocol(self, name: ProtocolName) -> ProtocolRankings | None:
        """Return the rows, rankings and gold that protocol `name` scores, or None if it does not apply."""
        protocol = PROTOCOLS[name]
        ranked = {"all": self.among_all, "seen": self.among_seen, "unseen": self.among_unseen}[protocol.candidate_set]
        question_mask = {"zero_shot": self.zero_shot, "generalized": self.generalized}[protocol.question_set]
        gold = select_gold(name, self.gold, self.unseen_topics)
        rows = np.flatnonzero(question_mask & (gold.lengths > 0))
        return None if ranked is None or not len(rows) else ProtocolRankings(rows, ranked[rows], gold.take(rows))

    def _compute_protocol_metrics(self, name: ProtocolName, ndcg_k: int | None = None) -> dict[str, Any] | None:
        if (selection := self.select_protocol(name)) is None:
            return None
        rows, ranked, gold = selection
        ndcg = {f"nDCG@{ndcg_k}": compute_ndcg(ranked[:, :ndcg_k], gold)} if ndcg_k else {}
        return compute_cup_metrics(ranked, gold) | ndcg | {"questions": len(rows)}

    def compute_metrics(self, ndcg_k: int | None = None) -> dict[str, Any]:
        """Return the `zero_shot`, `generalized` and `threshold` keys of `evaluate --json`."""
        metrics: dict[str, Any] = {
            "zero_shot": self._compute_protocol_metrics("zero_shot", ndcg_k),
            "generalized": self._compute_protocol_metrics("generalized", ndcg_k),
        }
        if (selection := self.select_protocol("generalized")) is None:
            return metrics
        metrics["generalized"]["R@S"] = (self._compute_protocol_metrics("seen") or {}).get("R@5")
        metrics["generalized"]["R@U"] = (self._compute_protocol_metrics("unseen") or {}).get("R@5")
        rows, ranked, gold = selection
        if self.probabilities is not None:
            ranked = ranked[:, :TOP_K]
            is_topic = ranked != NO_TOPIC
            metrics["generalized"]["calibration_error"] = compute_calibration_error(
                self.probabilities[rows, :TOP_K][is_topic], compute_hit_mask(ranked, gold)[is_topic]
            )
        if self.set_sizes is not None:
            metrics["threshold"] = compute_set_metrics(self.set_sizes[rows, 0], self.set_sizes[rows, 1], gold.lengths)
        return metrics

    def count_by_topic(self) -> dict[str, np.ndarray]:
        """Count, per topic and under the generalized protocol, its questions, its top-5 rankings and their hits."""
        rows = np.flatnonzero(self.generalized)
        gold = self.gold.take(rows)
        ranked = self.among_all[rows, :TOP_K]
        occurrences = {
            "questions": gold.values,
            "ranked": ranked[ranked != NO_TOPIC],
            "hits": ranked[compute_hit_mask(ranked, gold)],
        }
        return {name: np.bincount(topics, minlength=len(self.unseen_topics)) for name, topics in occurrences.items()}


def _split_into_batches(question_mask: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
    rows = np.flatnonzero(question_mask)
    return (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))


def rank_in_batches(model: Model, ranker: Ranker, questions: Questions, candidate_mask: np.ndarray, k: int) -> TopK:
    """Return `rank_top_k` for one mask and any number of questions, with a progress bar."""
    result = _create_empty_top_k(len(questions), k)
    batch_size = compute_ranking_batch_size(ranker, candidate_mask)
    with track_progress(None, "ranking", "questions", total=len(questions)) as progress:
        for rows in _split_into_batches(np.ones(len(questions), bool), batch_size):
            (top,) = rank_top_k(model, ranker, questions.take(rows), [candidate_mask], k)
            result.indices[rows] = top.indices
            result.scores[rows] = top.scores
            progress.update(len(rows))
    return result


def _count_predicted_sets(model: Model, scores: np.ndarray, candidates: np.ndarray, gold: Ragged) -> np.ndarray:
    """Return (questions, 2): |P ∩ G| and |P|, where P holds the topics above `model.threshold`."""
    is_predicted = model.postprocess_scores(scores) > model.threshold
    hit_mask = compute_hit_mask(np.where(is_predicted, candidates, NO_TOPIC), gold)
    return np.stack([hit_mask.sum(axis=1), is_predicted.sum(axis=1)], axis=1)


def rank_questions(
    model: Model, ranker: Ranker, topics: Topics, evaluation_set: EvaluationSet, k: int = TOP_K
) -> Rankings:
    """Rank every question of `evaluation_set`. One that is only zero-shot is ranked among the unseen topics alone."""
    gold = evaluation_set.gold.take(evaluation_set.rows)
    ranked = np.full((3, len(gold), k), NO_TOPIC, np.int32)  # Among all, seen and unseen topics.
    probabilities = np.zeros((len(gold), k))
    set_sizes = np.zeros((len(gold), 2), np.int64)
    rankable_mask = model.ranks_unseen | ~topics.unseen
    groups = (evaluation_set.generalized, rankable_mask), (~evaluation_set.generalized, rankable_mask & topics.unseen)
    with track_progress(None, "ranking", "questions", total=len(gold)) as progress:
        for question_mask, group_mask in groups:
            masks = [group_mask & compute_candidate_mask(name, topics.unseen) for name in ("all", "seen", "unseen")]
            for rows in _split_into_batches(question_mask, compute_ranking_batch_size(ranker, group_mask)):
                questions = evaluation_set.questions.take(evaluation_set.rows[rows])
                if model.threshold is None:
                    results = rank_top_k(model, ranker, questions, masks, k)
                else:  # A predicted set can exceed k, so it needs every score.
                    candidates = np.flatnonzero(group_mask)
                    scores = score_candidates(model, ranker, questions, candidates)
                    results = [_select_masked_top_k(scores, candidates, mask, k) for mask in masks]
                    set_sizes[rows] = _count_predicted_sets(model, scores, candidates, gold.take(rows))
                ranked[:, rows] = [result.indices for result in results]
                probabilities[rows] = model.postprocess_scores(results[0].scores)
                progress.update(len(rows))
    return Rankings(
        gold=gold,
        unseen_topics=topics.unseen,
        zero_shot=evaluation_set.zero_shot,
        generalized=evaluation_set.generalized,
        among_all=ranked[0],
        among_seen=ranked[1],
        among_unseen=ranked[2] if model.ranks_unseen else None,
        probabilities=probabilities if model.calibrated else None,
        set_sizes=None if model.threshold is None else set_sizes,
    )
