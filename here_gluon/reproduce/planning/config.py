"""The settings files of experiments/, and the selection of settings file, corpus and output directory."""

import logging
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from here_gluon.corpus.layout import find_layout
from here_gluon.errors import UserError
from here_gluon.reproduce.design import StudyDesign
from here_gluon.reproduce.paper import DATASETS
from here_gluon.reproduce.variants import ModelVariant
from here_gluon.settings import Settings, validate_settings

log = logging.getLogger(__name__)

EXPERIMENTS_DIRECTORY = Path(__file__).parents[3] / "experiments"
CRAWL_INSTRUCTIONS = (
    "The paper published Datasets I and II at https://anonymousrank.wixsite.com/here, in a format that is unknown to "
    "us. Convert them, or any Zhihu crawl, to questions.jsonl and topics.jsonl"
)
CUP_INSTRUCTIONS = (
    "Dataset III is the 2017 Zhihu Cup, https://biendata.com/competition/zhihu/. Get its question_train_set.txt, "
    "question_topic_train_set.txt, topic_info.txt and word_embedding.txt"
)


class Experiment(Settings):
    """A settings file. The fields are its TOML keys."""

    title: str = ""
    paper: Literal["I", "II", "III"] | None = None  # The dataset whose printed results the report shows.
    data: str | None = None
    seeds: PositiveInt = 5  # For JMAN's protocol, the number of folds to run.
    models: tuple[str, ...] = Field(min_length=1)
    settings: dict[str, Any] = {}  # For every model that has them.
    model: dict[str, dict[str, Any]] = {}  # By model name.
    row: dict[str, ModelVariant] = {}


def _merge_tables(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    nested = {key for key, value in overrides.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | overrides | {key: _merge_tables(base[key], overrides[key]) for key in nested}


def _read_toml(path: Path, extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise UserError(f"{path} extends itself.")
    if not path.is_file():
        raise UserError(f"The settings file {path} does not exist.")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from None
    if (name := table.pop("extends", None)) is None:
        return table
    sibling = path.parent / str(name)
    base_path = sibling if sibling.is_file() and not sibling.samefile(path) else EXPERIMENTS_DIRECTORY / str(name)
    return _merge_tables(_read_toml(base_path, (*extended_by, path.resolve())), table)


def read_experiment(path: Path) -> Experiment:
    """Read a settings file, merged over the files that it extends."""
    table = _read_toml(path)
    try:
        return validate_settings(Experiment, table)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


@dataclass(frozen=True)
class StudyConfig:
    """The inputs and the output directory of one invocation."""

    experiment: Experiment
    data: str
    output_directory: Path
    design: StudyDesign

    @property
    def is_sample(self) -> bool:
        """Whether the corpus is built in."""
        return self.data.startswith("builtin:")

    @property
    def title(self) -> str:
        """The settings file's title, or else the corpus's name."""
        return self.experiment.title or _get_corpus_name(self.data)


def _get_corpus_name(data: str) -> str:
    return data.replace(":", "-") if data.startswith("builtin:") else Path(data).resolve().name


def _warn_of_sample_fallback(dataset: str) -> None:
    log.warning(
        "data/%s/ does not exist, so this runs on a built-in sample (MITRE's CWE catalogue), not on the paper's data."
        "\n%s, and put them in data/%s/. docs/reproducing.md has the layout.",
        dataset,
        CUP_INSTRUCTIONS if dataset == "III" else CRAWL_INSTRUCTIONS,
        dataset,
    )


def resolve_study_config(
    design: StudyDesign, dataset: str | None, data: str | None, config_path: Path | None, output_directory: Path | None
) -> StudyConfig:
    """Resolve Make's DATASET, DATA, CONFIG and OUT, any of which may be unset."""
    if dataset is not None and (dataset := dataset.upper()) not in DATASETS:
        raise UserError(f"DATASET is I, II or III, not {dataset!r}. For any other corpus, give DATA= alone.")
    experiment = read_experiment(config_path) if config_path else None
    data = data or (experiment.data if experiment else None)
    if data and not data.startswith("builtin:"):
        data = str(Path(data).expanduser())
    if data is None and (dataset := dataset or design.default_dataset):
        dataset_directory = Path("data") / dataset
        if dataset_directory.exists() or dataset_directory.is_symlink():
            data = str(dataset_directory)
        elif config_path or not design.default_dataset:
            raise UserError(f"{dataset_directory}/ does not exist. Name a corpus with DATA=.")
        else:
            _warn_of_sample_fallback(dataset)

    if data is None:
        data = design.sample_corpus
        study_name = "sample"
        config_name = design.sample_config
    else:
        study_name = dataset or _get_corpus_name(data)
        config_name = design.common_config or dataset or "corpus"
    experiment = experiment or read_experiment(EXPERIMENTS_DIRECTORY / f"{config_name}.toml")
    output_directory = (output_directory or Path("runs", design.output_prefix + study_name)).expanduser().absolute()
    if Path(data).is_dir() and output_directory.resolve().is_relative_to(Path(data).resolve()):
        raise UserError(f"Nothing is written into a corpus: choose an OUT outside {data}.")
    if Path(data).is_dir() and not find_layout(Path(data)).questions:
        raise UserError(f"{data} has topics but no questions table, such as questions.jsonl. A study needs both.")
    return StudyConfig(experiment, data, output_directory, design)
