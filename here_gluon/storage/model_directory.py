"""The model directory: self-contained, verified when it is read, and free of pickle. docs/models.md lists its files."""

from __future__ import annotations

import csv
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from here_gluon.dataset.inputs import Topics
from here_gluon.errors import UserError
from here_gluon.models.registry import MODELS, get_model_class
from here_gluon.settings import validate_settings
from here_gluon.storage.keys import key_by_path, key_by_stored_key
from here_gluon.storage.manifest import MANIFEST, REQUIRED_FILES, read_verified_manifest, write_manifest
from here_gluon.storage.metadata import ModelMetadata
from here_gluon.storage.migrations import migrate_manifest
from here_gluon.system.atomic_io import link_or_copy_file, replace_directory_atomically, save_array, save_arrays
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from here_gluon.models.base import Model

MODEL_FILES = (MANIFEST, *REQUIRED_FILES, "log.csv", "NOTICE.txt")


@dataclass(frozen=True, eq=False)
class ModelBundle:
    """The contents of a model directory."""

    metadata: ModelMetadata
    model: Model
    vocabulary: Vocabulary
    topics: Topics
    trained_titles: np.ndarray  # Hashes of the training titles, to detect them in a test set.


def _convert_to_metadata(manifest: dict[str, Any], model_class: type[Model]) -> ModelMetadata:
    migrated = migrate_manifest(manifest, model_class.Settings)
    return cast(ModelMetadata, {key: value for key, value in migrated.items() if key not in ("format", "files")})


def load_model(directory: Path, device: str = "cpu", trusted_model_name: str | None = None) -> ModelBundle:
    """Load a model directory. A class from outside the package is imported only if `trusted_model_name` names it."""
    with ThreadPoolExecutor(1) as executor:  # Hashing releases the GIL, so it overlaps with the import.
        verification = executor.submit(read_verified_manifest, directory)
        import_module("here_gluon.runtime")
        manifest = verification.result()
    name = manifest["model"]
    if name not in MODELS and name != trusted_model_name:
        raise UserError(
            f"{directory} contains the model {name!r}, which is not part of here_gluon. Loading it imports that code: "
            "if you trust it, name it again with --model (or Tagger.load(model=...))."
        )
    model_class = get_model_class(name)
    try:
        return _load_bundle(directory, _convert_to_metadata(manifest, model_class), model_class, device)
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise UserError(f"{directory} does not contain the arrays of a {name} model ({error!r}).") from None


def _load_bundle(directory: Path, metadata: ModelMetadata, model_class: type[Model], device: str) -> ModelBundle:
    from here_gluon.models.nn.parameters import get_named_parameters, load_state_dict
    from here_gluon.runtime.devices import parse_contexts

    vectors = np.asarray(np.load(directory / "vectors.npy", mmap_mode="r"))
    settings = validate_settings(model_class.Settings, metadata["settings"])
    model = model_class(settings, vectors, metadata["trained_topics"])
    model.initialize_parameters(metadata["seed"], parse_contexts(device)[:1])
    with np.load(directory / "weights.npz") as weights, np.load(directory / "tables.npz") as fitted_state:
        load_state_dict(model, key_by_path(dict(weights), get_named_parameters(model)))
        model.load_fitted_state(dict(fitted_state))
    segmenter = get_segmenter(metadata["segmenter"])
    vocabulary = Vocabulary(json.loads((directory / "words.json").read_text("utf-8")), segmenter)
    trained_titles = np.load(directory / "trained_titles.npy", mmap_mode="r")
    return ModelBundle(metadata, model, vocabulary, Topics.load(directory, segmenter), trained_titles)


def _is_model_directory(directory: Path) -> bool:
    return (directory / MANIFEST).is_file() and (directory / "weights.npz").is_file()


def contains_identical_model(directory: Path, identity: str, overwrite: bool, model_name: str | None = None) -> bool:
    """Whether `directory` contains this model, intact. A damaged one raises a UserError unless `overwrite` is set."""
    try:
        if not _is_model_directory(directory):
            return False
        manifest = read_verified_manifest(directory)
    except UserError as error:
        if overwrite:
            return False
        raise UserError(f"{error} To replace the model, give --overwrite.") from None
    name = manifest["model"]
    if name not in MODELS and name != model_name:  # Only a class that the caller named may be imported.
        return manifest["identity"] == identity
    return _convert_to_metadata(manifest, get_model_class(name))["identity"] == identity


def validate_output_directory(directory: Path, overwrite: bool) -> None:
    """Raise a UserError unless a model may be written to `directory`. Only a model is ever replaced."""
    if directory.exists() and not directory.is_dir():
        raise UserError(f"{directory} is a file. A model needs a new or empty directory.")
    if directory.is_mount() or directory == Path.cwd():  # Neither can be replaced by a rename.
        raise UserError(
            f"{directory} is the working directory or a mount point. Name a subdirectory, as {directory / 'model'}."
        )
    entries = {path.name for path in directory.iterdir()} if directory.exists() else set()
    if entries and not _is_model_directory(directory):
        raise UserError(f"{directory} contains other files ({min(entries)}). A model needs a new or empty directory.")
    if entries and not overwrite:
        raise UserError(
            f"{directory} contains a finished model with other data, settings or seed. "
            "Choose another directory, or replace it with --overwrite."
        )


def _write_log(path: Path, history: list[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(history[0]))
        writer.writeheader()
        writer.writerows(history)


def save_model(bundle: ModelBundle, directory: Path, overwrite: bool, vectors_file: Path | None = None) -> None:
    """Write `bundle` atomically. The caller holds the lock. `vectors_file` is shared on disk where that is possible."""
    from here_gluon.models.nn.parameters import get_state_dict

    validate_output_directory(directory, overwrite)
    metadata = bundle.metadata
    with replace_directory_atomically(directory, MODEL_FILES) as temporary:
        save_arrays(temporary / "weights.npz", **key_by_stored_key(get_state_dict(bundle.model)))
        save_arrays(temporary / "tables.npz", **bundle.model.get_fitted_state())
        if vectors_file:
            link_or_copy_file(vectors_file, temporary / "vectors.npy")
        else:
            save_array(temporary / "vectors.npy", bundle.model.words.initial)
        (temporary / "words.json").write_text(json.dumps(bundle.vocabulary.words, ensure_ascii=False), "utf-8")
        bundle.topics.save(temporary)
        save_array(temporary / "trained_titles.npy", bundle.trained_titles)
        if metadata["history"]:
            _write_log(temporary / "log.csv", metadata["history"])
        if metadata["notice"]:
            (temporary / "NOTICE.txt").write_text(metadata["notice"], "utf-8")
        write_manifest(temporary, metadata)
