import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from here_gluon.errors import UserError
from here_gluon.system.outputs import write_output_file


def write_output(path, text, overwrite=True):
    with write_output_file(path, overwrite) as temporary_path:
        temporary_path.write_text(text)


@pytest.mark.parametrize("overwrite", [False, True])
def test_only_one_of_two_concurrent_writers_succeeds(tmp_path, overwrite):
    path = tmp_path / "tags.csv"
    with write_output_file(path, overwrite) as temporary_path:
        temporary_path.write_text("first")
        with pytest.raises(UserError, match="Another process is writing"):
            write_output(path, "second", overwrite)
    assert path.read_text() == "first"
    assert list(tmp_path.iterdir()) == [path]


def test_existing_file_and_directory_are_refused(tmp_path):
    write_output(tmp_path / "tags.csv", "first", overwrite=False)
    with pytest.raises(UserError, match="--overwrite"):
        write_output(tmp_path / "tags.csv", "second", overwrite=False)
    with pytest.raises(UserError, match="is a directory"):
        write_output(tmp_path, "second")


def test_only_this_outputs_stale_temporary_files_are_removed(tmp_path):
    for name in (".draft-123-a[1].csv", ".draft-123-other-a[1].csv"):
        (tmp_path / name).touch()
    write_output(tmp_path / "a[1].csv", "tags")
    assert {path.name for path in tmp_path.iterdir()} == {"a[1].csv", ".draft-123-other-a[1].csv"}


def test_symbolic_link_is_followed(tmp_path):
    (tmp_path / "link.csv").symlink_to("target.csv")
    write_output(tmp_path / "link.csv", "tags")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "target.csv").read_text() == "tags"


def test_named_pipe_is_written_directly(tmp_path):
    pipe = tmp_path / "pipe.csv"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as executor:
        writer = executor.submit(write_output, pipe, "tags", overwrite=False)
        assert pipe.read_text() == "tags"
        writer.result()
    assert pipe.is_fifo()
