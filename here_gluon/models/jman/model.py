"""JMAN, its three ablations, and the two baselines of its poster."""

from typing import override

import numpy as np

from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.jman.blocks import Attention, BidirectionalGru, WordEncoder
from here_gluon.models.jman.documents import DocumentBatch, flatten_documents, prepend_titles, separate_titles
from here_gluon.models.jman.family import EncodedDocuments, LabelledBatch, SetModel
from here_gluon.models.jman.regularizers import (
    Similarity,
    Subsumption,
    list_similar_pairs,
    list_subsumed_pairs,
    train_label_vectors,
)
from here_gluon.models.jman.settings import BiGruSettings, FamilySettings, JmanSettings
from here_gluon.models.nn.primitives import concatenate
from here_gluon.ragged import Ragged
from here_gluon.runtime import Ops, Tensor


class JmanS(SetModel):
    """JMAN without the regularizers: c_d = [c_t, c_ta, c_a]."""

    document_builder = separate_titles
    has_c_t = has_c_ta = has_c_a = True

    def __init__(self, settings: FamilySettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        size = settings.hidden
        if self.has_c_t:
            self.title_encoder = WordEncoder(self.k, size)
        self.sentence_encoder = WordEncoder(self.k, size)
        self.body_gru = BidirectionalGru(2 * size, 2 * size)
        self.body_attention = Attention(4 * size, 2 * size, has_context=self.has_c_a)
        self.add_output(2 * size * self.has_c_t + 4 * size * (self.has_c_ta + self.has_c_a))

    @override
    def encode_documents(self, F: Ops, batch: DocumentBatch) -> EncodedDocuments:
        absent = (None, None)
        vectors = self.words.stop_gradient_if_frozen(F, batch.vectors)
        c_t, title = self.title_encoder(vectors, batch.titles) if self.has_c_t else absent
        c_s, words = self.sentence_encoder(vectors, batch.sentences)
        h = self.body_gru(c_s, batch.bodies)
        v = self.body_attention.compute_keys(F, h)
        c_ta, guided = self.body_attention.pool_by_query(F, h, v, batch.bodies, c_t) if self.has_c_ta else absent
        c_a, sentences = self.body_attention.pool_by_context(F, h, v, batch.bodies) if self.has_c_a else absent
        c_d = concatenate(F, *(c for c in (c_t, c_ta, c_a) if c is not None))
        return EncodedDocuments(c_d, title, words, sentences, guided)


class Jman(JmanS):
    """L = L_CE + λ1 L_sim + λ2 L_sub."""

    Settings = JmanSettings

    def __init__(self, settings: JmanSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.similarity = Similarity()
        self.subsumption = Subsumption(settings.subsumption == "rounded")
        self.label_vectors = np.zeros((topic_count, 0), np.float32)

    @override
    def fit_before_training(self, data: Dataset, rng: np.random.Generator) -> None:
        label_sets = data.seen_labels.take(data.train_rows)
        seed = int(rng.integers(2**31))
        self.label_vectors = train_label_vectors(label_sets, self.topic_count, self.settings.label_vector_size, seed)

    @override
    def build_labelled_batch(
        self, questions: Questions, labels: Ragged, topics: Topics, dropout_mask: np.ndarray
    ) -> LabelledBatch:
        batch = super().build_labelled_batch(questions, labels, topics, dropout_mask)
        similar = list_similar_pairs(labels, self.label_vectors)
        return batch._replace(similar=similar, subsumed=list_subsumed_pairs(labels, topics.graph.parents))

    @override
    def compute_label_loss(self, F: Ops, logits: Tensor, batch: LabelledBatch) -> Tensor:
        L_CE = super().compute_label_loss(F, logits, batch)
        L_sim = self.similarity(logits, batch.similar)
        L_sub = self.subsumption(logits, batch.subsumed)
        return L_CE + self.settings.lambda_sim * L_sim + self.settings.lambda_sub * L_sub


class JmanSTg(JmanS):
    """Without the title-guided attention: c_d = [c_t, c_a]."""

    has_c_ta = False


class JmanSAtt(JmanS):
    """Without the original sentence-level attention: c_d = [c_t, c_ta]."""

    has_c_a = False


class Han(JmanS):
    """The hierarchical attention network: c_d = c_a, with the title as the first sentence."""

    document_builder = prepend_titles
    has_c_t = has_c_ta = False


class BiGru(SetModel):
    """One Bi-GRU over the title and the body: c_d is each direction's state after the whole text."""

    Settings = BiGruSettings
    document_builder = flatten_documents

    def __init__(self, settings: BiGruSettings, vectors: np.ndarray, topic_count: int) -> None:
        super().__init__(settings, vectors, topic_count)
        self.gru = BidirectionalGru(self.k, settings.hidden)
        self.add_output(2 * settings.hidden)

    @override
    def encode_documents(self, F: Ops, batch: DocumentBatch) -> EncodedDocuments:
        words = batch.titles
        size = self.settings.hidden
        h = self.gru(self.words.stop_gradient_if_frozen(F, batch.vectors), words)
        first = F.slice_axis(words.offsets, axis=0, begin=0, end=-1)
        last = F.slice_axis(words.offsets, axis=0, begin=1, end=None) - 1
        forward_state = F.slice_axis(F.take(h, last), axis=1, begin=0, end=size)
        backward_state = F.slice_axis(F.take(h, first), axis=1, begin=size, end=None)
        nonempty_mask = F.BlockGrad(F.slice_axis(words.mask, axis=1, begin=0, end=1))
        return EncodedDocuments(F.broadcast_mul(concatenate(F, forward_state, backward_state), nonempty_mask))
