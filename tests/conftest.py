from types import SimpleNamespace

import pytest
from support import CHINESE, TINY, write_keyword_corpus


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERE_GLUON_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def here_model_directory(private_cache, tmp_path_factory):
    from here_gluon import train

    return train(CHINESE, tmp_path_factory.mktemp("models") / "here", hide_leaves=True, **TINY)


@pytest.fixture(scope="session")
def tagger(here_model_directory):
    from here_gluon import Tagger

    return Tagger.load(here_model_directory)


@pytest.fixture
def small_corpus(tmp_path):
    """With its own vectors, and about five steps per epoch."""
    return write_keyword_corpus(tmp_path / "语料 one", questions=80)


@pytest.fixture
def train_small_model(small_corpus, tmp_path):
    """Train a small `here` into `tmp_path / name`."""
    from here_gluon import train

    defaults = {"c": 4, "v": 6, "u": 5, "epochs": 2, "batch_size": 40}
    return lambda name="model", **settings: train(small_corpus, tmp_path / name, **defaults | settings)


@pytest.fixture
def step_counter(monkeypatch):
    """Count optimizer steps in `count`, and raise KeyboardInterrupt before step `interrupt_at`."""
    from here_gluon.training.optimizer import Optimizer

    counter = SimpleNamespace(count=0, interrupt_at=None)
    run_step = Optimizer.step

    def count_step(*arguments):
        if counter.count == counter.interrupt_at:
            counter.interrupt_at = None
            raise KeyboardInterrupt
        counter.count += 1
        return run_step(*arguments)

    monkeypatch.setattr(Optimizer, "step", count_step)
    return counter
