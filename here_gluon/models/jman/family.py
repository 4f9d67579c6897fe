"""What the six models share: features c_d -> dropout -> s, the loss, the schedule and the ranker."""

from collections.abc import Callable, Iterator
from itertools import islice, repeat
from typing import Any, ClassVar, NamedTuple, override

import numpy as np

from here_gluon.corpus.corpus import VALID
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.metrics import compute_set_metrics
from here_gluon.models.base import Model
from here_gluon.models.jman.blocks import Output
from here_gluon.models.jman.documents import DocumentBatch, Documents, build_document_batch
from here_gluon.models.jman.regularizers import LabelPairs
from here_gluon.models.jman.schedule import create_stratified_sampler, reduce_learning_rate_on_plateau
from here_gluon.models.jman.settings import FamilySettings
from here_gluon.models.nn.layers import CrossEntropy
from here_gluon.models.nn.parameters import get_named_parameters
from here_gluon.models.nn.penalties import compute_l2_penalty
from here_gluon.models.sampling import Pairs, RowBatchSampler, Rows
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor
from here_gluon.text.vocabulary import PAD

INFERENCE_BATCH_SIZE = 256  # Documents.


class EncodedDocuments(NamedTuple):
    """The features, and the α behind them, each (members, 1). None is an attention that the model does not have."""

    c_d: Tensor  # (documents, features)
    title: Tensor = None
    words: Tensor = None
    sentences: Tensor = None
    guided: Tensor = None


class AttentionWeights(NamedTuple):
    """The word ids that a model read of one question, and their weights. None is an attention that it does not have.

    HAN reads the title as its first sentence, so its `title_words` are empty. Bi-GRU's hold the title and the body.
    """

    title_words: np.ndarray
    title_weights: np.ndarray | None
    sentence_words: list[np.ndarray]
    word_weights: list[np.ndarray] | None  # An array for each sentence.
    sentence_weights: np.ndarray | None
    guided_weights: np.ndarray | None  # Of the sentences, with c_t as the query.


class LabelledBatch(NamedTuple):
    documents: DocumentBatch
    dropout_mask: Tensor  # (documents, features)  0, or 1 / (1 − rate)
    labels: Tensor  # (documents, topics)  y
    seen_mask: Tensor  # (documents, topics)  0 for an unseen topic
    document_count: Tensor  # (1,)
    similar: LabelPairs | None = None
    subsumed: LabelPairs | None = None


def _split_evenly(count: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), -(-count // INFERENCE_BATCH_SIZE)) if count else []


def _split_weights(alpha: Tensor | None, layout: Ragged) -> Iterator[Any]:
    return repeat(None) if alpha is None else iter(Ragged(alpha.asnumpy().ravel(), layout.offsets))


class SetModel(Model):
    """A subclass supplies `document_builder` and `encode_documents`, and calls `add_output` with the size of c_d."""

    Settings: ClassVar[type[FamilySettings]] = FamilySettings
    data_defaults = {"bodies": True, "vector_size": 100, "vector_window": 5, "vector_sample": 1e-3}
    ranks_unseen = False
    calibrated = True
    threshold = 0.5
    stopping_policy = staticmethod(reduce_learning_rate_on_plateau)
    document_builder: ClassVar[Callable[[Questions, FamilySettings], Documents]]

    def add_output(self, feature_count: int) -> None:
        """Create the output layer. Call it last, since parameters are initialized in order of creation."""
        self.feature_count = feature_count
        self.output = Output(feature_count, self.topic_count)
        self.cross_entropy = CrossEntropy()

    def encode_documents(self, F: Ops, batch: DocumentBatch) -> EncodedDocuments:
        """Return c_d and the attention weights."""
        raise NotImplementedError

    def build_documents(self, questions: Questions) -> Documents:
        """Return the words that the model reads."""
        return type(self).document_builder(questions, self.settings)

    def compute_logits(self, F: Ops, batch: DocumentBatch, dropout_mask: Tensor | None = None) -> Tensor:
        """Return the logits of s: (documents, topics)."""
        c_d = self.encode_documents(F, batch).c_d
        return self.output(c_d if dropout_mask is None else c_d * dropout_mask)

    # The loss

    def compute_label_loss(self, F: Ops, logits: Tensor, batch: LabelledBatch) -> Tensor:
        """Return L_CE, summed over the documents."""
        return self.cross_entropy(logits, batch.labels, batch.seen_mask)

    def compute_loss_and_logits(self, F: Ops, batch: LabelledBatch) -> tuple[Tensor, Tensor]:
        """Add the L2 penalty once per document, since the optimizer divides the loss by their number."""
        logits = self.compute_logits(F, batch.documents, batch.dropout_mask)
        penalty = self.settings.l2 * batch.document_count * compute_l2_penalty(F, get_named_parameters(self).values())
        return self.compute_label_loss(F, logits, batch) + penalty, logits

    @override
    def hybrid_forward(self, F: Ops, batch: LabelledBatch) -> Tensor:
        return self.compute_loss_and_logits(F, batch)[0]

    # Training

    def build_labelled_batch(
        self, questions: Questions, labels: Ragged, topics: Topics, dropout_mask: np.ndarray
    ) -> LabelledBatch:
        """Collate questions with their labels, which must be seen topics."""
        y = np.zeros((len(labels), self.topic_count), np.float32)
        y[labels.row_ids, labels.values] = 1
        seen_mask = np.broadcast_to((~topics.unseen).astype(np.float32), y.shape)
        documents = build_document_batch(self.build_documents(questions))
        return LabelledBatch(documents, dropout_mask, y, seen_mask, np.array([len(labels)], np.float32))

    @override
    def batch(self, data: Dataset, examples: Rows, rng: np.random.Generator) -> LabelledBatch:
        rows = examples.questions
        rate = self.settings.dropout
        dropout_mask = (rng.random((len(rows), self.feature_count), np.float32) >= rate) / np.float32(1 - rate)
        return self.build_labelled_batch(
            data.questions.take(rows), data.seen_labels.take(rows), data.topics, dropout_mask
        )

    @override
    def create_batch_sampler(self, data: Dataset, rng: np.random.Generator) -> RowBatchSampler:
        lengths = (data.questions.titles.lengths + data.questions.bodies.lengths)[data.train_rows]
        return create_stratified_sampler(data.train_rows, lengths, self.settings.batch_size, rng)

    def _run_without_dropout(self, data: Dataset, rows: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the training graph's summed loss and logits for these questions, and their labels."""
        ones = np.ones((len(rows), self.feature_count), np.float32)
        batch = self.build_labelled_batch(data.questions.take(rows), data.seen_labels.take(rows), data.topics, ones)
        loss, logits = self.executor.run_graph(self.compute_loss_and_logits, batch)
        return float(loss.asscalar()), logits.asnumpy(), batch.labels

    @override
    def compute_training_scores(self, data: Dataset, pairs: Pairs) -> np.ndarray:
        rows, pair_rows = np.unique(pairs.questions, return_inverse=True)
        return self._run_without_dropout(data, rows)[1][pair_rows, pairs.topics]

    @override
    def compute_validation_metrics(self, data: Dataset) -> dict[str, float]:
        """Return the whole loss without dropout, and the example-based F1 of the topics above the threshold."""
        rows = data.get_evaluation_set(VALID, self.settings.valid_questions, self.get_validation_protocols(data)).rows
        is_scorable = self.compute_scorable_mask(data.questions.take(rows))
        total_loss = 0.0
        hit_counts, set_sizes = np.zeros((2, len(rows)))
        for chunk in _split_evenly(len(rows)):
            loss, logits, labels = self._run_without_dropout(data, rows[chunk])
            total_loss += loss
            is_predicted = (logits > 0) & ~data.topics.unseen & is_scorable[chunk, None]
            hit_counts[chunk] = (is_predicted * labels).sum(axis=1)
            set_sizes[chunk] = is_predicted.sum(axis=1)
        F1 = compute_set_metrics(hit_counts, set_sizes, data.labels.lengths[rows])["F1"]
        return {"valid_loss": total_loss / len(rows), "valid_threshold_F1": F1}

    # Inference

    @override
    def ranker(self, topics: Topics) -> "SetRanker":
        return SetRanker(self, topics.trained_rows)

    @override
    def compute_truncated_mask(self, questions: Questions) -> np.ndarray:
        body_words = questions.bodies.filter_values(questions.bodies.values != PAD)
        return self.build_documents(questions).count_words() < questions.titles.lengths + body_words.lengths

    def run_batches(self, method: Callable[..., Any], questions: Questions) -> Iterator[tuple[Documents, Any]]:
        """Yield the documents and `method(F, batch)` of consecutive batches of `questions`."""
        for chunk in _split_evenly(len(questions)):
            documents = self.build_documents(questions.take(chunk))
            (batch,) = self.executor.load_to_devices([build_document_batch(documents)])
            yield documents, self.executor.get_staged_graph(method, batch=batch).run(batch=batch)

    def compute_attention_batch(self, questions: Questions) -> list[AttentionWeights]:
        """Return the attention over each question."""
        results = []
        for (titles, sentences, bodies), encoded in self.run_batches(self.encode_documents, questions):
            title_weights = _split_weights(encoded.title, titles)
            word_weights = _split_weights(encoded.words, sentences)
            sentence_weights = _split_weights(encoded.sentences, bodies)
            guided_weights = _split_weights(encoded.guided, bodies)
            results += [
                AttentionWeights(
                    title_words=title,
                    title_weights=next(title_weights),
                    sentence_words=[sentences[row] for row in body],
                    word_weights=None if encoded.words is None else list(islice(word_weights, len(body))),
                    sentence_weights=next(sentence_weights),
                    guided_weights=next(guided_weights),
                )
                for title, body in zip(titles, bodies, strict=True)
            ]
        return results


class SetRanker:
    """Scores are the logits of s. A topic that was added after training has no output, and scores −∞."""

    def __init__(self, model: SetModel, trained_rows: np.ndarray) -> None:
        self.model = model
        self.trained_rows = trained_rows

    def scores(self, questions: Questions, candidates: np.ndarray) -> np.ndarray:
        """Return the logits: (questions, candidates)."""
        columns = self.trained_rows[candidates]
        batches = self.model.run_batches(self.model.compute_logits, questions)
        scores = np.concatenate([logits.asnumpy().take(columns, axis=1) for _, logits in batches])
        scores[:, columns < 0] = -np.inf
        return scores
