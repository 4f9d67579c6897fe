"""The word vectors that questions and topics share."""

from collections.abc import Sequence

import numpy as np

from here_gluon.models.batching import WordRows, pad
from here_gluon.models.nn.kernels.custom_operator import allocate_tensor
from here_gluon.models.nn.static_graph import to_device
from here_gluon.runtime import HybridBlock, Ops, Tensor, gluon, mx
from here_gluon.text.vocabulary import PAD


class WordEmbedding(HybridBlock):
    """Frozen vectors stay memory-mapped on the host and only a batch's rows move. Tuned ones are a parameter."""

    def __init__(self, vectors: np.ndarray, tuned: bool) -> None:
        super().__init__()
        self.initial = vectors
        self.tuned = tuned
        if tuned:
            self.table = self.params.get("table", shape=vectors.shape, init="zeros")

    def get_array(self) -> np.ndarray:
        """Return the (words, k) table that the model uses."""
        return self.table.list_data()[0].asnumpy() if self.tuned else self.initial

    def load_rows(self, shards: Sequence[WordRows], contexts: Sequence[mx.Context]) -> list[Tensor]:
        """Return each shard's vectors on its device, padded to one row count."""
        padded_row_count = max(len(shard.ids) for shard in shards)
        ids = np.concatenate([pad(shard.ids, padded_row_count) for shard in shards])
        if self.tuned:
            return [
                self(shard_ids) for shard_ids in gluon.utils.split_and_load(to_device(ids, mx.cpu()), list(contexts))
            ]
        if ids.max() >= len(self.initial):
            raise IndexError(f"Word id {ids.max()} is outside the table of {len(self.initial)} vectors.")
        rows, view = allocate_tensor((len(ids), self.initial.shape[1]))
        np.take(self.initial, ids, axis=0, out=view, mode="clip")  # The default mode would copy through a buffer.
        return gluon.utils.split_and_load(rows, list(contexts))

    def hybrid_forward(self, F: Ops, ids: Tensor, table: Tensor) -> Tensor:
        """ids (n,) -> (n, k). The mask keeps gradients out of the padding row."""
        return F.broadcast_mul(F.take(table, ids), F.expand_dims(F.cast(ids != PAD, "float32"), axis=1))

    def stop_gradient_if_frozen(self, F: Ops, rows: Tensor) -> Tensor:
        """Return `rows`; if the vectors are frozen, marked so that the graph computes no gradient for them."""
        return rows if self.tuned else F.BlockGrad(rows)
