"""Loads the attention notebook's model and test errors, from a model directory or from a study."""

from pathlib import Path
from typing import NamedTuple

import small

from here_gluon import Tagger
from here_gluon.explain.analysis.errors import RankingError, find_errors
from here_gluon.explain.analysis.result import Analysis
from here_gluon.reproduce.report.results import load_run


class Source(NamedTuple):
    tagger: Tagger
    errors: list[RankingError]
    analysis: Analysis | None


def load_source(model: str | None, data: str | None, study: str | None, variant: str | None) -> Source:
    """Load `variant` of `study`, whose stored rankings need no corpus; otherwise load `model` and analyze `data`."""
    if study:
        model_directory, rankings, texts = load_run(Path(study), variant)
        return Source(Tagger.load(model_directory), find_errors(rankings, texts.topic_ids, texts.titles), None)
    tagger = Tagger.load(model or small.train_here())
    analysis = tagger.analyze(data) if data else None
    return Source(tagger, analysis.errors if analysis else [], analysis)
