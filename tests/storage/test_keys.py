import numpy as np
import pytest

from here_gluon import Tagger
from here_gluon.models.nn.parameters import get_named_parameters
from here_gluon.models.registry import MODELS, get_model_class
from here_gluon.storage import keys


@pytest.mark.parametrize("name", MODELS)
def test_every_block_attribute_has_a_stored_key(name):
    model_class = get_model_class(name)
    paths = get_named_parameters(model_class(model_class.Settings(), np.zeros((5, 8), np.float32), 4))
    attributes = {segment for path in paths for segment in path.split(".")[:-1] if not segment.isdecimal()}
    assert attributes <= keys.ATTRIBUTE_KEYS.keys()
    assert len(set(map(keys.get_stored_key, paths))) == len(paths)


def test_the_table_and_not_the_attribute_determines_the_stored_key(tagger, tmp_path, monkeypatch):
    monkeypatch.setitem(keys.ATTRIBUTE_KEYS, "matching", "stored_name")
    tagger.save(tmp_path / "model")
    with np.load(tmp_path / "model" / "weights.npz") as archive:
        assert "stored_name.W9" in archive and "matching.W9" not in archive
    assert Tagger.load(tmp_path / "model").tag("Python") == tagger.tag("Python")
