"""The question encoder (section 3.4): Eqs. 6 to 10, on the n words of a batch packed end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from here_gluon.models.batching import build_window_indices, deduplicate_words, pad
from here_gluon.models.nn.layers import Block, apply_linear, relu
from here_gluon.models.nn.primitives import concatenate, gather
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor

EPSILON = 1e-5


class QuestionBatch(NamedTuple):
    """The n words of several questions."""

    vectors: Tensor  # (words, k)  each word once; row 0 is zero
    words: Tensor  # (n,)  each word's row of `vectors`
    windows: tuple[tuple[Tensor, ...], ...]  # o_j times (n,) for each convolution: a neighbour's row, 0 past the ends
    positions: Tensor  # (n,)  from 0


def build_question_batch(titles: Ragged, widths: Sequence[int]) -> QuestionBatch:
    """`titles` are already truncated. Row i of the encoder's output is titles.values[i]."""
    vectors, rows = deduplicate_words(titles.values)
    window_indices = (build_window_indices(titles, o) for o in widths)
    windows = tuple(tuple(map(pad, (rows[indices] * is_inside).T)) for indices, is_inside in window_indices)
    return QuestionBatch(vectors, pad(rows), windows, pad(titles.positions))


class Convolution(Block):
    """Eq. 6, one width o.  θ(g, E): k filters g with a bias c and ReLU, on E padded with zero vectors

    E (words, k), o times the n words' neighbours (n,) -> E_j (n, k)
    """

    def __init__(self, k: int, o: int) -> None:
        super().__init__()
        self.k = k
        self.g = self.create_weight("g", k, o, k)
        self.c = self.create_bias("c", k)

    def hybrid_forward(self, F: Ops, E: Tensor, neighbours: Sequence[Tensor], g: Tensor, c: Tensor) -> Tensor:
        window = concatenate(F, *(gather(F, E, rows) for rows in neighbours))  # The o vectors around each word.
        return relu(F, apply_linear(F, window, F.flatten(g), self.k, c))


class LevelFusion(Block):
    """Eq. 7.  ẽ = relu(W5 [e ⊕ e¹ ⊕ … ⊕ eᵐ] + b5)

    e (n, k), m levels (n, k) -> e_tilde (n, k)
    """

    def __init__(self, k: int, m: int) -> None:
        super().__init__()
        self.k = k
        self.W5 = self.create_weight("W5", k, (m + 1) * k)
        self.b5 = self.create_bias("b5", k)

    def hybrid_forward(self, F: Ops, e: Tensor, levels: Sequence[Tensor], W5: Tensor, b5: Tensor) -> Tensor:
        return relu(F, apply_linear(F, concatenate(F, e, *levels), W5, self.k, b5))


class PositionEncoding(Block):
    """Eq. 8.  p_2j = sin(pos / 10000^(2j/k));  p_2j+1 = cos(pos / 10000^(2j/k))

    positions (n,), each below `length` -> p (n, k)
    """

    def __init__(self, k: int, length: int) -> None:
        super().__init__()
        pos = np.arange(length)[:, None]
        j = np.arange((k + 1) // 2)
        p = np.empty((length, 2 * len(j)), np.float32)
        p[:, 2 * j] = np.sin(pos / 10000 ** (2 * j / k))
        p[:, 2 * j + 1] = np.cos(pos / 10000 ** (2 * j / k))
        self.p = self.params.get_constant("p", p[:, :k].copy())

    def hybrid_forward(self, F: Ops, positions: Tensor, p: Tensor) -> Tensor:
        return gather(F, F.BlockGrad(p), positions)


class PositionFusion(Block):
    """Eq. 9.  ẽ′ = relu(W6 [ẽ + p] + b6)

    e_tilde (n, k), p (n, k) -> e_tilde_prime (n, k)
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k
        self.W6 = self.create_weight("W6", k, k)
        self.b6 = self.create_bias("b6", k)

    def hybrid_forward(self, F: Ops, e_tilde: Tensor, p: Tensor, W6: Tensor, b6: Tensor) -> Tensor:
        return relu(F, apply_linear(F, e_tilde + p, W6, self.k, b6))


class ResidualNorm(Block):
    """Eq. 10.  e′ = LayerNorm(ẽ′ + e)

    e_tilde_prime (n, k), e (n, k) -> e_prime (n, k)
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.gain = self.params.get("gain", shape=(k,), init="ones")
        self.shift = self.create_bias("shift", k)

    def hybrid_forward(self, F: Ops, e_tilde_prime: Tensor, e: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        return F.LayerNorm(e_tilde_prime + e, gain, shift, eps=EPSILON)


class QuestionEncoder(Block):
    """Eqs. 6 to 10.

    E (words, k), a batch of n words -> e_prime (n, k)
    """

    def __init__(self, k: int, widths: Sequence[int], length: int) -> None:
        super().__init__()
        self.convolutions = self.create_block_list(Convolution(k, o) for o in widths)
        self.level_fusion = LevelFusion(k, len(widths))
        self.position = PositionEncoding(k, length)
        self.position_fusion = PositionFusion(k)
        self.norm = ResidualNorm(k)

    def hybrid_forward(self, F: Ops, E: Tensor, batch: QuestionBatch) -> Tensor:
        e = gather(F, E, batch.words)
        levels = [theta(E, window) for theta, window in zip(self.convolutions, batch.windows, strict=True)]  # Eq. 6
        e_tilde = self.level_fusion(e, levels)  # Eq. 7
        p = self.position(batch.positions)  # Eq. 8
        e_tilde_prime = self.position_fusion(e_tilde, p)  # Eq. 9
        return self.norm(e_tilde_prime, e)  # Eq. 10
