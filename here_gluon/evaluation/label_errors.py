"""Finds probable label errors in out-of-sample predictions."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from here_gluon.corpus.graph import TopicGraph
from here_gluon.metrics import NO_TOPIC, compute_hit_mask
from here_gluon.ragged import Ragged

MAX_WRONG_LIFT = 0.5
MIN_MISSING_PROBABILITY = 0.5
MIN_CONFUSION_COUNT = 3
MIN_CONFUSION_RATE = 0.1


class SuspectLabels(NamedTuple):
    """Question-topic pairs, the most suspect first."""

    rows: np.ndarray
    topics: np.ndarray
    probabilities: np.ndarray


class Confusions(NamedTuple):
    """Unordered topic pairs, the most frequently confused first."""

    first_topics: np.ndarray
    second_topics: np.ndarray
    counts: np.ndarray
    rates: np.ndarray  # The count divided by the two topics' labels.


def find_wrong_labels(labels: Ragged, label_probabilities: np.ndarray) -> SuspectLabels:
    """Return the labels whose lift, the probability divided by the topic's base rate, is below `MAX_WRONG_LIFT`.

    A wrong label is independent of the text, so the odds that a label is wrong are inversely proportional to its lift.
    The base rate is averaged with that of the mean topic, since a mistake may also hit a rare one.
    """
    label_counts = np.bincount(labels.values, minlength=1)
    mean_count = len(labels.values) / max(np.count_nonzero(label_counts), 1)
    lifts = label_probabilities / ((label_counts[labels.values] + mean_count) / (2 * len(labels)))
    indices = np.flatnonzero(lifts < MAX_WRONG_LIFT)
    indices = indices[np.argsort(lifts[indices], kind="stable")]
    return SuspectLabels(labels.row_ids[indices], labels.values[indices], label_probabilities[indices])


def find_missing_labels(
    labels: Ragged, ranked: np.ndarray, probabilities: np.ndarray, graph: TopicGraph
) -> SuspectLabels:
    """Return the probable topics that are not labels. An ancestor of a label is implied by it, so it is not missing."""
    rows, columns = np.nonzero((probabilities >= MIN_MISSING_PROBABILITY) & ~compute_hit_mask(ranked, labels))
    topics = ranked[rows, columns]
    is_missing = np.ones(len(rows), bool)
    for topic in np.unique(topics[~graph.leaves[topics]]):
        indices = np.flatnonzero(topics == topic)
        row_labels = labels.take(rows[indices])
        is_missing[indices] = (
            row_labels.filter_values(graph.get_descendant_mask([topic])[row_labels.values]).lengths == 0
        )
    probabilities = probabilities[rows, columns]
    indices = np.flatnonzero(is_missing)
    indices = indices[np.argsort(-probabilities[indices], kind="stable")]
    return SuspectLabels(rows[indices], topics[indices], probabilities[indices])


def _build_indicator_matrix(rows: np.ndarray, topics: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, topics)), shape)


def find_confusions(labels: Ragged, ranked: np.ndarray, topic_count: int) -> Confusions:
    """Return the pairs of topics of which one is often predicted instead of the other.

    A question with n labels is predicted its n best topics. Each missed label pairs with each false prediction.
    """
    shape = len(labels), topic_count
    rows, columns = np.nonzero((np.arange(ranked.shape[1]) < labels.lengths[:, None]) & (ranked != NO_TOPIC))
    predicted = _build_indicator_matrix(rows, ranked[rows, columns], shape)
    gold = _build_indicator_matrix(labels.row_ids, labels.values, shape)
    directed_counts = (gold > predicted).astype(np.int64).T @ (predicted > gold).astype(np.int64)
    pairs = sparse.triu(directed_counts + directed_counts.T).tocoo()
    label_counts = np.bincount(labels.values, minlength=topic_count)
    rates = pairs.data / (label_counts[pairs.row] + label_counts[pairs.col])
    indices = np.flatnonzero((pairs.data >= MIN_CONFUSION_COUNT) & (rates >= MIN_CONFUSION_RATE))
    indices = indices[np.lexsort((pairs.col[indices], pairs.row[indices], -pairs.data[indices]))]
    return Confusions(pairs.row[indices], pairs.col[indices], pairs.data[indices], rates[indices])
