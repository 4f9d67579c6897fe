import tempfile

import pytest


@pytest.fixture
def unwritable_directory(tmp_path):
    """A directory that not even root can create: its parent is a file."""
    (tmp_path / "file").touch()
    return tmp_path / "file" / "directory"


@pytest.fixture
def unwritable_home(tmp_path, unwritable_directory, monkeypatch):
    monkeypatch.delenv("HERE_GLUON_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(unwritable_directory))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
