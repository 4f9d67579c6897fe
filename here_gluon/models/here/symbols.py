"""HERE's parameters under the paper's symbols, as the npz export and the float64 reference name them."""

from collections.abc import Mapping

import numpy as np

# The blocks that occur several times, and their parameters' symbols before the number.
NUMBERED_SYMBOLS = {"propagations": {"W": "Wp", "b": "bp"}, "convolutions": {"g": "g", "c": "c"}}


def _get_symbol(path: str) -> str:
    *_, block_list, index, name = "", "", *path.split(".")
    if block_list in NUMBERED_SYMBOLS:
        return f"{NUMBERED_SYMBOLS[block_list].get(name, name)}{int(index) + 1}"
    return "embedding" if path == "words.table" else name


def key_by_symbol(state_dict: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rename `topic_encoder.highway.W3` to `W3`, `topic_encoder.propagations.0.W` to `Wp1`, and so on."""
    return {_get_symbol(path): array for path, array in state_dict.items()}
