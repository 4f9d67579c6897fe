import pytest

from here_gluon.models.here.model import Here
from here_gluon.storage import source_hash
from here_gluon.storage.identity import compute_run_identity
from here_gluon.system.source_hash import PACKAGE_DIRECTORY


@pytest.fixture
def hashed_paths(monkeypatch):
    monkeypatch.setattr(source_hash, "hash_source", list)
    return {file.relative_to(PACKAGE_DIRECTORY).as_posix() for file in source_hash.hash_model_source(Here)}


def test_the_hash_covers_the_code_that_computes_results(hashed_paths):
    here_files = (PACKAGE_DIRECTORY / "models" / "here").glob("*.py")
    expected = {f"models/here/{file.name}" for file in here_files if "Block):" in file.read_text("utf-8")}
    assert len(expected) >= 3
    expected |= {"ragged.py", "metrics.py", "models/sampling.py", "training/optimizer.py", "models/nn/layers.py"}
    assert expected <= hashed_paths
    assert any(path.startswith("models/nn/kernels/") for path in hashed_paths)


def test_the_hash_excludes_other_models_and_interfaces(hashed_paths):
    excluded = ("models/baselines/", "models/jman/", "models/plus/", "serve/", "cli/", "explain/", "reproduce/")
    assert not [path for path in hashed_paths if path.startswith(excluded)]


def test_a_new_setting_changes_the_identity_only_away_from_its_default():
    class ExtendedSettings(Here.Settings):
        dropout: float = 0.0

    settings = [Here.Settings(), ExtendedSettings(), ExtendedSettings(negatives=1.0), ExtendedSettings(dropout=0.1)]
    identities = [compute_run_identity("data", "here", item, 0) for item in settings]
    assert identities[0] == identities[1] == identities[2] != identities[3]
