"""Tags text with an ONNX export of HERE. It is copied into each export, so it imports nothing of here_gluon."""

import json
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import onnxruntime

TOPIC_BATCH_SIZE = 2048  # Eq. 11 makes a (topics, words, v) array.


class OnnxTagger:
    """The model in an export's directory, by default this file's."""

    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        directory = Path(folder)
        self.manifest, self.topics, words = (
            json.loads((directory / f"{name}.json").read_text("utf-8")) for name in ("export", "topics", "words")
        )
        self.word_ids = {word: row for row, word in enumerate(words)}
        self.embedding = np.load(directory / "embedding.npy", mmap_mode="r")
        with np.load(directory / "topic_terms.npz") as arrays:
            self.topic_inputs = dict(arrays)
        self.session = onnxruntime.InferenceSession(directory / "model.onnx", providers=["CPUExecutionProvider"])
        segment = ModuleType("segment")  # The module that the model was exported with.
        SourceFileLoader("segment", str(directory / "segment.py")).exec_module(segment)
        version = self.manifest.get("segmenter")  # An export of release 0.1 has one unversioned function.
        self.split_words = segment.words if version is None else segment.Segmenter(version).split_words

    def compute_logits(self, text: str) -> np.ndarray | None:
        """Return s of Eq. 13 for each of `topics`, or None if the text has no in-vocabulary word."""
        words = self.split_words(text[: self.manifest["text_characters"]])
        word_ids = [self.word_ids[word] for word in words if word in self.word_ids]
        if not word_ids:
            return None
        question = {"question": np.asarray(self.embedding[word_ids])}
        batches = []
        for start in range(0, len(self.topics), TOPIC_BATCH_SIZE):
            topic_inputs = {name: x[start : start + TOPIC_BATCH_SIZE] for name, x in self.topic_inputs.items()}
            batches.append(self.session.run(["s"], question | topic_inputs)[0])
        return np.concatenate(batches)

    def tag(self, text: str, top_k: int = 5) -> list[dict[str, Any]]:
        """Return the best topics as {"id", "name", "score"}, or none if the text has no in-vocabulary word."""
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        if (s := self.compute_logits(text)) is None:
            return []
        scores = np.exp(-np.logaddexp(0, -s.astype(np.float64)))
        return [
            {"id": self.topics[i]["id"], "name": self.topics[i]["name"], "score": float(scores[i])}
            for i in np.argsort(-s, kind="stable")[:top_k]
        ]
