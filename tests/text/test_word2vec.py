import numpy as np
import pytest
from gensim.models import Word2Vec

from here_gluon.ragged import Ragged
from here_gluon.text import word2vec
from here_gluon.text.word2vec import Word2VecParameters, train_word2vec


@pytest.mark.parametrize("algorithm", ["skip-gram", "cbow"])
def test_resumed_training_gives_identical_vectors(tmp_path, monkeypatch, algorithm):
    rows = Ragged.from_rows(np.random.default_rng(0).integers(30, size=(100, 8)))
    arguments = ([f"w{index}" for index in range(30)], rows, Word2VecParameters(6, 4, 0, algorithm=algorithm))
    expected = train_word2vec(*arguments)
    epoch_calls = []
    train_epoch = Word2Vec.train

    def interrupt_third_epoch(*arguments, **options):
        epoch_calls.append(None)
        if len(epoch_calls) == 3:
            raise KeyboardInterrupt
        return train_epoch(*arguments, **options)

    monkeypatch.setattr(Word2Vec, "train", interrupt_third_epoch)
    monkeypatch.setattr(word2vec, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        train_word2vec(*arguments, checkpoint=tmp_path / "unfinished.npz")
    np.testing.assert_array_equal(train_word2vec(*arguments, checkpoint=tmp_path / "unfinished.npz"), expected)
    assert len(epoch_calls) == 4 + 1
