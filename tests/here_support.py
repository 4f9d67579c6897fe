"""Random HERE models, texts and topic graphs, and a subclass of HERE for an override of each block."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from here_gluon.corpus.graph import Topic, TopicGraph
from here_gluon.dataset.inputs import Questions, Topics
from here_gluon.models.here import fusion, interaction, propagation, question_encoder
from here_gluon.models.here.model import Here, build_pair_batch
from here_gluon.models.nn.layers import CrossEntropy, apply_linear, relu, sigmoid
from here_gluon.models.nn.primitives import concatenate, gather, segment_mean, segment_softmax, segment_sum
from here_gluon.models.sampling import Pairs
from here_gluon.ragged import Ragged
from here_gluon.verify.harness import randomize_parameters
from here_gluon.verify.here import reference

WORD_COUNT = 200


@cache
def create_model(layers):
    rng = np.random.default_rng(layers)
    vectors = (rng.normal(size=(WORD_COUNT, 6)) * (np.arange(WORD_COUNT) > 0)[:, None]).astype(np.float32)
    return randomize_parameters(Here(Here.Settings(c=4, v=5, u=7, layers=layers, question_words=9), vectors, 0))


def sample_texts(rng, count, max_length):
    return Ragged.from_rows(rng.integers(1, WORD_COUNT, rng.integers(max_length + 1)) for _ in range(count))


def sample_topics(rng, count):
    parents = [tuple(map(str, rng.choice(n, min(n, rng.integers(4)), replace=False))) for n in range(count)]
    graph = TopicGraph([Topic(str(n), str(n), "", parents[n], False) for n in rng.permutation(count)])
    return Topics(graph, sample_texts(rng, count, 6), sample_texts(rng, count, 12), np.arange(count))


def build_questions(titles):
    return Questions(*[titles] * 4)


def compute_training_scores(model, titles, topics, question_indices, topic_indices):
    pairs = Pairs(np.asarray(question_indices), np.asarray(topic_indices), np.zeros(len(topic_indices), np.float32))
    batch = build_pair_batch(titles, topics, pairs, model.settings)
    return model.executor.run_graph(model.score_pairs, batch)[0].asnumpy()[: len(topic_indices)]


class NameSum(fusion.NameMean):
    def hybrid_forward(self, F, e, names):
        return segment_sum(F, F.tanh(gather(F, e, names.members)), names)


class TanhDescriptionAttention(fusion.DescriptionAttention):
    def hybrid_forward(self, F, t_n, e, words, W1, b1, W2, b2):
        e_j = F.take(e, words.members)
        h_j = F.tanh(apply_linear(F, F.concat(F.take(t_n, words.segment_ids), e_j, dim=1), W1, self.c, b1))
        alpha = segment_softmax(F, apply_linear(F, h_j, W2, 1, b2), words)
        return segment_sum(F, F.broadcast_mul(alpha, e_j), words), alpha


def compute_tanh_eq1(t_n, E_d, p):
    alpha = reference.softmax([(p["W2"] @ np.tanh(p["W1"] @ np.append(t_n, e) + p["b1"]) + p["b2"])[0] for e in E_d])
    return reference.sum_weighted(alpha, E_d, len(t_n)), alpha


class CoupledHighway(fusion.Highway):
    def hybrid_forward(self, F, t_n, t_d, W3, b3, W4, b4):
        G = sigmoid(F, apply_linear(F, t_n, W3, self.k, b3) + apply_linear(F, t_d, W4, self.k, b4))
        return G * t_n + (1 - G) * t_d


def compute_coupled_eq2(t_n, t_d, p, description_gate):
    G = reference.sigmoid(p["W3"] @ t_n + p["b3"] + p["W4"] @ t_d + p["b4"])
    return G * t_n + (1 - G) * t_d


class MaximumParentFusion(propagation.ParentFusion):
    def hybrid_forward(self, F, t, t_j):
        return concatenate(F, t_j - t, t, t_j, F.maximum(t, t_j))


class MeanPropagation(propagation.Propagation):
    def hybrid_forward(self, F, h_j, t_j, edges, W, b):
        a_j = F.tanh(apply_linear(F, h_j, W, self.k, b))
        return segment_mean(F, a_j * t_j, edges), a_j


def compute_mean_eq4(h, t_f, W, b):
    a = np.tanh(np.array(h) @ W.T + b)
    return (a * t_f).mean(axis=0), list(a)


class ScaledShortCut(propagation.ShortCut):
    def hybrid_forward(self, F, t, t_L):
        return t - 0.5 * t_L


class MirroredConvolution(question_encoder.Convolution):
    def hybrid_forward(self, F, E, neighbours, g, c):
        return super().hybrid_forward(F, E, neighbours[::-1], g, c)


class SquaredLevelFusion(question_encoder.LevelFusion):
    def hybrid_forward(self, F, e, levels, W5, b5):
        return super().hybrid_forward(F, F.square(e), levels, W5, b5)


class NegatedPositionEncoding(question_encoder.PositionEncoding):
    def hybrid_forward(self, F, positions, p):
        return -super().hybrid_forward(F, positions, p)


class ProductPositionFusion(question_encoder.PositionFusion):
    def hybrid_forward(self, F, e_tilde, p, W6, b6):
        return relu(F, apply_linear(F, e_tilde * p, W6, self.k, b6))


class PreNorm(question_encoder.ResidualNorm):
    def hybrid_forward(self, F, e_tilde_prime, e, gain, shift):
        return F.LayerNorm(e, gain, shift) + e_tilde_prime


class ProductAttention(interaction.QuestionAttention):
    def hybrid_forward(self, F, t_prime, e_prime, words, W7, b7, W8, b8):
        t_prime = gather(F, t_prime, words.segment_ids)
        e_i = gather(F, e_prime, words.members)
        h_i = F.tanh(apply_linear(F, concatenate(F, t_prime * e_i, e_i), W7, self.v, b7))
        beta = segment_softmax(F, apply_linear(F, h_i, W8, 1, b8), words)
        return segment_mean(F, F.broadcast_mul(beta, e_i), words), beta


def compute_product_eq11(t, E, p):
    beta = reference.softmax([(p["W8"] @ np.tanh(p["W7"] @ np.append(t * e, e) + p["b7"]) + p["b8"])[0] for e in E])
    return reference.sum_weighted(beta, E, len(t)) / max(len(E), 1), beta


class AbsoluteInteraction(interaction.Interaction):
    def hybrid_forward(self, F, q, t_prime):
        return concatenate(F, q, t_prime, F.abs(q - t_prime), q * t_prime)


class TanhMatching(interaction.Matching):
    def hybrid_forward(self, F, q_inter, W9, b9, W10, b10):
        h_q = F.tanh(F.FullyConnected(q_inter, W9, b9, num_hidden=self.u))
        return F.reshape(F.FullyConnected(h_q, W10, b10, num_hidden=1), shape=(-1,))


class SquaredError(CrossEntropy):
    def hybrid_forward(self, F, s, y, mask):
        return F.sum(F.square(sigmoid(F, s) - y) * mask)


class Override(NamedTuple):
    """`create_block(model)` replaces the block at `path`, and `transcription` the reference's function."""

    path: str
    create_block: object
    function_name: str
    transcription: object


compute_eq6 = reference.compute_eq6
compute_eq7 = reference.compute_eq7
compute_eq8 = reference.compute_eq8
compute_eq10 = reference.compute_eq10

OVERRIDES = {
    "Name mean": Override(
        "topic_encoder.name_mean", lambda m: NameSum(), "compute_name_mean", lambda E, k: sum(np.tanh(E), np.zeros(k))
    ),
    "Eq. 1": Override(
        "topic_encoder.description",
        lambda m: TanhDescriptionAttention(m.k, m.settings.c),
        "compute_eq1",
        compute_tanh_eq1,
    ),
    "Eq. 2": Override(
        "topic_encoder.highway", lambda m: CoupledHighway(m.k, "name"), "compute_eq2", compute_coupled_eq2
    ),
    "Eq. 3": Override(
        "topic_encoder.parent_fusion",
        lambda m: MaximumParentFusion(),
        "compute_eq3",
        lambda t, t_j: np.concatenate([t_j - t, t, t_j, np.maximum(t, t_j)]),
    ),
    "Eq. 4": Override(
        "topic_encoder.propagations",
        lambda m: m.create_block_list([MeanPropagation(m.k)]),
        "compute_eq4",
        compute_mean_eq4,
    ),
    "Eq. 5": Override("topic_encoder.shortcut", lambda m: ScaledShortCut(), "compute_eq5", lambda t, t_L: t - t_L / 2),
    "Eq. 6": Override(
        "question_encoder.convolutions",
        lambda m: m.create_block_list(MirroredConvolution(m.k, o) for o in m.settings.widths),
        "compute_eq6",
        lambda E, g, c: compute_eq6(E, g[:, ::-1], c),
    ),
    "Eq. 7": Override(
        "question_encoder.level_fusion",
        lambda m: SquaredLevelFusion(m.k, len(m.settings.widths)),
        "compute_eq7",
        lambda e, levels, p: compute_eq7(e**2, levels, p),
    ),
    "Eq. 8": Override(
        "question_encoder.position",
        lambda m: NegatedPositionEncoding(m.k, m.settings.question_words),
        "compute_eq8",
        lambda pos, k: -compute_eq8(pos, k),
    ),
    "Eq. 9": Override(
        "question_encoder.position_fusion",
        lambda m: ProductPositionFusion(m.k),
        "compute_eq9",
        lambda e, position, p: reference.relu(p["W6"] @ (e * position) + p["b6"]),
    ),
    "Eq. 10": Override(
        "question_encoder.norm", lambda m: PreNorm(m.k), "compute_eq10", lambda x, e, p: compute_eq10(0, e, p) + x
    ),
    "Eq. 11": Override(
        "attention", lambda m: ProductAttention(m.k, m.settings.v), "compute_eq11", compute_product_eq11
    ),
    "Eq. 12": Override(
        "interaction",
        lambda m: AbsoluteInteraction(),
        "compute_eq12",
        lambda q, t: np.concatenate([q, t, np.abs(q - t), q * t]),
    ),
    "Eq. 13": Override(
        "matching",
        lambda m: TanhMatching(m.k, m.settings.u),
        "compute_eq13",
        lambda x, p: (p["W10"] @ np.tanh(p["W9"] @ x + p["b9"]) + p["b10"])[0],
    ),
    "Eq. 14": Override(
        "cross_entropy",
        lambda m: SquaredError(),
        "compute_eq14",
        lambda s, y: float(np.square(reference.sigmoid(np.array(s)) - y).sum()),
    ),
}


def create_subclass(path, create_block):
    class Edited(Here):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            owner, _, attribute = path.rpartition(".")
            setattr(getattr(self, owner) if owner else self, attribute, create_block(self))

    return Edited


def create_tagger(tagger, model_class):
    """Return `tagger` with a `model_class` of random weights in place of its model."""
    old = tagger.model
    model = randomize_parameters(model_class(old.settings, old.words.initial, old.topic_count))
    return type(tagger)(replace(tagger.bundle, model=model))


AbsoluteHere = create_subclass(*OVERRIDES["Eq. 12"][:2])
