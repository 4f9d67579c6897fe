"""A training run, from a corpus to a model directory."""

import logging
import math
import platform
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from here_gluon import __version__
from here_gluon.corpus.corpus import TRAIN
from here_gluon.dataset.dataset import Dataset
from here_gluon.dataset.prepare import compute_data_identity, hash_input_files, prepare_dataset
from here_gluon.errors import UserError
from here_gluon.models.base import Model
from here_gluon.models.nn.parameters import get_named_parameters, load_state_dict
from here_gluon.models.registry import MODELS, get_model_class
from here_gluon.runtime import mx
from here_gluon.runtime.devices import parse_contexts
from here_gluon.settings import DataSettings, ModelSettings, validate_settings
from here_gluon.storage import migrations, model_directory
from here_gluon.storage.identity import compute_run_identity
from here_gluon.storage.metadata import DataMetadata, ModelMetadata
from here_gluon.storage.model_directory import ModelBundle
from here_gluon.storage.source_hash import hash_model_source
from here_gluon.system.atomic_io import get_sibling_path
from here_gluon.system.cache import get_cache_directory
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.system.locking import lock_path
from here_gluon.system.threads import get_thread_count
from here_gluon.training.checkpoint import load_checkpoint
from here_gluon.training.loop import EpochCallback, compute_validation_metrics, fit_model

log = logging.getLogger(__name__)

MAX_SEED = 2**31 - 1


def resolve_settings(model_class: type[Model], values: Mapping[str, Any]) -> tuple[DataSettings, ModelSettings]:
    """Split one flat table of settings into the data's and the model's, and validate both."""
    valid_names = [*DataSettings.model_fields, *model_class.Settings.model_fields]
    for name in values.keys() - set(valid_names):
        raise UserError(f"This model has no setting {name!r}. It has: {', '.join(valid_names)}.")
    data_values = {name: value for name, value in values.items() if name in DataSettings.model_fields}
    model_values = {name: value for name, value in values.items() if name not in data_values}
    data_settings = validate_settings(DataSettings, model_class.data_defaults | data_values)
    return data_settings, validate_settings(model_class.Settings, model_values)


def _build_data_metadata(data: Dataset) -> DataMetadata:
    settings = data.metadata["settings"]
    # Models are shared with other people, so the user's directories are left out.
    file_names = {key: Path(settings[key]).name for key in ("vectors", "hierarchy") if settings[key]}
    return DataMetadata(
        settings=settings | file_names,
        hashes=data.metadata["hashes"],
        statistics=data.metadata["statistics"],
        vectors=data.metadata["vectors"],
        hidden=data.metadata["hidden"],
    )


@dataclass(frozen=True)
class _Run:
    model_name: str
    settings: ModelSettings
    seed: int
    device: str
    output_directory: Path

    @property
    def checkpoint_directory(self) -> Path:
        """A hidden sibling of the output directory."""
        return get_sibling_path(self.output_directory, "checkpoints")

    def create_model(self, data: Dataset) -> Model:
        """Return the model with its initial weights."""
        model = get_model_class(self.model_name)(self.settings, data.vectors, len(data.topics))
        model.initialize_parameters(self.seed, parse_contexts(self.device))
        return model

    def train_on_dataset(
        self,
        data: Dataset,
        learning_rate_schedule: list[float] | None = None,
        checkpoint_path: Path | None = None,
        on_epoch: EpochCallback | None = None,
    ) -> ModelBundle:
        """Train, or resume from `checkpoint_path`, which by default is named by the run and its source hash."""
        model = self.create_model(data)
        if model.ranks_unseen and not model.reads_characters:
            data.validate_name_coverage()
        source_hash = hash_model_source(type(model))
        identity = compute_run_identity(data.directory.name, self.model_name, self.settings, self.seed)
        checkpoint_path = (
            checkpoint_path or self.checkpoint_directory / f"{compute_fingerprint(identity, source_hash)}.npz"
        )
        state = fit_model(model, data, self.seed, checkpoint_path, learning_rate_schedule, on_epoch)
        metadata = ModelMetadata(
            model=self.model_name,
            identity=compute_run_identity(data.metadata["identity"], self.model_name, self.settings, self.seed),
            settings=self.settings.model_dump(mode="json"),
            seed=self.seed,
            trained_topics=len(data.topics),
            segmenter=data.segmenter.version,
            data=_build_data_metadata(data),
            versions={
                "here_gluon": __version__,
                "source": source_hash,
                "python": platform.python_version(),
                "mxnet": mx.__version__,
                **{package: version(package) for package in ("numpy", "gluonnlp", "gensim", "jieba")},
            },
            device=self.device,
            threads=get_thread_count(),
            best_epoch=state.best_epoch,
            history=state.history,
            notice=data.metadata["notice"],
        )
        trained_titles = np.unique(data.keys[data.split == TRAIN])
        return ModelBundle(metadata, model, data.vocabulary, data.topics, trained_titles)

    def reproduces_validation(self, data: Dataset, checkpoint_path: Path) -> bool:
        """Whether the checkpoint's best weights give their recorded validation F1 on `data`."""
        model = self.create_model(data)
        state = load_checkpoint(checkpoint_path, get_named_parameters(model))
        if not state or not state.best_epoch or not (expected := state.history[state.best_epoch - 1]["valid_F1"]):
            return False
        load_state_dict(model, state.best_weights)
        return math.isclose(compute_validation_metrics(model, data)["valid_F1"] or 0, expected, abs_tol=1e-3)

    def train_on_corpus(
        self,
        source: str | Path,
        data_settings: DataSettings,
        hashes: dict[str, str],
        learning_rate_schedule: list[float] | None = None,
    ) -> ModelBundle:
        """Prepare and train. A checkpoint of release 0.1.1 is resumed on the word vectors that it was trained with."""
        dataset_name = migrations.get_dataset_name_0_1_1(str(source), hashes, data_settings) or ""
        checkpoint_name = migrations.get_checkpoint_name_0_1_1(dataset_name, self.model_name, self.settings, self.seed)
        if not checkpoint_name or not (checkpoint_path := self.checkpoint_directory / checkpoint_name).exists():
            return self.train_on_dataset(prepare_dataset(source, data_settings), learning_rate_schedule)
        if (dataset_directory := get_cache_directory("prepared") / dataset_name).is_dir():
            data = Dataset(dataset_directory)
            data.metadata["identity"] = compute_data_identity(source, data_settings, hashes)
            return self.train_on_dataset(data, learning_rate_schedule, checkpoint_path)
        data = prepare_dataset(source, data_settings)
        if self.reproduces_validation(data, checkpoint_path):
            return self.train_on_dataset(data, learning_rate_schedule, checkpoint_path)
        log.warning("The dataset of the checkpoint %s is no longer cached, so training starts again.", checkpoint_path)
        return self.train_on_dataset(data, learning_rate_schedule)

    def save_bundle(self, bundle: ModelBundle, overwrite: bool, vectors_file: Path | None = None) -> None:
        """Write the model directory, then delete the checkpoints."""
        model_directory.save_model(bundle, self.output_directory, overwrite, vectors_file)
        shutil.rmtree(self.checkpoint_directory, ignore_errors=True)


def train_prepared(
    data: Dataset,
    output_directory: Path,
    model_name: str,
    settings: ModelSettings,
    seed: int,
    device: str = "cpu",
    on_epoch: EpochCallback | None = None,
) -> None:
    """Train a study's run, replacing any model in `output_directory`, whose lock the caller holds."""
    run = _Run(model_name, settings, seed, device, output_directory)
    run.save_bundle(run.train_on_dataset(data, on_epoch=on_epoch), True, data.directory / "vectors.npy")


def train(
    data: str | Path,
    out: str | Path,
    model: str = "here",
    seed: int = 0,
    device: str = "cpu",
    overwrite: bool = False,
    **settings: Any,
) -> Path:
    """Train a model on the corpus `data` and write it to the directory `out`. docs/settings.md lists the settings.

    The same call resumes an interrupted run, and does nothing once it has finished.
    """
    return train_with_settings(settings, data, out, model, seed, device, overwrite)


def train_with_settings(
    settings: Mapping[str, Any],
    source: str | Path,
    output_directory: str | Path,
    model_name: str,
    seed: int,
    device: str,
    overwrite: bool,
) -> Path:
    """As `train`, for settings whose names may collide with its parameters."""
    if not 0 <= seed <= MAX_SEED:
        raise UserError(f"The seed must be between 0 and {MAX_SEED}, not {seed}.")
    model_name = model_name.lower() if model_name.lower() in MODELS else model_name
    model_class = get_model_class(model_name)
    settings = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    data_settings, model_settings = resolve_settings(model_class, settings)
    parse_contexts(device)
    output_directory = Path(output_directory).resolve()
    hashes = hash_input_files(source, data_settings)
    if Path(source).is_dir() and output_directory.is_relative_to(Path(source).resolve()):
        raise UserError(f"Nothing is written into a corpus: choose a directory outside {source}.")
    data_identity = compute_data_identity(source, data_settings, hashes)
    identity = compute_run_identity(data_identity, model_name, model_settings, seed)
    run = _Run(model_name, model_settings, seed, device, output_directory)
    with lock_path(output_directory):
        if model_directory.contains_identical_model(output_directory, identity, overwrite, model_name):
            log.info("%s already contains this model.", output_directory)
            return output_directory
        model_directory.validate_output_directory(output_directory, overwrite)
        schedule = None
        if data_settings.refit and model_class.requires_epoch_selection(model_settings):
            log.info("First run: selecting the number of epochs on the validation split")
            first_run = run.train_on_corpus(source, data_settings.model_copy(update={"refit": False}), hashes).metadata
            schedule = [record["learning_rate"] for record in first_run["history"][: first_run["best_epoch"]]]
            log.info("Second run: %d epochs on all the questions", len(schedule))
        run.save_bundle(run.train_on_corpus(source, data_settings, hashes, schedule), overwrite)
    log.info("Saved %s", output_directory)
    return output_directory
