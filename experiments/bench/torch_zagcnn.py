"""ZAGCNN in PyTorch, as a speed yardstick.

W_o is applied once per word, the graph layers use sparse products, and each question is scored on its own, without
padding, so that its hidden layer stays in the cache. The compiled variant fuses that scoring.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch_timing import K, ShapedCorpus, Workloads, bind_steps, compile_if, take_step

BATCH_SIZE = 64
BATCH_COUNT = 4


def build_mean_matrix(edges: Tensor, size: int) -> Tensor:
    """Return the sparse matrix that averages over the sources edges[1] of each target edges[0]."""
    return torch.sparse_coo_tensor(
        edges, 1 / edges[0].bincount()[edges[0]], (size, size), check_invariants=True
    ).coalesce()


def score_question(m: Tensor, projected: Tensor, c: Tensor, c_v: Tensor) -> Tensor:
    """m (words, K), W_o d + b_o (words, 2K), c (T, K), [c; v] (T, 2K) -> s (T,)"""
    return (((m @ c.T).softmax(0).T @ projected).tanh_() * c_v).sum(1)


class Zagcnn(nn.Module):
    """The default sizes, with frozen word vectors."""

    def __init__(self, corpus: ShapedCorpus) -> None:
        super().__init__()
        self.corpus = corpus
        edges = torch.tensor([(child, parent) for child, row in enumerate(corpus.parents) for parent in row]).T
        self.means = [build_mean_matrix(x, len(corpus.parents)) for x in (edges, edges.flip(0))]
        self.first_inputs = self.gather_neighbors(corpus.name_means)
        self.layers = nn.ModuleList(nn.Linear(3 * K, K) for _ in range(2))
        self.dropout = nn.Dropout(0.2)
        self.convolution = nn.Linear(3 * K, K)
        self.keys = nn.Linear(K, K)
        self.output = nn.Linear(K, 2 * K)
        self.bias = nn.Parameter(torch.tensor(-6.5))

    def gather_neighbors(self, v: Tensor) -> Tensor:
        """Return [v; the parents' mean; the children's mean]."""
        return torch.cat([v, *(torch.sparse.mm(matrix, v) for matrix in self.means)], 1)

    def encode_topics(self, topics: Tensor) -> tuple[Tensor, Tensor]:
        """Return c and [c; v] of `topics`."""
        v = self.layers[1](self.gather_neighbors(self.layers[0](self.first_inputs).tanh_())[topics]).tanh_()
        c = self.corpus.name_means[topics]
        return c, torch.cat([c, v], 1)

    def encode_titles(self, ids: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return each title's m and W_o d + b_o."""
        e = nn.functional.pad(self.dropout(self.corpus.vectors[ids]), (0, 0, 1, 1))
        d = self.convolution(e.unfold(1, 3, 1)[ids > 0].flatten(1)).tanh_()
        lengths = (ids > 0).sum(1).tolist()
        return list(zip(self.keys(d).tanh_().split(lengths), self.output(d).split(lengths), strict=True))


def build_workloads(directory: Path, variant: str) -> Workloads:
    """Return steps that count training questions and ranked questions."""
    corpus = ShapedCorpus(directory)
    model = Zagcnn(corpus)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    score = compile_if(variant == "compiled", score_question)
    seen = torch.tensor(corpus.seen)
    labels = torch.zeros(len(corpus.gold), len(corpus.parents))
    for row, topics in enumerate(corpus.gold):
        labels[row, topics] = 1
    with torch.no_grad():
        all_topics = model.encode_topics(torch.arange(len(corpus.parents)))

    def train_batch(rows: Tensor) -> int:
        model.train()
        topics = model.encode_topics(seen)
        s = torch.stack([score(*title, *topics) for title in model.encode_titles(corpus.titles[rows])]) + model.bias
        loss = nn.functional.binary_cross_entropy_with_logits(s, labels[rows][:, seen], reduction="sum")
        take_step(optimizer, loss / len(rows))
        return len(rows)

    @torch.no_grad()
    def rank_batch(rows: Tensor) -> int:
        model.eval()
        torch.stack([score(*title, *all_topics) for title in model.encode_titles(corpus.titles[rows])]).topk(5)
        return len(rows)

    batches = torch.arange(BATCH_SIZE * BATCH_COUNT).split(BATCH_SIZE)
    return {"train": bind_steps(train_batch, batches), "rank": bind_steps(rank_batch, batches)}
