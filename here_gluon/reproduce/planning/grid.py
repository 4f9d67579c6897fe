"""From variants to runs. A run's key hashes its inputs, so studies share runs and never reuse a stale one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from here_gluon.dataset.prepare import compute_data_identity, hash_input_files, hash_preparation_source
from here_gluon.errors import UserError
from here_gluon.models.registry import MODELS, get_model_class
from here_gluon.reproduce.planning.config import StudyConfig
from here_gluon.reproduce.variants import ModelVariant
from here_gluon.settings import DataSettings, ModelSettings, validate_settings
from here_gluon.storage.identity import compute_run_identity
from here_gluon.storage.source_hash import hash_model_source
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.training.run import resolve_settings

PATH_SETTINGS = ("vectors", "hierarchy")


@cache
def hash_run_source(model: str) -> str:
    """Return a hash of the code that prepares the data for `model`, trains it and scores it."""
    return compute_fingerprint(hash_preparation_source(), hash_model_source(get_model_class(model)))


@dataclass(frozen=True)
class Run:
    """One model on one seed or fold. It has only JSON values, so that it can be sent to another process."""

    model: str
    seed: int
    data: str
    data_settings: dict[str, Any]
    model_settings: dict[str, Any]
    data_identity: str
    identity: str  # Of the data, the settings and the seed.
    source_hash: str

    @property
    def key(self) -> str:
        """The name of the run's directory."""
        prefix = self.model if self.model in MODELS else "own"
        return f"{prefix}-{self.seed}-{compute_fingerprint(self.identity, self.source_hash)[:12]}"

    def parse_model_settings(self) -> ModelSettings:
        """Return `model_settings` as an instance of the model's settings class."""
        return validate_settings(get_model_class(self.model).Settings, self.model_settings)


def _list_setting_names(model: str) -> list[str]:
    return [*DataSettings.model_fields, *get_model_class(model).Settings.model_fields]


class Grid:
    """Resolves settings, in falling precedence: the variant's, SET, the file's `[model.NAME]`, its `[settings]`."""

    def __init__(self, config: StudyConfig, overrides: Mapping[str, Any], resample_splits: bool) -> None:
        self.config = config
        self.resample_splits = resample_splits
        self.data = config.data if config.is_sample else str(Path(config.data).absolute())
        self.common_overrides = {name: value for name, value in overrides.items() if "." not in name}
        self.model_overrides: dict[str, dict[str, Any]] = {}
        for name in overrides.keys() - self.common_overrides.keys():
            model, _, setting = name.rpartition(".")
            model = model if ":" in model else model.replace("_", "-")  # `parse_settings` turns jman-s into jman_s.
            self.model_overrides.setdefault(model, {})[setting] = overrides[name]
        self._file_hashes: dict[tuple[str | None, ...], dict[str, str]] = {}

    def validate_setting_names(self, models: Iterable[str]) -> None:
        """Reject a common setting that no model has, since `resolve_settings` skips those that a model lacks."""
        models = list(dict.fromkeys(models))
        experiment = self.config.experiment
        for model in {*self.model_overrides, *experiment.model} - MODELS.keys():
            if ":" not in model:
                raise UserError(f"Settings are given for {model!r}, which is no model. There are: {', '.join(MODELS)}.")
        default_models = [model for model in experiment.models if model in MODELS]  # First, to avoid other imports.
        checks = ((self.common_overrides, models), (experiment.settings, [*models, *default_models, *MODELS]))
        for names, candidate_models in checks:
            for name in names:
                if not any(name in _list_setting_names(model) for model in candidate_models):
                    choices = ", ".join(dict.fromkeys(chain.from_iterable(map(_list_setting_names, models))))
                    raise UserError(f"No model of this study has a setting {name!r}. There are: {choices}.")

    def _apply_trial(self, settings: DataSettings, trial_index: int) -> DataSettings:
        if settings.refit:
            raise UserError("A study needs its test split, so it cannot use the setting `refit`.")
        changes: dict[str, Any] = {
            name: str(Path(path).expanduser().absolute()) for name in PATH_SETTINGS if (path := getattr(settings, name))
        }
        if self.config.design.uses_folds:
            if trial_index >= settings.folds:
                raise UserError(f"There are {settings.folds} folds. For more, add SET=folds=N.")
            changes["fold"] = trial_index
        if self.resample_splits:
            changes["split_seed"] = settings.split_seed + trial_index
        return settings.model_copy(update=changes)

    def resolve_common_data_settings(self, trial_index: int = 0) -> DataSettings:
        """Return a trial's data settings before any model or variant overrides them."""
        values = self.config.experiment.settings | self.common_overrides
        data_values = {name: value for name, value in values.items() if name in DataSettings.model_fields}
        return self._apply_trial(validate_settings(DataSettings, data_values), trial_index)

    def hash_input_files(self, settings: DataSettings) -> dict[str, str]:
        """Return the hashes of the corpus and of the files that `settings` names, reading each only once."""
        paths = tuple(getattr(settings, name) for name in PATH_SETTINGS)
        if paths not in self._file_hashes:
            self._file_hashes[paths] = hash_input_files(self.config.data, settings)
        return self._file_hashes[paths]

    def compute_data_identity(self, settings: DataSettings) -> str:
        """Return the identity of the corpus under `settings`."""
        return compute_data_identity(self.data, settings, self.hash_input_files(settings))

    def resolve_settings(self, variant: ModelVariant) -> tuple[DataSettings, ModelSettings]:
        """Return the data and model settings of `variant`."""
        experiment = self.config.experiment
        names = _list_setting_names(variant.model)
        values: dict[str, Any] = {}
        layers = ((experiment.settings, experiment.model), (self.common_overrides, self.model_overrides))
        for common_values, values_by_model in layers:
            values |= {name: value for name, value in common_values.items() if name in names}
            values |= values_by_model.get(variant.model, {})
        try:
            return resolve_settings(get_model_class(variant.model), values | variant.settings)
        except UserError as error:
            raise UserError(f"{variant.label}: {error}") from None

    def build_runs(self, variant: ModelVariant, trial_count: int) -> list[Run]:
        """Return one run for each seed or fold. A model that is not trained has one for each split."""
        data_settings, model_settings = self.resolve_settings(variant)
        is_trainable = get_model_class(variant.model).is_trainable(model_settings)
        trials_differ = is_trainable or self.resample_splits or self.config.design.uses_folds
        runs = []
        for trial_index in range(trial_count if trials_differ else 1):
            trial_settings = self._apply_trial(data_settings, trial_index)
            seed = trial_index if is_trainable else 0
            data_identity = self.compute_data_identity(trial_settings)
            runs.append(
                Run(
                    model=variant.model,
                    seed=seed,
                    data=self.data,
                    data_settings=trial_settings.model_dump(mode="json"),
                    model_settings=model_settings.model_dump(mode="json"),
                    data_identity=data_identity,
                    identity=compute_run_identity(data_identity, variant.model, model_settings, seed),
                    source_hash=hash_run_source(variant.model),
                )
            )
        return runs


def order_runs(runs: Mapping[str, list[Run]]) -> list[tuple[str, int, Run]]:
    """Return (variant name, trial index, run) for each distinct run: every variant's first trial, then the second."""
    entries = [(name, index, run) for name, variant_runs in runs.items() for index, run in enumerate(variant_runs)]
    distinct: dict[str, tuple[str, int, Run]] = {}
    for name, trial_index, run in sorted(entries, key=lambda entry: entry[1]):
        distinct.setdefault(run.key, (name, trial_index, run))
    return list(distinct.values())
