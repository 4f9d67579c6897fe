"""Runs a model's methods as static graphs on its devices."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from here_gluon.models.batching import WordRows
from here_gluon.models.nn.embedding import WordEmbedding
from here_gluon.models.nn.staged_graph import StagedGraph
from here_gluon.models.nn.static_graph import StaticGraph, flatten_tree, to_device, unflatten_tree
from here_gluon.runtime import HybridBlock, Tensor, mx


class GraphExecutor:
    """The devices and the cached static graphs of `block`. `embedding` resolves the WordRows of a batch."""

    def __init__(self, block: HybridBlock, embedding: WordEmbedding, loss_function: Callable[..., Tensor]) -> None:
        self.block = block
        self.embedding = embedding
        self.loss_function = loss_function
        self.contexts = [mx.cpu()]
        self.is_hybridized = True  # Verification also runs the graphs eagerly.
        self._graphs: dict[tuple[Callable[..., Any], bool], StaticGraph] = {}
        self._staged_graphs: dict[tuple[Callable[..., Any], bool, mx.Context], StagedGraph] = {}

    def load_to_devices(self, shards: Sequence[Any]) -> list[Any]:
        """Copy shard i to device i. Tensors are passed through."""
        contexts = self.contexts[: len(shards)]
        columns = []
        for column in zip(*map(flatten_tree, shards), strict=True):
            if isinstance(column[0], WordRows):
                columns.append(self.embedding.load_rows(column, contexts))
            elif isinstance(column[0], np.ndarray):
                columns.append(list(map(to_device, column, contexts)))
            else:
                columns.append(list(column))
        return [unflatten_tree(shard, iter(row)) for shard, row in zip(shards, zip(*columns, strict=True), strict=True)]

    def prefetch_to_devices(self, shards: Sequence[Any]) -> Sequence[Any]:
        """As `load_to_devices`, for the prefetch thread: a no-op where loading would run an MXNet operator."""
        return self.load_to_devices(shards) if self.contexts == [mx.cpu()] and not self.embedding.tuned else shards

    def get_graph(self, method: Callable[..., Any]) -> StaticGraph:
        """Return the static graph of `method(F, *inputs)`, which is traced once."""
        key = (method, self.is_hybridized)
        if key not in self._graphs:
            self._graphs[key] = StaticGraph(self.block, method, self.is_hybridized)
        return self._graphs[key]

    def get_staged_graph(self, method: Callable[..., Any], **examples: Any) -> StagedGraph:
        """Return the staged graph of `method(F, **arguments)` on the first device, which is traced once."""
        key = (method, self.is_hybridized, self.contexts[0])
        if key not in self._staged_graphs:
            self._staged_graphs[key] = StagedGraph(self.block, method, self.contexts[0], self.is_hybridized, **examples)
        return self._staged_graphs[key]

    def run_graph(self, method: Callable[..., Any], *inputs: Any) -> Any:
        """Return `method(F, *inputs)`, computed on the first device."""
        return self.get_graph(method).run(*self.load_to_devices([inputs])[0])

    def compute_losses(self, shards: Sequence[Any]) -> list[Tensor]:
        """Return the summed loss of each device's shard."""
        graph = self.get_graph(self.loss_function)
        if not graph.constant_input_indices:
            graph.constant_input_indices = {
                index
                for index, leaf in enumerate(flatten_tree(shards[0]))
                if not isinstance(leaf, WordRows) and np.dtype(leaf.dtype).kind not in "iu"
            }
        return [graph.run(shard) for shard in self.load_to_devices(shards)]
