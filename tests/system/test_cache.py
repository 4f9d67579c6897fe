import os
import tempfile

import pytest

from here_gluon.errors import UserError
from here_gluon.system.cache import find_cache_directory, get_cache_directory


def test_configured_cache_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("HERE_GLUON_CACHE", str(tmp_path / "cache"))
    assert get_cache_directory("vectors") == tmp_path / "cache" / "vectors"
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0


def test_unwritable_home_falls_back_to_a_private_temporary_directory(tmp_path, unwritable_home):
    directory = get_cache_directory("vectors")
    assert directory == tmp_path / f"here_gluon-{os.getuid()}" / "vectors"
    assert directory.is_dir()
    directory.parent.chmod(0o777)
    assert find_cache_directory("vectors") is None


def test_symbolic_link_in_the_temporary_directory_is_not_trusted(tmp_path, unwritable_home):
    (tmp_path / "other").mkdir(mode=0o700)
    (tmp_path / f"here_gluon-{os.getuid()}").symlink_to("other")
    assert find_cache_directory("numba") is None


def test_error_names_the_variable_if_nothing_is_writable(unwritable_home, unwritable_directory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(unwritable_directory))
    with pytest.raises(UserError, match="Set HERE_GLUON_CACHE"):
        get_cache_directory("prepared")
