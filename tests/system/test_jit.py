import errno
import runpy
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = """
from here_gluon.system.jit import compile_kernel

@compile_kernel(nogil=True)
def add_one(value):
    return value + 1
"""


@pytest.fixture
def load_kernel(tmp_path, unwritable_home, monkeypatch):
    """Load a kernel from an installation in which __pycache__ cannot be created."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "__pycache__").touch()
    (tmp_path / "kernel.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "kernel.py"), run_name="here_gluon")["add_one"]


def test_read_only_installation_uses_the_temporary_cache(load_kernel):
    assert load_kernel()(1) == 2
    kernel = load_kernel()
    assert kernel(1) == 2
    assert kernel.stats.cache_hits.total() == 1


def test_kernel_runs_if_nothing_is_writable(load_kernel, unwritable_directory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(unwritable_directory))
    kernel = load_kernel()
    assert kernel(1) == 2
    assert kernel.stats.cache_path is None


def test_kernel_runs_on_a_full_disk(load_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", raise_disk_full)
    assert load_kernel()(1) == 2
