"""One interface to each model family's attention weights and to its scores with words deleted."""

from dataclasses import replace
from itertools import batched
from typing import Protocol

import numpy as np

from here_gluon.dataset.inputs import Questions
from here_gluon.explain.methods.here import get_pair_ranker, has_topic_attention
from here_gluon.inference.predictor import Predictor
from here_gluon.models.jman.family import AttentionWeights
from here_gluon.models.jman.model import JmanS
from here_gluon.ragged import Ragged
from here_gluon.text.vocabulary import PAD

JMAN_BATCH_SIZE = 512


class AttentionProbe(Protocol):
    """A model bound to questions. `width` below is the largest row length of `tokens`."""

    tokens: Ragged  # The word ids that the model reads of each question.

    def compute_weights(self, question_indices: np.ndarray, topic_indices: np.ndarray) -> np.ndarray:
        """Return each pair's attention weights, (pairs, width), which sum to 1. Padding is NaN."""

    def score_subsets(self, question_indices: np.ndarray, topic_indices: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Return each pair's raw score when its question holds only the tokens in `mask`, (pairs, width)."""


def build_token_mask(tokens: Ragged, question_indices: np.ndarray) -> np.ndarray:
    """Return the (questions, width) mask of the positions that hold a token."""
    lengths = tokens.lengths
    return np.arange(lengths.max(initial=0)) < lengths[question_indices, None]


def _select_tokens(tokens: Ragged, question_indices: np.ndarray, mask: np.ndarray) -> Ragged:
    rows = tokens.take(question_indices)
    return rows.filter_values(mask[rows.row_ids, rows.positions])


class HereProbe:
    """β of Eq. 11, and s of Eq. 13."""

    def __init__(self, predictor: Predictor, questions: Questions) -> None:
        self.ranker = get_pair_ranker(predictor)
        self.tokens = questions.titles.truncate(predictor.model.settings.question_words)

    def compute_weights(self, question_indices: np.ndarray, topic_indices: np.ndarray) -> np.ndarray:
        """See `AttentionProbe`."""
        mask = build_token_mask(self.tokens, question_indices)
        beta = self.ranker.score_pairs(self.tokens, question_indices, topic_indices)[1]
        return np.where(mask, beta[:, : mask.shape[1]], np.nan)

    def score_subsets(self, question_indices: np.ndarray, topic_indices: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """See `AttentionProbe`."""
        titles = _select_tokens(self.tokens, question_indices, mask)
        return self.ranker.score_pairs(titles, np.arange(len(titles)), topic_indices)[0]


def _flatten_weights(attention: AttentionWeights) -> np.ndarray:
    """A title word weighs α; a body word, its α times the mean of its sentence's weights. Then normalize the sum."""
    sentence_weights = [w for w in (attention.sentence_weights, attention.guided_weights) if w is not None]
    parts = [] if attention.title_weights is None else [attention.title_weights]
    parts += [w * alpha for w, alpha in zip(np.mean(sentence_weights, 0), attention.word_weights or (), strict=True)]
    weights = np.concatenate(parts)
    return weights / weights.sum()


class JmanProbe:
    """The tokens are the title's, followed by the body's. The weights ignore the topic."""

    def __init__(self, predictor: Predictor, model: JmanS, questions: Questions) -> None:
        self.predictor = predictor
        self.model = model
        self.questions = questions
        documents = model.build_documents(questions)
        token_rows = []
        sentence_rows = []  # Each token's 1-based sentence number, or 0 in the title.
        for title, sentence_indices in zip(documents.titles, documents.bodies, strict=True):
            parts = [title, *(documents.sentences[index] for index in sentence_indices)]
            token_rows.append(np.concatenate(parts))
            sentence_rows.append(np.repeat(np.arange(len(parts)), list(map(len, parts))))
        self.tokens = Ragged.from_rows(token_rows)
        self.sentence_numbers = Ragged.from_rows(sentence_rows)

    def compute_weights(self, question_indices: np.ndarray, topic_indices: np.ndarray) -> np.ndarray:
        """See `AttentionProbe`."""
        mask = build_token_mask(self.tokens, question_indices)
        weights = np.full(mask.shape, np.nan)
        attentions = self.model.compute_attention_batch(self.questions.take(question_indices))
        weights[mask] = [weight for attention in attentions for weight in _flatten_weights(attention)]
        return weights

    def _build_questions(self, question_indices: np.ndarray, mask: np.ndarray) -> Questions:
        tokens = _select_tokens(self.tokens, question_indices, mask)
        numbers = _select_tokens(self.sentence_numbers, question_indices, mask).values
        body = tokens.filter_values(numbers > 0)
        is_boundary = (np.diff(numbers[numbers > 0], append=-1) != 0) | (np.diff(body.row_ids, append=-1) != 0)
        ends = np.flatnonzero(is_boundary) + 1
        offsets = body.offsets + np.searchsorted(ends, body.offsets, side="right")
        return replace(
            self.questions.take(question_indices),
            titles=tokens.filter_values(numbers == 0),
            bodies=Ragged(np.insert(body.values, ends, PAD), offsets),
        )

    def score_subsets(self, question_indices: np.ndarray, topic_indices: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """See `AttentionProbe`."""
        scores = np.empty(len(question_indices), np.float32)
        for rows in map(np.array, batched(range(len(scores)), JMAN_BATCH_SIZE)):
            candidates, columns = np.unique(topic_indices[rows], return_inverse=True)
            questions = self._build_questions(question_indices[rows], mask[rows])
            scores[rows] = self.predictor.ranker.scores(questions, candidates)[np.arange(len(rows)), columns]
        return scores


def create_probe(predictor: Predictor, questions: Questions) -> AttentionProbe | None:
    """Return the probe for the predictor's model, or None if it has no attention over a question's words."""
    if isinstance(predictor.model, JmanS):
        return JmanProbe(predictor, predictor.model, questions)
    return HereProbe(predictor, questions) if has_topic_attention(predictor) else None
