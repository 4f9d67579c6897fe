"""k-max pooling over segments, as a primitive."""

from dataclasses import dataclass
from typing import override

from here_gluon.models.batching import Segments
from here_gluon.models.nn.expression import Shape
from here_gluon.models.nn.kernels.functions import Array, Gradients, Kernel
from here_gluon.models.nn.layers import MASK_PENALTY
from here_gluon.models.nn.primitives import bind_kernel, gather
from here_gluon.runtime import Ops, Tensor


def pool_k_max(F: Ops, rows: Tensor, segments: Segments, count: int) -> Tensor:
    """Return each column's `count` largest values in each segment, descending: (M, n) -> (R, n · count).

    A segment with fewer members is completed with zeros.
    """
    pooled = _select_top_k(F, rows, segments.offsets, segments.padded_indices, segments.mask, count=count)
    return F.reshape(F.swapaxes(pooled, 1, 2), shape=(0, -1))


@dataclass
class SegmentTopK(Kernel):
    """rows (M, n), offsets (R + 1,) -> (R, count, n)"""

    count: int

    @override
    def infer_shape(self, *shapes: Shape) -> Shape:
        rows, offsets = shapes[:2]
        return (offsets[0] - 1, self.count, rows[1])

    @override
    def compute_output(self, output: Array, *inputs: Array) -> None:
        from here_gluon.models.baselines.pooling_numba import select_top_k

        select_top_k(output, *inputs[:2])

    @override
    def add_gradients(self, gradients: Gradients, output_gradient: Array, output: Array, *inputs: Array) -> None:
        from here_gluon.models.baselines.pooling_numba import add_top_k_gradient

        if gradients[0] is not None:
            add_top_k_gradient(gradients[0], output_gradient, output, *inputs[:2])


@bind_kernel("segment_top_k", SegmentTopK)
def _select_top_k(F: Ops, rows: Tensor, offsets: Tensor, padded_indices: Tensor, mask: Tensor, count: int) -> Tensor:
    # `topk` rejects an axis that is shorter than `count`, so the segments are padded further.
    first_indices, first_mask = (F.slice_axis(x, axis=1, begin=0, end=1) for x in (padded_indices, mask))
    padded_indices = F.concat(padded_indices, F.tile(first_indices, reps=(1, count)), dim=1)
    mask = F.BlockGrad(F.expand_dims(F.concat(mask, F.tile(0 * first_mask, reps=(1, count)), dim=1), axis=2))
    padded = F.broadcast_add(gather(F, rows, padded_indices), (mask - 1) * MASK_PENALTY)
    return F.broadcast_mul(
        F.topk(padded, axis=1, k=count, ret_typ="value"), F.slice_axis(mask, axis=1, begin=0, end=count)
    )
