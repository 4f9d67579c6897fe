"""An override of any block reaches training, ranking, the attention maps, verify and export."""

import numpy as np
import pytest
from here_support import OVERRIDES, create_subclass, create_tagger
from support import CHINESE, TINY

from here_gluon import Tagger, UserError, train
from here_gluon.export.npz import export_npz
from here_gluon.export.onnx import export_onnx
from here_gluon.export.onnx_tagger import OnnxTagger
from here_gluon.models.here.attention_maps import compute_topic_attention
from here_gluon.verify.harness import compare_graph
from here_gluon.verify.here import reference, trained, whole
from here_gluon.verify.here.cases import QUESTIONS, TOPICS
from here_gluon.verify.here.scores import create_reference

QUESTION = "程序员用什么机械键盘？"


@pytest.fixture
def edit(request, tagger):
    override = OVERRIDES[request.param]
    return request.param, override, create_tagger(tagger, create_subclass(override.path, override.create_block))


def get_scores(tags):
    return {tag["id"]: tag["score"] for tag in tags}


@pytest.mark.parametrize("edit", OVERRIDES, indirect=True)
def test_tag_and_training_follow_the_edited_equation(edit, monkeypatch):
    name, override, edited = edit
    assert trained.check_tagging(edited).passed == (name == "Eq. 14")  # The loss does not enter a score.
    monkeypatch.setattr(reference, override.function_name, override.transcription)
    assert trained.check_tagging(edited).passed

    model = edited.model
    batch, labels = whole._build_batch(model, TOPICS, QUESTIONS)

    def compute_loss(weights):
        s = whole._compute_pair_scores(create_reference(model, *TOPICS, weights), QUESTIONS)
        return reference.compute_eq14(s, labels)

    if name in ("Eq. 4", "Eq. 11", "Eq. 12", "Eq. 14"):  # Finite differences are slow; these change the factoring most.
        assert compare_graph(model, model.compute_loss, [batch], compute_loss).passed


@pytest.mark.parametrize("edit", ["Eq. 3", "Eq. 6", "Eq. 12", "Eq. 14"], indirect=True)
def test_verify_names_only_the_edited_equation(edit):
    name, _, edited = edit
    rows = trained.build_model_checks(edited)
    assert [row.name.split(",")[0] for row in rows if not row.measure().passed] == [name]


# Eqs. 1 to 5 reach an export only through t′, so one of them stands for all.
@pytest.mark.parametrize("edit", ["Eq. 4", *(f"Eq. {number}" for number in range(6, 15))], indirect=True)
def test_the_onnx_export_includes_the_edit_and_npz_refuses_it(edit, tmp_path):
    name, _, edited = edit
    actual = OnnxTagger(export_onnx(edited, tmp_path / "export")).tag(QUESTION, 100)
    assert get_scores(actual) == pytest.approx(get_scores(edited.tag(QUESTION, top_k=100)[0]["topics"]), abs=1e-4)
    if name == "Eq. 14":
        assert "W9" in np.load(export_npz(edited, tmp_path / "model.npz"))
    else:
        with pytest.raises(UserError, match="differ from the paper's equations"):
            export_npz(edited, tmp_path / "model.npz")


def test_a_trained_subclass_loads_tags_and_keeps_its_attention_maps(tmp_path, monkeypatch):
    model_name = "here_support:AbsoluteHere"
    edited = Tagger.load(train(CHINESE, tmp_path / "model", model_name, **TINY), model=model_name)
    monkeypatch.setattr(reference, "compute_eq12", OVERRIDES["Eq. 12"].transcription)
    assert trained.check_tagging(edited).passed
    assert compute_topic_attention(edited.model, edited.topics, np.array([3])).alpha.sum() == pytest.approx(1)
