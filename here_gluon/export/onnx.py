"""A `here` model as a directory that tags text with ONNX Runtime, and needs neither MXNet nor this package."""

from __future__ import annotations

import json
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from here_gluon.dataset.inputs import Topics, serialize_topic
from here_gluon.errors import UserError
from here_gluon.export.guards import MAX_SCORE_ERROR, require_here_ranker
from here_gluon.inference.predictor import Predictor
from here_gluon.models.here.ranking import HereRanker
from here_gluon.ragged import Ragged
from here_gluon.system.atomic_io import replace_directory_atomically, save_array, save_arrays
from here_gluon.system.locking import lock_path
from here_gluon.text import segment
from here_gluon.text.vocabulary import MAX_TEXT_LENGTH
from here_gluon.verify.harness import compute_max_error
from here_gluon.verify.here.scores import sample_topic_indices

if TYPE_CHECKING:
    from here_gluon.export.onnx_graph import ExportedGraph

MANIFEST_FILE = "export.json"
GRAPH_FILE = "model.onnx"
NOTICE_FILE = "NOTICE.txt"


def _validate_output_directory(directory: Path, overwrite: bool) -> None:
    if directory.exists() and not directory.is_dir():
        raise UserError(f"{directory} is a file. The ONNX export needs a new or empty directory.")
    entries = sorted(path.name for path in directory.iterdir()) if directory.exists() else []
    if entries and not {MANIFEST_FILE, GRAPH_FILE} <= set(entries):
        raise UserError(
            f"{directory} holds other files ({entries[0]}). The ONNX export needs a new or empty directory."
        )
    if entries and not overwrite:
        raise UserError(f"{directory} holds an export. Choose another directory, or replace it with --overwrite.")


def _compute_export_error(graph: ExportedGraph, ranker: HereRanker, topics: Topics) -> float:
    """Return the largest difference in s between ONNX Runtime and the model, on a few questions and topics."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # A failure is reported once, as the refusal.
    session = onnxruntime.InferenceSession(graph.model.SerializeToString(), options, ["CPUExecutionProvider"])
    topic_indices = sample_topic_indices(topics)
    topic_inputs = {name: array[topic_indices] for name, array in graph.topic_inputs.items()}
    vectors = ranker.model.words.get_array()
    rng = np.random.default_rng(0)
    errors = []
    for length in (1, 4, ranker.model.settings.question_words + 1):
        words = rng.integers(1, len(vectors), length)
        expected, _ = ranker.score_pairs(Ragged.from_rows([words.tolist()]), 0 * topic_indices, topic_indices)
        (actual,) = session.run(None, {"question": np.asarray(vectors[words])} | topic_inputs)
        errors.append(compute_max_error(actual, expected))
    return max(errors)


def _convert_model(ranker: HereRanker, topics: Topics) -> ExportedGraph:
    """Return the model's graph, or refuse if ONNX cannot express its blocks."""
    from here_gluon.export.onnx_graph import build_onnx_graph

    try:
        graph = build_onnx_graph(ranker.model, ranker.t_prime)
        error = _compute_export_error(graph, ranker, topics)
    except Exception as cause:  # mx.onnx, onnx and ONNX Runtime share no narrower base class.
        reason = str(cause).strip().partition("\n")[0]
        raise UserError(f"This model's blocks cannot be exported to ONNX: {type(cause).__name__}: {reason}") from cause
    if error > MAX_SCORE_ERROR:
        raise UserError(
            f"This model's blocks cannot be exported to ONNX: the converted graph's s differs by {error:.2g}, "
            f"and the limit is {MAX_SCORE_ERROR}."
        )
    return graph


def _write_files(predictor: Predictor, graph: ExportedGraph, vectors: np.ndarray, directory: Path) -> None:
    (directory / GRAPH_FILE).write_bytes(graph.model.SerializeToString())
    # Outside the graph, since an ONNX file holds at most 2 GiB, and these can be memory-mapped.
    save_array(directory / "embedding.npy", vectors)
    save_arrays(directory / "topic_terms.npz", **graph.topic_inputs)
    metadata = dict(predictor.metadata)
    manifest = {key: metadata[key] for key in ("model", "identity", "settings", "versions")}
    manifest |= {"text_characters": MAX_TEXT_LENGTH, "segmenter": predictor.vocabulary.segmenter.version}
    requirements = [*(f"{name}=={version(name)}" for name in segment.REQUIREMENTS), "numpy", "onnxruntime"]
    texts = {
        MANIFEST_FILE: json.dumps(manifest, indent=1),
        "words.json": json.dumps(predictor.vocabulary.words, ensure_ascii=False),
        "topics.json": json.dumps(list(map(serialize_topic, predictor.graph.topics)), ensure_ascii=False),
        "segment.py": Path(segment.__file__).read_text("utf-8"),
        "onnx_tagger.py": Path(__file__).with_name("onnx_tagger.py").read_text("utf-8"),
        "requirements.txt": "".join(f"{line}\n" for line in requirements),
        NOTICE_FILE: predictor.metadata["notice"],
    }
    for name, text in texts.items():
        if text:
            (directory / name).write_text(text, "utf-8")


def export_onnx(predictor: Predictor, path: str | Path, overwrite: bool = False) -> Path:
    """Write a directory. docs/export.md lists its files."""
    with predictor.lock:
        ranker = require_here_ranker(predictor, "ONNX")
    if not all(map(find_spec, ("onnx", "onnxruntime"))):
        raise UserError("The ONNX export needs the 'onnx' extra. In a clone: pip install \".[onnx]\"")
    directory = Path(path).resolve()
    with lock_path(directory):
        _validate_output_directory(directory, overwrite)
        with predictor.lock:
            graph = _convert_model(ranker, predictor.topics)
            vectors = predictor.model.words.get_array()
        with replace_directory_atomically(directory, own_names=(NOTICE_FILE, "__pycache__")) as temporary_directory:
            _write_files(predictor, graph, vectors, temporary_directory)
    return directory
