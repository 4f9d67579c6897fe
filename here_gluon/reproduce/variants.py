"""Model variants: the rows of the papers' tables."""

from typing import Any

from here_gluon.reproduce.design import StudyDesign, StudyName
from here_gluon.settings import Settings


class ModelVariant(Settings):
    """A model with the settings that distinguish it. The fields are the keys of `[row.NAME]` and of plan.json."""

    model: str
    label: str = ""
    study: StudyName = "reproduce"
    settings: dict[str, Any] = {}


LABELS = {
    "w2vm": "W2VM",
    "arch1": "Arch-I",
    "arch2": "Arch-II",
    "arch3": "Arch-III",
    "dazer": "DAZER",
    "zagcnn": "ZAGCNN",
    "here": "HERE",
    "ngram": "n-gram match",
    "bigru": "Bi-GRU",
    "han": "HAN",
    "jman-s-tg": "JMAN-s-tg",
    "jman-s-att": "JMAN-s-att",
    "jman-s": "JMAN-s",
    "jman": "JMAN",
}


def _create_here_variant(study: StudyName, label: str, **settings: object) -> ModelVariant:
    return ModelVariant(model="here", label=f"HERE {label}", study=study, settings=settings)


ABLATIONS = {
    "here-no-des": _create_here_variant("ablations", "w/o des", descriptions=False),
    "here-no-hn": _create_here_variant("ablations", "w/o HN", highway=False),
    "here-no-dag": _create_here_variant("ablations", "w/o dag", dag=False),
    "here-no-shortcut": _create_here_variant("ablations", "w/o short-cut", shortcut=False),
}
LAYER_SWEEP = {f"here-l{n}": _create_here_variant("sweeps", f"L = {n}", layers=n) for n in (1, 2, 3, 4)}
NEGATIVE_SWEEP = {f"here-neg{n}": _create_here_variant("sweeps", f"{n}:1", negatives=n) for n in (1, 5, 10, 15, 20)}
HERE_VARIANTS = ABLATIONS | LAYER_SWEEP | NEGATIVE_SWEEP
FUSION_ABLATIONS = ("here-no-des", "here-no-hn")  # With descriptions=false, both equal HERE.


def create_base_variant(model: str, design: StudyDesign) -> ModelVariant:
    """Return the variant of `model` that overrides no setting."""
    return ModelVariant(model=model, label=LABELS.get(model, model), study=design.main_study)
