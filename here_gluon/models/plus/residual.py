"""The residual HERE: a small HERE that is trained on what the head for unseen topics gets wrong."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from here_gluon.models.here.model import Here
from here_gluon.models.nn.layers import apply_linear, get_parameter
from here_gluon.models.plus.matrices import normalize_rows
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.training_pairs import TrainingPairs
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor

COMPONENT_SCALE = 0.5  # Of the projected word vectors, as of those that HERE receives.
MAX_PROJECTION_WORDS = 100_000
# Training takes every positive, and each negative with a probability that grows with its predicted one.
NEGATIVES_PER_QUESTION = 4
MIN_SAMPLING_PROBABILITY = 0.02


class ResidualHere(Here):
    """HERE (Eqs. 1 to 13) on the principal components of unit word vectors."""

    def __init__(self, settings: PlusSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count, min(settings.k, vectors.shape[1]))
        shape = (self.k, vectors.shape[1])
        self.projection = self.params.get("projection", shape=shape, init="zeros", differentiable=False)

    def embed_words(self, F: Ops, vectors: Tensor) -> Tensor:
        """(words, vector size) -> e (words, k)"""
        projected = apply_linear(F, F.L2Normalization(vectors), get_parameter(F, self.projection), self.k)
        return self.words.stop_gradient_if_frozen(F, projected)

    def reset_to_zero(self, word_ids: np.ndarray) -> None:
        """Fit the projection to these occurrences of words, and make every score zero."""
        vectors = normalize_rows(self.words.initial[word_ids[:MAX_PROJECTION_WORDS]]).astype(np.float64)
        variances, axes = np.linalg.eigh(vectors.T @ vectors / max(len(vectors), 1))
        scale = COMPONENT_SCALE / np.sqrt(variances[-self.k :].mean() + 1e-12)
        self.projection.set_data((scale * axes[:, -self.k :].T).astype(np.float32))
        self.matching.W10.set_data(np.zeros(self.matching.W10.shape, np.float32))


class ResidualSample(NamedTuple):
    pairs: Pairs
    weights: np.ndarray
    base_logits: np.ndarray


class ResidualSampler:
    """The training pairs of the head for unseen topics, with its logits."""

    def __init__(self, pairs: TrainingPairs, dataset_rows: np.ndarray, logits: np.ndarray, is_seen: np.ndarray) -> None:
        """`dataset_rows` maps `pairs.question_rows` to the dataset, and `is_seen` masks the topics to train on."""
        self.question_rows = dataset_rows[pairs.question_rows]
        self.topics = pairs.topics
        self.entries = Ragged(np.arange(len(pairs.labels)), pairs.topics.offsets)
        self.labels = pairs.labels
        self.weights = pairs.unseen_weights
        self.base_logits = logits
        expected = self.weights * expit(logits) * (1 - self.labels)
        scale = NEGATIVES_PER_QUESTION * len(self.question_rows) / max(expected.sum(), 1e-9)
        probabilities = np.minimum(expected * scale + MIN_SAMPLING_PROBABILITY + self.labels, 1)
        self.probabilities = probabilities * is_seen[pairs.topics.values] * (self.weights > 0)

    def sample_pairs(self, questions: np.ndarray, rng: np.random.Generator) -> ResidualSample:
        """Sample at least one pair of these questions, with importance weights."""
        entries = self.entries.take(questions)
        probabilities = self.probabilities[entries.values]
        is_sampled = rng.random(len(probabilities)) < probabilities
        weights = is_sampled * self.weights[entries.values] / np.maximum(probabilities, 1e-9)
        is_sampled[0] = True  # With weight zero unless it was sampled.
        entries = entries.filter_values(is_sampled)
        rows = self.question_rows[questions][entries.row_ids]
        pairs = Pairs(rows, self.topics.values[entries.values], self.labels[entries.values])
        return ResidualSample(pairs, weights[is_sampled], self.base_logits[entries.values])
