import json
import subprocess
import sys
from dataclasses import replace

import pytest
from here_support import create_subclass, create_tagger
from support import CHINESE, ROOT, TINY, write_jsonl

from here_gluon import Tagger, UserError
from here_gluon.cli import main
from here_gluon.export import onnx, onnx_tagger
from here_gluon.export.onnx import export_onnx
from here_gluon.models.here.interaction import Interaction
from here_gluon.models.here.question_encoder import ResidualNorm

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:mxnet.*")  # The reason for onnx<1.19.

TITLES = [json.loads(line)["title"] for line in (CHINESE / "questions.jsonl").read_text("utf-8").splitlines()]
# One word, every length around the limit of 30, unknown words, and a known word past the last character read.
EDGES = [
    "键盘",
    *("咖啡 " * n + "键盘" for n in (1, 28, 29, 30, 99)),
    "qqq ＰＹＴＨＯＮ",
    "",
    "qqq",
    "q" * 20_000 + " 键盘",
]
ADDED = [
    {"id": "switches", "name": "键盘 轴体", "description": "键盘的手感和声音", "parents": ["keyboard", "life"]},
    {"id": "gadgets", "name": "电脑", "description": "", "parents": ["tech"]},
]
WITHOUT_MXNET = """
import runpy, sys
sys.modules.update(mxnet=None, here_gluon=None, gluonnlp=None, onnx=None)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def run_export(model_directory, out, *options):
    return main(["export", str(model_directory), "--format", "onnx", "--out", str(out), *options])


def index_scores(tags):
    return {(tag["id"], tag["name"]): tag["score"] for tag in tags}


def assert_same_scores(directory, tagger, texts):
    exported = onnx_tagger.OnnxTagger(directory)
    for text, result in zip(texts, tagger.tag(texts, top_k=100), strict=True):
        tags = exported.tag(text, 100)
        assert index_scores(tags) == pytest.approx(index_scores(result["topics"]), abs=1e-4)
        assert tags == sorted(tags, key=lambda tag: -tag["score"])


def test_scores_match(tagger, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(onnx_tagger, "TOPIC_BATCH_SIZE", 25)  # The last part is one topic.
    assert_same_scores(export_onnx(tagger, tmp_path / "export"), tagger, TITLES + EDGES)
    assert capfd.readouterr().err == ""


def test_scores_match_under_other_settings(variant, tmp_path):
    assert_same_scores(export_onnx(variant, tmp_path / "export"), variant, TITLES[:5] + EDGES)


def test_the_example_tags_with_added_topics_and_without_mxnet(here_model_directory, tagger, tmp_path):
    added_file = write_jsonl(tmp_path / "new.jsonl", ADDED)
    assert run_export(here_model_directory, tmp_path / "export", "--topics", str(added_file)) == 0
    moved, texts = (tmp_path / "export").rename(tmp_path / "别处 moved"), ["程序员用什么机械键盘？", "qqq"]
    command = [sys.executable, "-c", WITHOUT_MXNET, ROOT / "examples/onnx_tag.py", moved, *texts, "--top-k", "99"]
    printed = subprocess.run(command, capture_output=True, check=True, cwd=tmp_path).stdout.splitlines()
    actual, nothing = map(json.loads, printed)
    expected, no_tags = tagger.tag(texts, top_k=99, topics=ADDED)
    assert {("switches", "键盘 轴体"), ("gadgets", "电脑")} < set(index_scores(actual["topics"]))
    assert index_scores(actual["topics"]) == pytest.approx(index_scores(expected["topics"]), abs=1e-4)
    assert (nothing["id"], nothing["topics"]) == (no_tags["id"], [])


def test_nothing_is_replaced_unless_asked(here_model_directory, tagger, tmp_path, capsys):
    licensed = Tagger(replace(tagger.bundle, metadata=tagger.metadata | {"notice": "© The owner"}), tagger.lock)
    out = export_onnx(licensed, tmp_path / "export")
    (out / "mine.txt").write_text("mine")
    for target, options, message in [
        (out, [], "--overwrite"),
        (out / "mine.txt", ["--overwrite"], "is a file"),
        (here_model_directory, ["--overwrite"], "holds other files"),
    ]:
        assert run_export(here_model_directory, target, *options) == 1 and message in capsys.readouterr().err
    assert (out / "NOTICE.txt").read_text("utf-8") == "© The owner"

    export_onnx(tagger.without_topics("coffee"), out, overwrite=True)
    assert (out / "mine.txt").read_text() == "mine" and not (out / "NOTICE.txt").exists()
    assert len(onnx_tagger.OnnxTagger(out).topics) == len(tagger.graph) - 1


def test_a_missing_extra(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="'onnx' extra"):
        export_onnx(tagger, tmp_path / "export")


class UnconvertibleInteraction(Interaction):
    def hybrid_forward(self, F, q, t_prime):
        return super().hybrid_forward(F, F.gammaln(F.abs(q) + 1), t_prime)


class BatchDependentNorm(ResidualNorm):
    def hybrid_forward(self, F, e_tilde_prime, e, gain, shift):
        centred = F.broadcast_sub(e_tilde_prime, F.mean(e_tilde_prime, axis=0, keepdims=True))
        return super().hybrid_forward(F, centred, e, gain, shift)


@pytest.mark.parametrize(
    ("path", "create_block", "reason"),
    [
        ("interaction", lambda model: UnconvertibleInteraction(), "gammaln"),
        ("question_encoder.norm", lambda model: BatchDependentNorm(model.k), "s differs by"),
    ],
)
def test_an_edit_that_onnx_cannot_express_is_refused(tagger, tmp_path, path, create_block, reason):
    edited = create_tagger(tagger, create_subclass(path, create_block))
    with pytest.raises(UserError, match=f"cannot be exported to ONNX.*{reason}"):
        export_onnx(edited, tmp_path / "export")
    assert not (tmp_path / "export").exists()


def test_the_graph_has_the_documented_inputs(tagger, tmp_path):
    session = onnx_tagger.OnnxTagger(export_onnx(tagger, tmp_path / "export")).session
    assert {x.name: x.shape for x in session.get_inputs()} == {
        "question": ["words", TINY["vector_size"]],
        "topic_vectors": ["topics", TINY["vector_size"]],
        "topic_attention": ["topics", TINY["v"]],
        "topic_matching": ["topics", TINY["u"]],
    }
