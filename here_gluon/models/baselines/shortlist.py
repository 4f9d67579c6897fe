"""Finds Arch-III's best topics from an approximate pass over all topics and exact scores for a shortlist.

Nearly all of Arch-III's ranking time is the product U h, for each word and topic. For one question, the topics' states
deviate from their mean h̄ mostly within a small subspace, so the first pass uses U h ≈ U h̄ + Q Qᵀ U (h − h̄), where Q has
RANK columns. The model's own `score_pairs` then rescores every topic whose estimate, plus a bound on the errors
observed for that question, reaches the k-th best exact score. All reported scores are exact. The bound is statistical,
so the selection is not guaranteed; a poor approximation widens the shortlist, at worst to every topic.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.metrics import NO_TOPIC, select_top_k
from here_gluon.models.baselines.common import PairRanker, split_indices
from here_gluon.models.baselines.low_rank_lstm import LowRankLstm, multiply_transposed
from here_gluon.models.ranking import TopK
from here_gluon.ragged import Ragged
from here_gluon.runtime import nd

RANK = 32
ANCHOR_COUNT = 16  # Topics whose exact states estimate h̄.
CALIBRATION_TITLE_COUNT = 24
INITIAL_SHORTLIST_FACTOR = 4  # Times k, for each candidate set.
ERROR_DEVIATIONS = 8  # The bound is at least the mean error plus this many standard deviations.
QUESTION_BATCH_SIZE = 32
# Below these, scoring every pair is as fast.
MIN_CANDIDATE_COUNT = 200
MIN_QUESTION_COUNT = 4


class ShortlistRanker(PairRanker):
    """The ranker of an `Arch3`. `scores` is exhaustive, and `rank_top_k` uses the shortlist."""

    def __init__(self, model: Any, topics: Topics) -> None:
        super().__init__(model, topics)
        self.rescored_pair_count = 0
        self._score_states = model.score_states
        with model.executor.contexts[0]:
            self._W, self._V, self._U, self._b = (model.lstm.stack_gates(nd, symbol).asnumpy() for symbol in "WVUb")
        is_cpu = model.executor.contexts[0].device_type == "cpu"
        self._can_approximate = (
            is_cpu and self._U.shape[1] >= 2 * RANK and self._W.shape[1] == self._V.shape[1] == model.k
        )
        self._vectors = model.words.get_array()
        self._c = model.encoded(model.mean, model.names, topics.names)

    def rank_top_k(self, questions: Questions, candidate_masks: Sequence[np.ndarray], k: int) -> Sequence[TopK]:
        """Return the best k topics within each (topic_count,) mask."""
        candidates = np.flatnonzero(np.logical_or.reduce(candidate_masks))
        masks = [mask[candidates] for mask in candidate_masks]
        titles = questions.titles.truncate(self.model.settings.question_words)
        is_large = len(titles) >= MIN_QUESTION_COUNT and len(candidates) >= max(MIN_CANDIDATE_COUNT, 20 * k)
        approximation = self._fit_approximation(titles, candidates) if self._can_approximate and is_large else None
        indices = np.empty((len(masks), len(titles), k), np.int32)
        scores = np.empty(indices.shape, np.float32)
        for rows in split_indices(len(titles), QUESTION_BATCH_SIZE):
            batch = titles.take(rows)
            if approximation:
                estimates = np.array([self._estimate_scores(approximation, title) for title in batch])
                exact = self._rescore_shortlist(batch, candidates, estimates, masks, k)
            else:
                exact = self.score_titles(batch, candidates)
            for number, mask in enumerate(masks):
                columns = select_top_k(np.where(mask, exact, -np.inf), k)
                indices[number, rows] = np.append(candidates, NO_TOPIC)[columns]
                padded = np.pad(exact, ((0, 0), (0, 1)), constant_values=-np.inf)
                scores[number, rows] = np.take_along_axis(padded, columns, axis=1)
        return list(map(TopK, indices, scores))

    def _project_words(self, title: np.ndarray) -> np.ndarray:
        return multiply_transposed(self._vectors[title], self._W) + self._b

    def _fit_approximation(self, titles: Ragged, candidates: np.ndarray) -> LowRankLstm:
        lstm = LowRankLstm(self._U, multiply_transposed(self._c[candidates], self._V), ANCHOR_COUNT)
        longest = np.argsort(-titles.lengths, kind="stable")[:CALIBRATION_TITLE_COUNT]
        lstm.fit_subspace([self._project_words(titles[row]) for row in longest], RANK)
        return lstm

    def _estimate_scores(self, lstm: LowRankLstm, title: np.ndarray) -> np.ndarray:
        z = lstm.estimate_last_states(self._project_words(title))
        return self.model.executor.run_graph(self._score_states, z).asnumpy()

    def _rescore_shortlist(
        self, titles: Ragged, candidates: np.ndarray, estimates: np.ndarray, masks: Sequence[np.ndarray], k: int
    ) -> np.ndarray:
        """Return (titles, candidates): the exact score in the shortlist, and −∞ outside it."""
        exact = np.full(estimates.shape, -np.inf, np.float32)
        is_scored = np.zeros(estimates.shape, bool)
        is_pending = _mark_best(estimates, masks, INITIAL_SHORTLIST_FACTOR * k)
        while is_pending.any():
            rows, columns = np.nonzero(is_pending)
            exact[rows, columns] = self.score_listed(titles, rows, candidates[columns])
            self.rescored_pair_count += len(rows)
            is_scored |= is_pending
            errors = np.where(is_scored, exact - estimates, 0)
            mean = errors.mean(axis=1, where=is_scored, keepdims=True)
            deviation = errors.std(axis=1, where=is_scored, keepdims=True)
            max_deviation = np.abs(errors - mean).max(axis=1, where=is_scored, keepdims=True, initial=0)
            upper_bounds = estimates + mean + np.maximum(ERROR_DEVIATIONS * deviation, 2 * max_deviation)
            is_pending = np.logical_or.reduce([mask & (upper_bounds >= _select_kth(exact, mask, k)) for mask in masks])
            is_pending &= ~is_scored
        return exact


def _select_kth(scores: np.ndarray, mask: np.ndarray, k: int) -> np.ndarray:
    """Return each row's k-th largest score within `mask`, or −∞ if it has fewer: (rows, 1)."""
    return np.partition(np.where(mask, scores, -np.inf), -k, axis=1)[:, -k, None]


def _mark_best(scores: np.ndarray, masks: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Mark each row's `count` largest scores within each mask. NaN is marked, so that the exact pass reports it."""
    return np.logical_or.reduce([mask & ~(scores < _select_kth(scores, mask, count)) for mask in masks])
