import json
from dataclasses import replace

import numpy as np
import pytest
from support import CHINESE, TINY

from here_gluon import Tagger, train
from here_gluon.cli import main
from here_gluon.export.npz import export_npz
from here_gluon.models.here.settings import HereSettings
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vocabulary import Vocabulary
from here_gluon.verify.here import reference

QUESTION = "程序员 qqq 用什么机械键盘？"


def run_export(model_directory, out, *options):
    return main(["export", str(model_directory), "--format", "npz", "--out", str(out), *options])


def compute_file_scores(path, question):
    """From the file and the corpus's topics, with nothing of the model."""
    p = dict(np.load(path, allow_pickle=False))
    rows = {word: row for row, word in enumerate(p["words"])}
    topics = [json.loads(line) for line in (CHINESE / "topics.jsonl").read_text("utf-8").splitlines()]
    ids = [topic["id"] for topic in topics]

    def encode_text(text):
        return [rows[word] for word in get_segmenter("1").split_words(text) if word in rows]

    settings = HereSettings().model_dump() | json.loads(str(p.get("departures", "{}")))
    settings["layers"] = sum(name.startswith("Wp") for name in p)
    settings["widths"] = [p[name].shape[1] for name in p if name[0] == "g" and name[1:].isdecimal()]
    texts = ([encode_text(topic[field]) for topic in topics] for field in ("name", "description"))
    paper = reference.ReferenceModel(p, settings, *texts, [list(map(ids.index, topic["parents"])) for topic in topics])
    return dict(
        zip(ids, map(reference.sigmoid, paper.compute_scores(encode_text(question), range(len(ids)))), strict=True)
    )


def compute_tagger_scores(tagger, question):
    return {tag["id"]: tag["score"] for tag in tagger.tag(question, top_k=100)[0]["topics"]}


def test_names_shapes_and_scores(here_model_directory, tagger, tmp_path, capsys):
    out = tmp_path / "new directory" / "weights"
    assert run_export(here_model_directory, out) == 0
    assert capsys.readouterr().err == ""
    k, c, v, u, words = TINY["vector_size"], TINY["c"], TINY["v"], TINY["u"], len(tagger.vocabulary)
    W = [(c, 2 * k), (1, c), (k, k), (k, k), (k, 4 * k), (k, k), (v, 2 * k), (1, v), (u, 4 * k), (1, u)]
    shapes = {"words": (words,), "embedding": (words, k), "Wp1": (k, 4 * k), "bp1": (k,), "gain": (k,), "shift": (k,)}
    for n, shape in enumerate(W, 1):
        shapes |= {f"W{n}": shape, f"b{n}": shape[:1]}
    for n, width in enumerate((2, 3, 4), 1):
        shapes |= {f"g{n}": (k, width, k), f"c{n}": (k,)}
    assert {name: array.shape for name, array in np.load(out, allow_pickle=False).items()} == shapes
    assert compute_file_scores(out, QUESTION) == pytest.approx(compute_tagger_scores(tagger, QUESTION), abs=1e-5)


def test_a_departure_from_the_paper_is_stated_and_can_be_followed(variant, tmp_path, caplog):
    out = export_npz(variant, tmp_path / "model.npz")
    assert str(np.load(out)["departures"]) in caplog.text
    assert compute_file_scores(out, QUESTION) == pytest.approx(compute_tagger_scores(variant, QUESTION), abs=1e-5)


def test_one_huge_word_does_not_widen_every_other(tagger, tmp_path, caplog):
    words = list(tagger.vocabulary.words)
    words[1] = "a" * 20_000
    odd = Tagger(replace(tagger.bundle, vocabulary=Vocabulary(words)), tagger.lock)
    p = np.load(export_npz(odd, tmp_path / "model.npz"))
    assert p["words"].tolist() == [words[0], *words[2:]] and "left out: 1 of them" in caplog.text
    assert np.array_equal(p["embedding"][1:], tagger.model.words.get_array()[2:])


def test_the_notice_goes_along(tagger, tmp_path):
    licensed = Tagger(replace(tagger.bundle, metadata=tagger.metadata | {"notice": "© The owner"}), tagger.lock)
    assert np.load(export_npz(licensed, tmp_path / "model.npz"))["notice"] == "© The owner"


def test_nothing_is_replaced_unless_asked(here_model_directory, tmp_path, capsys):
    out = tmp_path / "model.npz"
    out.write_text("mine")
    assert run_export(here_model_directory, out) == 1 and "--overwrite" in capsys.readouterr().err
    assert (
        run_export(here_model_directory, tmp_path, "--overwrite") == 1 and "is a directory" in capsys.readouterr().err
    )
    assert out.read_text() == "mine"
    assert run_export(here_model_directory, out, "--overwrite") == 0 and "W1" in np.load(out)


@pytest.mark.parametrize("format_name", ["npz", "onnx"])
def test_another_model_is_refused(tmp_path, capsys, format_name):
    directory = train(CHINESE, tmp_path / "model", "w2vm", vector_size=16)
    assert main(["export", str(directory), "--format", format_name, "--out", str(tmp_path / "out")]) == 1
    assert "this one is 'w2vm'" in capsys.readouterr().err and not (tmp_path / "out").exists()
