"""Information propagation (section 3.3): Eqs. 3 to 5.

A row of the E edges joins a topic t and a source t_j: j = 0 is the self-loop, and j > 0 are the parents.
"""

from here_gluon.models.batching import Segments
from here_gluon.models.nn.layers import Block, apply_linear, sigmoid
from here_gluon.models.nn.primitives import concatenate, segment_sum
from here_gluon.runtime import Ops, Tensor


class ParentFusion(Block):
    """Eq. 3.  h_j = [t ⊕ t_j ⊕ (t − t_j) ⊕ (t * t_j)]

    t (E, k), t_j (E, k) -> h_j (E, 4k)
    """

    def hybrid_forward(self, F: Ops, t: Tensor, t_j: Tensor) -> Tensor:
        return concatenate(F, t, t_j, t - t_j, t * t_j)


class Propagation(Block):
    """Eq. 4, one propagation.  a_j = σ(W h_j + b);  t_l = Σ_j a_j * t_j

    h_j (E, 4k), t_j (E, k), the edges into N topics -> t_l (N, k), a_j (E, k)
    """

    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = k
        self.W = self.create_weight("W", k, 4 * k)
        self.b = self.create_bias("b", k)

    def hybrid_forward(
        self, F: Ops, h_j: Tensor, t_j: Tensor, edges: Segments, W: Tensor, b: Tensor
    ) -> tuple[Tensor, Tensor]:
        a_j = sigmoid(F, apply_linear(F, h_j, W, self.k, b))
        t_l = segment_sum(F, a_j * t_j, edges)
        return t_l, a_j


class ShortCut(Block):
    """Eq. 5.  t′ = t + t_L

    t (N, k), t_L (N, k) -> t_prime (N, k)
    """

    def hybrid_forward(self, F: Ops, t: Tensor, t_L: Tensor) -> Tensor:
        return t + t_L
