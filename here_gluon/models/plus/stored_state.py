"""Converts fitted dataclasses to and from the flat arrays of tables.npz, through explicit tables of stored keys."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from here_gluon.models.plus.matrices import SparseMatrix

type Arrays = Mapping[str, np.ndarray]


class Schema(NamedTuple):
    """How to store a class. Each field is (stored key, attribute, stored dtype or nested schema)."""

    state_class: type
    fields: tuple[tuple[str, str, Any], ...]

    def encode_state(self, state: Any, prefix: str) -> dict[str, np.ndarray]:
        """Return the arrays of `state`, with `prefix` before each key."""
        arrays: dict[str, np.ndarray] = {}
        for key, attribute, storage in self.fields:
            value = getattr(state, attribute)
            if isinstance(storage, Schema):
                arrays |= storage.encode_state(value, f"{prefix}{key}/")
            else:
                arrays[prefix + key] = np.asarray(value, storage)
        return arrays

    def decode_state(self, arrays: Arrays, prefix: str) -> Any:
        """The inverse of `encode_state`. A missing key raises KeyError."""
        values = {}
        for key, attribute, storage in self.fields:
            if isinstance(storage, Schema):
                values[attribute] = storage.decode_state(arrays, f"{prefix}{key}/")
            else:
                array = arrays[prefix + key]
                values[attribute] = array.astype(np.float32) if storage is np.float16 else array
        return self.state_class(**values)


SPARSE_SCHEMA = Schema(
    SparseMatrix,
    (("offsets", "offsets", np.int64), ("columns", "columns", np.int32), ("values", "values", np.float16)),
)
