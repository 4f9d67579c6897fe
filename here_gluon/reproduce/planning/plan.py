"""Updates plan.json: the current runs of each variant, and the variants that a change has made outdated."""

import logging
from collections.abc import Mapping

from here_gluon.errors import UserError
from here_gluon.models.registry import MODELS, get_model_class
from here_gluon.reproduce.planning.grid import Grid, Run
from here_gluon.reproduce.planning.selection import list_named_variants
from here_gluon.reproduce.records import Plan, PlannedVariant
from here_gluon.reproduce.store import Store
from here_gluon.reproduce.variants import ModelVariant
from here_gluon.storage import migrations
from here_gluon.system.hashing import compute_fingerprint
from here_gluon.system.locking import lock_path

log = logging.getLogger(__name__)

REPORT_FILES = ("report.html", "results.csv")


def _compute_data_fingerprint(grid: Grid) -> str:
    return compute_fingerprint(grid.compute_data_identity(grid.resolve_common_data_settings()), grid.resample_splits)


def plan_variant(grid: Grid, variant: ModelVariant, runs: list[Run]) -> PlannedVariant:
    """Return the plan entry of `variant`."""
    return PlannedVariant(
        variant=variant,
        run_keys=[run.key for run in runs],
        run_identity=runs[0].identity,
        source_hash=runs[0].source_hash,
        data_fingerprint=_compute_data_fingerprint(grid),
        outdated_by="",
    )


def _migrate_fingerprints(store: Store, grid: Grid, entry: PlannedVariant) -> PlannedVariant:
    """Convert the fingerprints of format 1, which covered default values too. Current ones are returned unchanged."""
    settings = grid.resolve_common_data_settings()
    hashes = grid.hash_input_files(settings)
    if migrations.get_dataset_name_0_1_1(grid.data, hashes, settings) is None:
        return entry
    old_identity = migrations.compute_data_identity_1(grid.data, hashes, settings.model_dump())
    if entry.data_fingerprint != compute_fingerprint(old_identity, grid.resample_splits):
        return entry
    changes = {"data_fingerprint": _compute_data_fingerprint(grid)}
    if entry.variant.model in MODELS and store.is_finished(entry.run_keys[0]):
        settings_class = get_model_class(entry.variant.model).Settings
        changes["run_identity"] = migrations.migrate_identity(
            store.load_result(entry.run_keys[0]).model_dump(), settings_class
        )
    return entry.model_copy(update=changes)


def _find_change(grid: Grid, name: str, entry: PlannedVariant) -> str:
    """Return what has changed since `entry` was planned: "settings" (which includes data), "code" or ""."""
    if entry.data_fingerprint != _compute_data_fingerprint(grid):
        return "settings"
    if entry.variant.model not in MODELS:  # An external model is imported only when the user names it.
        return ""
    try:
        run = grid.build_runs(list_named_variants(grid.config.experiment).get(name, entry.variant), 1)[0]
    except UserError:
        return "settings"
    if run.identity != entry.run_identity:
        return "settings"
    return "code" if run.source_hash != entry.source_hash else ""


def update_plan(store: Store, grid: Grid, new_entries: Mapping[str, PlannedVariant]) -> None:
    """Add `new_entries` to the plan. Earlier variants stay, and so do trials beyond the current count."""
    config = grid.config
    if not store.plan_path.exists():
        for name in REPORT_FILES:
            if (store.directory / name).exists():
                raise UserError(f"{store.directory} holds a {name} that no study wrote. Choose another OUT.")
    with lock_path(store.plan_path, wait=True):
        old_plan = store.load_plan()
        entries = {}
        for name, entry in old_plan.variants.items() if old_plan else ():
            entry = _migrate_fingerprints(store, grid, entry)
            entries[name] = entry.model_copy(update={"outdated_by": _find_change(grid, name, entry)})
        for name, new in new_entries.items():
            old = entries.get(name)
            if (
                old
                and old.data_fingerprint == new.data_fingerprint
                and old.run_keys[: len(new.run_keys)] == new.run_keys
            ):
                new = new.model_copy(update={"run_keys": old.run_keys})
            entries[name] = new
        store.save_plan(
            Plan(
                title=config.title,
                paper_dataset=None if config.is_sample else config.experiment.paper,
                is_sample=config.is_sample,
                uses_folds=config.design.uses_folds,
                resample_splits=grid.resample_splits,
                variants=entries,
            )
        )
    if labels := [entry.variant.label for entry in entries.values() if entry.outdated_by]:
        log.warning("Left out of the report, as their data, settings or code have changed: %s.", ", ".join(labels))
