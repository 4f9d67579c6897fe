"""ZAGCNN (Rios and Kavuluru, 2018): a CNN, attention for each topic, and a graph convolution over all topics."""

from functools import lru_cache
from typing import Literal, NamedTuple, override

import numpy as np
from pydantic import Field, PositiveInt

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.baselines.common import Baseline, Texts, build_texts, split_indices
from here_gluon.models.baselines.label_attention import compute_label_attention, dot_by_topic, sum_attended_words
from here_gluon.models.baselines.neighbors import Neighbors, build_neighbors, compute_neighbor_mean
from here_gluon.models.batching import Segments, WordRows, build_segments, build_window_indices, pad
from here_gluon.models.nn.layers import Block, apply_linear, tanh
from here_gluon.models.nn.primitives import concatenate
from here_gluon.models.sampling import Pairs, RowBatchSampler, Rows
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor
from here_gluon.settings import ModelSettings
from here_gluon.text.vocabulary import PAD

# In ranking. Without the CPU kernel, they bound the (questions, topics, 2k) hidden layer.
QUESTION_BATCH_SIZE = 64
TOPIC_BATCH_SIZE = 2400


class ZagcnnSettings(ModelSettings):
    batch_size: PositiveInt = 64  # Questions, each against all seen topics.
    width: PositiveInt = 3
    filters: PositiveInt = 256  # u.
    layers: PositiveInt = 2
    activation: Literal["relu", "tanh"] = "tanh"  # f.
    dropout: float = Field(default=0.2, ge=0, lt=1)  # Of the questions' word vectors.


class GraphBatch(NamedTuple):
    """All topics, seen or not."""

    names: Texts
    parents: Neighbors
    children: Neighbors


class TitleBatch(NamedTuple):
    """The M words of B questions, end to end."""

    vectors: Tensor  # (1 + M, k)  row 0 is zero
    windows: Tensor  # (M, width)  rows of `vectors`
    words: Segments


class ZagcnnBatch(NamedTuple):
    graph: GraphBatch
    titles: TitleBatch
    dropout_mask: Tensor  # (1 + M, k)  0, or 1 / (1 − rate)
    seen: Tensor  # (S,)
    labels: Tensor  # (B, S)
    mask: Tensor  # (B, S)  the weight of each label in the loss


@lru_cache(maxsize=1)  # Every step of a run has the same graph.
def build_graph_batch(topics: Topics, max_name_length: int) -> GraphBatch:
    """Collate every topic's name, parents and children."""
    names = build_texts(topics.names.truncate(max_name_length))
    return GraphBatch(names, build_neighbors(topics.graph.parents), build_neighbors(topics.graph.children))


def build_title_batch(titles: Ragged, settings: ZagcnnSettings) -> TitleBatch:
    """Truncate and collate titles. Each word has its own row of `vectors`, for dropout."""
    titles = titles.truncate(settings.question_words)
    window_indices, is_inside = build_window_indices(titles, settings.width)
    words = build_segments(Ragged(np.arange(len(titles.values)), titles.offsets), len(titles))
    return TitleBatch(WordRows(pad(np.append(PAD, titles.values))), pad((1 + window_indices) * is_inside), words)


class Convolution(Block):
    """d_i = tanh(conv(e)_i), zero-padded to the question's length"""

    def __init__(self, k: int, u: int, width: int) -> None:
        super().__init__()
        self.u = u
        self.g = self.create_weight("g", u, width * k)
        self.b = self.create_bias("b", u)

    def hybrid_forward(self, F: Ops, e: Tensor, windows: Tensor, g: Tensor, b: Tensor) -> Tensor:
        """e (1 + M, k), windows (M, width) -> d (M, u)"""
        return tanh(F, apply_linear(F, F.reshape(F.take(e, windows), shape=(0, -1)), g, self.u, b))


class GraphLayer(Block):
    """v′ = f(W_s v + W_p · the parents' mean v + W_c · the children's mean v + b)"""

    def __init__(self, k: int, activation: str) -> None:
        super().__init__()
        self.k = k
        self.activation = activation
        self.W_s = self.create_weight("W_s", k, k)
        self.W_p = self.create_weight("W_p", k, k)
        self.W_c = self.create_weight("W_c", k, k)
        self.b = self.create_bias("b", k)

    def hybrid_forward(
        self, F: Ops, v: Tensor, graph: GraphBatch, W_s: Tensor, W_p: Tensor, W_c: Tensor, b: Tensor
    ) -> Tensor:
        """v (topics, k) -> v′ (topics, k)"""
        from_self = apply_linear(F, v, W_s, self.k, b)
        from_parents = apply_linear(F, compute_neighbor_mean(F, v, graph.parents), W_p, self.k)
        from_children = apply_linear(F, compute_neighbor_mean(F, v, graph.children), W_c, self.k)
        return F.Activation(F.add_n(from_self, from_parents, from_children), act_type=self.activation)


class TopicAttention(Block):
    """m_i = tanh(W_d d_i + b_d);  a = softmax_i(m_i · c);  r = Σ a_i d_i;  s = f(W_o r + b_o) · [c; v] + b"""

    def __init__(self, k: int, u: int, activation: str) -> None:
        super().__init__()
        self.k = k
        self.activation = activation
        self.W_d = self.create_weight("W_d", k, u)
        self.b_d = self.create_bias("b_d", k)
        self.W_o = self.create_weight("W_o", 2 * k, u)
        self.b_o = self.create_bias("b_o", 2 * k)
        self.b = self.create_bias("b", 1)

    def hybrid_forward(
        self,
        F: Ops,
        d: Tensor,
        words: Segments,
        c: Tensor,
        v: Tensor,
        W_d: Tensor,
        b_d: Tensor,
        W_o: Tensor,
        b_o: Tensor,
        b: Tensor,
    ) -> Tensor:
        """d (M, u) of B questions, c and v (T, k) -> s (B, T)"""
        m = tanh(F, apply_linear(F, d, W_d, self.k, b_d))
        a = compute_label_attention(F, m, c, words)
        r = sum_attended_words(F, a, d, words)
        o = F.Activation(F.FullyConnected(r, W_o, b_o, num_hidden=2 * self.k, flatten=False), act_type=self.activation)
        return dot_by_topic(F, o, concatenate(F, c, v), b)


class Zagcnn(Baseline):
    """Scores every seen topic for each question of a batch."""

    Settings = ZagcnnSettings

    def __init__(self, settings: ZagcnnSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.convolution = Convolution(self.k, settings.filters, settings.width)
        self.layers = self.create_block_list(GraphLayer(self.k, settings.activation) for _ in range(settings.layers))
        self.attention = TopicAttention(self.k, settings.filters, settings.activation)

    def encode_topics(self, F: Ops, graph: GraphBatch) -> tuple[Tensor, Tensor]:
        """Return c and v of every topic, each (topics, k)."""
        v = c = self.mean(F, graph.names)
        for layer in self.layers:
            v = layer(v, graph)
        return c, v

    def score_topics(self, F: Ops, titles: TitleBatch, c: Tensor, v: Tensor) -> Tensor:
        """Return s of B titles with T topics: (B, T)."""
        d = self.convolution(self.words.stop_gradient_if_frozen(F, titles.vectors), titles.windows)
        return self.attention(d, titles.words, self.words.stop_gradient_if_frozen(F, c), v)

    def score_seen(self, F: Ops, batch: ZagcnnBatch) -> Tensor:
        """Return s (B, S), with dropout. Unseen topics contribute only to their neighbors' v."""
        c, v = (F.take(x, batch.seen) for x in self.encode_topics(F, batch.graph))
        return self.score_topics(F, batch.titles._replace(vectors=batch.titles.vectors * batch.dropout_mask), c, v)

    @override
    def hybrid_forward(self, F: Ops, batch: ZagcnnBatch) -> Tensor:
        return self.cross_entropy(self.score_seen(F, batch), batch.labels, batch.mask)

    @override
    def fit_before_training(self, data: Dataset, rng: np.random.Generator) -> None:
        """Initialize b to the log of the labels' base rate. Otherwise the first epochs learn that, and saturate f."""
        rate = data.seen_labels.lengths[data.train_rows].mean() / len(data.seen)
        self.attention.b.set_data(np.log([rate], dtype=np.float32))

    @override
    def create_batch_sampler(self, data: Dataset, rng: np.random.Generator) -> RowBatchSampler:
        return RowBatchSampler.shuffled(data.train_rows, self.settings.batch_size, rng)

    @override
    def batch(self, data: Dataset, examples: Rows, rng: np.random.Generator) -> ZagcnnBatch:
        settings = self.settings
        titles = build_title_batch(data.questions.titles.take(examples.questions), settings)
        is_retained = rng.random((len(titles.vectors.ids), self.k), np.float32) >= settings.dropout
        gold = data.seen_labels.take(examples.questions)
        labels = np.zeros((len(gold), len(data.seen)), np.float32)
        labels[gold.row_ids, np.searchsorted(data.seen, gold.values)] = 1
        graph = build_graph_batch(data.topics, settings.name_words)
        return ZagcnnBatch(
            graph, titles, is_retained / np.float32(1 - settings.dropout), data.seen, labels, np.ones_like(labels)
        )

    @override
    def compute_training_scores(self, data: Dataset, pairs: Pairs) -> np.ndarray:
        rows, pair_rows = np.unique(pairs.questions, return_inverse=True)
        batch = self.batch(data, Rows(rows), np.random.default_rng(0))
        batch = batch._replace(dropout_mask=np.ones_like(batch.dropout_mask))
        s = self.executor.run_graph(self.score_seen, batch).asnumpy()
        return s[pair_rows, np.searchsorted(data.seen, pairs.topics)]

    @override
    def ranker(self, topics: Topics) -> "ZagcnnRanker":
        return ZagcnnRanker(self, topics)


class ZagcnnRanker:
    """Runs the graph layers once, and `Zagcnn.score_topics` for each batch of questions."""

    def __init__(self, model: Zagcnn, topics: Topics) -> None:
        self.model = model
        graph = build_graph_batch(topics, model.settings.name_words)
        self.c, self.v = (x.asnumpy() for x in model.executor.run_graph(model.encode_topics, graph))

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return s of each question with each candidate: (questions, candidates)."""
        executor = self.model.executor
        scores = np.empty((len(questions), len(candidates)), np.float32)
        for columns in split_indices(len(candidates), TOPIC_BATCH_SIZE):
            c, v = executor.load_to_devices([(self.c[candidates[columns]], self.v[candidates[columns]])])[0]
            for rows in split_indices(len(questions), QUESTION_BATCH_SIZE):
                (titles,) = executor.load_to_devices(
                    [build_title_batch(questions.titles.take(rows), self.model.settings)]
                )
                graph = executor.get_staged_graph(self.model.score_topics, titles=titles, c=c, v=v)
                scores[np.ix_(rows, columns)] = graph.run(titles=titles, c=c, v=v).asnumpy()
        return scores
