"""What the baselines share: means of word vectors, and training and ranking on HERE's pairs."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, override

import numpy as np

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.base import Model, Ranker
from here_gluon.models.batching import Segments, build_segments, deduplicate_words, pad
from here_gluon.models.nn.layers import CrossEntropy
from here_gluon.models.nn.primitives import gather, segment_mean
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor

TEXT_BATCH_SIZE = 256


class Texts(NamedTuple):
    """R texts with M words in all."""

    vectors: Tensor  # (words, k)  each distinct word once
    words: Segments  # each text's rows of `vectors`


def build_texts(word_ids: Ragged) -> Texts:
    """Collate texts that are already truncated."""
    vectors, rows = deduplicate_words(word_ids.values)
    return Texts(vectors, build_segments(Ragged(rows, word_ids.offsets)))


def split_indices(count: int, batch_size: int) -> list[np.ndarray]:
    """Split 0 … count − 1 into consecutive batches."""
    return np.split(np.arange(count), np.arange(batch_size, count, batch_size))


class Baseline(Model):
    """A model that represents a topic by c, the mean vector of its name."""

    def __init__(self, settings: Any, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.cross_entropy = CrossEntropy()

    def names(self, names: Ragged) -> Texts:
        """Truncate and collate topic names."""
        return build_texts(names.truncate(self.settings.name_words))

    def titles(self, titles: Ragged) -> Texts:
        """Truncate and collate titles."""
        return build_texts(titles.truncate(self.settings.question_words))

    def embed_words(self, F: Ops, texts: Texts) -> Tensor:
        """Return e_i of every word: (M, k)."""
        return gather(F, self.words.stop_gradient_if_frozen(F, texts.vectors), texts.words.members)

    def mean(self, F: Ops, batch: Texts) -> Tensor:
        """Return ē of each title, or c of each name: (R, k). An empty text gives 0."""
        return self.words.stop_gradient_if_frozen(F, segment_mean(F, self.embed_words(F, batch), batch.words))

    def encoded(self, method: Callable[..., Tensor], lay_out: Callable[[Ragged], Any], words: Ragged) -> np.ndarray:
        """Return `method(F, lay_out(words))`, one row per text, computed TEXT_BATCH_SIZE texts at a time."""
        batches = split_indices(len(words), TEXT_BATCH_SIZE)
        return np.vstack(
            [self.executor.run_graph(method, lay_out(words.take(rows))).asnumpy()[: len(rows)] for rows in batches]
        )


class PairBatch(NamedTuple):
    """P pairs. Each topic is in it once."""

    names: Texts
    topics: Tensor  # (P,)  each pair's row of `names`
    questions: Any  # The result of the model's `lay_out`.
    labels: Tensor  # (P,)
    mask: Tensor  # (P,)  0 for padding


class PairBaseline(Baseline):
    """A baseline with HERE's pairs and loss. A subclass supplies `lay_out` and `score_pairs`, which also rank."""

    ranking_batch_size: ClassVar[int] = 8192  # Pairs.

    def lay_out(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> Any:
        """Collate a batch's questions. Pair i joins titles[questions[i]] with row topics[i] of the names."""
        raise NotImplementedError

    def score_pairs(self, F: Ops, batch: PairBatch) -> Tensor:
        """Return the logit s of each pair: (P,)."""
        raise NotImplementedError

    def pair_batch(self, titles: Ragged, topics: Topics, pairs: Pairs) -> PairBatch:
        """Collate `pairs`, whose questions are rows of `titles`."""
        question_indices, pair_questions = np.unique(pairs.questions, return_inverse=True)
        topic_indices, pair_topics = np.unique(pairs.topics, return_inverse=True)
        questions = self.lay_out(
            titles.take(question_indices, self.settings.question_words), pair_questions, pair_topics
        )
        names = self.names(topics.names.take(topic_indices))
        return PairBatch(names, pad(pair_topics), questions, pad(pairs.labels), pad(np.ones(len(pair_topics))))

    @override
    def batch(self, data: Dataset, examples: Pairs, rng: np.random.Generator) -> Any:
        return self.pair_batch(data.questions.titles, data.topics, examples)

    @override
    def hybrid_forward(self, F: Ops, batch: Any) -> Tensor:
        return self.cross_entropy(self.score_pairs(F, batch), batch.labels, batch.mask)

    @override
    def ranker(self, topics: Topics) -> Ranker:
        return PairRanker(self, topics)

    def score_unlabelled(self, F: Ops, names: Texts, topics: Tensor, questions: Any) -> Tensor:
        """Call `score_pairs` with the batch's fields as separate arguments, which a staged graph can supply in turn."""
        return self.score_pairs(F, PairBatch(names, topics, questions, None, None))


class PairRanker:
    """Ranks with the model's `score_pairs`. Whatever depends on the names alone is computed once."""

    def __init__(self, model: PairBaseline, topics: Topics) -> None:
        self.model = model
        names = model.executor.load_to_devices([model.names(topics.names)])[0]
        first_rows = np.zeros(1, np.int64)
        examples = self._collate_pairs(Ragged.from_rows([[0]]), first_rows, first_rows)
        self._graph = model.executor.get_staged_graph(model.score_unlabelled, names=names, **examples)
        self._topic_stage = self._graph.precompute(names=names)

    def _collate_pairs(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> dict[str, Any]:
        collated = self.model.lay_out(titles, questions, topics)
        return {"topics": pad(topics), "questions": self.model.executor.load_to_devices([collated])[0]}

    def score_listed(self, titles: Ragged, questions: np.ndarray, topics: np.ndarray) -> np.ndarray:
        """Return s of the pairs (titles[questions[i]], topics[i]). `questions` must be ascending."""
        scores = np.empty(len(topics), np.float32)
        for start in range(0, len(topics), self.model.ranking_batch_size):
            pairs = slice(start, start + self.model.ranking_batch_size)
            first, last = questions[pairs][[0, -1]]
            batch_titles = titles.take(np.arange(first, last + 1), self.model.settings.question_words)
            inputs = self._collate_pairs(batch_titles, questions[pairs] - first, topics[pairs])
            scores[pairs] = self._graph.run(self._topic_stage, **inputs).asnumpy().ravel()[: len(scores[pairs])]
        return scores

    def score_titles(self, titles: Ragged, candidates: np.ndarray) -> np.ndarray:
        """Return s of each title with each candidate: (titles, candidates)."""
        questions = np.repeat(np.arange(len(titles)), len(candidates))
        return self.score_listed(titles, questions, np.tile(candidates, len(titles))).reshape(len(titles), -1)

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return s of each question with each candidate: (questions, candidates)."""
        return self.score_titles(questions.titles, candidates)
