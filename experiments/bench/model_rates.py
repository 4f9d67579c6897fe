"""The benchmarks of every model's training and ranking, beside PyTorch and beside another installation."""

import json
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from measure import Results, generate_corpus, run_script
from shaped_corpus import SHAPES

from here_gluon.corpus.read import read_corpus
from here_gluon.corpus.write import write_corpus

STUDY_MODELS = ("here", "arch1", "arch2", "arch3", "dazer", "zagcnn")
OTHER_MODELS = ("w2vm", "ngram")  # here-plus has its own benchmarks, on real text.
JMAN_MODELS = ("jman", "jman-s", "jman-s-tg", "jman-s-att", "han", "bigru")
YARDSTICK_MODELS = ("here", "arch3", "zagcnn")
QUESTION_COUNT = 1000  # In each split of the generated corpus.
MAX_DOCUMENT_COUNT = 3000
# The projected study.
SEED_COUNT = 5
EPOCH_COUNT = 5
VALIDATION_QUESTION_COUNT = 2000

type Rates = Mapping[str, Mapping[str, float]]  # By model or by variant, then by task.


def project_minutes(rates: Mapping[str, float], shape: str) -> tuple[float, float, float]:
    """Return the minutes of an epoch, of its validation and of the test split, at the shape's full size."""
    question_count, topic_count, unseen_count = SHAPES[shape][:3]
    epoch = rates["epoch_seconds"] * 0.8 * question_count / QUESTION_COUNT
    validation = VALIDATION_QUESTION_COUNT * unseen_count / topic_count / rates["rank"]  # Among the unseen topics.
    return epoch / 60, validation / 60, 0.1 * question_count / rates["rank"] / 60


def project_study(rates: Rates, shape: str, prefix: str) -> tuple[float, Results]:
    """Return the hours of the whole study, and a line for each model."""
    hours = 0.0
    results = []
    for name in STUDY_MODELS:
        epoch, validation, test = project_minutes(rates[name], shape)
        hours += SEED_COUNT * (EPOCH_COUNT * (epoch + validation) + test) / 60
        results.append(
            (f"{prefix}{name}, projected minutes", f"epoch {epoch:.1f}, validation {validation:.2f}, test {test:.1f}")
        )
    return hours, [*results, (f"{prefix}{SEED_COUNT} seeds of {EPOCH_COUNT} epochs", f"{hours:.1f} hours")]


def format_rates(name: str, rates: Mapping[str, float], yardstick: Rates) -> Results:
    """Return a line for each task, with the ratio to the faster PyTorch variant."""
    results = []
    for task, label in (("train", "training examples/s"), ("rank", "ranked questions/s")):
        if task in rates:
            text = f"{rates[task]:,.1f}"
            if yardstick:
                variants = ", ".join(f"{variant} {x[task]:,.1f}" for variant, x in yardstick.items())
                text += f"; PyTorch {variants}; × {rates[task] / max(x[task] for x in yardstick.values()):.2f}"
            results.append((f"{name}, {label}", text))
    return results


def benchmark_models(options: Namespace, scratch: Path) -> Results:
    """Time HERE and its baselines on a random corpus, and project the study."""
    corpus = generate_corpus(options.work, options.shape, options.seed, QUESTION_COUNT, QUESTION_COUNT)
    rates = run_script(sys.executable, "time_models.py", corpus, *STUDY_MODELS, *OTHER_MODELS)
    results = [("corpus", f"Dataset {options.shape}'s shape, generator seed {options.seed}")]
    for name in rates:
        yardstick = run_script(options.torch_python, "torch_rates.py", name, corpus) if name in YARDSTICK_MODELS else {}
        results += format_rates(name, rates[name], yardstick)
    hours, projection = project_study(rates, options.shape, "")
    results += projection
    if options.other_python:
        other_rates = run_script(options.other_python, "time_models.py", corpus, *STUDY_MODELS)
        other_hours, projection = project_study(other_rates, options.shape, "other: ")
        results += [*projection, ("this study's cost / the other's", f"{hours / other_hours:.2f}")]
    return results


def write_documents(source: str, directory: Path) -> None:
    """Write an evenly spaced sample of a corpus with bodies. Every fifth question is a test question."""
    write_corpus(read_corpus(source, bodies=True), directory)
    path = directory / "questions.jsonl"
    lines = path.read_text("utf-8").splitlines()
    questions = map(json.loads, lines[:: max(1, len(lines) // MAX_DOCUMENT_COUNT)])
    splits = ("test", "train", "train", "train", "train")
    path.write_text("".join(json.dumps(x | {"split": splits[n % 5]}) + "\n" for n, x in enumerate(questions)))


def benchmark_jman(options: Namespace, scratch: Path) -> Results:
    """Time the JMAN family on real text."""
    write_documents(options.bodies, scratch / "corpus")
    rates = run_script(sys.executable, "time_jman.py", scratch / "corpus", *JMAN_MODELS)
    yardstick = run_script(options.torch_python, "torch_rates.py", "jman", scratch / "corpus")
    return [line for name in rates for line in format_rates(name, rates[name], yardstick if name == "jman" else {})]
