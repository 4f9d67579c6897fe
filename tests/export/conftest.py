import pytest
from support import CHINESE, TINY

from here_gluon import Tagger, train

VARIANTS = [
    {"layers": 2, "tune_vectors": True, "widths": [1, 5], "question_words": 3, "description_gate": "description"},
    {"descriptions": False, "shortcut": False},
    {"highway": False, "dag": False},
]


@pytest.fixture(scope="session", params=VARIANTS, ids=",".join)
def variant(request, private_cache, tmp_path_factory):
    return Tagger.load(train(CHINESE, tmp_path_factory.mktemp("variant") / "model", **TINY | request.param))
