"""The stored keys of weights. After renaming a block attribute, change its entry's left side and never its right."""

from collections.abc import Iterable, Mapping

import numpy as np

# Block attribute -> its segment of a key in weights.npz and in checkpoints. An empty segment is dropped.
# The paper's symbols (W7, b, g), list indices and the attributes of outside models are stored unchanged.
ATTRIBUTE_KEYS = {
    # Every model
    "words": "words",
    "table": "table",
    # HERE
    "topic_encoder": "topic_encoder",
    "description": "description",
    "highway": "highway",
    "propagations": "propagations",
    "question_encoder": "question_encoder",
    "convolutions": "convolutions",
    "level_fusion": "level_fusion",
    "position_fusion": "position_fusion",
    "norm": "norm",
    "gain": "gain",
    "shift": "shift",
    "attention": "attention",
    "matching": "matching",
    # here-plus
    "residual_reranker": "",
    "projection": "projection",
    # Baselines
    "head": "head",
    "lstm": "lstm",
    "gates": "gates",
    "convolution": "convolution",
    "relevance": "relevance",
    "adversary": "adversary",
    "layers": "layers",
    # The JMAN family
    "title_encoder": "title_encoder",
    "sentence_encoder": "sentence_encoder",
    "gru": "gru",
    "body_gru": "body_gru",
    "forwards": "forwards",
    "backwards": "backwards",
    "body_attention": "body_attention",
    "context": "context",
    "output": "output",
}


def get_stored_key(parameter_path: str) -> str:
    """Convert an attribute path, such as `topic_encoder.highway.W3`, to its stored key."""
    segments = (ATTRIBUTE_KEYS.get(attribute, attribute) for attribute in parameter_path.split("."))
    return ".".join(filter(None, segments))


def key_by_stored_key(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rekey arrays from attribute paths to stored keys."""
    return {get_stored_key(path): array for path, array in arrays.items()}


def key_by_path(arrays: Mapping[str, np.ndarray], parameter_paths: Iterable[str]) -> dict[str, np.ndarray]:
    """Rekey stored arrays to `parameter_paths`. A missing key raises KeyError."""
    return {path: arrays[get_stored_key(path)] for path in parameter_paths}
