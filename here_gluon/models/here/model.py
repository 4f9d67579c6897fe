"""HERE: the blocks of Eqs. 1 to 14, joined as in the paper's Fig. 2."""

from typing import Any, NamedTuple, override

import numpy as np

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Topics
from here_gluon.models.base import Model, Ranker
from here_gluon.models.batching import Segments, build_segments, pad
from here_gluon.models.here.dag_batch import TopicBatch, build_topic_batch
from here_gluon.models.here.interaction import Interaction, Matching, QuestionAttention
from here_gluon.models.here.question_encoder import QuestionBatch, QuestionEncoder, build_question_batch
from here_gluon.models.here.ranking import HereRanker
from here_gluon.models.here.settings import HereSettings
from here_gluon.models.here.topic_encoder import EncodedTopics, TopicEncoder
from here_gluon.models.nn.layers import CrossEntropy
from here_gluon.models.nn.primitives import gather
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor


class PairBatch(NamedTuple):
    """P pairs. Each question and each topic is in it once, however many pairs share it."""

    topics: TopicBatch
    questions: QuestionBatch
    pair_topics: Tensor  # (P,)  each pair's row of t′
    pair_words: Segments  # each pair's rows of e′
    labels: Tensor  # (P,)  y
    mask: Tensor  # (P,)  0 for padding


class PairScores(NamedTuple):
    """The outputs of Eqs. 13 and 11."""

    s: Tensor  # (P,)
    beta: Tensor  # (M, 1), for the members of `pair_words`


def build_pair_batch(titles: Ragged, topics: Topics, pairs: Pairs, settings: HereSettings) -> PairBatch:
    """Collate `pairs`, whose questions are rows of `titles`."""
    question_indices, pair_questions = np.unique(pairs.questions, return_inverse=True)
    topic_indices, pair_topics = np.unique(pairs.topics, return_inverse=True)
    words = titles.take(question_indices, settings.question_words)
    word_rows = Ragged(np.arange(len(words.values)), words.offsets)
    return PairBatch(
        topics=build_topic_batch(topics, topic_indices, settings),
        questions=build_question_batch(words, settings.widths),
        pair_topics=pad(pair_topics),
        pair_words=build_segments(word_rows.take(pair_questions)),
        labels=pad(pairs.labels),
        mask=pad(np.ones(len(pair_topics))),
    )


class Here(Model):
    """The paper's model. Training, ranking, `explain` and export all trace the blocks that `__init__` assigns."""

    Settings = HereSettings

    def __init__(self, settings: HereSettings, vectors: np.ndarray, topic_count: int, k: int | None = None) -> None:
        """`k` is the width of `embed_words`'s output, by default that of `vectors`."""
        super().__init__(settings, vectors, topic_count)
        self.k = k or self.k
        self.topic_encoder = TopicEncoder(self.k, settings)  # Eqs. 1-5
        self.question_encoder = QuestionEncoder(self.k, settings.widths, settings.question_words)  # Eqs. 6-10
        self.attention = QuestionAttention(self.k, settings.v)  # Eq. 11
        self.interaction = Interaction()  # Eq. 12
        self.matching = Matching(self.k, settings.u)  # Eq. 13
        self.cross_entropy = CrossEntropy()  # Eq. 14

    def embed_words(self, F: Ops, vectors: Tensor) -> Tensor:
        """Return the word vectors that the encoders read: (words, k)."""
        return self.words.stop_gradient_if_frozen(F, vectors)

    def encode_topics(self, F: Ops, batch: TopicBatch) -> EncodedTopics:
        """Eqs. 1 to 5 -> t_prime (N, k), with alpha and the gates."""
        return self.topic_encoder(self.embed_words(F, batch.vectors), batch)

    def encode_questions(self, F: Ops, batch: QuestionBatch) -> Tensor:
        """Eqs. 6 to 10 -> e_prime (n, k)."""
        return self.question_encoder(self.embed_words(F, batch.vectors), batch)

    def score_encoded(
        self, F: Ops, t_prime: Tensor, e_prime: Tensor, pair_topics: Tensor, pair_words: Segments
    ) -> PairScores:
        """Eqs. 11 to 13, for pairs of a row of t_prime (N, k) and rows of e_prime (n, k)."""
        t_prime = gather(F, t_prime, pair_topics)
        q, beta = self.attention(t_prime, e_prime, pair_words)  # Eq. 11
        q_inter = self.interaction(q, t_prime)  # Eq. 12
        return PairScores(self.matching(q_inter), beta)  # Eq. 13

    def score_pairs(self, F: Ops, batch: PairBatch) -> PairScores:
        """Eqs. 1 to 13, for a training batch."""
        t_prime = self.encode_topics(F, batch.topics).t_prime
        e_prime = self.encode_questions(F, batch.questions)
        return self.score_encoded(F, t_prime, e_prime, batch.pair_topics, batch.pair_words)

    @override
    def hybrid_forward(self, F: Ops, batch: PairBatch) -> Tensor:
        return self.cross_entropy(self.score_pairs(F, batch).s, batch.labels, batch.mask)  # Eq. 14

    @override
    def batch(self, data: Dataset, examples: Any, rng: np.random.Generator) -> Any:
        return build_pair_batch(data.questions.titles, data.topics, examples, self.settings)

    @override
    def ranker(self, topics: Topics) -> Ranker:
        return HereRanker(self, topics)

    def compute_topic_vectors(self, F: Ops, batch: TopicBatch) -> Tensor:
        """Return t_prime alone, since a static graph cannot return an alpha that is None."""
        return self.encode_topics(F, batch).t_prime
