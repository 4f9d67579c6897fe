"""Penalties on parameters."""

from collections.abc import Iterable

from here_gluon.models.nn.layers import apply_linear, get_parameter
from here_gluon.runtime import Ops, Tensor, gluon


def compute_l2_penalty(F: Ops, parameters: Iterable[gluon.Parameter]) -> Tensor:
    """Return ½ Σ θ² over `parameters`, shape (1,). Each sum is an inner product, since MXNet's reductions are slow."""
    rows = (F.reshape(get_parameter(F, parameter), shape=(1, -1)) for parameter in parameters)
    return F.reshape(F.add_n(*(apply_linear(F, row, row, 1) for row in rows)), shape=(1,)) / 2
