"""What the PyTorch yardsticks share: reading a corpus from shaped_corpus.py, and timing."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

K = 256
PAIR_BATCH_SIZE = 500
MAX_QUESTION_COUNT = 2000

type Workload = Sequence[Callable[[], int]]  # Steps. Each returns the number of items that it processed.
type Workloads = dict[str, Workload]  # "train" and "rank".


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    """Return the file's rows, or none if it does not exist."""
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def compile_if(is_compiled: bool, function: Any) -> Any:
    """Apply torch.compile, with dynamic shapes because batches differ in size."""
    return torch.compile(function, dynamic=True) if is_compiled else function


class ShapedCorpus:
    """Zero-padded word ids, seen gold topics, the DAG and random word vectors."""

    def __init__(self, directory: Path) -> None:
        self.vocabulary: dict[str, int] = {}
        topics = read_jsonl(directory / "topics.jsonl")
        questions = read_jsonl(directory / "questions.jsonl")[:MAX_QUESTION_COUNT]
        index = {topic["id"]: n for n, topic in enumerate(topics)}
        self.seen = [n for n, topic in enumerate(topics) if not topic["unseen"]]
        self.parents = [[index[parent] for parent in topic["parents"]] for topic in topics]
        self.names = self.encode_texts([topic["name"] for topic in topics], 5)
        self.descriptions = self.encode_texts([topic["description"] or topic["name"] for topic in topics], 50)
        self.titles = self.encode_texts([question["title"] for question in questions], 30)
        self.gold = [[index[t] for t in q["topics"] if not topics[index[t]]["unseen"]] for q in questions]
        self.vectors = 0.5 * torch.randn(len(self.vocabulary) + 1, K)
        self.vectors[0] = 0
        self.name_means = self.vectors[self.names].sum(1) / (self.names > 0).sum(1, keepdim=True)

    def encode_texts(self, texts: list[str], width: int) -> Tensor:
        """Return (texts, width) word ids, extending the vocabulary."""
        rows = [[self.vocabulary.setdefault(w, len(self.vocabulary) + 1) for w in t.split()][:width] for t in texts]
        return torch.tensor([row + [0] * (width - len(row)) for row in rows])

    def build_pair_batches(self, is_sorted: bool) -> list[Tensor]:
        """Return (3, pairs) batches of question, topic and label: sorted by title length, or shuffled."""
        order = (self.titles > 0).sum(1).argsort().tolist()
        positives = torch.tensor([(n, topic, 1) for n in order for topic in self.gold[n]])
        negatives = positives * torch.tensor([1, 0, 0])
        negatives[:, 1] = torch.tensor(self.seen)[torch.randint(len(self.seen), (len(positives),))]
        pairs = torch.stack([positives, negatives], 1).flatten(0, 1)
        pairs = pairs if is_sorted else pairs[torch.randperm(len(pairs))]
        return list(pairs.T.split(PAIR_BATCH_SIZE, 1))[:-1]


def trim_padding(ids: Tensor) -> Tensor:
    """Drop the columns that hold only padding."""
    return ids[:, : int((ids > 0).sum(1).max())]


def take_step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    """Descend on `loss`."""
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def bind_steps(function: Callable[[Any], int], batches: Sequence[Any]) -> Workload:
    """Return one step per batch."""
    return [partial(function, batch) for batch in batches]


def measure_rate(steps: Workload, min_seconds: float) -> float:
    """Return items per second, over whole passes through `steps`. They must have run once, so that none compiles."""
    start_time = time.perf_counter()
    item_count = 0
    for index, step in enumerate(cycle(steps), 1):
        item_count += step()
        if index % len(steps) == 0 and time.perf_counter() - start_time > min_seconds:
            break
    return item_count / (time.perf_counter() - start_time)
