"""Batch samplers. Any step can be sampled independently, so a run resumes anywhere and memory does not grow."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from here_gluon.dataset.dataset import Dataset
from here_gluon.ragged import Ragged


class Pairs(NamedTuple):
    """The instances (Q, T, y) of section 3.1."""

    questions: np.ndarray
    topics: np.ndarray
    labels: np.ndarray


class Rows(NamedTuple):
    """Whole questions, for a model that scores all topics at once."""

    questions: np.ndarray


class BatchSampler(Protocol):
    def __len__(self) -> int: ...

    def sample_batch(self, step: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return a named tuple of arrays with one entry per example."""


def sample_negatives(gold: Ragged, row_ids: np.ndarray, seen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `row_ids`, sample a topic uniformly from `seen` that is not in that row of `gold`."""
    topic_count = int(seen[-1]) + 1
    gold_codes = gold.row_ids * topic_count + gold.values
    negatives = np.empty(len(row_ids), np.int64)
    pending = np.arange(len(row_ids))
    while len(pending):
        negatives[pending] = seen[rng.integers(len(seen), size=len(pending))]
        pending = pending[np.isin(row_ids[pending] * topic_count + negatives[pending], gold_codes)]
    return negatives


class PairBatchSampler:
    """Shuffled questions, each followed by its positives and then its negatives, split into batches of pairs."""

    def __init__(self, data: Dataset, batch_size: int, negatives: float, rng: np.random.Generator) -> None:
        self.data = data
        self.batch_size = batch_size
        self.rows = rng.permutation(data.train_rows)
        positive_counts = data.seen_labels.lengths[self.rows]
        # Stochastic rounding makes a fractional ratio unbiased.
        negative_counts = np.floor(positive_counts * negatives + rng.random(len(self.rows))).astype(np.int64)
        self.starts = np.append(0, np.cumsum(positive_counts + negative_counts * (positive_counts < len(data.seen))))

    def __len__(self) -> int:
        return -(-int(self.starts[-1]) // self.batch_size)

    def sample_batch(self, step: int, rng: np.random.Generator) -> Pairs:
        """Return the step's positives, with negatives sampled from `rng`."""
        pair_indices = np.arange(step * self.batch_size, min((step + 1) * self.batch_size, self.starts[-1]))
        row_ids = np.searchsorted(self.starts, pair_indices, side="right") - 1
        positions = pair_indices - self.starts[row_ids]
        rows = self.rows[row_ids[0] : row_ids[-1] + 1]
        gold = self.data.seen_labels.take(rows)
        row_ids = row_ids - row_ids[0]
        is_positive = positions < gold.lengths[row_ids]
        topics = np.empty(len(pair_indices), np.int64)
        topics[is_positive] = gold.values[(gold.offsets[row_ids] + positions)[is_positive]]
        topics[~is_positive] = sample_negatives(gold, row_ids[~is_positive], self.data.seen, rng)
        return Pairs(rows[row_ids], topics, is_positive.astype(np.float32))


class RowBatchSampler:
    """Batches of questions, fixed in advance."""

    def __init__(self, batches: list[np.ndarray]) -> None:
        self.batches = batches

    @classmethod
    def shuffled(cls, rows: np.ndarray, batch_size: int, rng: np.random.Generator) -> Self:
        """Split a permutation of `rows` into batches."""
        return cls(np.split(rng.permutation(rows), np.arange(batch_size, len(rows), batch_size)))

    def __len__(self) -> int:
        return len(self.batches)

    def sample_batch(self, step: int, rng: np.random.Generator) -> Rows:
        """Return the step's questions."""
        return Rows(self.batches[step])
