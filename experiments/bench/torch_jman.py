"""JMAN in PyTorch, as a speed yardstick, for a directory with questions.jsonl and, optionally, topics.jsonl.

It has the sizes, losses and optimizer of `jman`, with nn.GRU on packed sequences. Nothing is padded: attention runs on
the packed words. Adam is fused and applies the L2 term, and the text is converted to tensors before timing starts.
The compiled variant compiles the attention; torch.compile does not support nn.GRU on packed sequences.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch_timing import Workloads, bind_steps, compile_if, read_jsonl

K = HIDDEN_SIZE = 100
TITLE_WORDS = SENTENCE_WORDS = 30
SENTENCES = 10
BATCH_SIZE = 128
MAX_BATCH_COUNT = 10
L2 = 1e-4
LAMBDA_SIM = LAMBDA_SUB = 1e-3


class Document(NamedTuple):
    title: list[int]
    sentences: list[list[int]]
    labels: list[int]


class Packed(NamedTuple):
    ids: PackedSequence
    row_ids: Tensor  # The sequence of each packed member.
    count: int


class Batch(NamedTuple):
    titles: Packed
    sentences: Packed
    bodies: Packed
    y: Tensor
    pairs: Tensor  # (3, pairs): document, j, k
    sub: Tensor


def read_documents(directory: Path) -> tuple[list[Document], int, int, set[tuple[int, int]]]:
    """Return the training documents, the numbers of words and topics, and the (child, parent) pairs."""
    questions = [row for row in read_jsonl(directory / "questions.jsonl") if row.get("split", "train") == "train"]
    topics = read_jsonl(directory / "topics.jsonl")
    names = dict.fromkeys([topic["id"] for topic in topics] + [name for row in questions for name in row["topics"]])
    index = {name: n for n, name in enumerate(names)}
    edges = {(index[topic["id"]], index[parent]) for topic in topics for parent in topic.get("parents") or ()}

    texts = [[row["title"], *re.split(r"[。!?\n]+|\.+(?=\s)", row.get("body") or "")] for row in questions]
    words = [[re.findall(r"\w+(?:'\w+)*", sentence.lower()) for sentence in text] for text in texts]
    counts = Counter(word for text in words for sentence in text for word in sentence)
    ids = {word: n for n, word in enumerate((word for word, count in counts.items() if count > 1), 1)}
    documents = []
    for row, text in zip(questions, words, strict=True):
        title, *body = ([ids[word] for word in sentence if word in ids] for sentence in text)
        body = [sentence for sentence in body if sentence]
        if len(body) == 1:
            body = [body[0][i : i + SENTENCE_WORDS] for i in range(0, len(body[0]), SENTENCE_WORDS)]
        sentences = [sentence[:SENTENCE_WORDS] for sentence in body[:SENTENCES]]
        # A packed sequence cannot be empty.
        documents.append(Document(title[:TITLE_WORDS] or [0], sentences or [[0]], [index[t] for t in row["topics"]]))
    return documents, len(ids) + 1, len(index), edges


def pack_rows(sequences: Sequence[Sequence[int]]) -> Packed:
    """Pack sequences of rows of a table."""
    ids = pack_sequence([torch.tensor(sequence) for sequence in sequences], enforce_sorted=False)
    return Packed(ids, torch.cat([ids.sorted_indices[:size] for size in ids.batch_sizes]), len(sequences))


def build_batch(documents: list[Document], topics: int, edges: set[tuple[int, int]]) -> Batch:
    """Collate documents with their labels and label pairs."""
    starts = np.cumsum([0] + [len(document.sentences) for document in documents]).tolist()
    y = torch.zeros(len(documents), topics)
    for d, document in enumerate(documents):
        y[d, document.labels] = 1
    pairs = [
        (d, j, k) for d, document in enumerate(documents) for j in document.labels for k in document.labels if j != k
    ]
    return Batch(
        pack_rows([document.title for document in documents]),
        pack_rows([sentence for document in documents for sentence in document.sentences]),
        pack_rows([range(start, end) for start, end in pairwise(starts)]),
        y,
        torch.tensor(pairs, dtype=torch.long).reshape(-1, 3).T,
        torch.tensor([float((j, k) in edges) for _, j, k in pairs]),
    )


def pool_states(h: Tensor, v: Tensor, queries: Tensor, row_ids: Tensor, zeros: Tensor) -> Tensor:
    """Return Σ softmax(v_i · query) h_i within each sequence. `zeros` has document element per sequence."""
    logits = v @ queries if queries.ndim == 1 else (v * queries.index_select(0, row_ids)).sum(1)
    maxima = zeros.scatter_reduce(0, row_ids, logits.detach(), "amax", include_self=False)
    weights = (logits - maxima[row_ids]).exp()
    weights = weights / zeros.index_add(0, row_ids, weights)[row_ids]
    return h.new_zeros(len(zeros), h.shape[1]).index_add(0, row_ids, h * weights[:, None])


class Encoder(nn.Module):
    """A Bi-GRU and attention with a learned query."""

    def __init__(self, k: int, size: int, pool: Callable[..., Tensor]) -> None:
        super().__init__()
        self.pool = pool
        self.gru = nn.GRU(k, size, bidirectional=True)
        self.keys = nn.Linear(2 * size, 2 * HIDDEN_SIZE)
        self.context = nn.Parameter(0.1 * torch.randn(2 * HIDDEN_SIZE))

    def forward(self, table: Tensor, sequences: Packed, queries: Tensor | None = None) -> list[Tensor]:
        """Return the pooled states for the learned query and, if there are `queries`, for those."""
        h = self.gru(PackedSequence(table.index_select(0, sequences.ids.data), sequences.ids.batch_sizes))[0].data
        v = self.keys(h).tanh_()
        zeros = torch.zeros(sequences.count)
        return [self.pool(h, v, q, sequences.row_ids, zeros) for q in (self.context, queries) if q is not None]


class Jman(nn.Module):
    """The default sizes, with trainable word vectors."""

    def __init__(self, word_count: int, topic_count: int, pool: Callable[..., Tensor]) -> None:
        super().__init__()
        self.words = nn.Parameter(0.8 * torch.randn(word_count, K))
        self.title = Encoder(K, HIDDEN_SIZE, pool)
        self.sentence = Encoder(K, HIDDEN_SIZE, pool)
        self.body = Encoder(2 * HIDDEN_SIZE, 2 * HIDDEN_SIZE, pool)
        self.output = nn.Sequential(nn.Dropout(0.5), nn.Linear(10 * HIDDEN_SIZE, topic_count))
        vectors = nn.functional.normalize(torch.randn(topic_count, 300))  # Their values do not change the time.
        self.sim = (1 + vectors @ vectors.T) / 2

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits (documents, topics)."""
        (c_t,) = self.title(self.words, batch.titles)
        (c_s,) = self.sentence(self.words, batch.sentences)
        c_a, c_ta = self.body(c_s, batch.bodies, c_t)
        return self.output(torch.cat([c_t, c_ta, c_a], 1))

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the mean of L_CE + λ1 L_sim + λ2 L_sub."""
        logits = self(batch)
        d, j, k = batch.pairs
        s_j = logits[d, j].sigmoid()
        s_k = logits[d, k].sigmoid()
        L_CE = nn.functional.binary_cross_entropy_with_logits(logits, batch.y, reduction="sum")
        L_sim = (self.sim[j, k] * (s_j - s_k) ** 2).sum() / 2
        L_sub = (batch.sub * s_j.detach().round() * (1 - s_k.detach().round())).sum() / 2
        return (L_CE + LAMBDA_SIM * L_sim + LAMBDA_SUB * L_sub) / len(logits)


def build_workloads(directory: Path, variant: str) -> Workloads:
    """Return steps that count documents."""
    documents, word_count, topic_count, edges = read_documents(directory)
    order = np.random.default_rng(0).permutation(len(documents))[: BATCH_SIZE * MAX_BATCH_COUNT]
    model = Jman(word_count, topic_count, compile_if(variant == "compiled", pool_states))
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=L2, fused=True)

    def train_batch(batch: Batch) -> int:
        model.train()
        optimizer.zero_grad()
        model.compute_loss(batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
        return len(batch.y)

    @torch.inference_mode()
    def rank_batch(batch: Batch) -> int:
        model.eval()
        model(batch).topk(min(5, topic_count))
        return len(batch.y)

    chunks = np.array_split(order, -(-len(order) // BATCH_SIZE))
    batches = [build_batch([documents[i] for i in chunk], topic_count, edges) for chunk in chunks]
    return {"train": bind_steps(train_batch, batches), "rank": bind_steps(rank_batch, batches)}
