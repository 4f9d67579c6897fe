"""The group `memory`: features that use a topic's own training questions."""

from __future__ import annotations

import numpy as np

from here_gluon.models.plus.dual_encoder import LOGIT_SCALE
from here_gluon.models.plus.features.context import PairContext, compress_scores
from here_gluon.models.plus.first_stage import Features
from here_gluon.models.plus.matrices import SparseMatrix, multiply_dense_pairs
from here_gluon.ragged import Ragged


def compute_supervised_features(context: PairContext) -> Features:
    """The supervised scorers' scores. Most are zero for a topic without a training question."""
    batch = context.batch
    scorers = context.retriever.scorers
    all_rows = context.retriever.scorer_rows[context.pairs.values]
    is_labelled = all_rows >= 0
    labelled_pairs = Ragged(all_rows, context.pairs.offsets).filter_values(is_labelled)
    rows = labelled_pairs.values
    question_ids = context.question_ids[is_labelled]

    best = batch.best_dual_scores
    log_normalizers = np.log(best.with_values(np.exp(LOGIT_SCALE * best.values)).sum_rows() + 1)
    dual_cosines = batch.dual_scores[question_ids, rows]
    log_probabilities = LOGIT_SCALE * dual_cosines - log_normalizers[question_ids]
    centroid_cosine, centroid_coverage = batch.questions.document.multiply_pairs(scorers.term_centroids, labelled_pairs)
    labelled = {
        "labelled": np.ones(len(rows)),
        "questions": np.log1p(scorers.question_counts[rows]),
        "dual_encoder": dual_cosines,
        "dual_encoder_logit": np.logaddexp(0, log_probabilities + 9),
        "dual_encoder_probability": np.exp(log_probabilities / 2),
        "centroid": np.sqrt(centroid_cosine),
        "centroid_cover": centroid_coverage,
        "name_cover": scorers.name_coverage[rows],
        "mentions": np.log1p(scorers.mention_counts[rows]),
    }
    distinct_rows, row_ids = np.unique(rows, return_inverse=True)
    for space, embeddings in batch.questions.embeddings.items():
        centroids = scorers.embedding_centroids[distinct_rows, batch.get_space_columns(space)]
        norms = np.sqrt(np.einsum("ij,ij->i", centroids, centroids))[row_ids]
        cosines = multiply_dense_pairs(embeddings, centroids, question_ids, row_ids) / np.maximum(norms, 1e-6)
        labelled |= {f"{space}_centroid": cosines, f"{space}_concentration": norms}
    features = {f"memory.{name}": np.zeros(len(all_rows), np.float32) for name in labelled}
    for feature, values in zip(features.values(), labelled.values(), strict=True):
        feature[is_labelled] = values

    sparse_scores = batch.neighbor_scores | {"cooccurrence": batch.cooccurrence}
    sparse_scores |= {f"{space}_votes": votes for space, votes in batch.landmark_votes.items()}
    for name, scores in sparse_scores.items():
        values = scores.get_entries(context.pairs)
        features[f"memory.{name}"] = values if name == "nearest" else compress_scores(values)
        if name == "weak_ridge":
            features["memory.score"] = values
    name_terms = SparseMatrix.sum_matrices(context.preferred_names).normalize_rows()
    name_embeddings = scorers.dual_encoder.embed_documents(name_terms)
    return features | {
        "memory.dual_encoder_name": context.multiply_embeddings(batch.dual_embeddings, name_embeddings),
        "memory.dual_encoder_normalizer": log_normalizers[context.question_ids],
    }
