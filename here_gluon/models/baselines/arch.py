"""Arch-I, Arch-II and Arch-III of Pushp and Srivastava: s = w · relu(W z + b) + b′, for three definitions of z."""

from typing import override

import numpy as np
from pydantic import PositiveInt

from here_gluon.dataset.inputs import Topics
from here_gluon.models.base import Ranker
from here_gluon.models.baselines.common import PairBaseline, PairBatch, Texts
from here_gluon.models.baselines.shortlist import ShortlistRanker
from here_gluon.models.batching import Segments, pad
from here_gluon.models.nn.layers import Block, apply_linear, get_parameter, relu
from here_gluon.models.nn.primitives import concatenate, gather
from here_gluon.models.nn.recurrent import run_lstm
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor
from here_gluon.settings import ModelSettings


class ArchSettings(ModelSettings):
    hidden: PositiveInt = 256  # Rows of W.


class RecurrentSettings(ArchSettings):
    lstm_size: PositiveInt = 256


class Head(Block):
    """s = w · relu(W z + b) + b′"""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.W = self.create_weight("W", hidden_size, input_size)
        self.b = self.create_bias("b", hidden_size)
        self.w = self.create_weight("w", 1, hidden_size)
        self.b_out = self.create_bias("b_out", 1)

    def hybrid_forward(self, F: Ops, z: Tensor, W: Tensor, b: Tensor, w: Tensor, b_out: Tensor) -> Tensor:
        """z (P, input_size) -> s (P,)"""
        s = apply_linear(F, relu(F, apply_linear(F, z, W, self.hidden_size, b)), w, 1, b_out)
        return F.reshape(s, shape=(-1,))


class Gate(Block):
    """The parameters of one gate's logit, W e + V c + U h + b. V exists only if the input includes c."""

    def __init__(self, k: int, size: int, has_topic_input: bool, bias_initializer: str) -> None:
        super().__init__()
        self.W = self.create_weight("W", size, k)
        self.U = self.create_weight("U", size, size)
        self.b = self.params.get("b", shape=(size,), init=bias_initializer)
        self.V = self.create_weight("V", size, k) if has_topic_input else None


class Lstm(Block):
    """One forward LSTM layer, read at each sequence's last word."""

    def __init__(self, k: int, size: int, has_topic_input: bool) -> None:
        super().__init__()
        self.size = size
        self.input_symbols = ("W", "V") if has_topic_input else ("W",)
        # The order is i, f, g, o. The forget gate's bias starts at 1, so that early words reach the last state.
        bias_initializers = ("zeros", "ones", "zeros", "zeros")
        self.gates = self.create_block_list(Gate(k, size, has_topic_input, name) for name in bias_initializers)

    def stack_gates(self, F: Ops, symbol: str) -> Tensor:
        """Return the four gates' parameter of this name, stacked along the first axis."""
        return F.concat(*(get_parameter(F, getattr(gate, symbol)) for gate in self.gates), dim=0)

    def hybrid_forward(self, F: Ops, x: Tensor, words: Segments) -> Tensor:
        """x (M, k or 2k) -> the last h (R, size), 0 for an empty sequence"""
        W = concatenate(F, *(self.stack_gates(F, symbol) for symbol in self.input_symbols))
        return run_lstm(F, x, W, self.stack_gates(F, "U"), self.stack_gates(F, "b"), words, self.size)


class TwoTowerModel(PairBaseline):
    """z = [the title's vector; c]"""

    ranking_batch_size = 1 << 18
    head: Head

    def encode_titles(self, F: Ops, titles: Texts) -> Tensor:
        """Return each title's vector: (R, size)."""
        raise NotImplementedError

    @override
    def lay_out(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> tuple[Texts, np.ndarray]:
        return self.titles(titles), pad(questions)

    @override
    def score_pairs(self, F: Ops, batch: PairBatch) -> Tensor:
        titles, pair_titles = batch.questions
        q = gather(F, self.encode_titles(F, titles), pair_titles)
        c = gather(F, self.mean(F, batch.names), batch.topics)
        return self.head(concatenate(F, q, c))


class Arch1(TwoTowerModel):
    """z = [ē; c]"""

    Settings = ArchSettings

    def __init__(self, settings: ArchSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.head = Head(2 * self.k, settings.hidden)

    @override
    def encode_titles(self, F: Ops, titles: Texts) -> Tensor:
        return self.mean(F, titles)


class Arch2(TwoTowerModel):
    """z = [the last state of LSTM(e_1 … e_n); c]"""

    Settings = RecurrentSettings

    def __init__(self, settings: RecurrentSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.lstm = Lstm(self.k, settings.lstm_size, has_topic_input=False)
        self.head = Head(settings.lstm_size + self.k, settings.hidden)

    @override
    def encode_titles(self, F: Ops, titles: Texts) -> Tensor:
        return self.lstm(self.embed_words(F, titles), titles.words)


class Arch3(PairBaseline):
    """z = the last state of LSTM([e_1; c] … [e_n; c])"""

    Settings = RecurrentSettings

    def __init__(self, settings: RecurrentSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.lstm = Lstm(self.k, settings.lstm_size, has_topic_input=True)
        self.head = Head(settings.lstm_size, settings.hidden)

    @override
    def lay_out(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> tuple[Texts, np.ndarray]:
        pair_titles = titles.take(questions)
        return self.titles(pair_titles), pad(topics[pair_titles.row_ids])

    @override
    def score_pairs(self, F: Ops, batch: PairBatch) -> Tensor:
        titles, word_topics = batch.questions
        e = self.embed_words(F, titles)
        c = gather(F, self.mean(F, batch.names), word_topics)
        return self.score_states(F, self.lstm(concatenate(F, e, c), titles.words))

    def score_states(self, F: Ops, z: Tensor) -> Tensor:
        """z (P, size) -> s (P,)"""
        return self.head(z)

    @override
    def ranker(self, topics: Topics) -> Ranker:
        return ShortlistRanker(self, topics)
