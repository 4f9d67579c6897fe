"""The typed contents of `model.json`. The field names are stored keys."""

from typing import Any, TypedDict


class DataMetadata(TypedDict):
    """The training data. Files are recorded by name and hash, without the user's directories."""

    settings: dict[str, Any]  # DataSettings
    hashes: dict[str, str]  # File name -> SHA-256
    statistics: dict[str, Any]  # As `inspect --json` prints them.
    vectors: str  # "supplied" or "trained"
    hidden: bool  # Topics were made unseen on purpose.


class ModelMetadata(TypedDict):
    model: str  # A registry name, or `package:Class`.
    identity: str  # A fingerprint of the data, settings and seed, and of later topic changes.
    settings: dict[str, Any]  # The model's Settings.
    seed: int
    trained_topics: int
    segmenter: str  # The version of text.segment.Segmenter that produced the vocabulary.
    data: DataMetadata
    versions: dict[str, str]  # Of the libraries; `source` is the source hash.
    device: str
    threads: int
    best_epoch: int
    history: list[dict[str, Any]]  # One record per epoch.
    notice: str  # The corpus's licence notice.
