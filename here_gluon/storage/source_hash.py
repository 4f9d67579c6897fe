"""The hash of the code that determines a run's results."""

import inspect
import sys
from pathlib import Path

from here_gluon.system.source_hash import PACKAGE_DIRECTORY, find_imported_files, hash_source

SHARED_ENTRY_POINTS = (PACKAGE_DIRECTORY / "training" / "loop.py", PACKAGE_DIRECTORY / "evaluation" / "rankings.py")
# Hashed without its imports, which are data preparation (hashed with the dataset) and storage.
RUN_MODULE = PACKAGE_DIRECTORY / "training" / "run.py"


def _get_import_root(model_class: type) -> Path:
    """Return the directory from which the class's top-level package was imported."""
    file = Path(inspect.getfile(model_class)).resolve()
    return file.parents[model_class.__module__.count(".") + (file.name == "__init__.py")]


def hash_model_source(model_class: type) -> str:
    """Hash the modules of `model_class` and its bases, the training loop, the evaluator, and all that they import."""
    libraries = {"mxnet", *sys.stdlib_module_names} - {"__main__"}
    classes = [base for base in model_class.__mro__ if base.__module__.split(".")[0] not in libraries]
    user_roots = {_get_import_root(base) for base in classes if not base.__module__.startswith("here_gluon.")}
    files = [Path(inspect.getfile(base)).resolve() for base in classes]
    return hash_source([*find_imported_files([*files, *SHARED_ENTRY_POINTS], user_roots), RUN_MODULE])
