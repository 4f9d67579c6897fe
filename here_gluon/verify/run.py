"""The paper-to-code check behind `here-gluon verify`."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from here_gluon.errors import UserError
from here_gluon.models.here.model import Here
from here_gluon.runtime.devices import parse_contexts
from here_gluon.system.outputs import validate_output_file, write_output_file
from here_gluon.tagger import Tagger
from here_gluon.verify.baselines import checks as baselines
from here_gluon.verify.harness import Check
from here_gluon.verify.here import equations, trained, whole
from here_gluon.verify.jman import checks as jman
from here_gluon.verify.table import run_and_print_checks

log = logging.getLogger(__name__)


@contextmanager
def _create_scratch_directory() -> Iterator[Path]:
    """Yield a temporary directory that is also the cache, and suppress progress messages between the table's rows."""
    package_log = logging.getLogger("here_gluon")
    level = package_log.level
    with TemporaryDirectory() as directory, patch.dict(os.environ, HERE_GLUON_CACHE=str(Path(directory) / "cache")):
        package_log.setLevel(logging.WARNING)
        try:
            yield Path(directory)
        finally:
            package_log.setLevel(level)


def build_sections(scratch_directory: Path) -> dict[str, list[Check]]:
    """Return every check of the code, by section title."""
    return {
        "HERE, equation by equation": equations.build_checks(),
        "HERE as a whole": [*whole.build_checks(), *trained.build_checks(scratch_directory)],
        "HERE's baselines": baselines.list_checks(),
        "The JMAN family": jman.list_checks(),
    }


def _load_here_tagger(model_directory: Path, device: str, model_name: str | None) -> Tagger:
    tagger = Tagger.load(model_directory, device, model_name)
    if not isinstance(tagger.model, Here):
        raise UserError(
            f"{model_directory} contains the model {tagger.metadata['model']!r}, and only a `here` model's own weights "
            "can be verified. Without MODEL, verify checks the code of the papers' models."
        )
    return tagger


def run_verification(
    model_directory: Path | None = None,
    model_name: str | None = None,
    device: str = "cpu",
    page_path: Path | None = None,
    overwrite: bool = False,
) -> bool:
    """Print the table, write the page to `page_path` if one is given, and return whether every check passed.

    With `model_directory`, the checks run on that model's own blocks and weights. `model_name` allows the import of
    a subclass of HERE from outside the package.
    """
    context, *other_contexts = parse_contexts(device)
    if other_contexts:
        raise UserError(f"verify checks one device at a time, and --device is {device!r}.")
    if page_path:
        if page_path.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"--html writes a web page, so its name must end in .html, not {page_path.name!r}.")
        validate_output_file(page_path, overwrite)
    tagger = _load_here_tagger(model_directory, device, model_name) if model_directory else None
    with context, _create_scratch_directory() as scratch_directory:
        if tagger and model_directory:
            sections = {model_directory.name: trained.build_model_checks(tagger)}
        else:
            sections = build_sections(scratch_directory)
        results = run_and_print_checks(sections)
        if page_path:
            from here_gluon.verify.page import render_page

            page = render_page(results, device)
    if page_path:
        with write_output_file(page_path, overwrite) as temporary_path:
            temporary_path.write_text(page, "utf-8")
        log.info("Wrote %s", page_path)
    return all(outcome.passed for rows in results.values() for _, outcome in rows)
