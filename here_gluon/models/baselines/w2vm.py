"""W2VM: s = ē · c, the inner product of a title's and a name's mean word vectors. It has no parameters."""

from typing import override

import numpy as np

from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.baselines.common import Baseline


class W2vmRanker:
    """Holds c of every topic."""

    def __init__(self, model: Baseline, topics: Topics) -> None:
        self.model = model
        self.c = model.encoded(model.mean, model.names, topics.names)

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return ē · c: (questions, candidates)."""
        return self.model.encoded(self.model.mean, self.model.titles, questions.titles) @ self.c[candidates].T


class W2vm(Baseline):
    """s = ē · c"""

    requires_labels = False

    @classmethod
    @override
    def is_trainable(cls, settings: object) -> bool:
        return False

    @override
    def ranker(self, topics: Topics) -> W2vmRanker:
        return W2vmRanker(self, topics)
