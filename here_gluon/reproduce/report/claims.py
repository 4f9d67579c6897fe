"""The claims of the two publications, and those implied by a user's own variants."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from here_gluon.reproduce.design import (
    GENERALIZED_F1,
    HERE_DESIGN,
    JMAN_DESIGN,
    NAME_ATTENTION_GAIN,
    THRESHOLD_F1,
    UNSEEN_RECALL,
    ZERO_SHOT_F1,
    Metric,
    StudyDesign,
)
from here_gluon.reproduce.paper import BASELINES
from here_gluon.reproduce.report.results import StudyResults
from here_gluon.reproduce.variants import LABELS, LAYER_SWEEP, NEGATIVE_SWEEP


class Claim(NamedTuple):
    """That every variant of `winners` beats every variant of `losers`. A loser of None stands for zero."""

    text: str
    winners: Sequence[str]
    losers: Sequence[str | None]
    metric: Metric
    untestable_reason: str = ""  # Why this corpus cannot show it.
    one_winner_suffices: bool = False


def _list_here_claims(statistics: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[Claim]:
    no_descriptions = "" if statistics["described"] and settings.get("descriptions", True) else "no descriptions"
    no_edges = "" if statistics["edges"] else "no edges"
    for name in BASELINES:
        yield Claim(f"HERE beats {LABELS[name]}", ["here"], [name], ZERO_SHOT_F1)
    yield Claim("Descriptions help", ["here"], ["here-no-des"], ZERO_SHOT_F1, no_descriptions)
    yield Claim("The highway helps", ["here"], ["here-no-hn"], ZERO_SHOT_F1, no_descriptions)
    yield Claim("The DAG helps", ["here"], ["here-no-dag"], ZERO_SHOT_F1, no_edges)
    yield Claim("The short-cut helps", ["here"], ["here-no-shortcut"], ZERO_SHOT_F1, no_edges)
    layers = list(LAYER_SWEEP)
    yield Claim(
        "One or two propagations are best", layers[:2], layers[2:], ZERO_SHOT_F1, no_edges, one_winner_suffices=True
    )
    # The ratio is fixed in advance. Selecting the best of four on the test split would be biased in HERE's favour.
    yield Claim("More negatives overtake ZAGCNN", list(NEGATIVE_SWEEP)[-1:], ["zagcnn"], GENERALIZED_F1)
    yield Claim("HERE leads on R@U", ["here"], BASELINES, UNSEEN_RECALL)
    # Section 4.4.2.
    yield Claim("W2VM is the worst baseline", [name for name in BASELINES if name != "w2vm"], ["w2vm"], ZERO_SHOT_F1)
    yield Claim("Interaction models beat Arch-I and II", ["arch3", "dazer", "zagcnn"], ["arch1", "arch2"], ZERO_SHOT_F1)
    yield Claim("Arch-III and DAZER beat ZAGCNN", ["arch3", "dazer"], ["zagcnn"], ZERO_SHOT_F1)
    # Section 4.5.1: the words of the question that appear in the topic get more attention.
    yield Claim("Attention depends on the topic", ["here"], [None], NAME_ATTENTION_GAIN)


def _list_jman_claims(statistics: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[Claim]:
    for name in ("bigru", "han", "jman-s-tg", "jman-s-att"):
        yield Claim(f"JMAN beats {LABELS[name]}", ["jman"], [name], THRESHOLD_F1)
    yield Claim("The regularisers help", ["jman"], ["jman-s"], THRESHOLD_F1)
    yield Claim("Title-guided attention helps", ["jman-s"], ["jman-s-tg"], THRESHOLD_F1)
    yield Claim("The original sentence attention helps", ["jman-s"], ["jman-s-att"], THRESHOLD_F1)
    yield Claim("HAN beats Bi-GRU", ["han"], ["bigru"], THRESHOLD_F1)


CLAIM_FACTORIES = {HERE_DESIGN: _list_here_claims, JMAN_DESIGN: _list_jman_claims}


def list_published_claims(
    design: StudyDesign, statistics: Mapping[str, Any], settings: Mapping[str, Any]
) -> list[Claim]:
    """Return the publication's claims for a corpus with `statistics`, and a reference model with `settings`."""
    return list(CLAIM_FACTORIES[design](statistics, settings))


def list_external_claims(results: StudyResults) -> list[Claim]:
    """Return, for each unpublished variant, that it beats its base or, for an ablation, that its base beats it."""
    claims = []
    for variant in results.variants.values():
        if variant.is_external and (base := results.find_base(variant)):
            winner, loser = (base, variant) if variant.variant.study == "ablations" else (variant, base)
            claims += [
                Claim(f"{winner.label} beats {loser.label}", [winner.name], [loser.name], metric)
                for metric in (THRESHOLD_F1, ZERO_SHOT_F1, GENERALIZED_F1)
                if variant.has_metric(metric) and base.has_metric(metric)
            ]
    return claims
