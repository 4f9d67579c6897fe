"""The first stage: scores a batch of questions with every scorer, and retrieves candidate topics from those scores."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from here_gluon.dataset.inputs import Topics
from here_gluon.models.plus.first_stage import unite_candidates
from here_gluon.models.plus.matrices import SparseMatrix, matmul_transposed
from here_gluon.models.plus.supervised import SupervisedScorers
from here_gluon.models.plus.topic_index import TopicIndex
from here_gluon.models.plus.vectorizer import QuestionVectors, TextVectorizer
from here_gluon.ragged import Ragged

TITLE_MATCH_COUNT = 32
PREDICTED_TOPIC_COUNT = 8  # The best topics by ridge regression, from which related topics are inferred.
LANDMARK_NEIGHBOR_COUNT = 64
LANDMARK_TEMPERATURE = 0.1
SOFTMAX_TOPIC_COUNT = 32  # The dual encoder's best topics approximate its softmax's denominator.


class Retriever:
    """The vectorizer and the supervised scorers, bound to a set of topics."""

    def __init__(
        self, vectorizer: TextVectorizer, scorers: SupervisedScorers, topics: Topics, index: TopicIndex | None = None
    ) -> None:
        self.vectorizer = vectorizer
        self.scorers = scorers
        self.topics = topics
        self.index = index or TopicIndex.from_topics(vectorizer, topics)
        rows_by_trained_index = np.full(max(topics.trained_rows.max(), scorers.topics.max(initial=0)) + 2, -1)
        rows_by_trained_index[scorers.topics] = np.arange(len(scorers.topics))
        self.scorer_rows = rows_by_trained_index[topics.trained_rows]  # By topic; -1 without a training question.
        self.is_labelled = self.scorer_rows >= 0
        self.topic_indices = np.full(len(scorers.topics), -1)  # By scorer row; -1 if removed since training.
        self.topic_indices[self.scorer_rows[self.is_labelled]] = np.flatnonzero(self.is_labelled)
        self.parents = SparseMatrix.from_ragged(topics.graph.parents)
        self.children = SparseMatrix.from_ragged(topics.graph.children)


class RetrievalBatch:
    """The first-stage scores of a batch. Sparse scores are (questions, topics); none depends on a candidate mask."""

    def __init__(self, retriever: Retriever, questions: QuestionVectors) -> None:
        self.retriever = retriever
        self.questions = questions
        self.question_count = len(questions.document)
        scorers = retriever.scorers
        scores = scorers.neighbors.score_topics(questions.document, retriever.vectorizer.settings.ridge)
        self.neighbors = scores.neighbors
        self.feedback = scores.feedback
        self.neighbor_scores = {
            name: matrix.map_columns(retriever.topic_indices)
            for name, matrix in (
                ("weak_ridge", scores.weak_ridge),
                ("strong_ridge", scores.strong_ridge),
                ("votes", scores.votes),
                ("nearest", scores.sharp_votes),
            )
        }
        self.ridge = self.neighbor_scores["strong_ridge"]
        predicted = scores.strong_ridge.prune_rows(PREDICTED_TOPIC_COUNT)
        predicted = predicted.filter_entries(predicted.values > 0)
        self.predicted = predicted.map_columns(retriever.topic_indices)
        self.cooccurrence = (predicted @ scorers.cooccurrence).map_columns(retriever.topic_indices)
        self.dual_embeddings = scorers.dual_encoder.embed_documents(questions.document)
        self.dual_scores = matmul_transposed(self.dual_embeddings, scorers.dual_encoder.topic_embeddings)
        self.search = retriever.index.prepare_search(questions)
        # Among the topics of training, so that adding a topic leaves the scores of unrelated ones unchanged.
        is_original = retriever.topics.trained_rows >= 0
        self.title_matches = self.search.search_title(is_original, TITLE_MATCH_COUNT)
        self.embedding_matches = {
            space: self.search.search_embeddings(space, is_original, 2) for space in questions.embeddings
        }

    @cached_property
    def best_dual_scores(self) -> SparseMatrix:
        """The dual encoder's highest cosines, by scorer row."""
        return SparseMatrix.from_dense(self.dual_scores, SOFTMAX_TOPIC_COUNT)

    def get_space_columns(self, space: str) -> slice:
        """Return the columns of a space in the scorers' embeddings."""
        widths = [embeddings.shape[1] for embeddings in self.questions.embeddings.values()]
        position = list(self.questions.embeddings).index(space)
        return slice(sum(widths[:position]), sum(widths[: position + 1]))

    @cached_property
    def nearest_landmarks(self) -> dict[str, SparseMatrix]:
        """By space, (questions, landmarks): a softmax of the highest cosines."""
        landmarks = self.retriever.scorers.landmark_embeddings
        weights = {}
        for space, embeddings in self.questions.embeddings.items():
            padded = np.zeros((self.question_count, landmarks.shape[1]), np.float32)
            padded[:, self.get_space_columns(space)] = embeddings
            nearest = SparseMatrix.from_dense(matmul_transposed(padded, landmarks), LANDMARK_NEIGHBOR_COUNT)
            weights[space] = nearest.with_values(np.exp(nearest.values / LANDMARK_TEMPERATURE)).normalize_rows(1)
        return weights

    @cached_property
    def landmark_votes(self) -> dict[str, SparseMatrix]:
        """By space, the weighted topics of the nearest landmarks."""
        scorers = self.retriever.scorers
        return {
            space: (weights.map_columns(scorers.landmark_rows) @ scorers.neighbors.labels).map_columns(
                self.retriever.topic_indices
            )
            for space, weights in self.nearest_landmarks.items()
        }

    @cached_property
    def _relative_scores(self) -> SparseMatrix:
        """Parents, children and siblings of the predicted topics, without what a topic passes to itself."""
        retriever = self.retriever
        parents = self.predicted @ retriever.parents
        sources = SparseMatrix.sum_matrices([self.predicted, parents], [1, 0.5])
        scale = 1 / np.sqrt(np.maximum(retriever.children.lengths[sources.columns], 1))
        children = sources.with_values(sources.values * scale) @ retriever.children
        returned = self.predicted.with_values(
            self.predicted.values * self._sum_parent_scales(self.predicted.columns) * 0.5
        )
        return SparseMatrix.sum_matrices([parents, children, returned], [1, 1, -1])

    def _sum_parent_scales(self, topics: np.ndarray) -> np.ndarray:
        parents = self.retriever.parents.take_rows(topics)
        return parents.with_values(1 / np.sqrt(self.retriever.children.lengths[parents.columns])).sum_rows()

    def retrieve_by_text(self, mask: np.ndarray, count: int) -> Ragged:
        """Retrieve without a topic's own labels, as for an unseen topic."""
        hits = []
        # Apart, since a large vocabulary's unused topics would displace the labelled ones.
        for group_mask in (mask & self.retriever.is_labelled, mask & ~self.retriever.is_labelled):
            if group_mask.any():
                hits += self.search.search_fields(group_mask, count // 2 + 1)
        relatives = self._relative_scores
        relatives = relatives.filter_entries(mask[relatives.columns] & (relatives.values > 1e-6))
        return unite_candidates([matrix.structure for matrix in (*hits, relatives.prune_rows(count // 2 + 1))])

    def retrieve_by_labels(self, mask: np.ndarray, count: int) -> Ragged:
        """Retrieve with the supervised scorers."""
        indices = self.retriever.topic_indices
        rows = np.flatnonzero(mask[indices] & (indices >= 0))
        dual_scores = self.dual_scores if len(rows) == len(indices) else self.dual_scores.take(rows, axis=1)
        hits = [SparseMatrix.from_dense(dual_scores, count).map_columns(indices[rows])]
        sources = [(self.ridge, count), (self.neighbor_scores["nearest"], count // 2), (self.cooccurrence, count // 2)]
        sources += [(votes, count // 4) for votes in self.landmark_votes.values()]
        hits += [scores.filter_entries(mask[scores.columns]).prune_rows(max(size, 1)) for scores, size in sources]
        return unite_candidates([matrix.structure for matrix in hits])

    def retrieve_candidates(self, mask: np.ndarray, count: int) -> Ragged:
        """Return each question's candidates within `mask`: at most `count` from each source."""
        return unite_candidates([self.retrieve_by_text(mask, count), self.retrieve_by_labels(mask, count)])
