"""Omikuji on TF-IDF features, for a split that `make export-split` wrote. The valid split selects the features.

Usage: omikuji_peer.py SPLIT RANKINGS   (needs omikuji and scikit-learn)
"""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import omikuji
from sklearn.feature_extraction.text import TfidfVectorizer

FEATURES: dict[str, dict[str, Any]] = {
    "words": {"min_df": 2},
    "words and bigrams": {"ngram_range": (1, 2), "min_df": 2},
    "short character n-grams": {"analyzer": "char_wb", "ngram_range": (1, 2)},
    "long character n-grams": {"analyzer": "char_wb", "ngram_range": (3, 5), "min_df": 2},
}
TOP_K = 5


@contextmanager
def discard_native_output() -> Iterator[None]:
    """Omikuji writes its progress to file descriptor 1, where the callers' tables go."""
    sys.stdout.flush()
    saved_descriptor = os.dup(1)
    with Path(os.devnull).open("w") as null:
        os.dup2(null.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(saved_descriptor, 1)
        os.close(saved_descriptor)


class OmikujiTagger[Label: (int, str)]:
    """Parabel with Omikuji's defaults, on one thread, with the weights densified for fast prediction."""

    def __init__(self, texts: Sequence[str], labels: Sequence[Sequence[Label]], feature_name: str) -> None:
        self.vectorizer = TfidfVectorizer(sublinear_tf=True, **FEATURES[feature_name])
        features = self.vectorizer.fit_transform(texts).sorted_indices()
        self.topics: list[Label] = sorted({topic for row in labels for topic in row})
        indices = {topic: str(index) for index, topic in enumerate(self.topics)}
        with TemporaryDirectory() as directory:
            path = Path(directory, "train.txt")
            with path.open("w") as file:
                print(*features.shape, len(self.topics), file=file)
                for row, pairs in zip(labels, self._list_entries(features), strict=True):
                    print(",".join(map(indices.__getitem__, row)), *(f"{i}:{x:.6f}" for i, x in pairs), file=file)
            with discard_native_output():
                self.model = omikuji.Model.train_on_data(str(path), omikuji.Model.default_hyper_param(), n_threads=1)
        self.model.init_prediction_thread_pool(1)
        with discard_native_output():
            self.model.densify_weights(0.05, n_threads=1)

    @staticmethod
    def _list_entries(features: Any) -> Any:
        for start, end in zip(features.indptr, features.indptr[1:], strict=False):
            yield list(zip(features.indices[start:end].tolist(), features.data[start:end].tolist(), strict=True))

    def rank_topics(self, texts: Sequence[str]) -> list[list[Label]]:
        """Return each text's best TOP_K topics."""
        rows = self._list_entries(self.vectorizer.transform(texts).sorted_indices())
        return [[self.topics[index] for index, _ in self.model.predict(pairs, top_k=TOP_K)] for pairs in rows]


def select_tagger[Label: (int, str)](
    texts: Sequence[str],
    labels: Sequence[Sequence[Label]],
    valid_texts: Sequence[str],
    valid_labels: Sequence[Sequence[Label]],
) -> tuple[str, OmikujiTagger[Label]]:
    """Train with each kind of features, and return the name and the tagger with the most hits on the valid split."""
    taggers = {name: OmikujiTagger(texts, labels, name) for name in FEATURES}

    def count_hits(name: str) -> int:
        rankings = taggers[name].rank_topics(valid_texts)
        return sum(len(set(gold) & set(ranked)) for gold, ranked in zip(valid_labels, rankings, strict=True))

    best_name = max(taggers, key=count_hits)
    return best_name, taggers[best_name]


def write_rankings(split_directory: Path, output_path: Path) -> None:
    """Write the test split's rankings as JSON lines."""
    train, valid, test = (
        list(map(json.loads, (split_directory / f"{name}.jsonl").read_bytes().splitlines()))
        for name in ("train", "valid", "test")
    )
    train = [row for row in train if row["topics"]]
    name, tagger = select_tagger(
        *([row[key] for row in rows] for rows in (train, valid) for key in ("title", "topics"))
    )
    print(f"Omikuji uses {name}", file=sys.stderr)
    rankings = zip(test, tagger.rank_topics([row["title"] for row in test]), strict=True)
    output_path.write_text("".join(json.dumps({"id": row["id"], "topics": topics}) + "\n" for row, topics in rankings))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    write_rankings(Path(sys.argv[1]), Path(sys.argv[2]))
