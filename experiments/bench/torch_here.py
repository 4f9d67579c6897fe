"""HERE in PyTorch, as a speed yardstick.

plain: the equations as printed, padded to 30/5/50 words, each pair on its own; topics cached for ranking.
eager: questions and topics encoded once per batch, length-sorted batches, Eqs. 1 and 11 factored, fused Adam.
compiled: the same, with the attentions and the matching layer under torch.compile.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch_timing import K, ShapedCorpus, Workloads, bind_steps, compile_if, take_step, trim_padding

TOPIC_BATCH_SIZE = 550


class Attention(nn.Module):
    """Eqs. 1 and 11."""

    def __init__(self, variant: str) -> None:
        super().__init__()
        self.variant = variant
        self.hidden = nn.Linear(2 * K, K)
        self.output = nn.Linear(K, 1)

    def forward(self, query: Tensor, words: Tensor, mask: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """query (P, K) attends over words[rows] (P or 1, W, K) -> (P, K)"""
        values = words[rows].expand(len(query), -1, -1)
        if self.variant == "plain":
            hidden = self.hidden(torch.cat([query[:, None].expand_as(values), values], 2))
        else:
            W_query, W_word = self.hidden.weight.chunk(2, 1)
            hidden = (query @ W_query.T + self.hidden.bias)[:, None] + (words @ W_word.T)[rows]
        if self.variant == "compiled":  # The compiler fuses a sum with its operand, but not a matrix product.
            logits = (hidden.relu() * self.output.weight).sum(2) + self.output.bias
        else:
            logits = self.output(hidden.relu_())[..., 0]
        weights = logits.masked_fill(~mask[rows], -1e9).softmax(1)
        return weights @ words[0] if len(words) == 1 else (weights[:, None] @ values)[:, 0]


def compute_interaction(a: Tensor, b: Tensor) -> Tensor:
    """Eqs. 3 and 12."""
    return torch.cat([a, b, a - b, a * b], 1)


class Here(nn.Module):
    """The paper's sizes, with frozen word vectors."""

    def __init__(self, corpus: ShapedCorpus, variant: str) -> None:
        super().__init__()
        self.corpus = corpus
        self.is_tuned = variant != "plain"
        self.positions = torch.randn(30, K)
        self.description_attention = compile_if(variant == "compiled", Attention(variant))
        self.question_attention = Attention(variant)
        self.gates = nn.Linear(K, 2 * K)
        self.edge = nn.Linear(4 * K, K)
        self.convolutions = nn.ModuleList(nn.Conv1d(K, K, width, padding=width // 2) for width in (2, 3, 4))
        self.level_fusion = nn.Linear(4 * K, K)
        self.position_fusion = nn.Linear(K, K)
        self.norm = nn.LayerNorm(K)
        self.head = nn.Sequential(nn.Linear(4 * K, K), nn.ReLU(), nn.Linear(K, 1))

    def trim_if_tuned(self, ids: Tensor) -> Tensor:
        """Drop padding columns, except in the plain variant."""
        return trim_padding(ids) if self.is_tuned else ids

    def deduplicate_if_tuned(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows to encode, and each of `indices` among them."""
        return indices.unique(return_inverse=True) if self.is_tuned else (indices, torch.arange(len(indices)))

    def encode_topics(self, topics: Tensor) -> Tensor:
        """Eqs. 1 to 5."""
        corpus = self.corpus
        edges = [(row, source) for row, n in enumerate(topics.tolist()) for source in (n, *corpus.parents[n])]
        target, source = torch.tensor(edges).T
        nodes, parent = self.deduplicate_if_tuned(source)
        name = corpus.name_means[nodes]
        description = torch.empty_like(name)
        is_short = (corpus.descriptions[nodes] > 0).sum(1) <= (5 if self.is_tuned else 50)
        for group in (is_short, ~is_short):
            if group.any():
                ids = self.trim_if_tuned(corpus.descriptions[nodes[group]])
                description[group] = self.description_attention(name[group], corpus.vectors[ids], ids > 0)
        name_gate, description_gate = self.gates(name).sigmoid().chunk(2, 1)
        fused = name_gate * name + description_gate * description
        own = fused[parent[source == topics[target]]]
        gates = self.edge(compute_interaction(own[target], fused[parent])).sigmoid()
        return own.index_add(0, target, gates * fused[parent])

    def encode_questions(self, ids: Tensor) -> Tensor:
        """Eqs. 6 to 10."""
        words = self.corpus.vectors[ids]
        length = ids.shape[1]
        levels = [conv(words.transpose(1, 2))[:, :, -length:].relu().transpose(1, 2) for conv in self.convolutions]
        fused = self.level_fusion(torch.cat([words, *levels], 2)).relu()
        return self.norm(self.position_fusion(fused + self.positions[:length]).relu() + words)

    def score_pairs(self, t: Tensor, words: Tensor, mask: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """Eqs. 11 to 13."""
        return self.head(compute_interaction(self.question_attention(t, words, mask, rows), t))[:, 0]


def build_workloads(directory: Path, variant: str) -> Workloads:
    """Return steps that count training pairs and ranked questions."""
    corpus = ShapedCorpus(directory)
    model = Here(corpus, variant)
    optimizer = torch.optim.Adam(model.parameters(), fused=model.is_tuned)
    score_pairs = compile_if(variant == "compiled", model.score_pairs)
    with torch.no_grad():
        topic_batches = model.encode_topics(torch.arange(len(corpus.parents))).split(TOPIC_BATCH_SIZE)

    def train_batch(batch: Tensor) -> int:
        questions, rows = model.deduplicate_if_tuned(batch[0])
        topics, columns = model.deduplicate_if_tuned(batch[1])
        ids = model.trim_if_tuned(corpus.titles[questions])
        logits = score_pairs(model.encode_topics(topics)[columns], model.encode_questions(ids), ids > 0, rows)
        take_step(optimizer, nn.functional.binary_cross_entropy_with_logits(logits, batch[2].float()))
        return len(logits)

    @torch.no_grad()
    def rank_titles(titles: Tensor) -> int:
        for title, words in zip(titles, model.encode_questions(titles), strict=True):
            ids = model.trim_if_tuned(title[None])
            torch.cat([score_pairs(t, words[None, : ids.shape[1]], ids > 0) for t in topic_batches]).topk(5)
        return len(titles)

    return {
        "train": bind_steps(train_batch, corpus.build_pair_batches(model.is_tuned)[:: 1 if model.is_tuned else 3]),
        "rank": bind_steps(rank_titles, [corpus.titles[: 100 if model.is_tuned else 10]]),
    }
