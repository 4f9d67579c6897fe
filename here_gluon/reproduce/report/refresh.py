"""Rewrites the report only when its runs or its code have changed."""

import json
import logging
from pathlib import Path

from here_gluon.reproduce.report.results import StudyResults
from here_gluon.reproduce.store import Store
from here_gluon.system.atomic_io import write_text
from here_gluon.system.hashing import compute_fingerprint, hash_file
from here_gluon.system.locking import lock_path

log = logging.getLogger(__name__)

SOURCE_DIRECTORY = Path(__file__).parents[1]
SOURCE_PATTERNS = ("*.py", "report/*.py", "report/templates/*")


def _compute_report_fingerprint(results: StudyResults, include_outdated: bool) -> str:
    source_paths = sorted(path for pattern in SOURCE_PATTERNS for path in SOURCE_DIRECTORY.glob(pattern))
    runs = [run.model_dump() for variant in results.variants.values() for run in variant.runs.values()]
    return compute_fingerprint(results.plan.model_dump(), runs, include_outdated, list(map(hash_file, source_paths)))


def refresh_report(store: Store, include_outdated: bool) -> Path | None:
    """Return the page's path, or None if no run has finished. Obsolete files of an earlier report are removed."""
    page_path = store.directory / "report.html"
    state_path = store.directory / ".report.json"
    StudyResults(store)  # Rejects a directory without a study before a lock is created in it.
    with lock_path(page_path, wait=True):
        results = StudyResults(store, include_outdated)
        fingerprint = _compute_report_fingerprint(results, include_outdated)
        state = json.loads(state_path.read_text("utf-8")) if state_path.exists() else {"state": None, "files": []}
        old_paths = {store.directory / Path(name).name for name in state["files"]}
        new_paths: list[Path] = []
        if results.variants:
            if state["state"] == fingerprint and all(path.exists() for path in old_paths):
                log.info("The report is up to date")
                return page_path
            from here_gluon.reproduce.report.page import write_report  # It imports Matplotlib and SciPy.

            new_paths = write_report(results)
        for path in old_paths.difference(new_paths):
            path.unlink(missing_ok=True)
        write_text(state_path, json.dumps({"state": fingerprint, "files": [path.name for path in new_paths]}))
    return page_path if new_paths else None
