"""The cosine of TF-IDF character n-grams between a title and a topic's name. It is not in the paper."""

from collections.abc import Iterator
from typing import Any, override

import numpy as np

from here_gluon.corpus.corpus import TRAIN
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics, unpack_strings
from here_gluon.models.base import Model
from here_gluon.text.ngrams import TEXT_CHUNK_SIZE, NameMatcher, TfIdf, has_ngrams

FITTED_STATE_KEYS = {"keys": "keys", "idf": "idf"}  # TfIdf's attribute -> its key in tables.npz.


def _list_names(topics: Topics) -> list[str]:
    return [topic.name for topic in topics.graph.topics]


def _iterate_training_texts(data: Dataset) -> Iterator[str]:
    rows = np.flatnonzero(data.split == TRAIN)
    for start in range(0, len(rows), TEXT_CHUNK_SIZE):
        yield from unpack_strings(data.questions.title_text.take(rows[start : start + TEXT_CHUNK_SIZE]))
    yield from _list_names(data.topics)


class NgramRanker:
    """Holds the n-gram vector of every topic's name."""

    def __init__(self, tfidf: TfIdf, topics: Topics) -> None:
        self.matcher = NameMatcher(tfidf, _list_names(topics), segmenter=topics.segmenter)

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return the cosines: (questions, candidates)."""
        return self.matcher.compute_cosines(unpack_strings(questions.title_text))[:, candidates].toarray()


class NgramMatch(Model):
    """Fits only the IDF, on the training titles and the topics' names."""

    reads_characters = True
    requires_labels = False

    @classmethod
    @override
    def is_trainable(cls, settings: object) -> bool:
        return False

    @override
    def fit_before_training(self, data: Dataset, rng: np.random.Generator) -> None:
        self.tfidf = TfIdf.fit(_iterate_training_texts(data), segmenter=data.topics.segmenter)

    @override
    def get_fitted_state(self) -> dict[str, np.ndarray]:
        return {key: getattr(self.tfidf, attribute) for attribute, key in FITTED_STATE_KEYS.items()}

    @override
    def load_fitted_state(self, arrays: dict[str, np.ndarray]) -> None:
        fields: dict[str, Any] = {attribute: arrays[key] for attribute, key in FITTED_STATE_KEYS.items()}
        self.tfidf = TfIdf(**fields)

    @override
    def ranker(self, topics: Topics) -> NgramRanker:
        return NgramRanker(self.tfidf, topics)

    @override
    def compute_scorable_mask(self, questions: Questions) -> np.ndarray:
        return np.array([has_ngrams(title) for title in unpack_strings(questions.title_text)], bool)

    @override
    def compute_truncated_mask(self, questions: Questions) -> np.ndarray:
        return np.zeros(len(questions), bool)  # `question_words` does not apply to characters.

    @override
    def postprocess_scores(self, scores: np.ndarray) -> np.ndarray:
        return np.clip(scores.astype(np.float64), 0, 1)  # The cosine itself.
