"""Writes a release's fixture archive. Run it with that release installed, from its checkout:

python tests/compatibility/write_fixtures.py tests/compatibility/fixtures/release-VERSION.tar.xz
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from here_gluon import Tagger, cli, train
from here_gluon.training import loop

CORPUS = "examples/chinese"
QUESTIONS = [
    "程序员用什么机械键盘？",
    {"title": "Python 怎么入门？", "body": "想学机器学习。有什么书？"},
    "猫为什么喜欢纸箱？",
]
COMMON = {"vector_size": 8, "hide_leaves": True, "epochs": 3}
HERE = {"c": 4, "v": 6, "u": 5}
JMAN = {"hidden": 3}
MODELS = {
    "here": HERE | {"layers": 2},
    "here-plus": HERE | {"landmarks": 24, "epochs": 1},
    "w2vm": {},
    "ngram": {},
    "arch1": {"hidden": 4},
    "arch2": {"hidden": 4, "lstm_size": 4},
    "arch3": {"hidden": 4, "lstm_size": 4},
    "dazer": {"hidden": 4, "filters": 4},
    "zagcnn": {"filters": 4},
    "jman": JMAN | {"label_vector_size": 4},
    **dict.fromkeys(["jman-s", "jman-s-tg", "jman-s-att", "han", "bigru"], JMAN),
    "examples.my_model:Bilinear": {},
}
INTERRUPTED_MODELS = ("here", "jman")


def write_models(directory):
    for model_name, settings in MODELS.items():
        name = model_name.rpartition(":")[2].lower()
        settings = COMMON | {"learning_rate": 0.01} | settings
        tagger = Tagger.load(train(CORPUS, directory / "models" / name, model_name, **settings), model=model_name)
        record = {"model": model_name, "settings": settings, "questions": QUESTIONS}
        record["results"] = tagger.tag(QUESTIONS, top_k=30)
        (directory / "models" / f"{name}.json").write_text(json.dumps(record))
    shutil.copy("examples/my_model.py", directory)


def write_interrupted_runs(directory):
    track_progress = next(getattr(loop, name) for name in ("track_progress", "progress") if hasattr(loop, name))

    def interrupt_third_epoch(batches, description, *arguments, **options):
        if description == "epoch 3":
            raise KeyboardInterrupt
        return track_progress(batches, description, *arguments, **options)

    setattr(loop, track_progress.__name__, interrupt_third_epoch)
    for name in INTERRUPTED_MODELS:
        try:
            train(CORPUS, directory / "interrupted" / name, name, **COMMON | {"learning_rate": 0.01} | MODELS[name])
        except KeyboardInterrupt:
            continue
        raise AssertionError(f"{name} was not interrupted")


with TemporaryDirectory() as temporary:
    root = Path(temporary)
    os.environ["HERE_GLUON_CACHE"] = str(root / "cache")
    write_models(root)
    assert cli.main(["export", str(root / "models" / "here"), "--format=onnx", f"--out={root / 'onnx'}"]) == 0
    write_interrupted_runs(root)

    def anonymize_member(member):
        is_excluded = member.name.endswith(".lock") or member.name.startswith(("./cache/vectors", "./cache/jieba"))
        return None if is_excluded else member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(sys.argv[1], "w:xz") as archive:
        archive.add(root, ".", filter=anonymize_member)
