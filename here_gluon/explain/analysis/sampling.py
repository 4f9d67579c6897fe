"""The question-topic pairs on which attention is measured."""

from typing import NamedTuple

import numpy as np

from here_gluon.explain.statistics import MIN_WORD_COUNT
from here_gluon.ragged import Ragged


class PairSample(NamedTuple):
    """One row per question, so that rows are independent samples. They are in random order."""

    question_indices: np.ndarray
    gold_topics: np.ndarray  # One of the question's gold topics.
    random_topics: np.ndarray  # A candidate topic that is not gold for it.

    def take_first(self, count: int | None) -> "PairSample":
        """Return a random subsample of at most `count` rows."""
        return PairSample(*(column[:count] for column in self))


def sample_pairs(word_counts: np.ndarray, gold: Ragged, candidates: np.ndarray, rng: np.random.Generator) -> PairSample:
    """Sample topics for each question that has MIN_WORD_COUNT words, a gold candidate and a non-gold candidate.

    `candidates` are ascending topic indices.
    """
    gold = gold.filter_values(np.isin(gold.values, candidates))
    is_eligible = (word_counts >= MIN_WORD_COUNT) & (gold.lengths > 0) & (gold.lengths < len(candidates))
    rows = rng.permutation(np.flatnonzero(is_eligible))
    gold = gold.take(rows)
    gold_topics = gold.values[gold.offsets[:-1] + rng.integers(gold.lengths)]
    random_topics = gold_topics.copy()
    while (is_gold := gold.filter_values(gold.values == random_topics[gold.row_ids]).lengths > 0).any():
        random_topics[is_gold] = rng.choice(candidates, is_gold.sum())
    return PairSample(rows, gold_topics, random_topics)
