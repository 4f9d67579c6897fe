"""Topic information fusion (section 3.2): Eqs. 1 and 2, for N topics."""

from here_gluon.models.batching import Segments
from here_gluon.models.nn.layers import Block, apply_linear, relu, sigmoid
from here_gluon.models.nn.primitives import concatenate, gather, segment_mean, segment_softmax, weighted_sum
from here_gluon.runtime import Ops, Tensor


class NameMean(Block):
    """tⁿ, the mean of a name's word vectors.

    e (words, k), N names -> t_n (N, k)
    """

    def hybrid_forward(self, F: Ops, e: Tensor, names: Segments) -> Tensor:
        return segment_mean(F, gather(F, e, names.members), names)


class DescriptionAttention(Block):
    """Eq. 1.  h_j = relu(W1 [tⁿ ⊕ e_j] + b1);  d_j = W2 h_j + b2;  α = softmax(d);  tᵈ = Σ_j α_j e_j

    t_n (N, k), e (words, k), N descriptions of M words in all -> t_d (N, k), alpha (M, 1)
    """

    def __init__(self, k: int, c: int) -> None:
        super().__init__()
        self.c = c
        self.W1 = self.create_weight("W1", c, 2 * k)
        self.b1 = self.create_bias("b1", c)
        self.W2 = self.create_weight("W2", 1, c)
        self.b2 = self.create_bias("b2", 1)

    def hybrid_forward(
        self, F: Ops, t_n: Tensor, e: Tensor, words: Segments, W1: Tensor, b1: Tensor, W2: Tensor, b2: Tensor
    ) -> tuple[Tensor, Tensor]:
        t_n = gather(F, t_n, words.segment_ids)  # One row for each word j of each description.
        e_j = gather(F, e, words.members)
        h_j = relu(F, apply_linear(F, concatenate(F, t_n, e_j), W1, self.c, b1))
        d_j = apply_linear(F, h_j, W2, 1, b2)
        alpha = segment_softmax(F, d_j, words)
        t_d = weighted_sum(F, alpha, e_j, words)
        return t_d, alpha


class Highway(Block):
    """Eq. 2.  G_n = σ(W3 tⁿ + b3);  G_d = σ(W4 tⁿ + b4);  t = G_n * tⁿ + G_d * tᵈ

    t_n (N, k), t_d (N, k) -> t (N, k)
    """

    def __init__(self, k: int, description_gate: str) -> None:
        super().__init__()
        self.k = k
        self.description_gate = description_gate
        self.W3 = self.create_weight("W3", k, k)
        self.b3 = self.create_bias("b3", k)
        self.W4 = self.create_weight("W4", k, k)
        self.b4 = self.create_bias("b4", k)

    def hybrid_forward(
        self, F: Ops, t_n: Tensor, t_d: Tensor, W3: Tensor, b3: Tensor, W4: Tensor, b4: Tensor
    ) -> Tensor:
        G_n = sigmoid(F, apply_linear(F, t_n, W3, self.k, b3))
        G_d = sigmoid(F, apply_linear(F, t_n if self.description_gate == "name" else t_d, W4, self.k, b4))
        return G_n * t_n + G_d * t_d
