"""The group `relatives`: a topic's position in the DAG, and the scores of the topics around it."""

from __future__ import annotations

import numpy as np

from here_gluon.models.plus.features.context import PairContext, compress_scores
from here_gluon.models.plus.first_stage import Features
from here_gluon.models.plus.matrices import SparseMatrix, compute_segment_max
from here_gluon.ragged import Ragged


def _group_by_question(context: PairContext, by_pair: SparseMatrix) -> Ragged:
    """Join the rows of a (pairs, topics) matrix into one row per question."""
    return Ragged(by_pair.columns, by_pair.offsets[context.pairs.offsets])


def _average_entries(weights: SparseMatrix, values: np.ndarray) -> np.ndarray:
    return weights.with_values(weights.values * values).sum_rows()


def _propagate_scores(context: PairContext, scores: SparseMatrix) -> Features:
    """Aggregate (questions, topics) `scores` over each pair's relatives, always without the topic's own score."""
    retriever = context.retriever
    parents = context.parents
    parent_pairs = _group_by_question(context, parents)
    child_sums = scores @ retriever.parents
    own_scores = scores.get_entries(context.pairs)[parents.row_ids]
    parent_scores = scores.get_entries(parent_pairs)
    sibling_sums = child_sums.get_entries(parent_pairs) - own_scores
    grandparents = retriever.parents.take_rows(parents.columns).normalize_rows(1)  # A row per (pair, parent).
    grandparent_pairs = Ragged(grandparents.columns, grandparents.offsets[parent_pairs.offsets])
    family_sums = SparseMatrix.sum_matrices([scores, child_sums]).get_entries(grandparent_pairs)
    # A grandparent that is also a parent has the topic itself among its children.
    is_also_parent = parents.get_entries(Ragged(grandparents.columns, grandparents.offsets[parents.offsets])) > 0
    family_sums -= is_also_parent * own_scores[grandparents.row_ids]
    return {
        "parents": _average_entries(parents, parent_scores),
        "best_parent": compute_segment_max(parent_scores, parents.offsets),
        "children": child_sums.get_entries(context.pairs),
        "siblings": _average_entries(parents, sibling_sums),
        "mean_sibling": _average_entries(parents, sibling_sums / retriever.children.lengths[parents.columns]),
        "grandparents": _average_entries(parents, _average_entries(grandparents, family_sums)),
    }


def compute_hierarchy_features(context: PairContext) -> Features:
    """Return the group `relatives`, and the strongest competing scores."""
    batch = context.batch
    retriever = context.retriever
    parents = context.parents
    parent_pairs = _group_by_question(context, parents)
    votes = SparseMatrix.sum_matrices(list(batch.landmark_votes.values()))
    features = {
        f"relatives.{relation}_{source}": compress_scores(values)
        for source, scores in (("ridge", batch.ridge), ("votes", votes))
        for relation, values in _propagate_scores(context, scores).items()
    }
    parent_rows = retriever.scorer_rows[parents.columns]
    is_labelled = parent_rows >= 0
    dual_cosines = np.zeros(len(parent_rows), np.float32)
    dual_cosines[is_labelled] = batch.dual_scores[parent_pairs.row_ids[is_labelled], parent_rows[is_labelled]]
    local_parents = Ragged(np.searchsorted(context.topics, parents.columns), parent_pairs.offsets)
    name_cosines = batch.questions.title.ngrams.multiply_pairs(context.preferred_names.ngrams, local_parents)[0]
    question_counts = np.append(retriever.scorers.question_counts, 0)[parent_rows]
    child_counts = retriever.children.lengths
    return features | {
        "relatives.parents_dual_encoder": compute_segment_max(dual_cosines, parents.offsets),
        "relatives.sibling_count": np.log1p(_average_entries(parents, child_counts[parents.columns])),
        "relatives.parents_name": _average_entries(parents, name_cosines),
        "relatives.children_name": (batch.title_matches @ retriever.parents).get_entries(context.pairs),
        "relatives.leaf": child_counts[context.pairs.values] == 0,
        "relatives.children": np.log1p(child_counts[context.pairs.values]),
        "relatives.parents_questions": np.log1p(_average_entries(parents, question_counts)),
        "rivals.ridge": compress_scores(context.compute_rival_scores(batch.ridge)),
        "rivals.nearest": compute_segment_max(batch.neighbors.values, batch.neighbors.offsets)[context.question_ids],
    }
