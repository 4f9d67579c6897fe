"""Selects the variants of a study from the settings file and MODELS."""

from collections.abc import Sequence

from here_gluon.errors import UserError
from here_gluon.models.registry import MODELS
from here_gluon.reproduce.design import StudyName, get_design
from here_gluon.reproduce.planning.config import Experiment
from here_gluon.reproduce.variants import HERE_VARIANTS, ModelVariant, create_base_variant


def list_named_variants(experiment: Experiment) -> dict[str, ModelVariant]:
    """Return the variants that override settings: the paper's, and the settings file's `[row.NAME]` tables."""
    for name in experiment.row.keys() & MODELS.keys():
        raise UserError(f"[row.{name}] has the name of a model. Give that model's settings under [model.{name}].")
    return HERE_VARIANTS | {
        name: variant.model_copy(update={"label": variant.label or name}) for name, variant in experiment.row.items()
    }


def select_variants(
    experiment: Experiment, study: StudyName, selected_names: Sequence[str] | None
) -> dict[str, ModelVariant]:
    """Return the variants to run. A selected model includes its variants in `study`; a variant can be named alone."""
    named_variants = list_named_variants(experiment)
    names = [name.lower() if name.lower() in MODELS else name for name in selected_names or experiment.models]
    models = [name for name in names if name not in named_variants]
    for name in models:
        if name not in MODELS and ":" not in name:
            choices = ", ".join([*MODELS, *named_variants])
            raise UserError(f"There is no model or row {name!r}. There are: {choices}; or give my_package:MyModel.")
    variants = {
        name: variant
        for name, variant in named_variants.items()
        if name in names or (variant.study == study and variant.model in models)
    }
    if study in ("ablations", "sweeps"):
        baselines = ["zagcnn"] if study == "sweeps" and "zagcnn" in models else []  # The dashed line of Fig. 6.
        models = [*dict.fromkeys(variant.model for variant in variants.values()), *baselines]
    if not models and not variants:
        raise UserError(f"{', '.join(names)}: no rows in the {study}. Add `here` to MODELS, or leave MODELS out.")
    return {model: create_base_variant(model, get_design(study)) for model in models} | variants
