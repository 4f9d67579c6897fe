"""A model directory opens on any machine, or is refused with the reason."""

import json
import os
import pickle
import shutil
import sys

import numpy as np
import pytest
from support import ROOT, read_directory

from here_gluon import Tagger, UserError
from here_gluon.storage.manifest import FORMAT_VERSION, REQUIRED_FILES
from here_gluon.system.hashing import compute_fingerprint, hash_file


@pytest.fixture
def directory(here_model_directory, tmp_path):
    return shutil.copytree(here_model_directory, tmp_path / "model")


def forge_manifest(directory, **changes):
    """Anyone can recompute the checksums, so safety may not rest on them."""
    manifest = json.loads((directory / "model.json").read_text("utf-8")) | changes
    del manifest["checksum"]
    for name in REQUIRED_FILES:
        manifest["files"][name] = {"bytes": (directory / name).stat().st_size, "sha256": hash_file(directory / name)}
    (directory / "model.json").write_text(json.dumps(manifest | {"checksum": compute_fingerprint(manifest)}))


@pytest.mark.parametrize("name", REQUIRED_FILES)
def test_a_file_that_is_edited_truncated_or_missing_is_named(directory, name):
    path = directory / name
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(UserError, match=f"{name} has been edited"):
        Tagger.load(directory)
    os.truncate(path, len(content) // 2)
    with pytest.raises(UserError, match=f"{name} is truncated"):
        Tagger.load(directory)
    path.unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        Tagger.load(directory)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:100], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"layers": 1', '"layers": 2'), "edited"),
        (lambda text: text.replace(f'"format": {FORMAT_VERSION}', '"format": 99'), "format 99.*Upgrade"),
    ],
)
def test_a_changed_manifest_is_refused(directory, change, message):
    (directory / "model.json").write_text(change((directory / "model.json").read_text("utf-8")), "utf-8")
    with pytest.raises(UserError, match=message):
        Tagger.load(directory)


def test_a_damaged_model_is_not_taken_for_a_finished_one(train_small_model):
    os.truncate(train_small_model() / "weights.npz", 10)
    with pytest.raises(UserError, match="truncated.*--overwrite"):
        train_small_model()
    assert Tagger.load(train_small_model(overwrite=True)).tag("name1")[0]["topics"]


@pytest.mark.parametrize("name", [name for name in REQUIRED_FILES if not name.endswith(".json")])
def test_loading_unpickles_nothing(directory, tmp_path, name):
    class Trace:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    if name.endswith(".npz"):
        with np.load(directory / name) as archive:
            keys = archive.files or ["table"]
        np.savez(directory / name, **dict.fromkeys(keys, np.array([Trace()])))
    else:
        (directory / name).write_bytes(pickle.dumps(Trace()))
    forge_manifest(directory)
    with pytest.raises(UserError, match="does not contain the arrays"):
        Tagger.load(directory)
    assert not (tmp_path / "ran").exists()


def test_a_directory_cannot_import_a_module_unless_the_user_names_it(directory, tmp_path, monkeypatch):
    (tmp_path / "outside_model.py").write_text("from here_gluon.models.here.model import Here as Mine")
    monkeypatch.syspath_prepend(tmp_path)
    forge_manifest(directory, model="outside_model:Mine")
    with pytest.raises(UserError, match="if you trust it"):
        Tagger.load(directory)
    assert "outside_model" not in sys.modules
    assert Tagger.load(directory, model="outside_model:Mine").tag("Python")[0]["topics"]


def test_a_model_contains_no_path_and_needs_no_other_file(train_small_model, small_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("HERE_GLUON_CACHE", str(tmp_path / "cache"))
    (tmp_path / "links.csv").write_text("child,parent\nt1,t0\n")
    directory = train_small_model(vectors=small_corpus / "vectors.txt", hierarchy=tmp_path / "links.csv", roots=["t0"])
    for content in read_directory(directory).values():
        assert tmp_path.name.encode() not in content and str(ROOT).encode() + b"/" not in content
    tagger = Tagger.load(directory)
    assert tagger.metadata["data"]["settings"]["vectors"] == "vectors.txt"

    (tmp_path / "links.csv").unlink()
    metrics = tagger.evaluate(small_corpus, split="all")
    assert metrics["generalized"]["questions"] == tagger.metadata["data"]["statistics"]["questions"]
    shutil.rmtree(small_corpus)
    shutil.rmtree(tmp_path / "cache")
    assert Tagger.load(directory.rename(tmp_path / "moved")).tag("name1") == tagger.tag("name1")


@pytest.mark.parametrize("key", ["history", "trained_topics"])
def test_a_missing_manifest_key_is_named(directory, key):
    manifest = json.loads((directory / "model.json").read_text("utf-8"))
    del manifest[key]
    (directory / "model.json").write_text(json.dumps(manifest))
    forge_manifest(directory)
    with pytest.raises(UserError, match=f"'{key}' is missing"):
        Tagger.load(directory)


def test_a_missing_weight_is_named(directory):
    with np.load(directory / "weights.npz") as archive:
        np.savez(directory / "new.npz", **{key: archive[key] for key in archive.files if key != "matching.W9"})
    (directory / "new.npz").replace(directory / "weights.npz")
    forge_manifest(directory)
    with pytest.raises(UserError, match="matching.W9"):
        Tagger.load(directory)
