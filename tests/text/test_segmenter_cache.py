import errno
from pathlib import Path
from types import SimpleNamespace

import pytest

from here_gluon.errors import UserError
from here_gluon.text import segmenter_cache

load_tokenizer = segmenter_cache.load_cached_jieba_tokenizer.__wrapped__


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """The calls that built the dictionary, which is a stub of one word."""
    calls = []

    def build_dictionary():
        calls.append(None)
        return SimpleNamespace(FREQ={"键": 0, "键盘": 5}, total=5)

    monkeypatch.setenv("HERE_GLUON_CACHE", str(tmp_path))
    monkeypatch.setattr(segmenter_cache, "load_jieba_tokenizer", build_dictionary)
    return calls


def test_dictionary_is_cached_and_rebuilt_if_truncated(tmp_path, builds):
    load_tokenizer()
    assert list(load_tokenizer().cut("键盘")) == ["键盘"]
    assert len(builds) == 1
    [path] = (tmp_path / "jieba").iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    assert load_tokenizer().total == 5
    assert len(builds) == 2


def test_full_disk_leaves_no_file_and_no_error(tmp_path, builds, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert load_tokenizer().total == 5
    assert not list((tmp_path / "jieba").iterdir())


def test_version_of_a_later_release_is_refused():
    with pytest.raises(UserError, match="version '99'.*Upgrade"):
        segmenter_cache.get_segmenter("99")
