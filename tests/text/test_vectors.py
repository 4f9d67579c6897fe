import numpy as np
import pytest

from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings
from here_gluon.text import vectors, word2vec
from here_gluon.text.segmenter_cache import get_segmenter

RAW_VECTORS = np.float32([[1, 0], [-3, 0], [2, 0]])


@pytest.fixture
def training_calls(tmp_path, monkeypatch):
    calls = []

    def return_raw_vectors(words, *_):
        calls.append(words)
        return RAW_VECTORS[: len(words)]

    monkeypatch.setenv("HERE_GLUON_CACHE", str(tmp_path))
    monkeypatch.setattr(word2vec, "train_word2vec", return_raw_vectors)
    return calls


def train_vectors(**settings):
    texts = Ragged.from_rows([[3, 1, 1, 1, 2, 2]])
    return vectors.train_vectors(["", "the", "gene", "map"], texts, np.array([3]), DataSettings(**settings))


def test_normalized_spelling_wins_a_collision(tmp_path):
    (tmp_path / "v.txt").write_text("貓 7 7\nPython 9 9\n猫 1 2\n猫 8 8\npython 3 -4\nＣ 5 6\n", "utf-8")
    actual = vectors.read_vectors(tmp_path / "v.txt", get_segmenter())
    assert actual.words == ["", "猫", "python", "c"]
    assert actual.table.tolist() == [[0, 0], [1, 2], [3, -4], [5, 6]]


def test_trained_vectors_retain_their_relative_norms(training_calls):
    actual = train_vectors()
    assert actual.words[1:] == ["the", "gene", "map"]
    np.testing.assert_allclose(actual.table[1:], RAW_VECTORS * 8 * 6 / 11, rtol=1e-6)


def test_cache_key_includes_the_parameters_and_the_code(training_calls, tmp_path, monkeypatch):
    train_vectors()
    train_vectors(vector_max_words=2)
    assert len(training_calls) == 1
    train_vectors(split_seed=1)
    assert len(training_calls) == 2
    (tmp_path / "word2vec.py").write_text("CHECKPOINT_SECONDS = 1\n")
    monkeypatch.setattr(word2vec, "__file__", str(tmp_path / "word2vec.py"))
    train_vectors()
    assert len(training_calls) == 3


@pytest.mark.parametrize(
    ("token_count", "expected"),
    [
        (400, (50, 20, 0.1, "skip-gram")),
        (1_000_000, (10, 20, 1e-4, "skip-gram")),
        (7_000_000, (3, 10, 1e-4, "skip-gram")),
        (15_000_000, (3, 10, 1e-4, "cbow")),
    ],
)
def test_default_parameters_depend_on_the_corpus_size(token_count, expected):
    actual = vectors.select_parameters(token_count, DataSettings())
    assert (actual.epochs, actual.window, actual.sample, actual.algorithm) == expected
