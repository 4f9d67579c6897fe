"""The table of HERE's equations: each one's formula, its code, its check, and a fault that the check catches."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from here_gluon import metrics
from here_gluon.models.here.fusion import DescriptionAttention, Highway, NameMean
from here_gluon.models.here.interaction import Interaction, Matching, QuestionAttention
from here_gluon.models.here.model import Here
from here_gluon.models.here.propagation import ParentFusion, Propagation, ShortCut
from here_gluon.models.here.question_encoder import (
    Convolution,
    LevelFusion,
    PositionEncoding,
    PositionFusion,
    ResidualNorm,
)
from here_gluon.models.nn.layers import CrossEntropy
from here_gluon.runtime import HybridBlock, gluon
from here_gluon.verify.faults import Fault
from here_gluon.verify.harness import TOLERANCE, Check, Outcome, merge_outcomes
from here_gluon.verify.here import blocks
from here_gluon.verify.here import metrics as metric_checks
from here_gluon.verify.here.cases import create_small_model


class Equation(NamedTuple):
    """A row of the table."""

    name: str
    reading: str  # "as printed", or readings in docs/paper.md
    latex: tuple[str, ...]  # One formula for each line.
    code: Any  # The block's class, whose docstring ends with its shapes, or a metric's function.
    path: str | None  # The block's attribute path in `Here`; None for a metric.
    check: Callable[..., Outcome]  # Of `blocks`, or of `metrics` without arguments.
    fault: Fault


EQUATIONS = (
    Equation(
        "Name mean",
        "reading 7",
        (r"\mathbf{t}^n = \frac{1}{l_n} \sum_{i=1}^{l_n} \mathbf{e}_i^n",),
        NameMean,
        "topic_encoder.name_mean",
        blocks.check_name_mean,
        Fault(
            "Every word of a name is read as the padding word",
            NameMean.hybrid_forward,
            "names.members",
            "F.zeros_like(names.members)",
        ),
    ),
    Equation(
        "Eq. 1, description attention",
        "as printed",
        (
            r"\mathbf{h}_j^d = \mathrm{ReLU}(\mathbf{W}_1 [\mathbf{t}^n \oplus \mathbf{e}_j^d] + \mathbf{b}_1)",
            r"d_j = \mathbf{W}_2 \mathbf{h}_j^d + b_2",
            r"\alpha_j = \frac{\exp(d_j)}{\sum_{i=1}^{l_d} \exp(d_i)}",
            r"\mathbf{t}^d = \sum_{j=1}^{l_d} \alpha_j \mathbf{e}_j^d",
        ),
        DescriptionAttention,
        "topic_encoder.description",
        blocks.check_eq1,
        Fault("The concatenation is reversed", DescriptionAttention.hybrid_forward, "(F, t_n, e_j)", "(F, e_j, t_n)"),
    ),
    Equation(
        "Eq. 2, highway",
        "as printed",
        (
            r"\mathbf{G}_n = \sigma(\mathbf{W}_3 \mathbf{t}^n + \mathbf{b}_3)",
            r"\mathbf{G}_d = \sigma(\mathbf{W}_4 \mathbf{t}^n + \mathbf{b}_4)",
            r"\mathbf{t} = \mathbf{G}_n * \mathbf{t}^n + \mathbf{G}_d * \mathbf{t}^d",
        ),
        Highway,
        "topic_encoder.highway",
        blocks.check_eq2,
        Fault("The gates are swapped", Highway.hybrid_forward, "G_n * t_n + G_d * t_d", "G_d * t_n + G_n * t_d"),
    ),
    Equation(
        "Eq. 3, fusion of a parent",
        "reading 2",
        (
            r"\mathbf{h}_{l-1}^{f_j} = [\mathbf{t}_{l-1} \oplus \mathbf{t}_{l-1}^{f_j}"
            r" \oplus (\mathbf{t}_{l-1} - \mathbf{t}_{l-1}^{f_j})"
            r" \oplus (\mathbf{t}_{l-1} * \mathbf{t}_{l-1}^{f_j})]",
        ),
        ParentFusion,
        "topic_encoder.parent_fusion",
        blocks.check_eq3,
        Fault("The difference is reversed", ParentFusion.hybrid_forward, "t - t_j", "t_j - t"),
    ),
    Equation(
        "Eq. 4, propagation",
        "reading 2",
        (
            r"\mathbf{a}_{l-1}^j = \sigma(\mathbf{W}_{l-1} \mathbf{h}_{l-1}^{f_j} + \mathbf{b}_{l-1})",
            r"\mathbf{t}_l = \sum_{j=0}^{l_f} \mathbf{a}_{l-1}^j * \mathbf{t}_{l-1}^{f_j}",
        ),
        Propagation,
        "topic_encoder.propagations",
        blocks.check_eq4,
        Fault("The gates are not applied", Propagation.hybrid_forward, "a_j * t_j", "t_j"),
    ),
    Equation(
        "Eq. 5, short-cut",
        "as printed",
        (r"\mathbf{t}' = \mathbf{t} + \mathbf{t}_L",),
        ShortCut,
        "topic_encoder.shortcut",
        blocks.check_eq5,
        Fault("The sum becomes a mean", ShortCut.hybrid_forward, "t + t_L", "(t + t_L) / 2"),
    ),
    Equation(
        "Eq. 6, convolutions",
        "reading 4",
        (r"\mathbf{E}^{q^j} = \theta_j(\mathbf{g}_j, \mathbf{E}^q), \quad j \in \{1, 2, \dots, m\}",),
        Convolution,
        "question_encoder.convolutions",
        blocks.check_eq6,
        Fault("The filters are mirrored", Convolution.hybrid_forward, "in neighbours", "in neighbours[::-1]"),
    ),
    Equation(
        "Eq. 7, fusion of levels",
        "as printed",
        (
            r"\tilde{\mathbf{e}}_i^q = \mathrm{ReLU}(\mathbf{W}_5 [\mathbf{e}_i^q \oplus \mathbf{e}_i^{q^1}"
            r" \oplus \dots \oplus \mathbf{e}_i^{q^m}] + \mathbf{b}_5)",
        ),
        LevelFusion,
        "question_encoder.level_fusion",
        blocks.check_eq7,
        Fault("The word comes after its levels", LevelFusion.hybrid_forward, "e, *levels", "*levels, e"),
    ),
    Equation(
        "Eq. 8, position encoding",
        "reading 5",
        (
            r"\mathbf{p}_{2j}^{pos} = \sin(pos / 10000^{2j/k})",
            r"\mathbf{p}_{2j+1}^{pos} = \cos(pos / 10000^{2j/k})",
        ),
        PositionEncoding,
        "question_encoder.position",
        blocks.check_eq8,
        Fault("Positions count from 1", PositionEncoding.hybrid_forward, "(p), positions)", "(p), positions + 1)"),
    ),
    Equation(
        "Eq. 9, fusion of positions",
        "as printed",
        (
            r"\tilde{\mathbf{e}}_i^{q'} = \mathrm{ReLU}(\mathbf{W}_6 [\tilde{\mathbf{e}}_i^q + \mathbf{p}^i]"
            r" + \mathbf{b}_6)",
        ),
        PositionFusion,
        "question_encoder.position_fusion",
        blocks.check_eq9,
        Fault("The position is multiplied", PositionFusion.hybrid_forward, "e_tilde + p", "e_tilde * p"),
    ),
    Equation(
        "Eq. 10, LayerNorm",
        "reading 5",
        (r"\mathbf{e}_i^{q'} = \mathrm{LayerNorm}(\tilde{\mathbf{e}}_i^{q'} + \mathbf{e}_i^q)",),
        ResidualNorm,
        "question_encoder.norm",
        blocks.check_eq10,
        Fault("ε is ten times too small", ResidualNorm.hybrid_forward, "eps=EPSILON", "eps=EPSILON / 10"),
    ),
    Equation(
        "Eq. 11, question attention",
        "as printed",
        (
            r"\mathbf{h}_i^r = \mathrm{ReLU}(\mathbf{W}_7 [\mathbf{t}' \oplus \mathbf{e}_i^{q'}] + \mathbf{b}_7)",
            r"r_i = \mathbf{W}_8 \mathbf{h}_i^r + b_8",
            r"\beta_i = \frac{\exp(r_i)}{\sum_{j=1}^{l_q} \exp(r_j)}",
            r"\mathbf{q} = \sum_{i=1}^{l_q} \beta_i \mathbf{e}_i^{q'}",
        ),
        QuestionAttention,
        "attention",
        blocks.check_eq11,
        Fault(
            "The weights are not normalized",
            QuestionAttention.hybrid_forward,
            "segment_softmax(F, r_i, words)",
            "F.exp(r_i)",
        ),
    ),
    Equation(
        "Eq. 12, interaction",
        "as printed",
        (
            r"\mathbf{q}_{inter} = [\mathbf{q} \oplus \mathbf{t}' \oplus (\mathbf{q} - \mathbf{t}')"
            r" \oplus (\mathbf{q} * \mathbf{t}')]",
        ),
        Interaction,
        "interaction",
        blocks.check_eq12,
        Fault("The difference loses its sign", Interaction.hybrid_forward, "q - t_prime", "F.abs(q - t_prime)"),
    ),
    Equation(
        "Eq. 13, matching",
        "as printed",
        (
            r"\mathbf{h}_q = \mathrm{ReLU}(\mathbf{W}_9 \mathbf{q}_{inter} + \mathbf{b}_9)",
            r"s = \mathbf{W}_{10} \mathbf{h}_q + b_{10}",
        ),
        Matching,
        "matching",
        blocks.check_eq13,
        Fault("The output has no bias", Matching.hybrid_forward, "W10, 1, b10", "W10, 1"),
    ),
    Equation(
        "Eq. 14, loss",
        "reading 6",
        (r"\mathcal{L} = -\sum_{i=1}^{M} [y^i \log \sigma(s^i) + (1 - y^i) \log(1 - \sigma(s^i))]",),
        CrossEntropy,
        "cross_entropy",
        blocks.check_eq14,
        Fault("Padding counts in the loss", CrossEntropy.hybrid_forward, " * mask)", ")"),
    ),
    Equation(
        "Eq. 15, P@5",
        "reading 16",
        (r"P@5 = \sum_{pos=1}^{5} \frac{\mathrm{Precision}@pos}{\log(pos + 1)}",),
        metrics.compute_weighted_hits,
        None,
        metric_checks.check_eq15,
        Fault("The logarithm has base 2", metrics.compute_weighted_hits, "np.log(", "np.log2("),
    ),
    Equation(
        "R@5",
        "reading 16",
        (r"R@5 = \frac{\sum_Q |\mathrm{top}_5(Q) \cap \mathrm{gold}(Q)|}{\sum_Q |\mathrm{gold}(Q)|}",),
        metrics.compute_cup_metrics,
        None,
        metric_checks.check_recall,
        Fault("Hits are divided by the questions", metrics.compute_cup_metrics, "len(gold.values)", "len(gold)"),
    ),
    Equation(
        "Eq. 16, F1",
        "as printed",
        (r"F_1 = \frac{P@5 \cdot R@5}{P@5 + R@5}",),
        metrics.compute_cup_f1,
        None,
        metric_checks.check_eq16,
        Fault(
            "It is doubled, as a harmonic mean", metrics.compute_cup_f1, "precision * recall", "2 * precision * recall"
        ),
    ),
)


def get_blocks(model: Here, equation: Equation) -> list[HybridBlock]:
    """Return the model's blocks for `equation`: none for a metric or an ablated block, several for Eqs. 4 and 6."""
    settings = model.settings
    is_used = {
        "topic_encoder.description": settings.descriptions,
        "topic_encoder.highway": settings.descriptions and settings.highway,
        "topic_encoder.parent_fusion": settings.dag,
        "topic_encoder.shortcut": settings.dag and settings.shortcut,
    }
    if equation.path is None or not is_used.get(equation.path, True):
        return []
    block = attrgetter(equation.path)(model)
    return list(block) if isinstance(block, gluon.nn.HybridSequential) else [block]


def check_equation(equation: Equation, model: Here | None = None) -> Outcome:
    """Compare the blocks of `model` with `equation`; by default, those of a small model with random weights."""
    if equation.path is None:
        return equation.check()
    model = model or create_small_model()
    return merge_outcomes(*(_check_block(equation, block, model) for block in get_blocks(model, equation)))


def _check_block(equation: Equation, block: HybridBlock, model: Here) -> Outcome:
    outcome = equation.check(block, model, 0)
    if outcome.passed or max(outcome.eager or 0, outcome.hybridized or 0) > TOLERANCE:
        return outcome
    # Only a gradient differs. With 256 hidden units, a finite difference crosses a ReLU's kink for about one input
    # in a hundred, whereas a wrong gradient also differs on other inputs.
    return equation.check(block, model, 1)


def build_checks(model: Here | None = None) -> list[Check]:
    """Return a row for each equation; with `model`, for each of its own blocks, with its class and weights."""
    if model is None:
        return [Check(row.name, row.reading, row.code, partial(check_equation, row)) for row in EQUATIONS]
    return [
        Check(row.name, row.reading, type(own_blocks[0]), partial(check_equation, row, model))
        for row in EQUATIONS
        if (own_blocks := get_blocks(model, row))
    ]
