"""One invocation of a study: plan its runs, and execute those that are missing."""

import logging
import shutil
import subprocess
from argparse import Namespace
from functools import partial

from here_gluon.cli.console import parse_settings
from here_gluon.errors import UserError
from here_gluon.reproduce.exchange import export_split
from here_gluon.reproduce.execution.job import Job, prepare_run_data
from here_gluon.reproduce.execution.runner import run_jobs
from here_gluon.reproduce.options import STAGES, format_make_command, split_assignments
from here_gluon.reproduce.planning.config import StudyConfig
from here_gluon.reproduce.planning.grid import Grid, Run, order_runs
from here_gluon.reproduce.planning.plan import plan_variant, update_plan
from here_gluon.reproduce.planning.selection import select_variants
from here_gluon.reproduce.report.refresh import refresh_report
from here_gluon.reproduce.store import Store
from here_gluon.reproduce.variants import FUSION_ABLATIONS, ModelVariant
from here_gluon.runtime.devices import parse_contexts
from here_gluon.system.source_hash import PACKAGE_DIRECTORY

log = logging.getLogger(__name__)


def get_git_commit() -> str | None:
    """Return the commit of the package's checkout, with `+changes` if the code differs from it."""
    if not (PACKAGE_DIRECTORY.parent / ".git").exists() or not shutil.which("git"):
        return None
    commit, changes = (
        subprocess.run(["git", "--no-optional-locks", *words], cwd=PACKAGE_DIRECTORY, capture_output=True, text=True)
        for words in (["rev-parse", "--short=10", "HEAD"], ["status", "--porcelain", "."])
    )
    return None if commit.returncode else commit.stdout.strip() + "+changes" * bool(changes.stdout)


def _build_grid(config: StudyConfig, options: Namespace) -> Grid:
    return Grid(config, parse_settings(split_assignments(options.set or "")), bool(options.resample_splits))


def _get_trial_count(config: StudyConfig, options: Namespace) -> int:
    if options.folds and not config.design.uses_folds:
        raise UserError("FOLDS belongs to `make jman`. The other studies take SEEDS.")
    return options.folds or options.seeds or config.experiment.seeds


def _prepare_data(run: Run, store: Store) -> None:
    counts = prepare_run_data(run, store).metadata["statistics"]
    log.info("The corpus has %s", ", ".join(f"{counts[n]:,} {n}" for n in ("questions", "topics", "edges", "unseen")))


def _differs_from_base(name: str, variant: ModelVariant, grid: Grid, store: Store) -> bool:
    """Return False for a variant whose settings have no effect on this corpus."""
    if name in FUSION_ABLATIONS:
        return grid.resolve_settings(ModelVariant(model=variant.model))[1].model_dump()["descriptions"]
    if variant.settings.keys() == {"subsumption"}:
        return prepare_run_data(grid.build_runs(variant, 1)[0], store).metadata["statistics"]["edges"] > 0
    return True


def _write_partial_report(store: Store, include_outdated: bool) -> None:
    try:
        refresh_report(store, include_outdated)
    except (UserError, OSError) as error:  # The remaining runs do not depend on the report.
        log.warning("The partial report was not written: %s", error)


def export_splits(config: StudyConfig, options: Namespace) -> None:
    """Write the split for external models: one directory, or one for each seed with REDRAW."""
    grid = _build_grid(config, options)
    variants = select_variants(config.experiment, "reproduce", None)
    grid.validate_setting_names(variant.model for variant in variants.values())
    for trial_index in range(_get_trial_count(config, options) if grid.resample_splits else 1):
        directory = config.output_directory / (f"split-{trial_index}" if grid.resample_splits else "split")
        export_split(config.data, grid.resolve_common_data_settings(trial_index), directory)
        print(directory)


def run_study(config: StudyConfig, options: Namespace) -> list[str]:
    """Execute the missing runs of `options.target`. Return a message for each run that failed."""
    store = Store(config.output_directory)
    grid = _build_grid(config, options)
    is_stage = options.target in STAGES
    selected_names = options.models.replace(",", " ").split() if options.models else None
    variants = select_variants(config.experiment, "reproduce" if is_stage else options.target, selected_names)
    grid.validate_setting_names(variant.model for variant in variants.values())
    variants = {
        name: variant
        for name, variant in variants.items()
        if name in (selected_names or ()) or _differs_from_base(name, variant, grid, store)
    }
    runs = {name: grid.build_runs(variant, _get_trial_count(config, options)) for name, variant in variants.items()}
    device = options.device or "cpu"
    if not options.scheduler:
        parse_contexts(device)

    create_job = partial(
        Job,
        output_directory=str(store.directory),
        device=device,
        should_evaluate=options.target != "train",
        command=format_make_command(options),
        commit=get_git_commit(),
    )
    jobs = [
        create_job(run, variants[name].label, f"{config.design.trial_unit} {trial_index}")
        for name, trial_index, run in order_runs(runs)
    ]
    pending_jobs = [job for job in jobs if not job.is_done()]
    run_count = f"{len(jobs)} run{'s' * (len(jobs) > 1)}"
    log.info("%s: %s, %d done and %d to do", config.title, run_count, len(jobs) - len(pending_jobs), len(pending_jobs))

    # Prepare before the plan changes, so that an unreadable corpus marks no variant as outdated.
    jobs_to_prepare = jobs if options.target == "prepare" else pending_jobs[:1]
    for run in {job.run.data_identity: job.run for job in jobs_to_prepare}.values():
        _prepare_data(run, store)
    update_plan(store, grid, {name: plan_variant(grid, variant, runs[name]) for name, variant in variants.items()})
    if options.target == "prepare" or not pending_jobs:
        return []
    if is_stage:
        return run_jobs(pending_jobs, options.jobs, options.scheduler)
    log.info("After each run, a partial report is written to %s", store.directory / "report.html")
    on_progress = partial(_write_partial_report, store, bool(options.include_outdated))
    return run_jobs(pending_jobs, options.jobs, options.scheduler, on_progress)
