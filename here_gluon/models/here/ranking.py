"""Exact ranking with the blocks that training runs.

`Here.score_encoded` is evaluated in stages: what depends on the topics once, what depends on the words once for each
batch of questions, and the rest for each pair. For the paper's equations, that leaves one k × u product a pair.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.base import Model
from here_gluon.models.batching import build_segments, repeat_segments
from here_gluon.models.here.dag_batch import build_topic_batch
from here_gluon.models.here.question_encoder import build_question_batch
from here_gluon.models.nn.staged_graph import Stage
from here_gluon.ragged import Ragged

TOPIC_BATCH_SIZE = 1024
QUESTION_BATCH_SIZE = 128
# Fewer pairs cost more calls. More overflow the cache, unless kernels do all the work and make no (pairs, k) array.
PAIR_BATCH_SIZE = {"fused": 20_000, "cpu": 2400, "gpu": 8192}
MAX_PATCHED_FRACTION = 0.25  # Of the topics. Beyond it, a new ranker is simpler and costs little more.


def encode_topics(model: Model, topics: Topics, topic_indices: np.ndarray) -> np.ndarray:
    """Return t′ of these topics, which are distinct and ascending: (topics, k)."""
    batches = []
    for indices in np.split(topic_indices, range(TOPIC_BATCH_SIZE, len(topic_indices), TOPIC_BATCH_SIZE)):
        batch = build_topic_batch(topics, indices, model.settings)
        batches.append(model.executor.run_graph(model.compute_topic_vectors, batch).asnumpy()[: len(indices)])
    return np.concatenate(batches)


def build_example_arguments(t_prime: np.ndarray, k: int) -> dict[str, Any]:
    """Return arguments of `Here.score_encoded` with the right widths, for tracing."""
    return {
        "t_prime": t_prime,
        "e_prime": np.zeros((2, k), np.float32),
        "pair_topics": np.zeros(3, np.int32),
        "pair_words": repeat_segments(Ragged.from_rows([[0, 1]]), 3, for_kernels=False),
    }


class HereRanker:
    """A `Here` model's current weights, bound to a set of topics. A title with no word gives q = 0."""

    def __init__(self, model: Model, topics: Topics, topic_indices: np.ndarray | None = None) -> None:
        """With `topic_indices`, ascending, it ranks only those topics, and numbers them from 0."""
        self.model = model
        self.t_prime = encode_topics(model, topics, np.arange(len(topics)) if topic_indices is None else topic_indices)
        examples = build_example_arguments(self.t_prime, model.k)
        self._graph = model.executor.get_staged_graph(model.score_encoded, **examples)
        self._topic_stage = self._graph.precompute(t_prime=self.t_prime)
        self._is_fused = self._graph.uses_only_kernels("pair_words")
        self._pair_batch_size = PAIR_BATCH_SIZE["fused" if self._is_fused else self._graph.context.device_type]

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return s for each question and candidate topic: (questions, candidates)."""
        tile_size = -(-len(candidates) // -(-len(candidates) // self._pair_batch_size))
        group_size = self._pair_batch_size // tile_size
        scores = np.empty((len(questions), len(candidates)), np.float32)
        for first_question, word_rows, stage in self._encode_titles(questions.titles):
            for start, column in product(range(0, len(word_rows), group_size), range(0, len(candidates), tile_size)):
                rows = np.arange(start, min(start + group_size, len(word_rows)))
                tile = candidates[column : column + tile_size]
                pair_words = repeat_segments(word_rows.take(rows), len(tile), self._is_fused)
                s = self._graph.run(stage, pair_topics=np.tile(tile, len(rows)), pair_words=pair_words).s
                scores[first_question + rows, column : column + tile_size] = s.asnumpy().reshape(len(rows), -1)
        return scores

    def score_pairs(
        self, titles: Ragged, question_indices: np.ndarray, topic_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return s (P,) and β (P, question_words) of listed pairs. β is 0 past a title's last word."""
        s = np.empty(len(topic_indices), np.float32)
        beta = np.zeros((len(topic_indices), self.model.settings.question_words), np.float32)
        used_indices, question_indices = np.unique(question_indices, return_inverse=True)
        for pair_indices, words, outputs in self._run_pairs(titles.take(used_indices), question_indices, topic_indices):
            s[pair_indices] = outputs.s.asnumpy()
            beta[pair_indices[words.row_ids], words.positions] = outputs.beta.asnumpy()[: len(words.values), 0]
        return s, beta

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> HereRanker | PatchedRanker:
        """Return a ranker of `topics` that encodes only the changed topics and the descendants that they reach."""
        stale_indices = changed_indices
        for _ in self.model.topic_encoder.propagations:
            stale_indices = np.union1d(stale_indices, topics.graph.children.take(stale_indices).values)
        if len(stale_indices) > MAX_PATCHED_FRACTION * len(topics):
            return HereRanker(self.model, topics)
        return PatchedRanker(self, topics, changed_indices, stale_indices) if len(stale_indices) else self

    def _encode_titles(self, titles: Ragged) -> Iterator[tuple[int, Ragged, Stage]]:
        """Yield each batch's first question, its questions' rows of e′, and all that depends on e′."""
        model = self.model
        for start in range(0, len(titles), QUESTION_BATCH_SIZE):
            indices = np.arange(start, min(start + QUESTION_BATCH_SIZE, len(titles)))
            words = titles.take(indices, model.settings.question_words)
            batch = build_question_batch(words, model.settings.widths)
            e_prime = model.executor.run_graph(model.encode_questions, batch)
            word_rows = Ragged(np.arange(len(words.values)), words.offsets)
            yield start, word_rows, self._graph.precompute(self._topic_stage, e_prime=e_prime)

    def _run_pairs(
        self, titles: Ragged, question_indices: np.ndarray, topic_indices: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Ragged, Any]]:
        """Yield batches of listed pairs: their indices, their words, and their PairScores."""
        order = np.argsort(question_indices, kind="stable")
        sorted_questions = question_indices[order]
        for first_question, word_rows, stage in self._encode_titles(titles):
            begin, end = np.searchsorted(sorted_questions, [first_question, first_question + len(word_rows)])
            for start in range(begin, end, self._pair_batch_size):
                pair_indices = order[start : min(start + self._pair_batch_size, end)]
                words = word_rows.take(question_indices[pair_indices] - first_question)
                inputs = {"pair_topics": topic_indices[pair_indices], "pair_words": build_segments(words, len(words))}
                yield pair_indices, words, self._graph.run(stage, **inputs)


class PatchedRanker:
    """A ranker whose added and outdated topics are scored by a second, small one, so that its arrays are shared."""

    def __init__(
        self, base: HereRanker, topics: Topics, changed_indices: np.ndarray, stale_indices: np.ndarray
    ) -> None:
        self._base = base
        self._changed_indices = changed_indices
        self._stale_indices = stale_indices
        self._patch = HereRanker(base.model, topics, stale_indices)

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """As `HereRanker.scores`."""
        scores = np.empty((len(questions), len(candidates)), np.float32)
        is_stale = np.isin(candidates, self._stale_indices)
        if not is_stale.all():
            scores[:, ~is_stale] = self._base.scores(questions, candidates[~is_stale])
        if is_stale.any():
            rows = np.searchsorted(self._stale_indices, candidates[is_stale])
            scores[:, is_stale] = self._patch.scores(questions, rows)
        return scores

    def score_pairs(
        self, titles: Ragged, question_indices: np.ndarray, topic_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `HereRanker.score_pairs`."""
        is_stale = np.isin(topic_indices, self._stale_indices)
        s, beta = self._base.score_pairs(titles, question_indices, np.where(is_stale, 0, topic_indices))
        rows = np.searchsorted(self._stale_indices, topic_indices[is_stale])
        s[is_stale], beta[is_stale] = self._patch.score_pairs(titles, question_indices[is_stale], rows)
        return s, beta

    def with_topics(self, topics: Topics, changed_indices: np.ndarray) -> HereRanker | PatchedRanker:
        """As `HereRanker.with_topics`."""
        return self._base.with_topics(topics, np.union1d(self._changed_indices, changed_indices))
