"""Models of the built-in corpora, small enough to train in seconds. Each is trained once, into runs/notebooks/."""

from pathlib import Path

from here_gluon import train

OUTPUT_DIRECTORY = Path(__file__).resolve().parent.parent / "runs" / "notebooks"
CWE_SETTINGS = {"vector_size": 64, "vector_epochs": 30, "name_words": 15}  # The names of weaknesses are long.
HERE_SETTINGS = CWE_SETTINGS | {"c": 64, "v": 64, "u": 64, "learning_rate": 0.003, "epochs": 6}
JMAN_SETTINGS = {"vector_size": 32, "vector_epochs": 15, "label_vector_size": 32, "hidden": 16, "sentences": 4}


def train_here() -> Path:
    """Return the directory of a small HERE model of `builtin:cwe`."""
    return train("builtin:cwe", OUTPUT_DIRECTORY / "here", hide_leaves=True, overwrite=True, **HERE_SETTINGS)


def train_w2vm() -> Path:
    """Return the directory of the W2VM baseline, with the same topics and word vectors."""
    return train("builtin:cwe", OUTPUT_DIRECTORY / "w2vm", "w2vm", hide_leaves=True, overwrite=True, **CWE_SETTINGS)


def train_jman() -> Path:
    """Return the directory of a small JMAN model of `builtin:cwe-weaknesses`."""
    settings = JMAN_SETTINGS | {"batch_size": 32, "epochs": 6}
    return train("builtin:cwe-weaknesses", OUTPUT_DIRECTORY / "jman", "jman", overwrite=True, **settings)
