"""The GRU and the attention from which the whole family is built."""

from typing import NamedTuple, override

from here_gluon.models.batching import Segments
from here_gluon.models.nn.layers import Block, apply_linear, get_parameter, tanh
from here_gluon.models.nn.primitives import gather, segment_softmax, weighted_sum
from here_gluon.models.nn.recurrent import run_bidirectional_gru
from here_gluon.runtime import Ops, Tensor, gluon, mx

INITIAL_STANDARD_DEVIATION = 0.1


class NormalBlock(Block):
    """A block whose weights are initialized from N(0, 0.1²)."""

    @override
    def create_weight(self, name: str, *shape: int) -> gluon.Parameter:
        return self.params.get(name, shape=shape, init=mx.init.Normal(INITIAL_STANDARD_DEVIATION))


class Direction(NormalBlock):
    """The parameters of one direction of a GRU, stacked in the order r, z, h̃."""

    def __init__(self, k: int, size: int) -> None:
        super().__init__()
        self.W = self.create_weight("W", 3 * size, k)
        self.U = self.create_weight("U", 3 * size, size)
        self.b = self.create_bias("b", 3 * size)


class BidirectionalGru(NormalBlock):
    """h_i = [forward state; backward state], each starting from 0 at its end of the sequence."""

    def __init__(self, k: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.forwards = Direction(k, size)
        self.backwards = Direction(k, size)

    def hybrid_forward(self, F: Ops, table: Tensor, sequences: Segments) -> Tensor:
        """table (rows, k), of which `sequences` has M members -> h (M, 2 size)"""
        directions = self.forwards, self.backwards
        W, U, b = (F.concat(*(get_parameter(F, getattr(x, name)) for x in directions), dim=0) for name in "WUb")
        return run_bidirectional_gru(F, gather(F, table, sequences.members), W, U, b, sequences, self.size)


class AttentionOutput(NamedTuple):
    c: Tensor  # (R, width)  zero for an empty sequence
    alpha: Tensor  # (M, 1)


class Attention(NormalBlock):
    """v_i = tanh(W h_i + b);  α = softmax_i(q · v_i);  c = Σ α_i h_i

    The query q is the learned context vector, or one that is supplied for each sequence.
    """

    def __init__(self, width: int, key_size: int, has_context: bool = True) -> None:
        super().__init__()
        self.key_size = key_size
        self.W = self.create_weight("W", key_size, width)
        self.b = self.create_bias("b", key_size)
        if has_context:
            self.context = self.create_weight("context", 1, key_size)

    def compute_keys(self, F: Ops, h: Tensor) -> Tensor:
        """h (M, width) -> v (M, key_size)"""
        return tanh(F, apply_linear(F, h, get_parameter(F, self.W), self.key_size, get_parameter(F, self.b)))

    def pool_states(self, F: Ops, logits: Tensor, h: Tensor, sequences: Segments) -> AttentionOutput:
        """Return c and α, from the logits q · v_i (M, 1)."""
        alpha = segment_softmax(F, logits, sequences)
        return AttentionOutput(weighted_sum(F, alpha, h, sequences), alpha)

    def pool_by_context(self, F: Ops, h: Tensor, v: Tensor, sequences: Segments) -> AttentionOutput:
        """Use the learned context vector as q."""
        return self.pool_states(F, apply_linear(F, v, get_parameter(F, self.context), 1), h, sequences)

    def pool_by_query(self, F: Ops, h: Tensor, v: Tensor, sequences: Segments, queries: Tensor) -> AttentionOutput:
        """Use each sequence's row of `queries` (R, key_size) as q."""
        logits = F.sum(gather(F, queries, sequences.segment_ids) * v, axis=1, keepdims=True)
        return self.pool_states(F, logits, h, sequences)


class WordEncoder(NormalBlock):
    """A Bi-GRU and word-level attention: c_t of each title, or c_s of each sentence."""

    def __init__(self, k: int, size: int) -> None:
        super().__init__()
        self.gru = BidirectionalGru(k, size)
        self.attention = Attention(2 * size, 2 * size)

    def hybrid_forward(self, F: Ops, vectors: Tensor, words: Segments) -> AttentionOutput:
        """vectors (words, k) -> c (R, 2 size), α (M, 1)"""
        h = self.gru(vectors, words)
        return self.attention.pool_by_context(F, h, self.attention.compute_keys(F, h), words)


class Output(NormalBlock):
    """The logits of s = σ(W c_d + b)."""

    def __init__(self, feature_count: int, topic_count: int) -> None:
        super().__init__()
        self.topic_count = topic_count
        self.W = self.create_weight("W", topic_count, feature_count)
        self.b = self.create_bias("b", topic_count)

    def hybrid_forward(self, F: Ops, c_d: Tensor, W: Tensor, b: Tensor) -> Tensor:
        """c_d (documents, features) -> (documents, topics)"""
        return apply_linear(F, c_d, W, self.topic_count, b)
