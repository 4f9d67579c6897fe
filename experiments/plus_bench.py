"""here-plus beside Omikuji on one corpus, on one thread: test nDCG@5, CPU time and size, as a Markdown table.

Needs omikuji and scikit-learn. The training time includes preparation and word vectors only if they are not cached.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import resource
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from omikuji_peer import FEATURES, OmikujiTagger

from here_gluon import Tagger, train
from here_gluon.corpus.corpus import TEST, TRAIN
from here_gluon.dataset.protocol import read_split_corpus
from here_gluon.metrics import NO_TOPIC, TOP_K, compute_ndcg
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings, validate_settings

HEADER = ("system", "nDCG@5", "without titles that occur in train", "training, CPU minutes", "questions a CPU second")


def measure_cpu_seconds[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    """Return the function's result and the process's CPU time for it."""
    start = time.process_time()
    return function(), time.process_time() - start


def run_benchmark(data: str, model_directory: Path, feature_name: str | None) -> None:
    """Train both systems, and rank the whole test split with each, from raw text."""
    _, plus_seconds = measure_cpu_seconds(lambda: train(data, model_directory, "here-plus"))
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    split_corpus = read_split_corpus(data, validate_settings(DataSettings, {"bodies": True}))
    corpus = split_corpus.corpus
    labels = corpus.labels
    is_seen = np.array([not topic.unseen for topic in corpus.graph.topics])
    seen_labels = labels.filter_values(is_seen[labels.values])
    train_rows = np.flatnonzero((split_corpus.split == TRAIN) & (seen_labels.lengths > 0))
    test_rows = np.flatnonzero((split_corpus.split == TEST) & (labels.lengths > 0))
    new_rows = np.flatnonzero(~np.isin(split_corpus.keys[test_rows], split_corpus.keys[train_rows]))
    gold = labels.take(test_rows)

    def list_texts(rows: np.ndarray) -> list[str]:
        """A title that has a body counts twice."""
        pairs = ((corpus.titles[row], corpus.bodies[row]) for row in rows)
        return [f"{title} {title} {body}" if body else title for title, body in pairs]

    def print_row(name: str, training_seconds: float, rank_topics: Callable[[], list[list[int]]]) -> None:
        rankings, seconds = measure_cpu_seconds(rank_topics)
        ranked = Ragged.from_rows(rankings).to_padded_array(TOP_K, fill=NO_TOPIC)
        ndcg = (compute_ndcg(ranked, gold), compute_ndcg(ranked[new_rows], gold.take(new_rows)))
        cells = (name, *(f"{x:.3f}" for x in ndcg), f"{training_seconds / 60:.1f}", f"{len(gold) / seconds:.0f}")
        print("|", " | ".join(cells), "|", flush=True)

    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    tagger = Tagger.load(model_directory)
    questions = [{"title": corpus.titles[row], "body": corpus.bodies[row]} for row in test_rows]
    tagger.tag(questions[:1])
    index = corpus.graph.index
    print_row(
        "here-plus", plus_seconds, lambda: [[index[tag["id"]] for tag in x["topics"]] for x in tagger.tag(questions)]
    )

    feature_name = feature_name or ("words" if any(corpus.bodies) else "words and bigrams")
    train_labels = [row.tolist() for row in seen_labels.take(train_rows)]
    peer, peer_seconds = measure_cpu_seconds(lambda: OmikujiTagger(list_texts(train_rows), train_labels, feature_name))
    print_row(f"Omikuji ({feature_name})", peer_seconds, lambda: peer.rank_topics(list_texts(test_rows)))
    megabytes = sum(path.stat().st_size for path in model_directory.iterdir()) / 1e6
    print(f"\n{len(gold):,} test questions. here-plus: a model of {megabytes:.0f} MB, {peak_gib:.1f} GiB to train.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, help="where to keep the here-plus model")
    parser.add_argument("--features", choices=FEATURES, help="Omikuji's (default: words, and bigrams without bodies)")
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        run_benchmark(options.data, options.out or Path(directory, "model"), options.features)
