"""The stored records of a study, their keys on disk, and the migrations from earlier formats.

The tables map Python names to stored keys. A field can be renamed freely; a key changes only with FORMAT_VERSION.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from here_gluon.reproduce.design import HERE_DESIGN, JMAN_DESIGN, StudyDesign
from here_gluon.reproduce.variants import ModelVariant

FORMAT_VERSION = 2
FORMAT_KEY = "format"  # In plan.json and result.json. Format 1 lacks it.

PLAN_KEYS = {
    "title": "title",
    "paper_dataset": "paper",
    "is_sample": "sample",
    "uses_folds": "jman",
    "resample_splits": "redraw",
    "variants": "rows",
}
PLANNED_VARIANT_KEYS = {
    "variant": "row",
    "run_keys": "runs",
    "run_identity": "identity",
    "source_hash": "code",
    "data_fingerprint": "basis",
    "outdated_by": "superseded",
}
RESULT_KEYS = {
    "key": "key",
    "test_set_key": "test",
    "metrics": "figures",
    "array_keys": "arrays",
    "model": "model",
    "is_stochastic": "trained",
    "history": "history",
    "command": "command",
    "data": "data",
    "notice": "notice",
    "settings": "settings",
    "versions": "versions",
    "device": "device",
    "thread_count": "threads",
    "best_epoch": "best_epoch",
    "train_seconds": "train_seconds",
    "ranking_seconds": "ranking_seconds",
    "commit": "commit",
    "finished_at": "finished",
    "file_hashes": "file",
}
TEST_SET_KEYS = {"question_ids": "ids", "titles": "titles", "topic_ids": "topic_ids", "topic_names": "topic_names"}

# rankings.npz, by attribute of `Rankings`. A run's `array_keys` lists the optional arrays that it has.
GOLD_VALUES_KEY = "gold_values"
GOLD_OFFSETS_KEY = "gold_offsets"
REQUIRED_ARRAY_KEYS = {
    "unseen_topics": "unseen_topics",
    "zero_shot": "zero_shot",
    "generalized": "generalized",
    "among_all": "among_all",
}
OPTIONAL_ARRAY_KEYS = {
    "among_seen": "among_seen",
    "among_unseen": "among_unseen",
    "probabilities": "probabilities",
    "set_sizes": "set_sizes",
}
NAME_GAINS_KEY = "name_gains"

# A run imported from a rankings file was not trained here, so it has null for these keys.
NULL_TRAINING_VALUES: dict[str, Any] = dict.fromkeys(
    [
        "settings",
        "versions",
        "device",
        "threads",
        "best_epoch",
        "train_seconds",
        "ranking_seconds",
        "commit",
        "finished",
    ]
)


def _configure_keys(keys: Mapping[str, str]) -> ConfigDict:
    return ConfigDict(alias_generator=keys.__getitem__, validate_by_name=True, serialize_by_alias=True)


class PlannedVariant(BaseModel):
    """A variant, and the runs that are current for it."""

    model_config = _configure_keys(PLANNED_VARIANT_KEYS)

    variant: ModelVariant
    run_keys: list[str]  # By trial index.
    run_identity: str  # Of the first run's data, settings and seed.
    source_hash: str
    data_fingerprint: str  # Of the corpus and its split, for a variant whose identity cannot be recomputed.
    outdated_by: Literal["", "code", "settings"]


class Plan(BaseModel):
    """plan.json."""

    model_config = _configure_keys(PLAN_KEYS)

    title: str
    paper_dataset: str | None
    is_sample: bool
    uses_folds: bool
    resample_splits: bool
    variants: dict[str, PlannedVariant]

    @property
    def design(self) -> StudyDesign:
        """The design that the study was planned with."""
        return JMAN_DESIGN if self.uses_folds else HERE_DESIGN

    @property
    def has_paired_trials(self) -> bool:
        """Whether each trial has its own split, so that runs are comparable only at equal trial indices."""
        return self.uses_folds or self.resample_splits


class RunResult(BaseModel):
    """result.json. Further keys of the model's metadata, such as `seed`, are preserved as extras."""

    model_config = _configure_keys(RESULT_KEYS) | ConfigDict(extra="allow")

    key: str
    test_set_key: str
    metrics: dict[str, dict[str, Any] | None]
    array_keys: list[str]
    model: str
    is_stochastic: bool  # Another seed would give other rankings.
    history: list[dict[str, Any]]
    command: str
    data: dict[str, Any]  # storage.metadata.DataMetadata
    notice: str | None
    settings: dict[str, Any] | None
    versions: dict[str, str] | None
    device: str | None
    thread_count: int | None
    best_epoch: int | None
    train_seconds: float | None
    ranking_seconds: float | None
    commit: str | None
    finished_at: str | None
    file_hashes: dict[str, str] | None  # Of an imported rankings file.

    @property
    def total_seconds(self) -> float:
        """The time of training and ranking; 0 for an imported run."""
        return (self.train_seconds or 0) + (self.ranking_seconds or 0)


class TestSetTexts(BaseModel):
    """tests/KEY.json: the test questions in the order of their rankings, and the topics by index."""

    __test__ = False  # For pytest.
    model_config = _configure_keys(TEST_SET_KEYS)

    question_ids: list[str]
    titles: list[str]
    topic_ids: list[str]
    topic_names: list[str]


def _migrate_result_from_format_1(result: dict[str, Any]) -> dict[str, Any]:
    """Format 1 omitted null values and did not list its optional arrays. The metrics show which ones existed."""
    metrics = result["figures"]
    generalized = metrics["generalized"] or {}
    source_metrics = {
        "among_seen": generalized.get("R@S"),
        "among_unseen": metrics["zero_shot"] or generalized.get("R@U"),
        "probabilities": generalized.get("calibration_error"),
        "set_sizes": metrics.get("threshold"),
    }
    null_values = NULL_TRAINING_VALUES if "file" in result else {"file": None}
    return null_values | result | {"arrays": [key for key, value in source_metrics.items() if value is not None]}


# By record type and the version that the function upgrades from. An absent entry means that the record is unchanged.
MIGRATIONS: dict[tuple[type[BaseModel], int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    (RunResult, 1): _migrate_result_from_format_1,
}
