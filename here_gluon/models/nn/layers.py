"""Layers that several equations and models share.

They are built from FullyConnected, take and element-wise operators, which are MXNet's fast ones on a CPU;
its broadcasts and reductions are ten to fifty times slower, above all in the backward pass.
"""

import math
from collections.abc import Iterable

from here_gluon.runtime import HybridBlock, Ops, Tensor, gluon, mx

MASK_PENALTY = 1e30  # Subtracted from a logit, it leaves a weight of exactly 0.


class Block(HybridBlock):
    """A HybridBlock whose parameters are declared by symbol and shape."""

    def create_weight(self, name: str, *shape: int) -> gluon.Parameter:
        """Declare a parameter that is uniform within ±1 / √fan_in, where fan_in spans all axes but the first."""
        return self.create_uniform_parameter(name, math.prod(shape[1:]) ** -0.5, *shape)

    def create_uniform_parameter(self, name: str, limit: float, *shape: int) -> gluon.Parameter:
        """Declare a parameter that is uniform within ±limit."""
        return self.params.get(name, shape=shape, init=mx.init.Uniform(limit))

    @staticmethod
    def create_block_list(blocks: Iterable[HybridBlock]) -> gluon.nn.HybridSequential:
        """Return a container that registers the blocks' parameters under their indices."""
        container = gluon.nn.HybridSequential()
        container.add(*blocks)
        return container

    def create_bias(self, name: str, size: int) -> gluon.Parameter:
        """Declare a vector that starts at zero."""
        return self.params.get(name, shape=(size,), init="zeros")


def get_parameter(F: Ops, parameter: gluon.Parameter) -> Tensor:
    """Return a parameter's symbol or array, for a method other than hybrid_forward."""
    return parameter.var() if F is mx.sym else parameter.data(mx.current_context())


def apply_linear(F: Ops, x: Tensor, W: Tensor, size: int, b: Tensor | None = None) -> Tensor:
    """Return W x + b for each row of x (rows, in). W is (size, in)."""
    return F.FullyConnected(x, W, b, num_hidden=size, no_bias=b is None)


def relu(F: Ops, x: Tensor) -> Tensor:
    """Return max(x, 0)."""
    return F.Activation(x, act_type="relu")


def sigmoid(F: Ops, x: Tensor) -> Tensor:
    """Return 1 / (1 + exp(−x))."""
    return F.Activation(x, act_type="sigmoid")


def tanh(F: Ops, x: Tensor) -> Tensor:
    """Return tanh(x)."""
    return F.Activation(x, act_type="tanh")


def log_sigmoid(F: Ops, x: Tensor) -> Tensor:
    """Return log σ(x), without overflow."""
    return -F.Activation(-x, act_type="softrelu")


def take_scalars(F: Ops, x: Tensor, flat_indices: Tensor) -> Tensor:
    """Return the elements of the flattened x, in the shape of `flat_indices`."""
    return F.take(F.reshape(x, shape=(-1,)), flat_indices)


def masked_softmax(F: Ops, logits: Tensor, mask: Tensor) -> Tensor:
    """Return the softmax over the last axis where `mask` is 1, and 0 elsewhere."""
    return F.softmax(logits + (mask - 1) * MASK_PENALTY, axis=-1) * mask


def compute_batched_weighted_sum(F: Ops, weights: Tensor, rows: Tensor) -> Tensor:
    """Return Σ_j weights[i, j] rows[i, j] for each i: (n, w), (n, w, k) -> (n, k)."""
    return F.reshape(F.batch_dot(F.expand_dims(weights, axis=1), rows), shape=(0, -1))


class CrossEntropy(HybridBlock):
    """Eq. 14, with s as a logit (reading 6): L = −Σ [y log σ(s) + (1 − y) log(1 − σ(s))]."""

    def hybrid_forward(self, F: Ops, s: Tensor, y: Tensor, mask: Tensor) -> Tensor:
        """s, y and mask of one shape -> (1,). `mask` weights each term, and is 0 for padding."""
        return -F.sum((y * log_sigmoid(F, s) + (1 - y) * log_sigmoid(F, -s)) * mask)  # 1 − σ(s) = σ(−s)
