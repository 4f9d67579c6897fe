"""HERE and JMAN in MXNet Gluon: tag questions with topics from a DAG, unseen ones included."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from here_gluon.corpus.graph import Topic
    from here_gluon.errors import UserError
    from here_gluon.inference.audit import audit
    from here_gluon.tagger import Tagger
    from here_gluon.training.run import train

__version__ = "0.2.0"
__all__ = ["Tagger", "Topic", "UserError", "audit", "train"]

_DEFINING_MODULES = {
    "Tagger": "tagger",
    "Topic": "corpus.graph",
    "UserError": "errors",
    "audit": "inference.audit",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    # Importing MXNet takes a second, which `--help` and the segmenting workers should not pay.
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_DEFINING_MODULES[name]}"), name)
