import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from here_gluon.errors import UserError
from here_gluon.system.locking import lock_path


def test_second_holder_is_refused_and_does_not_release_the_lock(tmp_path):
    with lock_path(tmp_path / "model"):
        for _ in range(2):
            with pytest.raises(UserError, match="Another process"), lock_path(tmp_path / "model"):
                pass
    assert not list(tmp_path.iterdir())


def test_removing_the_lock_file_preserves_mutual_exclusion(tmp_path):
    counter = [0]

    def increment_counter(_):
        with lock_path(tmp_path / "counter", wait=True):
            value = counter[0]
            time.sleep(0.001)
            counter[0] = value + 1

    with ThreadPoolExecutor(6) as executor:
        list(executor.map(increment_counter, range(120)))
    assert counter == [120]
    assert not list(tmp_path.iterdir())


def test_interrupted_replacement_is_restored(tmp_path):
    (tmp_path / ".model.replaced").mkdir()
    (tmp_path / ".model.lock").touch()
    with lock_path(tmp_path / "model"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
