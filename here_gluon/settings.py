"""Settings of the data and of training. A model adds its own in a subclass of ModelSettings."""

from collections.abc import Container, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from here_gluon.errors import UserError


class Settings(BaseModel):
    """Field names are typed by users and stored in model directories, so a rename needs a migration."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def dump_identity(self, exclude: Container[str] = ()) -> dict[str, Any]:
        """Return the values that differ from their defaults, so that adding a setting changes no fingerprint.

        The source hash covers the defaults.
        """
        values = self.model_dump(mode="json", exclude_defaults=True)
        return {name: value for name, value in values.items() if name not in exclude}


class DataSettings(Settings):
    """How a corpus becomes splits, unseen topics and word vectors."""

    roots: tuple[str, ...] = ()  # Keep the topics under these, and their questions. Empty keeps all.
    min_questions: NonNegativeInt = 0
    hide_leaves: bool = False
    split_seed: NonNegativeInt = 0  # Of the split, the unseen leaves and word2vec, which runs share.
    folds: NonNegativeInt = 0  # JMAN's protocol: valid is part `fold` of `folds` parts of train + valid.
    fold: NonNegativeInt = 0
    refit: bool = False  # Train on every split and every topic.
    encoding: str | None = None
    language: str | None = None  # Of a SKOS vocabulary's labels. None is English, or the only language present.
    tag_separator: str | None = None  # Between the tags of one cell. None infers it.
    hierarchy: str | None = None  # A child,parent table.
    vectors: str | None = None  # A file of word vectors. None takes the corpus's own, or trains them.
    vector_size: PositiveInt = Field(256, le=4096)
    vector_algorithm: Literal["skip-gram", "cbow"] | None = None  # None chooses by the amount of text.
    vector_epochs: PositiveInt | None = None  # Likewise.
    vector_window: PositiveInt | None = None  # Likewise.
    vector_sample: PositiveFloat | None = None  # Likewise. Words with a higher relative frequency are subsampled.
    vector_min_count: PositiveInt = 2
    vector_max_words: PositiveInt | None = None  # Keep only this many of the most frequent words.
    bodies: bool = False  # Set by the models that read them.


class ModelSettings(Settings):
    """Section 4.3 of the paper, where it gives a value."""

    question_words: PositiveInt = 30
    name_words: PositiveInt = 5
    description_words: PositiveInt = 50
    learning_rate: PositiveFloat = 0.001
    batch_size: PositiveInt = 500  # Pairs, or questions for a model that scores all topics at once.
    negatives: PositiveFloat = 1  # Per positive.
    epochs: PositiveInt | None = None  # None is 20, or more on a small corpus.
    patience: PositiveInt | None = None  # None is 3, or more on a small corpus.
    valid_questions: PositiveInt = 2000  # The maximum number ranked after an epoch.
    clip_norm: PositiveFloat | None = None
    tune_vectors: bool = False


def validate_settings[T: BaseModel](settings_class: type[T], values: Mapping[str, Any]) -> T:
    """Build `settings_class` from `values`, or raise a UserError that names the first invalid setting."""
    try:
        return settings_class.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        name = ".".join(map(str, first_error["loc"]))
        if first_error["type"] == "extra_forbidden":
            raise UserError(
                f"Unknown setting {name!r}. Valid settings: {', '.join(settings_class.model_fields)}."
            ) from None
        raise UserError(f"Invalid setting {name} = {first_error['input']!r}: {first_error['msg']}.") from None
