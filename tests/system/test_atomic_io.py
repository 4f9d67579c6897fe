import errno
import os
import stat

import numpy as np
import pytest

from here_gluon.errors import UserError
from here_gluon.system.atomic_io import (
    link_or_copy_file,
    replace_directory_atomically,
    replace_file_atomically,
    save_array,
    save_arrays,
    write_text,
)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def read_tree(directory):
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_replaced_file_retains_its_mode_and_is_private_meanwhile(tmp_path, mode):
    path = tmp_path / "tags.csv"
    path.write_text("old")
    path.chmod(mode)
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert get_mode(temporary_path) == 0o600
    assert get_mode(path) == mode
    assert read_tree(tmp_path) == {"tags.csv": "new"}


def test_new_file_gets_the_default_mode(tmp_path):
    write_text(tmp_path / "atomic", "")
    (tmp_path / "plain").touch()
    assert get_mode(tmp_path / "atomic") == get_mode(tmp_path / "plain")


@pytest.mark.parametrize("replace_path", [replace_file_atomically, replace_directory_atomically])
@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EDQUOT, errno.EROFS])
def test_write_error_names_the_output_and_leaves_nothing(tmp_path, replace_path, error_number):
    with pytest.raises(UserError, match=f"Cannot write {tmp_path}/out: "), replace_path(tmp_path / "out") as temporary:
        raise OSError(error_number, os.strerror(error_number), str(temporary))
    assert not list(tmp_path.iterdir())


def test_error_on_another_path_is_not_attributed_to_the_output(tmp_path):
    with pytest.raises(PermissionError), replace_file_atomically(tmp_path / "out"):
        raise OSError(errno.EACCES, "Permission denied", "questions.csv")


@pytest.fixture
def model_directory(tmp_path):
    directory = tmp_path / "model"
    (directory / "notes").mkdir(parents=True)
    for name in ("weights", "log", "README", "notes/weights"):
        (directory / name).write_text("old")
    return directory


def test_replaced_directory_retains_other_files_and_modes(model_directory):
    (model_directory / "weights").chmod(0o600)
    (model_directory / "dangling").symlink_to("nowhere")
    model_directory.chmod(0o750)
    with replace_directory_atomically(model_directory, own_names=["log"]) as temporary_directory:
        (temporary_directory / "weights").write_text("new")
        assert get_mode(temporary_directory) == 0o750
    assert read_tree(model_directory) == {"weights": "new", "README": "old", "notes/weights": "old"}
    assert (model_directory / "dangling").is_symlink()
    assert (get_mode(model_directory), get_mode(model_directory / "weights")) == (0o750, 0o600)
    assert list(model_directory.parent.iterdir()) == [model_directory]


def test_without_own_names_the_old_contents_are_deleted(model_directory):
    with replace_directory_atomically(model_directory) as temporary_directory:
        (temporary_directory / "weights").write_text("new")
    assert read_tree(model_directory) == {"weights": "new"}


def test_failed_replacement_leaves_the_directory_unchanged(model_directory):
    expected = read_tree(model_directory.parent)
    with pytest.raises(KeyboardInterrupt), replace_directory_atomically(model_directory) as temporary_directory:
        (temporary_directory / "weights").write_text("new")
        raise KeyboardInterrupt
    assert read_tree(model_directory.parent) == expected


def test_file_is_linked_or_else_copied(tmp_path, monkeypatch):
    def raise_not_permitted(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    source = tmp_path / "source"
    source.write_text("vectors")
    link_or_copy_file(source, tmp_path / "link")
    assert (tmp_path / "link").samefile(source)
    monkeypatch.setattr(os, "link", raise_not_permitted)
    link_or_copy_file(source, tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "vectors"


def test_object_arrays_are_never_pickled(tmp_path):
    with pytest.raises(ValueError, match="pickle"):
        save_array(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(ValueError, match="pickle"):
        save_arrays(tmp_path / "a.npz", array=[{}])
