"""L_sim and L_sub. Both run over lists of the pairs among each document's own labels."""

from typing import NamedTuple

import numpy as np

from here_gluon.models.batching import pad
from here_gluon.models.nn.layers import sigmoid, take_scalars
from here_gluon.ragged import Ragged
from here_gluon.runtime import HybridBlock, Ops, Tensor
from here_gluon.text.word2vec import train_skip_gram

TRAINING_LABEL_COUNT = 500_000  # Skip-gram runs enough epochs over the label sets to process this many labels.
EPOCH_RANGE = (5, 100)


class LabelPairs(NamedTuple):
    j: Tensor  # (pairs,)  the index of s_dj in the flattened (documents, topics)
    k: Tensor  # (pairs,)  of s_dk
    weights: Tensor  # (pairs,)  Sim_jk or Sub_jk; 0 for padding


def train_label_vectors(label_sets: Ragged, topic_count: int, size: int, seed: int) -> np.ndarray:
    """Return unit skip-gram vectors, with each label set as a sentence. A topic that is in no set gets zeros."""
    used, rows = np.unique(label_sets.values, return_inverse=True)
    epochs = int(np.clip(TRAINING_LABEL_COUNT // len(rows), *EPOCH_RANGE))
    window = int(label_sets.lengths.max())  # A set has no order.
    trained = train_skip_gram(list(map(str, used)), Ragged(rows, label_sets.offsets), size, epochs, seed, window)
    vectors = np.zeros((topic_count, size), np.float32)
    vectors[used] = trained / np.linalg.norm(trained, axis=1, keepdims=True)
    return vectors


def list_similar_pairs(labels: Ragged, vectors: np.ndarray) -> LabelPairs:
    """Return the ordered pairs of two labels of one document, with Sim = (1 + cosine) / 2."""
    distinct, rows = np.unique(labels.values, return_inverse=True)
    partners = Ragged(np.arange(len(rows)), labels.offsets).take(labels.row_ids)
    partners = partners.filter_values(partners.values != partners.row_ids)
    j = partners.row_ids
    k = partners.values
    cosines = (vectors[distinct] @ vectors[distinct].T)[rows[j], rows[k]]
    flat_indices = labels.row_ids * len(vectors) + labels.values
    return LabelPairs(pad(flat_indices[j]), pad(flat_indices[k]), pad((1 + cosines) / 2))


def list_subsumed_pairs(labels: Ragged, parents: Ragged) -> LabelPairs:
    """Return the pairs of a document's labels in which j is a child of k."""
    starts = labels.row_ids * len(parents)
    flat_indices = starts + labels.values
    label_parents = parents.take(labels.values)
    j = flat_indices[label_parents.row_ids]
    k = starts[label_parents.row_ids] + label_parents.values
    is_label = np.isin(k, flat_indices)
    return LabelPairs(pad(j[is_label]), pad(k[is_label]), pad(np.ones(is_label.sum())))


class Similarity(HybridBlock):
    """L_sim = ½ Σ_d Σ_(j,k) Sim_jk |s_dj − s_dk|², from the logits of s."""

    def hybrid_forward(self, F: Ops, logits: Tensor, pairs: LabelPairs) -> Tensor:
        """logits (documents, topics) -> (1,)"""
        s_j, s_k = (sigmoid(F, take_scalars(F, logits, flat_indices)) for flat_indices in (pairs.j, pairs.k))
        return F.sum(pairs.weights * F.square(s_j - s_k)) / 2


class Subsumption(HybridBlock):
    """L_sub = ½ Σ_d Σ_(j,k) Sub_jk R(s_dj) (1 − R(s_dk)), from the logits of s.

    The poster's R rounds, and so has no gradient. Otherwise R(s) = s.
    """

    def __init__(self, is_rounded: bool) -> None:
        super().__init__()
        self.is_rounded = is_rounded

    def apply_R(self, F: Ops, logits: Tensor) -> Tensor:
        """Return R(s)."""
        return F.BlockGrad(logits > 0) if self.is_rounded else sigmoid(F, logits)

    def hybrid_forward(self, F: Ops, logits: Tensor, pairs: LabelPairs) -> Tensor:
        """logits (documents, topics) -> (1,)"""
        child, parent = (self.apply_R(F, take_scalars(F, logits, flat_indices)) for flat_indices in (pairs.j, pairs.k))
        return F.sum(pairs.weights * child * (1 - parent)) / 2
