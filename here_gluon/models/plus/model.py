"""here-plus: retrieval, a reranking head for seen and one for unseen topics, and a residual HERE for the latter.

The head for unseen topics is trained on seen ones, without the features that use their own labels.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from here_gluon.corpus.corpus import TRAIN
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics, unpack_strings
from here_gluon.models.base import Model
from here_gluon.models.batching import pad
from here_gluon.models.here.model import PairBatch, build_pair_batch
from here_gluon.models.plus.exhaustive.scorer import ExhaustiveScorer
from here_gluon.models.plus.exhaustive.state import ExhaustiveState
from here_gluon.models.plus.features.extractor import FeatureExtractor
from here_gluon.models.plus.fitted_state import RetrievalState
from here_gluon.models.plus.head import Head, Heads, create_prior_head, fit_head
from here_gluon.models.plus.ranking import PlusRanker, Reranker
from here_gluon.models.plus.residual import ResidualHere, ResidualSampler
from here_gluon.models.plus.sentence_encoder import SentenceEncoder
from here_gluon.models.plus.settings import PlusSettings
from here_gluon.models.plus.supervised import fit_scorers
from here_gluon.models.plus.topic_index import TopicIndex, describe_topic
from here_gluon.models.plus.training_pairs import TrainingPairs, sample_training_pairs, vectorize_corpus
from here_gluon.models.plus.vectorizer import CHARACTERS_PER_WORD, TextVectorizer, read_texts, split_rows
from here_gluon.models.sampling import Pairs, RowBatchSampler, Rows
from here_gluon.models.stopping import EpochDecision, History, check_early_stopping
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor
from here_gluon.text.ngrams import has_ngrams
from here_gluon.text.vocabulary import PAD

SUPERVISED_GROUP = "memory"
RESIDUAL_BATCH_SIZE = 2048  # Pairs, in ranking.
PROJECTION_QUESTION_COUNT = 10_000


class ResidualBatch(NamedTuple):
    pairs: PairBatch  # Its mask holds the loss weights.
    base_logits: Tensor  # (P,)


def stop_after_fixed_epochs(history: History, settings: Any, steps_per_epoch: int) -> EpochDecision:
    """Train for `settings.epochs` epochs, by default one, and retain the best."""
    decision = check_early_stopping(history, settings, steps_per_epoch)
    return decision._replace(should_stop=len(history) >= (settings.epochs or 1))


def select_training_rows(data: Dataset) -> np.ndarray:
    """Where topics were hidden, questions left without a label stay: dropping them would inflate the probabilities."""
    return np.flatnonzero(data.split == TRAIN) if data.hidden and len(data.train_rows) else data.train_rows


class HerePlus(Model):
    """The training loop fits only the residual HERE. `fit_before_training` fits the rest."""

    Settings = PlusSettings
    stopping_policy = staticmethod(stop_after_fixed_epochs)
    data_defaults = {"bodies": True, "vector_max_words": 60_000}
    reads_characters = True
    calibrated = True
    requires_labels = False

    state: RetrievalState | ExhaustiveState
    heads: Heads
    is_trained_topic: np.ndarray  # By topic at training time: whether the training questions could have had it.
    has_residual: bool

    def __init__(self, settings: PlusSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.residual_reranker = ResidualHere(settings, vectors, topic_count)
        self.residual_reranker.words = self.words

    # Training

    @classmethod
    def is_trainable(cls, settings: Any) -> bool:
        """Whether there is a residual HERE."""
        return "here" not in settings.without

    @classmethod
    def requires_epoch_selection(cls, settings: Any) -> bool:
        """Only if more than the default single epoch was requested."""
        return cls.is_trainable(settings) and (settings.epochs or 1) > 1

    def fit_before_training(self, data: Dataset, rng: np.random.Generator) -> None:
        """Fit the first stage and the heads."""
        self.fit_heads(data, self.fit_first_stage(data, rng), rng)

    def fit_first_stage(self, data: Dataset, rng: np.random.Generator) -> TrainingPairs | None:
        """Fit the vectorizer and the scorers. Return the heads' training pairs, or None in a cold start."""
        settings = self.settings
        rows = select_training_rows(data)
        questions = data.questions.take(rows)
        encoder = SentenceEncoder.from_pretrained(settings.encoder) if settings.encoder else None
        if encoder:
            topic_texts = [text for topic in data.topics.graph.topics for text in (topic.name, describe_topic(topic))]
            encoder.retain_encodings([*topic_texts, *read_texts(questions, settings).joined])
        vectorizer = TextVectorizer.from_corpus(settings, data.vectors, questions, data.topics, encoder)
        corpus = vectorize_corpus(vectorizer, questions, data.seen_labels.take(rows), data.topics.segmenter)
        index = TopicIndex.from_topics(vectorizer, data.topics)
        # A topic that is unseen only because no question has it is known to be rare, so it counts as a negative.
        self.is_trained_topic = ~(data.topics.unseen & data.hidden)
        pairs = None
        if len(rows):
            pairs = sample_training_pairs(vectorizer, questions, corpus, data.topics, index, self.is_trained_topic, rng)
        scorers = fit_scorers(corpus, np.arange(len(rows)), index.get_preferred_names(), settings, rng)
        if encoder:
            encoder.retain_encodings(topic_texts)
        self.state = RetrievalState(vectorizer, scorers)
        return pairs

    def fit_heads(self, data: Dataset, pairs: TrainingPairs | None, rng: np.random.Generator) -> None:
        """Fit both heads, then compute the base logits and sampling probabilities of the residual HERE."""
        settings = self.settings
        self.has_residual = pairs is not None and self.is_trainable(settings)
        if pairs is None:
            self.heads = Heads(create_prior_head(settings), create_prior_head(settings))
            return
        columns = {name: i for i, name in enumerate(pairs.feature_names) if name.split(".")[0] not in settings.without}
        label_free = {name: i for name, i in columns.items() if name.split(".")[0] != SUPERVISED_GROUP}
        heads = (
            fit_head(pairs.features, inputs, pairs.labels, weights, settings, rng)
            for inputs, weights in ((columns, pairs.seen_weights), (label_free, pairs.unseen_weights))
        )
        self.heads = Heads(*heads)
        if self.has_residual:
            logits = np.zeros(len(pairs.labels), np.float32)
            used = np.flatnonzero(pairs.unseen_weights)
            logits[used] = self.heads.unseen.score_pairs(
                dict(zip(pairs.feature_names, pairs.features.T, strict=True)), used
            )
            self.sampler = ResidualSampler(pairs, select_training_rows(data), logits, ~data.topics.unseen)
            titles = data.questions.titles.take(data.train_rows[:PROJECTION_QUESTION_COUNT])
            self.residual_reranker.reset_to_zero(np.append(titles.values, data.topics.names.values))

    def create_batch_sampler(self, data: Dataset, rng: np.random.Generator) -> RowBatchSampler:
        """Sample batches of the pooled questions."""
        return RowBatchSampler.shuffled(np.arange(len(self.sampler.question_rows)), self.settings.batch_size, rng)

    def batch(self, data: Dataset, examples: Rows, rng: np.random.Generator) -> ResidualBatch:
        """Sample and collate the pairs of some pooled questions."""
        sample = self.sampler.sample_pairs(examples.questions, rng)
        pairs = build_pair_batch(data.questions.titles, data.topics, sample.pairs, self.settings)
        return ResidualBatch(pairs._replace(mask=pad(sample.weights)), pad(sample.base_logits))

    def hybrid_forward(self, F: Ops, batch: ResidualBatch) -> Tensor:
        """Eq. 14 on the sum of the base logits and the residual HERE's scores."""
        logits = self._score_residuals(F, batch.pairs) + F.BlockGrad(batch.base_logits)
        return self.residual_reranker.cross_entropy(logits, batch.pairs.labels, batch.pairs.mask)

    def _score_residuals(self, F: Ops, batch: PairBatch) -> Tensor:
        return self.residual_reranker.score_pairs(F, batch).s

    # Ranking

    def ranker(self, topics: Topics) -> PlusRanker:
        """Bind the fitted state to `topics`."""
        residual = self.compute_residuals if self.has_residual else None
        reranker = Reranker(self.heads, self.is_trained_topic, residual, self.settings.candidates)
        if isinstance(self.state, ExhaustiveState):
            return PlusRanker(reranker, topics, ExhaustiveScorer(self.state, topics))
        return PlusRanker(reranker, topics, FeatureExtractor(self.state.vectorizer, self.state.scorers, topics))

    def compute_residuals(self, titles: Ragged, topics: Topics, pairs: Ragged) -> np.ndarray:
        """Return the residual HERE's score of title i with each topic of pairs[i], through the training graph."""
        question_ids = pairs.row_ids
        scores = np.empty(len(question_ids), np.float32)
        for chunk in split_rows(np.arange(len(scores)), RESIDUAL_BATCH_SIZE):
            examples = Pairs(question_ids[chunk], pairs.values[chunk], np.zeros(len(chunk), np.float32))
            batch = build_pair_batch(titles, topics, examples, self.settings)
            scores[chunk] = self.executor.run_graph(self._score_residuals, batch).asnumpy().ravel()[: len(chunk)]
        return scores

    @property
    def reads_bodies(self) -> bool:
        """False if bodies were ablated, and for a model of release 0.1 that was trained without any."""
        return self.state.reads_bodies and "body" not in self.settings.without

    def compute_scorable_mask(self, questions: Questions) -> np.ndarray:
        """Return a mask of the questions that contain a letter or a digit."""
        texts = zip(unpack_strings(questions.title_text), unpack_strings(questions.body_text), strict=True)
        return np.array([has_ngrams(title) or has_ngrams(body) for title, body in texts], bool)

    def compute_truncated_mask(self, questions: Questions) -> np.ndarray:
        """Return a mask of the questions whose title or body exceeds `text_words`, in words or in characters."""
        limit = self.settings.text_words
        fields = [(questions.titles, questions.title_text), (questions.bodies, questions.body_text)]
        mask = np.zeros(len(questions), bool)
        for words, text in fields[: 1 + self.reads_bodies]:
            mask |= words.filter_values(words.values != PAD).lengths > limit
            mask |= np.array([len(string) > CHARACTERS_PER_WORD * limit for string in unpack_strings(text)], bool)
        return mask

    # Stored state

    def get_fitted_state(self) -> dict[str, np.ndarray]:
        """Return the first stage and the heads by stored key."""
        arrays = self.state.to_arrays() | self.heads.seen.to_arrays("seen/") | self.heads.unseen.to_arrays("unseen/")
        arrays["offered"] = self.is_trained_topic
        if isinstance(self.state, RetrievalState):
            arrays["has_residual"] = np.array(self.has_residual)
        return arrays

    def load_fitted_state(self, arrays: dict[str, np.ndarray]) -> None:
        """The inverse of `get_fitted_state`. Release 0.1 stored a kernel ridge regression as its only scorer."""
        is_exhaustive = "landmark_keys" in arrays
        state_class = ExhaustiveState if is_exhaustive else RetrievalState
        self.state = state_class.from_arrays(arrays, self.settings, self.words.initial)
        self.heads = Heads(*(Head.from_arrays(arrays, prefix, not is_exhaustive) for prefix in ("seen/", "unseen/")))
        self.is_trained_topic = arrays["offered"]
        self.has_residual = self.is_trainable(self.settings) if is_exhaustive else bool(arrays["has_residual"])
