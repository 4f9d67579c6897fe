"""Ranks all topics with DAZER in a fifth of the multiplications of `score_pairs`.

If the interaction x is affine in e and in c, element by element, then y_i = K_i [c; 1], and K_i is computed once per
question. The gate G is positive and the same for all words, so it can follow the pooling. The coefficients are read
off the model's own blocks, and a probe checks the result: a model edited beyond that form is ranked by `score_pairs`.
"""

import logging
from typing import Any, override

import numpy as np

from here_gluon.dataset.inputs import Topics
from here_gluon.models.baselines.common import PairRanker, split_indices
from here_gluon.models.nn.kernels.panels import pack_panels
from here_gluon.ragged import Ragged
from here_gluon.runtime import nd
from here_gluon.system.threads import get_thread_count

log = logging.getLogger(__name__)

TOPIC_BATCH_SIZE = 4096
PROBE_LENGTHS = (1, 2, 9, 30)  # Of the probe's titles.
PROBE_TOPIC_COUNT = 16
PROBE_TOLERANCE = 2e-5


class DazerRanker(PairRanker):
    """The factored ranker of a `Dazer` on a CPU."""

    def __init__(self, model: Any, topics: Topics) -> None:
        super().__init__(model, topics)
        self._convolution = model.convolution
        self._relevance = model.relevance
        self.is_factored = model.executor.contexts[0].device_type == "cpu" and self._fit_coefficients(topics)
        if self.is_factored and not self._agrees_with_pairs(len(topics)):
            log.info("%s differs from DAZER's equations, so each pair is scored separately.", type(model).__name__)
            self.is_factored = False

    def _fit_coefficients(self, topics: Topics) -> bool:
        """Expand g_o x = constant + word · e + topic · c + product · (c * e). Return False if no shape fits."""
        model = self.model
        settings = model.settings
        self._vectors = model.words.get_array()
        self._c = model.encoded(model.mean, model.names, topics.names)
        with model.executor.contexts[0]:
            e, c = (nd.array(np.repeat(corners, model.k).reshape(4, -1)) for corners in ([0, 1, 0, 1], [0, 0, 1, 1]))
            x = self._convolution.compute_interaction(nd, e, c).asnumpy()
            self._G = self._relevance.compute_gate(nd, nd.array(self._c)).asnumpy()
            g = self._convolution.g.data().asnumpy()
            self._b = self._convolution.b.data().asnumpy()
        if x.shape[1] % model.k or g.shape != (settings.width * settings.filters, x.shape[1]):
            return False
        x_00, x_10, x_01, x_11 = x.reshape(4, -1, model.k)
        g = g.reshape(settings.width, settings.filters, -1, model.k)
        coefficients = x_00, x_10 - x_00, x_01 - x_00, x_11 - x_10 - x_01 + x_00
        self._coefficients = [(g * coefficient).sum(axis=2) for coefficient in coefficients]
        return True

    def _agrees_with_pairs(self, topic_count: int) -> bool:
        rng = np.random.default_rng(0)
        titles = Ragged.from_lengths(rng.integers(len(self._vectors), size=sum(PROBE_LENGTHS)), np.array(PROBE_LENGTHS))
        candidates = np.unique(rng.integers(topic_count, size=PROBE_TOPIC_COUNT))
        expected = super().score_titles(titles, candidates)
        return np.allclose(self.score_titles(titles, candidates), expected, PROBE_TOLERANCE, PROBE_TOLERANCE)

    @override
    def score_titles(self, titles: Ragged, candidates: np.ndarray) -> np.ndarray:
        if not self.is_factored:
            return super().score_titles(titles, candidates)
        from here_gluon.models.baselines.dazer_numba import build_linear_form, pool_topics

        settings = self.model.settings
        scores = np.empty((len(titles), len(candidates)), np.float32)
        for columns in split_indices(len(candidates), TOPIC_BATCH_SIZE):
            c_panels = pack_panels(np.pad(self._c[candidates[columns]], ((0, 0), (0, 1)), constant_values=1).T)
            G = self._G[candidates[columns]]
            p = np.empty((len(columns), settings.filters, settings.pooled), np.float32)
            for row, title in enumerate(titles.truncate(settings.question_words)):
                K = build_linear_form(self._vectors[title], *self._coefficients, self._b)
                pool_topics(get_thread_count(), K, c_panels, G, p)
                s, _ = self.model.executor.run_graph(self._relevance.score_pooled, p.reshape(len(p), -1))
                scores[row, columns] = s.asnumpy()
        return scores
