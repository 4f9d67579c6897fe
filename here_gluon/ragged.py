"""Rows of integers of unequal length in two flat arrays: a question's words, its topics, a topic's parents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from here_gluon.system.atomic_io import save_array


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is values[offsets[i]:offsets[i + 1]]."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: np.ndarray) -> Ragged:
        """Split `values` into rows of these lengths, without copying."""
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(values, offsets)

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[int] | np.ndarray]) -> Ragged:
        """Build int32 rows from sequences."""
        rows = list(rows)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls.from_lengths(np.fromiter(chain.from_iterable(rows), np.int32, lengths.sum()), lengths)

    @classmethod
    def concatenate(cls, arrays: Sequence[Ragged]) -> Ragged:
        """Stack the rows of `arrays`."""
        arrays = arrays or [cls.from_rows([])]
        return cls.from_lengths(
            np.concatenate([array.values for array in arrays]), np.concatenate([array.lengths for array in arrays])
        )

    @classmethod
    def load(cls, stem: Path) -> Ragged:
        """Memory-map the two files that `save` wrote."""
        return cls(*(np.asarray(np.load(f"{stem}.{name}.npy", mmap_mode="r")) for name in ("values", "offsets")))

    def save(self, stem: Path) -> None:
        """Write `STEM.values.npy` and `STEM.offsets.npy`."""
        save_array(Path(f"{stem}.values.npy"), self.values)
        save_array(Path(f"{stem}.offsets.npy"), self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        """The number of values in each row."""
        return np.diff(self.offsets)

    @property
    def row_ids(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """The index of each value within its row."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, rows: np.ndarray, limit: int | None = None) -> Ragged:
        """Gather `rows`, each truncated to its first `limit` values. The cost does not depend on the other rows."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        if limit is not None:
            lengths = np.minimum(lengths, limit)
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return Ragged.from_lengths(self.values[shifts + np.arange(len(shifts))], lengths)

    def truncate(self, limit: int) -> Ragged:
        """Keep the first `limit` values of each row."""
        return self.take(np.arange(len(self)), limit)

    def filter_values(self, mask: np.ndarray) -> Ragged:
        """Keep every row, with only the values for which `mask` is true."""
        cumulative_counts = np.zeros(len(mask) + 1, np.int64)
        np.cumsum(mask, out=cumulative_counts[1:])
        return Ragged(self.values[mask], cumulative_counts[self.offsets])

    def to_padded_array(self, width: int, row_count: int | None = None, fill: int = 0) -> np.ndarray:
        """Return a (row_count, width) int32 array. Longer rows are truncated."""
        truncated = self.truncate(width)
        table = np.full((len(self) if row_count is None else row_count, width), fill, np.int32)
        table[truncated.row_ids, truncated.positions] = truncated.values
        return table
