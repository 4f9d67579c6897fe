import numpy as np
import pytest

from here_gluon.models.plus.terms import TermWeighting, count_terms
from here_gluon.text.segmenter_cache import get_segmenter


def get_ngrams(text):
    return set(count_terms([text], get_segmenter()).ngrams.columns.tolist())


@pytest.mark.parametrize(
    ("text", "ngram_count"), [("", 0), ("?! #", 0), ("r", 1), ("go", 1), ("rust", 3), ("键盘", 3), ("键 盘", 2)]
)
def test_ngrams_stay_within_words(text, ngram_count):
    assert len(get_ngrams(text)) == ngram_count


def test_case_punctuation_and_script_variants_do_not_change_terms():
    assert get_ngrams("(Ｒust),鍵盤") == get_ngrams("rust 键盘")
    assert get_ngrams("用rust写") == get_ngrams("用 rust 写")


def test_c_cpp_and_c_sharp_share_no_ngram():
    assert len(get_ngrams("c c++ c#")) == sum(len(get_ngrams(name)) for name in ("c", "c++", "c#"))


def test_a_term_that_was_never_fitted_matches_itself_and_outweighs_a_frequent_one():
    weighting = TermWeighting.from_texts(["the cat", "the dog", "the end"], get_segmenter())
    vectors = weighting.vectorize_texts(["the fox", "fox", "the"], get_segmenter()).ngrams.to_scipy(2**22)
    cosines = (vectors @ vectors.T).toarray()
    np.testing.assert_allclose(cosines.diagonal(), 1, atol=1e-6)
    assert cosines[0, 1] > 2 * cosines[0, 2] > 0
