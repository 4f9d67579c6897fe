"""A linear dual encoder: questions and topics are sums of term embeddings, trained with a sampled softmax."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from here_gluon.models.plus.kernels.products import apply_adagrad
from here_gluon.models.plus.matrices import SparseMatrix, matmul_transposed, normalize_rows, round_to_half
from here_gluon.models.plus.stored_state import Schema
from here_gluon.models.plus.vectorizer import split_rows
from here_gluon.system.progress import track_progress

DIMENSION = 128
MAX_TERM_COUNT = 2**17
LOGIT_SCALE = 16.0
LEARNING_RATE = 0.1
INITIAL_SCALE = 0.05
TOPIC_ID_WEIGHT = 0.7  # Of a topic's own embedding, relative to its name's.
BATCH_SIZE = 256
UNIFORM_NEGATIVE_COUNT = 256  # Per batch, in addition to the batch's gold topics.
EPOCH_COUNT = 2
MIN_BATCH_COUNT = 64  # Per epoch: a small corpus has smaller batches.


@dataclass(frozen=True, eq=False)
class DualEncoder:
    """The cosine of a question's and a topic's embedding, times LOGIT_SCALE, is a softmax logit."""

    terms: np.ndarray  # Ascending buckets.
    term_embeddings: np.ndarray  # (terms, DIMENSION)
    topic_embeddings: np.ndarray  # (labelled topics, DIMENSION), of unit length.

    def embed_documents(self, documents: SparseMatrix) -> np.ndarray:
        """Return (documents, DIMENSION) unit vectors."""
        return normalize_rows(documents.select_columns(self.terms).multiply_dense(self.term_embeddings))


DUAL_ENCODER_SCHEMA = Schema(
    DualEncoder,
    (
        ("terms", "terms", np.int32),
        ("term_embeddings", "term_embeddings", np.float16),
        ("topic_embeddings", "topic_embeddings", np.float16),
    ),
)


class _Tower:
    """One side's forward pass, whose `backpropagate` updates the shared table."""

    def __init__(self, inputs: SparseMatrix, table: np.ndarray) -> None:
        self.inputs = inputs
        self.table = table
        sums = inputs.multiply_dense(table)
        self.norms = np.sqrt(np.einsum("ij,ij->i", sums, sums))[:, None] + np.float32(1e-9)
        self.outputs = sums / self.norms

    def backpropagate(self, gradients: np.ndarray, accumulators: np.ndarray) -> None:
        radial = np.einsum("ij,ij->i", gradients, self.outputs)[:, None]
        tangential = (gradients - radial * self.outputs) / self.norms
        apply_adagrad(self.inputs.arrays, tangential, self.table, accumulators, LEARNING_RATE)


def fit_dual_encoder(
    documents: SparseMatrix, labels: SparseMatrix, names: SparseMatrix, rng: np.random.Generator
) -> DualEncoder:
    """Fit to `documents` and `names` (rows, buckets) and `labels` (documents, names). Every name has a document."""
    frequencies = np.bincount(np.concatenate([documents.columns, names.columns]))
    terms = np.flatnonzero(frequencies)
    terms = np.sort(terms[np.argsort(-frequencies[terms], kind="stable")[:MAX_TERM_COUNT]]).astype(np.int32)
    term_indices = np.full(len(frequencies), -1, np.int32)
    term_indices[terms] = np.arange(len(terms))
    topic_count = len(names)
    topic_ids = SparseMatrix(np.arange(topic_count + 1), len(terms) + np.arange(topic_count), np.ones(topic_count))
    topic_inputs = SparseMatrix.sum_matrices([names.map_columns(term_indices), topic_ids], [1, TOPIC_ID_WEIGHT])
    table = rng.standard_normal((len(terms) + topic_count, DIMENSION), np.float32) * np.float32(INITIAL_SCALE)
    accumulators = np.full(len(table), 1e-4, np.float32)

    rows = np.flatnonzero(labels.lengths)
    batch_size = int(np.clip(len(rows) // MIN_BATCH_COUNT, 32, BATCH_SIZE))
    expected_counts = np.bincount(labels.columns) * batch_size / max(len(rows), 1)
    expected_counts += UNIFORM_NEGATIVE_COUNT / max(topic_count, 1)
    log_inclusion = np.log(-np.expm1(-expected_counts)).astype(np.float32)  # The sampled softmax's correction.
    epochs = (split_rows(rng.permutation(rows), batch_size) for _ in range(EPOCH_COUNT if len(rows) else 0))
    for batch in track_progress([batch for epoch in epochs for batch in epoch], "dual encoder", "steps"):
        gold = labels.take_rows(batch)
        negatives = rng.integers(topic_count, size=UNIFORM_NEGATIVE_COUNT)
        sampled_topics, columns = np.unique(np.append(gold.columns, negatives), return_inverse=True)
        questions = _Tower(documents.take_rows(batch).map_columns(term_indices), table)
        topics = _Tower(topic_inputs.take_rows(sampled_topics), table)
        logits = matmul_transposed(questions.outputs * np.float32(LOGIT_SCALE), topics.outputs)
        logits -= log_inclusion[sampled_topics]
        gradients = np.exp(logits, out=logits)
        question_weights = np.sqrt(gold.lengths).astype(np.float32)
        gradients *= (question_weights / gradients.sum(axis=1))[:, None]
        gradients[gold.row_ids, columns[: len(gold.columns)]] -= 1 / question_weights[gold.row_ids]
        questions.backpropagate(matmul_transposed(gradients, topics.outputs.T), accumulators)
        topics.backpropagate(matmul_transposed(questions.outputs.T, gradients.T).T.copy(), accumulators)
    return DualEncoder(terms, round_to_half(table[: len(terms)]), round_to_half(_Tower(topic_inputs, table).outputs))
