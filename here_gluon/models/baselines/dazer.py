"""DAZER (Li et al., 2018): a convolution over a question's interactions with c, gated by c, with an adversary."""

from typing import Literal, NamedTuple, override

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Topics
from here_gluon.models.base import Ranker
from here_gluon.models.baselines.common import PairBaseline, PairBatch, Texts
from here_gluon.models.baselines.dazer_ranking import DazerRanker
from here_gluon.models.baselines.pooling import pool_k_max
from here_gluon.models.batching import Segments, build_segments, build_window_indices, pad
from here_gluon.models.nn.layers import (
    MASK_PENALTY,
    Block,
    apply_linear,
    get_parameter,
    relu,
    sigmoid,
    take_scalars,
    tanh,
)
from here_gluon.models.nn.penalties import compute_l2_penalty
from here_gluon.models.nn.primitives import concatenate, gather, segment_sum
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor
from here_gluon.settings import ModelSettings

NEGATIVE_SAMPLE_COUNT = 16  # A positive has no hinge loss if all of these sampled questions have its topic.
LOG_EPSILON = 1e-30


class DazerSettings(ModelSettings):
    width: PositiveInt = 5
    filters: PositiveInt = 50
    pooled: PositiveInt = 3  # k of each filter's k-max pooling.
    hidden: PositiveInt = 75
    adversary: NonNegativeFloat = 0.1  # λ.
    l2: NonNegativeFloat = 1e-4
    loss: Literal["cross-entropy", "hinge"] = "cross-entropy"


class PairWords(NamedTuple):
    """The M words of P pairs, end to end."""

    titles: Texts  # one for each pair
    word_topics: Tensor  # (M,)  rows of c
    windows: Segments  # for word i, the rows (i + o) · width + o's tap, of the products g_o x_(i+o)


class DazerBatch(NamedTuple):
    pairs: PairBatch
    positives: Tensor  # (N,)  rows of the pairs
    positive_mask: Tensor  # (N,)
    classes: Tensor  # (N,)  each positive's index in the flattened (N, topics)
    additive_mask: Tensor  # (topics,)  0 for a seen topic, −MASK_PENALTY for an unseen one
    negatives: Tensor | None  # (N,)  for the hinge: the same topic with another question, as rows of the pairs
    negative_mask: Tensor | None  # (N,)
    example_count: Tensor  # (1,)  the optimizer divides the loss by it


class Convolution(Block):
    """x_i = [e_i; c * e_i; c − e_i];  y_i = Σ_o g_o x_(i+o) + b, over the offsets o that stay inside the question"""

    def __init__(self, k: int, width: int, filter_count: int) -> None:
        super().__init__()
        self.width = width
        self.filter_count = filter_count
        self.g = self.create_uniform_parameter("g", (width * 3 * k) ** -0.5, width * filter_count, 3 * k)
        self.b = self.create_bias("b", filter_count)

    def compute_interaction(self, F: Ops, e: Tensor, c: Tensor) -> Tensor:
        """e and c (M, k) -> x (M, 3k)"""
        return concatenate(F, e, c * e, c - e)

    def hybrid_forward(self, F: Ops, e: Tensor, c: Tensor, windows: Segments, g: Tensor, b: Tensor) -> Tensor:
        """e and c (M, k) -> y (M, filters)"""
        x = self.compute_interaction(F, e, c)
        products = F.reshape(apply_linear(F, x, g, self.width * self.filter_count), shape=(-1, self.filter_count))
        return F.broadcast_add(segment_sum(F, gather(F, products, windows.members), windows), F.expand_dims(b, axis=0))


class Relevance(Block):
    """G = σ(W_g c + b_g);  p = each filter's largest values of G * y_i;  h = tanh(W p + b);  s = w · h + b′"""

    def __init__(self, k: int, settings: DazerSettings) -> None:
        super().__init__()
        self.settings = settings
        self.W_g = self.create_weight("W_g", settings.filters, k)
        self.b_g = self.create_bias("b_g", settings.filters)
        self.W = self.create_weight("W", settings.hidden, settings.filters * settings.pooled)
        self.b = self.create_bias("b", settings.hidden)
        self.w = self.create_weight("w", 1, settings.hidden)
        self.b_out = self.create_bias("b_out", 1)

    def compute_gate(self, F: Ops, c: Tensor) -> Tensor:
        """c (topics, k) -> G (topics, filters)"""
        W_g, b_g = (get_parameter(F, parameter) for parameter in (self.W_g, self.b_g))
        return sigmoid(F, apply_linear(F, c, W_g, self.settings.filters, b_g))

    def score_pooled(self, F: Ops, p: Tensor) -> tuple[Tensor, Tensor]:
        """p (P, filters · pooled) -> s (P,), h (P, hidden)"""
        W, b, w, b_out = (get_parameter(F, parameter) for parameter in (self.W, self.b, self.w, self.b_out))
        h = tanh(F, apply_linear(F, p, W, self.settings.hidden, b))
        return F.reshape(apply_linear(F, h, w, 1, b_out), shape=(-1,)), h

    def hybrid_forward(self, F: Ops, y: Tensor, c: Tensor, batch: PairWords, **_: Tensor) -> tuple[Tensor, Tensor]:
        """y (M, filters), c (topics, k) -> s (P,), h (P, hidden)"""
        G = gather(F, self.compute_gate(F, c), batch.word_topics)
        return self.score_pooled(F, pool_k_max(F, G * y, batch.titles.words, self.settings.pooled))


def reverse_gradient(F: Ops, x: Tensor, strength: float) -> Tensor:
    """Return x, with its gradient multiplied by −strength."""
    return F.BlockGrad(x) - strength * (x - F.BlockGrad(x))


class Adversary(Block):
    """A = −Σ log softmax(W_a h + b_a)[the pair's topic], over the positives. The classes are the seen topics."""

    def __init__(self, topic_count: int, hidden_size: int) -> None:
        super().__init__()
        self.topic_count = topic_count
        self.W_a = self.create_weight("W_a", topic_count, hidden_size)
        self.b_a = self.create_bias("b_a", topic_count)

    def hybrid_forward(self, F: Ops, h: Tensor, batch: DazerBatch, W_a: Tensor, b_a: Tensor) -> Tensor:
        """h (N, hidden) -> A (1,)"""
        # Unseen topics get a masked logit, since the size of a product must be known when the graph is traced.
        logits = apply_linear(F, h, W_a, self.topic_count, b_a + batch.additive_mask)
        p = take_scalars(F, F.softmax(logits, axis=-1), batch.classes)
        return -F.sum(F.log(p + LOG_EPSILON) * batch.positive_mask)


def sample_negative_questions(
    data: Dataset, topics: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each topic, return a training question that lacks it, and whether the sample contained one."""
    sampled = rng.choice(data.train_rows, (len(topics), NEGATIVE_SAMPLE_COUNT))
    gold = data.seen_labels.take(sampled.ravel())
    matches = gold.filter_values(gold.values == topics[gold.row_ids // NEGATIVE_SAMPLE_COUNT])
    is_negative = matches.lengths.reshape(sampled.shape) == 0
    return sampled[np.arange(len(topics)), is_negative.argmax(axis=1)], is_negative.any(axis=1)


class Dazer(PairBaseline):
    """The loss is the cross-entropy or the hinge, plus the adversary's A and an L2 penalty."""

    Settings = DazerSettings
    ranking_batch_size = 1024

    def __init__(self, settings: DazerSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.convolution = Convolution(self.k, settings.width, settings.filters)
        self.relevance = Relevance(self.k, settings)
        self.adversary = Adversary(topic_count, settings.hidden)

    @override
    def lay_out(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> PairWords:
        width = self.settings.width
        pair_titles = titles.take(questions)
        window_indices, is_inside = build_window_indices(pair_titles, width)
        windows = Ragged.from_lengths((window_indices * width + np.arange(width))[is_inside], is_inside.sum(axis=1))
        return PairWords(self.titles(pair_titles), pad(topics[pair_titles.row_ids]), build_segments(windows))

    @override
    def batch(self, data: Dataset, examples: Pairs, rng: np.random.Generator) -> DazerBatch:
        pairs = examples
        positives = np.flatnonzero(examples.labels)
        topics = examples.topics[positives]
        count = len(positives)
        negatives = negative_mask = None
        if self.settings.loss == "hinge":
            negative_questions, is_valid = sample_negative_questions(data, topics, rng)
            labels = np.repeat(np.array([1, 0], np.float32), count)
            pairs = Pairs(np.append(examples.questions[positives], negative_questions), np.tile(topics, 2), labels)
            positives = np.arange(count)
            negatives = pad(count + positives)
            negative_mask = pad(is_valid)
        return DazerBatch(
            pairs=self.pair_batch(data.questions.titles, data.topics, pairs),
            positives=pad(positives),
            positive_mask=pad(np.ones(count)),
            classes=pad(np.arange(count) * len(data.topics) + topics),
            additive_mask=data.topics.unseen * -MASK_PENALTY,
            negatives=negatives,
            negative_mask=negative_mask,
            example_count=np.array([len(examples.labels)], np.float32),
        )

    def encode_pairs(self, F: Ops, batch: PairBatch) -> tuple[Tensor, Tensor]:
        """Return s (P,), before the hinge's tanh, and h (P, hidden)."""
        words = batch.questions
        c = self.mean(F, batch.names)
        y = self.convolution(self.embed_words(F, words.titles), gather(F, c, words.word_topics), words.windows)
        return self.relevance(y, c, words)

    @override
    def score_pairs(self, F: Ops, batch: PairBatch) -> Tensor:
        return self.encode_pairs(F, batch)[0]

    @override
    def hybrid_forward(self, F: Ops, batch: DazerBatch) -> Tensor:
        s, h = self.encode_pairs(F, batch.pairs)
        if self.settings.loss == "hinge":
            margins = 1 - tanh(F, F.take(s, batch.positives)) + tanh(F, F.take(s, batch.negatives))
            loss = F.sum(relu(F, margins) * batch.negative_mask)
        else:
            loss = self.cross_entropy(s, batch.pairs.labels, batch.pairs.mask)
        A = self.adversary(reverse_gradient(F, F.take(h, batch.positives), self.settings.adversary), batch)
        weights = self.convolution.g, self.relevance.W_g, self.relevance.W, self.relevance.w
        return loss + A + self.settings.l2 * batch.example_count * compute_l2_penalty(F, weights)

    @override
    def compute_training_scores(self, data: Dataset, pairs: Pairs) -> np.ndarray:
        batch = self.pair_batch(data.questions.titles, data.topics, pairs)
        return self.executor.run_graph(self.score_pairs, batch).asnumpy()[: len(pairs.topics)]

    @override
    def ranker(self, topics: Topics) -> Ranker:
        return DazerRanker(self, topics)
