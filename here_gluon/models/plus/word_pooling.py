"""Text embeddings from word vectors: IDF-weighted means, centered and partly whitened."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from here_gluon.models.plus.matrices import SparseMatrix, matmul_transposed, normalize_rows
from here_gluon.models.plus.stored_state import Arrays
from here_gluon.ragged import Ragged

WHITENING_POWER = 0.5  # 0 leaves the embeddings unchanged, and 1 gives every axis the same variance.
SHRINKAGE = 0.1  # Bounds the scale of axes with little variance.
STORED_KEYS = {"word_idf": "idf", "centre": "mean", "whitening": "whitening"}  # Stored key: attribute.


@dataclass(frozen=True, eq=False)
class WordPooling:
    """Maps rows of word ids to unit vectors."""

    vectors: np.ndarray  # (words, k)
    idf: np.ndarray  # (words,)
    mean: np.ndarray  # (k,)
    whitening: np.ndarray  # (k, k)

    @classmethod
    def from_texts(cls, vectors: np.ndarray, texts: Ragged, titles: Ragged) -> WordPooling:
        """Fit the IDF to `texts`, and the mean and the whitening to `titles`."""
        occurrences = SparseMatrix.sum_matrices([SparseMatrix.from_ragged(texts)])
        frequencies = np.bincount(occurrences.columns, minlength=len(vectors))
        idf = np.log((2 + len(texts)) / (1 + frequencies)).astype(np.float32)
        k = vectors.shape[1]
        unwhitened = cls(vectors, idf, np.zeros(k, np.float32), np.eye(k, dtype=np.float32))
        embeddings = unwhitened.embed_texts(titles).astype(np.float64)
        mean = embeddings.mean(axis=0)
        variances, axes = np.linalg.eigh((embeddings - mean).T @ (embeddings - mean) / len(embeddings))
        scales = (np.maximum(variances, 0) + SHRINKAGE / k + 1 / len(embeddings)) ** (-WHITENING_POWER / 2)
        whitening = np.ascontiguousarray((axes * scales).T, np.float32)
        return replace(unwhitened, mean=mean.astype(np.float32), whitening=whitening)

    @classmethod
    def from_arrays(cls, vectors: np.ndarray, arrays: Arrays) -> WordPooling:
        """The inverse of `to_arrays`."""
        return cls(vectors, **{attribute: arrays[key] for key, attribute in STORED_KEYS.items()})

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fitted arrays by stored key."""
        return {key: getattr(self, attribute) for key, attribute in STORED_KEYS.items()}

    def get_unit_vectors(self, word_ids: np.ndarray) -> np.ndarray:
        """Return (words, k)."""
        return normalize_rows(self.vectors[word_ids])

    def weigh_words(self, texts: Ragged) -> tuple[SparseMatrix, np.ndarray]:
        """Return the IDF weights (texts, distinct words), each row summing to 1, and those words' unit vectors."""
        word_ids, columns = np.unique(texts.values, return_inverse=True)
        weights = SparseMatrix(texts.offsets, columns, self.idf[texts.values]).normalize_rows(1)
        return weights, self.get_unit_vectors(word_ids)

    def embed_texts(self, texts: Ragged) -> np.ndarray:
        """Return (texts, k) unit vectors, with zeros for a text without words."""
        weights, vectors = self.weigh_words(texts)
        means = normalize_rows(weights.multiply_dense(vectors))
        return normalize_rows(matmul_transposed(means - self.mean, self.whitening)) * means.any(axis=1, keepdims=True)
