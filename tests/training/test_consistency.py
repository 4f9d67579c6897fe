from types import SimpleNamespace

import pytest
from support import ROOT

from here_gluon import UserError, train
from here_gluon.models.registry import get_model_class

MODEL_NAME = "examples.my_model:Bilinear"


@pytest.mark.parametrize("first_faulty_step", [0, 1], ids=["from the start", "once trained"])
def test_a_ranker_that_disagrees_with_the_training_graph_fails_the_run(
    small_corpus, tmp_path, monkeypatch, step_counter, first_faulty_step
):
    monkeypatch.syspath_prepend(ROOT)
    model_class = get_model_class(MODEL_NAME)
    create_ranker = model_class.ranker

    def create_faulty_ranker(model, topics):
        ranker = create_ranker(model, topics)
        scale = 1.05 if step_counter.count >= first_faulty_step else 1
        return SimpleNamespace(scores=lambda *arguments: scale * ranker.scores(*arguments))

    monkeypatch.setattr(model_class, "ranker", create_faulty_ranker)
    with pytest.raises(UserError, match="ranker of Bilinear disagrees with its training graph: .*'q.*'t"):
        train(small_corpus, tmp_path / "model", MODEL_NAME, epochs=1)
    assert (step_counter.count > 0) == (first_faulty_step > 0)
    assert not (tmp_path / "model").exists()
