"""The second stage: the heads score the retrieved pairs, and the residual HERE adds to the unseen ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.metrics import NO_TOPIC
from here_gluon.models.plus.first_stage import FirstStage, ScoredBatch, repeat_candidates, unite_candidates
from here_gluon.models.plus.head import Heads
from here_gluon.models.plus.matrices import SparseMatrix
from here_gluon.models.plus.vectorizer import split_rows
from here_gluon.models.ranking import TopK
from here_gluon.ragged import Ragged
from here_gluon.system.cancellation import raise_if_cancelled

MAX_PAIRS_PER_BATCH = 100_000
RESIDUAL_SHORTLIST_SIZE = 1024  # Per question: the unseen topics with the highest scores by the head.


class Reranker(NamedTuple):
    heads: Heads
    is_trained_topic: np.ndarray  # By topic at training time: whether the head for seen topics scores it.
    compute_residuals: Callable[[Ragged, Topics, Ragged], np.ndarray] | None  # (titles, topics, pairs) -> (pairs,)
    retrieval_depth: int


def _select_top_k(pairs: Ragged, scores: np.ndarray, k: int) -> TopK:
    order = np.lexsort((pairs.values, -scores, pairs.row_ids))
    ranked = Ragged(order, pairs.offsets).filter_values(scores[order] > -np.inf).to_padded_array(k, fill=-1)
    indices = np.append(pairs.values, NO_TOPIC).astype(np.int32)
    return TopK(indices[ranked], np.append(scores, np.float32(-np.inf))[ranked])


class PlusRanker:
    """A pair's score depends neither on the other questions nor on how the pair was retrieved."""

    def __init__(self, reranker: Reranker, topics: Topics, first_stage: FirstStage) -> None:
        self.reranker = reranker
        self.topics = topics
        self.first_stage = first_stage
        self.is_trained = np.append(reranker.is_trained_topic, False)[topics.trained_rows]

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> PlusRanker:
        """See `IncrementalRanker`."""
        return PlusRanker(self.reranker, topics, self.first_stage.with_topics(topics, changed_indices))

    def _split_questions(self, questions: Questions, pairs_per_question: int) -> list[Questions]:
        size = np.clip(MAX_PAIRS_PER_BATCH // max(pairs_per_question, 1), 1, self.first_stage.batch_size)
        return [questions.take(rows) for rows in split_rows(np.arange(len(questions)), int(size))]

    def _score_pairs(self, questions: Questions, batch: ScoredBatch, pairs: Ragged) -> np.ndarray:
        raise_if_cancelled()
        scores = np.full(len(pairs.values), -np.inf, np.float32)
        if not len(scores):
            return scores
        features, is_scorable = batch.compute_features(pairs)
        is_trained = self.is_trained[pairs.values]
        for head, mask in ((self.reranker.heads.seen, is_trained), (self.reranker.heads.unseen, ~is_trained)):
            indices = np.flatnonzero(mask & is_scorable)
            scores[indices] = head.score_pairs(features, indices)
        needs_residual = ~is_trained & is_scorable & (questions.titles.lengths > 0)[pairs.row_ids]
        if self.reranker.compute_residuals and needs_residual.any():
            entries = SparseMatrix(pairs.offsets, np.arange(len(scores)), scores).filter_entries(needs_residual)
            shortlist = entries.prune_rows(RESIDUAL_SHORTLIST_SIZE)
            scores[shortlist.columns] += self.reranker.compute_residuals(
                questions.titles, self.topics, Ragged(pairs.values[shortlist.columns], shortlist.offsets)
            )
        return scores

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Score every candidate, without retrieval. See `Ranker`."""
        chunks = []
        for chunk in self._split_questions(questions, len(candidates)):
            pairs = repeat_candidates(candidates, len(chunk))
            scores = self._score_pairs(chunk, self.first_stage.score_questions(chunk), pairs)
            chunks.append(scores.reshape(len(chunk), len(candidates)))
        return np.vstack(chunks)

    def _retrieve_group(self, batch: ScoredBatch, question_count: int, mask: np.ndarray, k: int) -> Ragged:
        """Return at least k candidates per question, or all of `mask`."""
        depth = max(self.reranker.retrieval_depth, 2 * k)
        members = np.flatnonzero(mask)
        if len(members) <= 2 * depth:
            return repeat_candidates(members, question_count)
        retrieved = batch.retrieve_candidates(mask, depth)
        padding = repeat_candidates(members[:k], question_count)
        return unite_candidates([retrieved, padding.filter_values((retrieved.lengths < k)[padding.row_ids])])

    def _rank_chunk(self, questions: Questions, masks: Sequence[np.ndarray], k: int) -> list[TopK]:
        batch = self.first_stage.score_questions(questions)
        by_group: dict[bytes, Ragged] = {}  # Masks often share a group: all topics, and the seen ones.
        by_mask = []
        for mask in masks:
            # Apart, so that trained topics, which more scorers retrieve, do not displace the others.
            groups = {group.tobytes(): group for group in (mask & self.is_trained, mask & ~self.is_trained)}
            for key in groups.keys() - by_group.keys():
                by_group[key] = self._retrieve_group(batch, len(questions), groups[key], k)
            by_mask.append(unite_candidates([by_group[key] for key in groups]))
        pairs = unite_candidates(by_mask)
        scores = self._score_pairs(questions, batch, pairs)
        entries = SparseMatrix.from_ragged(pairs, np.arange(len(scores)))
        return [_select_top_k(subset, scores[entries.get_entries(subset).astype(np.int64)], k) for subset in by_mask]

    def rank_top_k(self, questions: Questions, candidate_masks: Sequence[np.ndarray], k: int) -> list[TopK]:
        """Retrieve, then rerank. See `TopKRanker`."""
        chunks = [self._rank_chunk(chunk, candidate_masks, k) for chunk in self._split_questions(questions, 10 * k)]
        return [TopK(*map(np.vstack, zip(*results, strict=True))) for results in zip(*chunks, strict=True)]
