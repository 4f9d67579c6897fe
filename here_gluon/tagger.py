"""The public Python API, which the command, the notebooks and the server all use."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from here_gluon.evaluation.threshold import Threshold
from here_gluon.inference.evaluate import evaluate_corpus
from here_gluon.inference.predictor import Predictor, Question
from here_gluon.inference.threshold import choose_threshold
from here_gluon.storage import model_directory
from here_gluon.storage.metadata import ModelMetadata
from here_gluon.system.locking import lock_path

if TYPE_CHECKING:
    from here_gluon.explain.analysis.result import Analysis
    from here_gluon.explain.comparison import Comparison
    from here_gluon.explain.explanation import Explanation


class Tagger(Predictor):
    """A predictor that can also be loaded, saved, evaluated and explained."""

    @classmethod
    def load(cls, folder: str | Path, device: str = "cpu", model: str | None = None) -> Self:
        """Load a model directory. A third-party model is imported only if `model` repeats its `package:Class`."""
        return cls(model_directory.load_model(Path(folder), device, model))

    def __repr__(self) -> str:
        return f"Tagger({self.metadata['model']}, {len(self.graph):,} topics, {self.topics.unseen.sum():,} unseen)"

    def explain(self, question: Question, topic: str | None = None, **options: Any) -> Explanation:
        """Return the word attributions of `topic`: by default the best one under the options of `tag`."""
        from here_gluon.explain.explanation import explain_prediction

        return explain_prediction(self, question, topic, **options)

    def compare_topics(self, question: Question, selection: Sequence[str] | int = 5, **options: Any) -> Comparison:
        """Return a heat map of the topics in `selection`: ids or names, or a count of the best topics."""
        from here_gluon.explain.comparison import compare_topics

        return compare_topics(self, question, selection, **options)

    def analyze(self, data: str | Path, **options: Any) -> Analysis:
        """Return the result of `here-gluon analyze`. The options are those of `analyze_corpus`."""
        from here_gluon.explain.analysis.run import analyze_corpus

        return analyze_corpus(self, data, **options)

    def evaluate(self, data: str | Path, **options: Any) -> dict[str, Any]:
        """Return the metrics of `here-gluon evaluate --json`. The options are those of `evaluate_corpus`."""
        return evaluate_corpus(self, data, **options)

    def choose_threshold(self, data: str | Path, precision: float, **options: Any) -> Threshold:
        """Return the result of `here-gluon threshold --json`. The options are those of `choose_threshold`."""
        return choose_threshold(self, data, precision, **options)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write a self-contained model directory. Another model there is replaced only if `overwrite`."""
        directory = Path(folder).resolve()
        with lock_path(directory), self.lock:
            if not model_directory.contains_identical_model(directory, self.metadata["identity"], overwrite):
                model_directory.save_model(self.bundle, directory, overwrite)

    @property
    def about(self) -> ModelMetadata:
        """The model's name, settings, training history and licence notice."""
        return self.metadata
