"""The state from which a run resumes, in one file that is replaced atomically."""

from __future__ import annotations

import json
import logging
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from here_gluon.storage.keys import get_stored_key, key_by_stored_key
from here_gluon.system.atomic_io import replace_file_atomically, save_arrays

log = logging.getLogger(__name__)

type Arrays = dict[str, np.ndarray]

# Attribute -> stored key
PROGRESS_KEYS = {
    "learning_rate": "learning_rate",
    "history": "history",
    "step": "step",
    "loss": "loss",
    "example_count": "examples",
    "seconds": "seconds",
    "total_steps": "total_steps",
    "best_epoch": "best_epoch",
    "is_stopped": "stopped",
}
ARRAY_GROUP_KEYS = {"weights": "weights", "best_weights": "best", "adam_moments": "moments"}


@dataclass
class Checkpoint:
    """Arrays are keyed by parameter path."""

    learning_rate: float
    history: list[dict[str, Any]] = field(default_factory=list)  # One record per finished epoch.
    step: int = 0  # Within the current epoch, as are the next three fields.
    loss: float = 0.0
    example_count: int = 0
    seconds: float = 0.0
    total_steps: int = 0
    best_epoch: int = 0
    is_stopped: bool = False
    weights: Arrays = field(default_factory=dict)
    best_weights: Arrays = field(default_factory=dict)
    adam_moments: Arrays = field(default_factory=dict)

    def reset_epoch_counters(self) -> None:
        """Start the next epoch."""
        self.step = self.example_count = 0
        self.loss = self.seconds = 0.0


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Replace the file at `path` atomically."""
    progress = {key: getattr(checkpoint, attribute) for attribute, key in PROGRESS_KEYS.items()}
    arrays = {
        f"{group}/{key}": array
        for attribute, group in ARRAY_GROUP_KEYS.items()
        for key, array in key_by_stored_key(getattr(checkpoint, attribute)).items()
    }
    with replace_file_atomically(path) as temporary_path:
        save_arrays(temporary_path, progress=json.dumps(progress), **arrays)


def load_checkpoint(path: Path, parameter_paths: Collection[str] = ()) -> Checkpoint | None:
    """Read the progress, and the arrays of `parameter_paths`. Return None if the file is absent or damaged."""
    if not path.exists():
        return None
    try:
        with np.load(path) as archive:
            progress = json.loads(archive["progress"].item())
            checkpoint = Checkpoint(**{attribute: progress[key] for attribute, key in PROGRESS_KEYS.items()})
            for attribute, group in ARRAY_GROUP_KEYS.items():
                keys = {parameter: f"{group}/{get_stored_key(parameter)}" for parameter in parameter_paths}
                # There are no best weights in the first epoch, and no moments of a frozen parameter.
                is_required = attribute == "weights" or (attribute == "best_weights" and checkpoint.best_epoch > 0)
                arrays = {parameter: archive[key] for parameter, key in keys.items() if is_required or key in archive}
                setattr(checkpoint, attribute, arrays)
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        log.warning("The checkpoint %s is damaged, so training starts again.", path)
        return None
    return checkpoint
