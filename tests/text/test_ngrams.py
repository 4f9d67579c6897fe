import numpy as np
import pytest

from here_gluon.text import ngrams
from here_gluon.text.ngrams import NameMatcher, TfIdf, count_ngrams, has_ngrams
from here_gluon.text.segment import DEFAULT_VERSION, LEGACY_VERSION
from here_gluon.text.segmenter_cache import get_segmenter

TEXTS = ["机械键盘", "cats and dogs", "键盘 cat", "?!"]


def test_ngrams_do_not_cross_word_boundaries():
    _, counts = count_ngrams(["ab ab", "键盘 键", ""], (3,), get_segmenter())
    assert [sorted(row.data) for row in counts] == [[2, 2], [1, 1, 2], []]
    assert [has_ngrams(text) for text in TEXTS] == [True, True, True, False]


def test_fitting_in_chunks_gives_the_same_idf(monkeypatch):
    expected = TfIdf.fit(TEXTS, segmenter=get_segmenter())
    monkeypatch.setattr(ngrams, "TEXT_CHUNK_SIZE", 1)
    actual = TfIdf.fit(TEXTS, segmenter=get_segmenter())
    np.testing.assert_array_equal(actual.keys, expected.keys)
    np.testing.assert_array_equal(actual.idf, expected.idf)


@pytest.mark.parametrize(("version", "traditional_cosine"), [(DEFAULT_VERSION, 1), (LEGACY_VERSION, 0)])
def test_names_match_through_the_segmenters_normalization(version, traditional_cosine):
    segmenter = get_segmenter(version)
    matcher = NameMatcher(TfIdf.fit(TEXTS, segmenter=segmenter), ["键盘", "unfitted"], segmenter)
    actual = matcher.compute_cosines(["鍵盤", "UNFITTED"]).toarray()
    np.testing.assert_allclose(actual, [[traditional_cosine, 0], [0, 1]], atol=1e-6)
