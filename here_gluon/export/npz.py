"""A `here` model under the paper's symbols and shapes, for checking by hand."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.errors import UserError
from here_gluon.export.guards import MAX_SCORE_ERROR, require_here_ranker
from here_gluon.inference.predictor import Predictor
from here_gluon.models.here.settings import HereSettings
from here_gluon.models.here.symbols import key_by_symbol
from here_gluon.models.nn.parameters import get_state_dict
from here_gluon.system.outputs import validate_output_file, write_output_file
from here_gluon.verify.here.scores import compute_reference_error

log = logging.getLogger(__name__)

# Settings that change a score, and that cannot be inferred from the arrays' shapes.
SWITCHES = ("descriptions", "highway", "dag", "shortcut", "description_gate")
LENGTHS = ("question_words", "name_words", "description_words")
MAX_WORD_LENGTH = 100  # In a string array, every word takes the space of the longest.


def _find_departures(settings: HereSettings) -> dict[str, Any]:
    values = settings.model_dump()
    return {x: values[x] for x in (*SWITCHES, *LENGTHS) if values[x] != HereSettings.model_fields[x].default}


def _build_word_table(words: Sequence[str], vectors: np.ndarray) -> dict[str, np.ndarray]:
    rows = [row for row, word in enumerate(words) if len(word) <= MAX_WORD_LENGTH]
    if len(rows) < len(words):
        log.warning("Words of over %d characters are left out: %d of them.", MAX_WORD_LENGTH, len(words) - len(rows))
    return {"words": np.array([words[row] for row in rows], str), "embedding": vectors[rows]}


def export_npz(predictor: Predictor, path: str | Path, overwrite: bool = False) -> Path:
    """Write one file, under exactly this name. docs/export.md lists its arrays."""
    path = Path(path)
    validate_output_file(path, overwrite)
    model = predictor.model
    with predictor.lock:
        if compute_reference_error(require_here_ranker(predictor, "npz"), predictor.topics) > MAX_SCORE_ERROR:
            raise UserError(
                "This model's blocks differ from the paper's equations, and npz holds only weights for those. "
                "`here-gluon verify MODEL` names the equation. Use --format onnx, which includes the edit."
            )
        arrays = key_by_symbol(get_state_dict(model))
        arrays |= _build_word_table(predictor.vocabulary.words, model.words.get_array())
    if departures := _find_departures(model.settings):
        arrays["departures"] = np.array(json.dumps(departures))
        log.warning(
            "This model departs from the paper: %s. The file says so in `departures`, and holds only the arrays "
            "that the model uses.",
            arrays["departures"],
        )
    if predictor.metadata["notice"]:
        arrays["notice"] = np.array(predictor.metadata["notice"])
    with write_output_file(path, overwrite) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **arrays)  # Given a name, NumPy would add `.npz` to it.
    return path
