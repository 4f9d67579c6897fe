"""A prepared corpus: memory-mapped word ids, labels, splits and vectors."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from here_gluon.corpus.corpus import TRAIN
from here_gluon.corpus.graph import quote_text
from here_gluon.dataset.inputs import Questions, Topics, unpack_strings
from here_gluon.errors import UserError
from here_gluon.ragged import Ragged
from here_gluon.settings import DataSettings
from here_gluon.text.segment import LEGACY_VERSION
from here_gluon.text.segmenter_cache import get_segmenter
from here_gluon.text.vocabulary import Vocabulary

METADATA_FILE = "dataset.json"
MIN_VECTOR_COVERAGE = 0.5  # The fraction of titles, and of topic names, that must have a word with a supplied vector.


class DatasetMetadata(TypedDict):
    """The stored keys of dataset.json."""

    identity: str
    hashes: dict[str, str]
    settings: dict[str, Any]
    hidden: bool
    statistics: dict[str, Any]
    vectors: str  # "supplied" or "trained".
    notice: str
    seconds: float
    segmenter: NotRequired[str]  # Absent in release 0.1, which had only LEGACY_VERSION.


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """The `rows` of `questions` and `gold` to score, and the mask over those rows of each protocol."""

    questions: Questions
    gold: Ragged
    rows: np.ndarray
    zero_shot: np.ndarray
    generalized: np.ndarray


class Dataset:
    """A directory that `prepare_dataset` wrote."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.metadata: DatasetMetadata = json.loads((directory / METADATA_FILE).read_text("utf-8"))
        self.settings = DataSettings(**self.metadata["settings"])
        self.hidden = self.metadata["hidden"]  # Whether topics were made unseen on purpose.
        self.segmenter = get_segmenter(self.metadata.get("segmenter", LEGACY_VERSION))
        self.questions = Questions.load(directory)
        self.labels = Ragged.load(directory / "labels")
        self.topics = Topics.load(directory, self.segmenter)
        self.vectors = self._map_array("vectors.npy")  # (word_count, vector_size)
        self.split = self._map_array("split.npy")  # This and the next three have one value per question.
        self.keys = self._map_array("keys.npy")  # Hashes of the titles.
        self.zero_shot = self._map_array("zero_shot.npy")
        self.generalized = self._map_array("generalized.npy")
        self.seen = np.flatnonzero(~self.topics.unseen)

    def _map_array(self, file_name: str) -> np.ndarray:
        return np.asarray(np.load(self.directory / file_name, mmap_mode="r"))

    @cached_property
    def words(self) -> list[str]:
        """The word of each row of `vectors`."""
        return json.loads((self.directory / "words.json").read_text("utf-8"))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """`words`, with the segmenter that produced them."""
        return Vocabulary(self.words, self.segmenter)

    def get_question_ids(self, rows: np.ndarray) -> list[str]:
        """Return the corpus's ids of the questions at `rows`."""
        return unpack_strings(Ragged.load(self.directory / "ids").take(rows))

    @cached_property
    def seen_labels(self) -> Ragged:
        """Each question's seen topics: the only labels that a loss may use."""
        return self.labels.filter_values(~self.topics.unseen[self.labels.values])

    @cached_property
    def train_rows(self) -> np.ndarray:
        """The indices of the training questions that have a seen topic."""
        return np.flatnonzero((self.split == TRAIN) & (self.seen_labels.lengths > 0))

    def get_evaluation_set(
        self, split_id: int, limit: int | None = None, protocols: tuple[bool, bool] = (True, True)
    ) -> EvaluationSet:
        """Return a split's questions for `protocols` (zero-shot, generalized): a deterministic sample of `limit`."""
        uses_zero_shot, uses_generalized = protocols
        zero_shot = self.zero_shot & (self.split == split_id) & uses_zero_shot
        generalized = self.generalized & (self.split == split_id) & uses_generalized
        rows = np.flatnonzero(zero_shot | generalized)
        if limit is not None:
            rows = np.sort(rows[np.argsort(self.keys[rows], kind="stable")[:limit]])
        return EvaluationSet(self.questions, self.labels, rows, zero_shot[rows], generalized[rows])

    def validate_name_coverage(self) -> None:
        """Raise UserError if supplied vectors miss most topic names. For models that embed a topic by its name."""
        covered_mask = self.topics.names.lengths > 0
        if self.metadata["vectors"] == "supplied" and covered_mask.mean() < MIN_VECTOR_COVERAGE:
            example = self.topics.graph.topics[covered_mask.argmin()].name
            raise UserError(
                f"The supplied word vectors cover {covered_mask.mean():.0%} of the topic names: "
                f"{(~covered_mask).sum():,} of {len(covered_mask):,} have no word with a vector, such as "
                f"{quote_text(example)}. Supply vectors of this corpus's words, or none to train them on the corpus."
            )
