"""A model from outside the package: s = (W ē) · c, from the mean word vectors of a title and of a topic's name.

here-gluon train examples/chinese --model examples.my_model:Bilinear --epochs 10 --out runs/bilinear
"""

from typing import Any, override

import numpy as np

from here_gluon.models.baselines.common import PairBaseline, PairBatch, Texts
from here_gluon.models.batching import pad
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor, gluon


class Bilinear(PairBaseline):
    """`score_pairs` serves both training and ranking."""

    def __init__(self, settings: Any, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.W = gluon.nn.Dense(self.k, in_units=self.k)

    @override
    def lay_out(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> tuple[Texts, np.ndarray]:
        return self.titles(titles), pad(questions)  # Each title once, and each pair's row of them.

    @override
    def score_pairs(self, F: Ops, batch: PairBatch) -> Tensor:
        titles, pair_titles = batch.questions
        q = self.W(self.mean(F, titles))  # (titles, k)
        c = self.mean(F, batch.names)  # (topics, k)
        return F.sum(F.take(q, pair_titles) * F.take(c, batch.topics), axis=1)
