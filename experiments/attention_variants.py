"""Tests why β hardly depends on the topic: trains HERE with Eq. 11 edited, and with shorter word vectors.

    python experiments/attention_variants.py MODEL DATA OUT [VARIANT...] [--epochs N]

MODEL is a `here` model of DATA, whose word vectors every variant uses. One JSON line is printed per variant, measured
on the test split. docs/explain.md has the results.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from here_gluon import Tagger, train
from here_gluon.corpus.read import read_corpus
from here_gluon.explain.analysis.topic_dependence import measure_topic_dependence
from here_gluon.inference.evaluation_data import load_evaluation_data
from here_gluon.metrics import TOP_K
from here_gluon.models.batching import Segments
from here_gluon.models.here.interaction import QuestionAttention
from here_gluon.models.here.model import Here
from here_gluon.models.nn.layers import apply_linear, relu
from here_gluon.models.nn.primitives import concatenate, gather, segment_softmax, weighted_sum
from here_gluon.runtime import Ops, Tensor


class DotProductAttention(QuestionAttention):
    """Eq. 11 with t′ · e′_i / √k added to r_i. It has no further parameter."""

    def __init__(self, k: int, v: int) -> None:
        super().__init__(k, v)
        self.k = k

    def hybrid_forward(
        self, F: Ops, t_prime: Tensor, e_prime: Tensor, words: Segments, W7: Tensor, b7: Tensor, W8: Tensor, b8: Tensor
    ) -> tuple[Tensor, Tensor]:
        t_prime = gather(F, t_prime, words.segment_ids)
        e_i = gather(F, e_prime, words.members)
        h_i = relu(F, apply_linear(F, concatenate(F, t_prime, e_i), W7, self.v, b7))
        r_i = apply_linear(F, h_i, W8, 1, b8) + F.sum(t_prime * e_i, axis=1, keepdims=True) / self.k**0.5
        beta = segment_softmax(F, r_i, words)
        return weighted_sum(F, beta, e_i, words), beta


class DotProductHere(Here):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.attention = DotProductAttention(self.k, self.settings.v)


# Name -> model, factor on the word vectors.
VARIANTS: dict[str, tuple[str, float]] = {
    "printed": ("here", 1),
    "dot-product": ("attention_variants:DotProductHere", 1),
    "short-vectors": ("here", 0.25),
}


def find_used_words(tagger: Tagger, data: str) -> np.ndarray:
    """Return the ids of the words in the titles and topics. No other vector is read."""
    titles = tagger.encode_questions(read_corpus(data).titles).titles
    return np.unique(
        np.concatenate([rows.values for rows in (titles, tagger.topics.names, tagger.topics.descriptions)])
    )


def write_vectors(tagger: Tagger, word_ids: np.ndarray, factor: float, path: Path) -> None:
    """Write the model's vectors of `word_ids`, times `factor`."""
    vectors = KeyedVectors(tagger.model.k)
    vectors.add_vectors(
        [tagger.vocabulary.words[i] for i in word_ids], tagger.model.words.get_array()[word_ids] * factor
    )
    vectors.save_word2vec_format(str(path), binary=True)


def measure_variant(tagger: Tagger, data: str) -> dict[str, Any]:
    """Return the topic dependence of β, and the zero-shot F1."""
    loaded = load_evaluation_data(tagger, data)
    test = loaded.evaluation_set
    dependence = measure_topic_dependence(loaded.predictor, test.questions.take(test.rows), test.gold.take(test.rows))
    zero_shot = loaded._replace(evaluation_set=replace(test, generalized=np.zeros_like(test.generalized)))
    f1 = zero_shot.compute_rankings(TOP_K).compute_metrics()["zero_shot"]["F1"]
    return dependence.to_dict() | {"zero_shot_F1": f1, "best_epoch": tagger.metadata["best_epoch"]}


def main() -> None:
    """Train and measure the variants that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model_directory", metavar="MODEL", type=Path)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("output_directory", metavar="OUT", type=Path)
    parser.add_argument("variants", metavar="VARIANT", nargs="*", choices=list(VARIANTS), help="default: all")
    parser.add_argument("--epochs", type=int, help="the maximum (default: as for `train`)")
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)
    source = Tagger.load(options.model_directory)
    word_ids = find_used_words(source, options.data)
    for name in options.variants or VARIANTS:
        model, factor = VARIANTS[name]
        write_vectors(source, word_ids, factor, vectors_path := options.output_directory / f"vectors-{factor}.bin")
        directory = train(
            options.data, options.output_directory / name, model, vectors=str(vectors_path), epochs=options.epochs
        )
        print(
            json.dumps({"variant": name} | measure_variant(Tagger.load(directory, model=model), options.data)),
            flush=True,
        )


if __name__ == "__main__":
    main()
