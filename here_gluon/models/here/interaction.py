"""The interaction module (section 3.5): Eqs. 11 to 13, for P pairs of a question and a topic."""

from here_gluon.models.batching import Segments
from here_gluon.models.nn.layers import Block, apply_linear, relu
from here_gluon.models.nn.primitives import concatenate, gather, segment_softmax, weighted_sum
from here_gluon.runtime import Ops, Tensor


class QuestionAttention(Block):
    """Eq. 11.  h_i = relu(W7 [t′ ⊕ e′_i] + b7);  r_i = W8 h_i + b8;  β = softmax(r);  q = Σ_i β_i e′_i

    t_prime (P, k), e_prime (n, k), the pairs' questions of M words in all -> q (P, k), beta (M, 1)
    """

    def __init__(self, k: int, v: int) -> None:
        super().__init__()
        self.v = v
        self.W7 = self.create_weight("W7", v, 2 * k)
        self.b7 = self.create_bias("b7", v)
        self.W8 = self.create_weight("W8", 1, v)
        self.b8 = self.create_bias("b8", 1)

    def hybrid_forward(
        self, F: Ops, t_prime: Tensor, e_prime: Tensor, words: Segments, W7: Tensor, b7: Tensor, W8: Tensor, b8: Tensor
    ) -> tuple[Tensor, Tensor]:
        t_prime = gather(F, t_prime, words.segment_ids)  # One row for each word i of each pair.
        e_i = gather(F, e_prime, words.members)
        h_i = relu(F, apply_linear(F, concatenate(F, t_prime, e_i), W7, self.v, b7))
        r_i = apply_linear(F, h_i, W8, 1, b8)
        beta = segment_softmax(F, r_i, words)
        q = weighted_sum(F, beta, e_i, words)
        return q, beta


class Interaction(Block):
    """Eq. 12.  q_inter = [q ⊕ t′ ⊕ (q − t′) ⊕ (q * t′)]

    q (P, k), t_prime (P, k) -> q_inter (P, 4k)
    """

    def hybrid_forward(self, F: Ops, q: Tensor, t_prime: Tensor) -> Tensor:
        return concatenate(F, q, t_prime, q - t_prime, q * t_prime)


class Matching(Block):
    """Eq. 13.  h_q = relu(W9 q_inter + b9);  s = W10 h_q + b10

    q_inter (P, 4k) -> s (P,)
    """

    def __init__(self, k: int, u: int) -> None:
        super().__init__()
        self.u = u
        self.W9 = self.create_weight("W9", u, 4 * k)
        self.b9 = self.create_bias("b9", u)
        self.W10 = self.create_weight("W10", 1, u)
        self.b10 = self.create_bias("b10", 1)

    def hybrid_forward(self, F: Ops, q_inter: Tensor, W9: Tensor, b9: Tensor, W10: Tensor, b10: Tensor) -> Tensor:
        h_q = relu(F, apply_linear(F, q_inter, W9, self.u, b9))
        s = apply_linear(F, h_q, W10, 1, b10)
        return F.reshape(s, shape=(-1,))
