"""What the tests share besides fixtures."""

import json
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
CHINESE = ROOT / "examples" / "chinese"
TINY = {"vector_size": 16, "c": 8, "v": 12, "u": 10, "epochs": 2}


def format_flags(settings):
    return [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def write_corpus(directory, questions, topics=None):
    write_jsonl(directory / "questions.jsonl", questions)
    if topics is not None:
        write_jsonl(directory / "topics.jsonl", topics)
    return directory


def write_keyword_corpus(directory, questions=400, topics=16, seed=0):
    """Each question holds its topics' names among filler words, so a model that works can learn it."""
    rng = np.random.default_rng(seed)
    rows = [
        {"id": f"t{n}", "name": f"name{n}", "description": f"about name{n}", "parents": [f"t{n // 4 - 1}"] * (n > 3)}
        for n in range(topics)
    ]
    question_rows = []
    for n in range(questions):
        gold = rng.choice(topics, rng.integers(1, 3), replace=False)
        words = [f"name{t}" for t in gold] + [f"word{w}" for w in rng.integers(60, size=rng.integers(2, 7))]
        question_rows.append(
            {"id": f"q{n}", "title": " ".join(rng.permutation(words)), "topics": [f"t{t}" for t in gold]}
        )
    write_corpus(directory, question_rows, rows)
    words = ["about", *(f"name{n}" for n in range(topics)), *(f"word{n}" for n in range(60))]
    lines = [" ".join([word, *map(str, rng.normal(0, 1, 24).round(3))]) for word in words]
    (directory / "vectors.txt").write_text("\n".join([f"{len(words)} 24", *lines]) + "\n")
    return directory


def read_weights(model_directory):
    """Return the stored weights as bytes, for a bitwise comparison."""
    with np.load(model_directory / "weights.npz") as archive:
        assert archive.files
        return {key: archive[key].tobytes() for key in archive.files}


def read_directory(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
