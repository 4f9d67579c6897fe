"""Reads what earlier releases stored: manifests of format 1, and the checkpoints of 0.1.1."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from here_gluon.dataset.prepare import compute_data_identity
from here_gluon.settings import DataSettings, ModelSettings, validate_settings
from here_gluon.storage.identity import compute_run_identity
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.text.segment import LEGACY_VERSION

# Format 1 fingerprinted every setting, defaults included, so these are the settings that it had.
DATA_FIELDS_1 = """roots min_questions hide_leaves split_seed folds fold refit encoding vector_size vector_epochs
    vector_window vector_sample vector_min_count bodies"""
TRAINING_FIELDS_1 = """question_words name_words description_words learning_rate batch_size negatives epochs patience
    valid_questions clip_norm tune_vectors"""
SET_MODEL_FIELDS_1 = "sentences sentence_words hidden dropout l2 least_learning_rate"
INTEGER_DEFAULTS_1 = ("negatives", "clip_norm", "dropout")
BUILTIN_CORPORA_1 = ("builtin:cwe", "builtin:cwe-weaknesses")

# Release 0.1.1 named a checkpoint by these hashes of its source. Model name -> its source hash and its own settings.
PREPARATION_HASH_0_1_1 = "cfefdebdd48dbeb85736"
BASELINE_HASH_0_1_1 = "2b66a77b3d959fbafaa3"
JMAN_HASH_0_1_1 = "0892b0638d66e4e85dd9"
MODELS_0_1_1 = {
    "here": ("b5041e83010933985a3d", "c v u widths layers description_gate descriptions highway dag shortcut"),
    "arch1": (BASELINE_HASH_0_1_1, "hidden"),
    "arch2": (BASELINE_HASH_0_1_1, "hidden lstm_size"),
    "arch3": (BASELINE_HASH_0_1_1, "hidden lstm_size"),
    "dazer": (BASELINE_HASH_0_1_1, "width filters pooled hidden adversary l2 loss"),
    "zagcnn": (BASELINE_HASH_0_1_1, "width filters layers activation dropout"),
    "jman": (JMAN_HASH_0_1_1, f"{SET_MODEL_FIELDS_1} lambda_sim lambda_sub subsumption label_vector_size"),
    **dict.fromkeys(("jman-s", "jman-s-tg", "jman-s-att", "han", "bigru"), (JMAN_HASH_0_1_1, SET_MODEL_FIELDS_1)),
}


def compute_data_identity_1(source: str, hashes: Mapping[str, str], settings: Mapping[str, Any]) -> str:
    """Return the data identity as format 1 computed it, from the full table of data `settings`."""
    builtin = source if source in BUILTIN_CORPORA_1 else None
    return compute_fingerprint(
        builtin, hashes, {name: settings[name] for name in settings.keys() & DATA_FIELDS_1.split()}
    )


def migrate_identity(manifest: dict[str, Any], settings_class: type[ModelSettings]) -> str:
    """Recompute a format 1 identity. That of a model whose topics were changed matches no run, and stays."""
    data = manifest["data"]
    # A float setting with an integer default was fingerprinted as 1 unless it was given, but is stored as 1.0.
    spellings = [
        [(name, value), (name, int(value))] if name in INTEGER_DEFAULTS_1 and value is not None else [(name, value)]
        for name, value in manifest["settings"].items()
    ]
    for source, items in product(("", *BUILTIN_CORPORA_1), product(*spellings)):
        data_identity = compute_data_identity_1(source, data["hashes"], data["settings"])
        identity = compute_fingerprint(data_identity, manifest["model"], dict(items), manifest["seed"])
        if identity == manifest["identity"]:
            data_identity = compute_data_identity(source, DataSettings(**data["settings"]), data["hashes"])
            settings = validate_settings(settings_class, manifest["settings"])
            return compute_run_identity(data_identity, manifest["model"], settings, manifest["seed"])
    return manifest["identity"]


def migrate_manifest(manifest: dict[str, Any], settings_class: type[ModelSettings]) -> dict[str, Any]:
    """Return a verified manifest in the current format. Nothing on disk changes."""
    if manifest["format"] == 1:
        identity = migrate_identity(manifest, settings_class)
        manifest = manifest | {"format": 2, "identity": identity, "segmenter": LEGACY_VERSION}
    return manifest


def get_dataset_name_0_1_1(source: str, hashes: Mapping[str, str], settings: DataSettings) -> str | None:
    """Return the name under which 0.1.1 cached this dataset, or None if it uses a later setting."""
    if settings.dump_identity({"vectors", "hierarchy", *DATA_FIELDS_1.split()}):
        return None
    return compute_fingerprint(compute_data_identity_1(source, hashes, settings.model_dump()), PREPARATION_HASH_0_1_1)


def get_checkpoint_name_0_1_1(dataset_name: str, model_name: str, settings: ModelSettings, seed: int) -> str | None:
    """Return the file name of this run's checkpoint in 0.1.1, or None if that release had no such run."""
    if model_name not in MODELS_0_1_1:
        return None
    source_hash, own_fields = MODELS_0_1_1[model_name]
    fields = {*TRAINING_FIELDS_1.split(), *own_fields.split()}
    if settings.dump_identity(fields):
        return None
    identity = compute_fingerprint(dataset_name, model_name, settings.model_dump(include=fields), seed)
    return f"{compute_fingerprint(identity, source_hash)}.npz"
