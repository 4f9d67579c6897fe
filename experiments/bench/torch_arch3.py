"""Arch-III in PyTorch, as a speed yardstick.

W e is computed once per distinct word and V c once per topic, which nn.LSTM cannot do. Batches are sorted by length, no
padding is computed, and the first step skips U h. The compiled variant fuses the cell. Ranking is exhaustive.
"""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_timing import K, ShapedCorpus, Workloads, bind_steps, compile_if, take_step, trim_padding

TOPIC_BATCH_SIZE = 550


def apply_cell(inputs: Tensor, recurrent: Tensor, m: Tensor) -> tuple[Tensor, Tensor]:
    """Return the next h and m, from two summands of the gates' logits."""
    i, f, g, o = (inputs + recurrent).chunk(4, 1)
    m = f.sigmoid() * m + i.sigmoid() * g.tanh()
    return o.sigmoid() * m.tanh(), m


def build_workloads(directory: Path, variant: str) -> Workloads:
    """Return steps that count training pairs and ranked questions."""
    corpus = ShapedCorpus(directory)
    W, V, U = (nn.Linear(K, 4 * K, bias=has_bias) for has_bias in (True, False, False))
    head = nn.Sequential(nn.Linear(K, K), nn.ReLU(), nn.Linear(K, 1))
    optimizer = torch.optim.Adam(nn.ModuleList([W, V, U, head]).parameters(), fused=True)
    cell = compile_if(variant == "compiled", apply_cell)

    def score_sequences(word_steps: Iterable[Tensor], topic_logits: Tensor, counts: list[int]) -> Tensor:
        """Step t advances the first counts[t] sequences."""
        h = m = torch.zeros(len(topic_logits), K)
        last_states = []
        for step, (word_logits, count) in enumerate(zip(word_steps, counts, strict=True)):
            if count < len(h):
                h, finished = h.split([count, len(h) - count])
                last_states.insert(0, finished)
                m = m[:count]
                topic_logits = topic_logits[:count]
            h, m = cell(word_logits, torch.addmm(topic_logits, h, U.weight.T) if step else topic_logits, m)
        return head(torch.cat([h, *last_states]))[:, 0]

    def train_batch(batch: Tensor) -> int:
        questions, topics, labels = batch.flip(1)
        ids = trim_padding(corpus.titles[questions]).T
        words, rows = ids[ids > 0].unique(return_inverse=True)
        topics, columns = topics.unique(return_inverse=True)
        counts = (ids > 0).sum(1).tolist()
        word_steps = W(corpus.vectors[words]).index_select(0, rows).split(counts)
        logits = score_sequences(word_steps, V(corpus.name_means[topics]).index_select(0, columns), counts)
        take_step(optimizer, nn.functional.binary_cross_entropy_with_logits(logits, labels.float()))
        return len(logits)

    topic_batches = V(corpus.name_means).detach().split(TOPIC_BATCH_SIZE)

    @torch.no_grad()
    def rank_title(title: Tensor) -> int:
        word_steps = W(corpus.vectors[title[title > 0]]).split(1)
        torch.cat([score_sequences(word_steps, x, [len(x)] * len(word_steps)) for x in topic_batches]).topk(5)
        return 1

    # Evenly spaced quantiles of the title length, so that a few titles have the corpus's mean length.
    by_length = corpus.titles[(corpus.titles > 0).sum(1).argsort()]
    titles = by_length[len(by_length) // 16 :: len(by_length) // 8]
    return {"train": bind_steps(train_batch, corpus.build_pair_batches(True)), "rank": bind_steps(rank_title, titles)}
