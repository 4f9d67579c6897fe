"""`model.json`: the format version, the metadata, and a checksum of itself and of each file."""

import json
from pathlib import Path
from typing import Any

from here_gluon.errors import UserError
from here_gluon.storage.metadata import ModelMetadata
from here_gluon.system.hashing import compute_fingerprint, hash_file

FORMAT_VERSION = 2
MANIFEST = "model.json"
REQUIRED_FILES = (
    "weights.npz",
    "tables.npz",
    "vectors.npy",
    "words.json",
    "topics.json",
    "topics.npz",
    "trained_titles.npy",
)


def _read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST
    if not path.is_file():
        reason = f"it has no {MANIFEST}" if directory.exists() else "it does not exist"
        raise UserError(f"{directory} is not a model directory: {reason}. If training was interrupted, run it again.")
    try:
        manifest = json.loads(path.read_text("utf-8"))
        version = int(manifest["format"])
        checksum = manifest.pop("checksum", None)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise UserError(f"{path} is damaged: it is not the JSON that training wrote.") from None
    if version > FORMAT_VERSION:
        raise UserError(
            f"{directory} has format {version}, and this here_gluon reads up to {FORMAT_VERSION}. Upgrade here_gluon."
        )
    if checksum != compute_fingerprint(manifest):
        raise UserError(f"{path} has been edited or damaged: its checksum does not match.")
    required_keys = {"files", *ModelMetadata.__required_keys__} - ({"segmenter"} if version == 1 else set())
    if missing_keys := required_keys - manifest.keys():
        raise UserError(f"{path} is damaged: the key {min(missing_keys)!r} is missing.")
    return manifest


def read_verified_manifest(directory: Path) -> dict[str, Any]:
    """Read the manifest as it is stored, and verify the size and hash of every required file."""
    manifest = _read_manifest(directory)
    for name in REQUIRED_FILES:
        path = directory / name
        if name not in manifest["files"] or not path.is_file():
            raise UserError(f"The model directory {directory} is incomplete: {name} is missing.")
        expected = manifest["files"][name]
        if path.stat().st_size < expected["bytes"]:
            raise UserError(f"{path} is truncated: it has {path.stat().st_size:,} of {expected['bytes']:,} bytes.")
        if hash_file(path) != expected["sha256"]:
            raise UserError(f"{path} has been edited or damaged: its checksum does not match.")
    return manifest


def write_manifest(directory: Path, metadata: ModelMetadata) -> None:
    """Write the manifest of the files that are already in `directory`."""
    files = {
        name: {"bytes": (directory / name).stat().st_size, "sha256": hash_file(directory / name)}
        for name in REQUIRED_FILES
    }
    manifest = {**metadata, "format": FORMAT_VERSION, "files": files}
    manifest["checksum"] = compute_fingerprint(manifest)
    (directory / MANIFEST).write_text(json.dumps(manifest, ensure_ascii=False, indent=1), "utf-8")
