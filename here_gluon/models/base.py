"""The interface that training, evaluation and tagging require of a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from here_gluon.corpus.corpus import VALID
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.nn.embedding import WordEmbedding
from here_gluon.models.nn.executor import GraphExecutor
from here_gluon.models.nn.layers import Block
from here_gluon.models.sampling import BatchSampler, PairBatchSampler, Pairs
from here_gluon.models.stopping import StoppingPolicy, check_early_stopping
from here_gluon.runtime import Ops, Tensor, mx
from here_gluon.settings import ModelSettings


class Ranker(Protocol):
    """A model bound to a set of topics, with everything that depends on the topics alone precomputed."""

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return (questions, candidates) float32 scores, higher first. `candidates` are ascending topic indices."""


class ProtocolSelection(NamedTuple):
    zero_shot: bool
    generalized: bool


class Model(Block):
    """A network. A subclass supplies `batch`, `hybrid_forward` and `ranker`; the other defaults are HERE's.

    Graphs and devices belong to `executor`, stopping to `stopping_policy`, and weights to `nn.parameters`.
    """

    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    data_defaults: ClassVar[dict[str, Any]] = {}  # DataSettings that differ for this model.
    stopping_policy: ClassVar[StoppingPolicy] = staticmethod(check_early_stopping)
    ranks_unseen: ClassVar[bool] = True
    reads_characters: ClassVar[bool] = False  # It can match a word that has no vector.
    requires_labels: ClassVar[bool] = True  # False if it can be fitted on topics alone.
    calibrated: ClassVar[bool] = False  # Its scores are probabilities, so `evaluate` reports their calibration error.
    threshold: ClassVar[float | None] = None  # Set by a model that predicts a set: the topics that score above it.

    def __init__(self, settings: Any, vectors: np.ndarray, topic_count: int) -> None:
        """`topic_count` is the number of topics at training time, to which `Topics.trained_rows` refers."""
        super().__init__()
        self.settings = settings
        self.topic_count = topic_count
        self.k = vectors.shape[1]
        self.words = WordEmbedding(vectors, settings.tune_vectors)
        self.executor = GraphExecutor(self, self.words, self.compute_loss)

    def initialize_parameters(self, seed: int, contexts: Sequence[mx.Context]) -> None:
        """Sample the initial weights on `contexts`."""
        self.executor.contexts = list(contexts)
        mx.random.seed(seed)
        self.initialize(mx.init.Xavier(), ctx=self.executor.contexts)
        if self.words.tuned:
            self.words.table.set_data(np.array(self.words.initial))

    # Training

    @classmethod
    def is_trainable(cls, settings: Any) -> bool:
        """Whether the training loop takes gradient steps."""
        return True

    @classmethod
    def requires_epoch_selection(cls, settings: Any) -> bool:
        """False if the model trains for at most one epoch, so that a refit needs no first run."""
        return cls.is_trainable(settings)

    def fit_before_training(self, data: Dataset, rng: np.random.Generator) -> None:
        """Fit whatever needs no gradients. Called before the first step, and again on resuming."""

    def fit_after_training(self, data: Dataset, rng: np.random.Generator) -> None:
        """Called once the best weights are loaded."""

    def create_batch_sampler(self, data: Dataset, rng: np.random.Generator) -> BatchSampler:
        """Return the sampler of one epoch's examples."""
        return PairBatchSampler(data, self.settings.batch_size, self.settings.negatives, rng)

    def batch(self, data: Dataset, examples: Any, rng: np.random.Generator) -> Any:
        """Collate one step's examples into nested tuples of NumPy arrays and WordRows. Sample dropout from `rng`.

        It runs in the prefetch thread, so it must not run an MXNet operator.
        """
        raise NotImplementedError

    def hybrid_forward(self, F: Ops, batch: Any) -> Tensor:
        """Return the batch's loss, summed over its examples."""
        raise NotImplementedError

    def compute_loss(self, F: Ops, batch: Any) -> Tensor:
        """Call `hybrid_forward` with the model's own parameters, as Gluon would."""
        parameters = {name: p.var() if F is mx.sym else p.data() for name, p in self._reg_params.items()}
        return self.hybrid_forward(F, batch, **parameters)

    def compute_training_scores(self, data: Dataset, pairs: Pairs) -> np.ndarray | None:
        """Return the training graph's score of each pair, without dropout, on the scale of `Ranker.scores`.

        A run fails at its end if the ranker disagrees with these. None means that the model has no such graph.
        """
        if not hasattr(self, "score_pairs") or type(self).create_batch_sampler is not Model.create_batch_sampler:
            return None
        rng = np.random.default_rng(0)
        initial_state = rng.bit_generator.state
        batch = self.batch(data, pairs, rng)
        scores = self.executor.run_graph(self._select_pair_logits, batch).asnumpy().ravel()[: len(pairs.topics)]
        if rng.bit_generator.state == initial_state:
            return scores
        # The batch is random. If that reaches the scores, as a dropout mask does, they cannot be compared.
        resampled = self.executor.run_graph(self._select_pair_logits, self.batch(data, pairs, rng)).asnumpy().ravel()
        return scores if np.allclose(scores, resampled[: len(scores)], atol=1e-5) else None

    def _select_pair_logits(self, F: Ops, batch: Any) -> Tensor:
        output = self.score_pairs(F, batch)
        return output[0] if isinstance(output, tuple) else output

    # Validation

    def get_validation_protocols(self, data: Dataset) -> ProtocolSelection:
        """Select the protocols of the validation F1: zero-shot where topics were hidden, otherwise generalized."""
        zero_shot = self.ranks_unseen and data.hidden and bool((data.zero_shot & (data.split == VALID)).any())
        return ProtocolSelection(zero_shot, not zero_shot)

    def compute_validation_metrics(self, data: Dataset) -> dict[str, float]:
        """Return metrics for the log, in addition to the validation F1."""
        return {}

    # Ranking

    def ranker(self, topics: Topics) -> Ranker:
        """Bind the current weights to `topics`."""
        raise NotImplementedError

    def compute_scorable_mask(self, questions: Questions) -> np.ndarray:
        """Return a mask of the questions that contain an in-vocabulary word."""
        body_words = questions.bodies.filter_values(questions.bodies.values > 0)
        return (questions.titles.lengths > 0) | (body_words.lengths > 0)

    def compute_truncated_mask(self, questions: Questions) -> np.ndarray:
        """Return a mask of the questions that have in-vocabulary words past the model's length limits."""
        return questions.titles.lengths > self.settings.question_words

    def postprocess_scores(self, scores: np.ndarray) -> np.ndarray:
        """Convert a ranker's scores to the reported ones: by default, the sigmoid of a logit."""
        return np.exp(-np.logaddexp(0, -scores.astype(np.float64)))

    # State that is not a parameter

    def get_fitted_state(self) -> dict[str, np.ndarray]:
        """Return what `fit_before_training` and `fit_after_training` fitted, by stored key, free of pickle."""
        return {}

    def load_fitted_state(self, arrays: dict[str, np.ndarray]) -> None:
        """The inverse of `get_fitted_state`."""
