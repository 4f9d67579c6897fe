"""Index arrays that let a static graph work on rows of unequal length with almost no padding."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from here_gluon.ragged import Ragged
from here_gluon.runtime import Tensor
from here_gluon.text.vocabulary import PAD

BUCKETS_PER_OCTAVE = 8
MIN_BUCKET_STEP = 8


def round_up_to_bucket(size: int) -> int:
    """Return the next of a few fixed sizes, at most an eighth larger: a static graph plans memory for each shape."""
    step = max(MIN_BUCKET_STEP, (1 << int(size).bit_length()) // (2 * BUCKETS_PER_OCTAVE))
    return max(1, -(-size // step)) * step


def pad(array: np.ndarray, size: int | None = None) -> np.ndarray:
    """Append zeros up to `size` rows, by default the next bucket. Integers become int32, and other types float32."""
    dtype = np.int32 if array.dtype.kind in "iu" else np.float32
    padded = np.zeros((size or round_up_to_bucket(len(array)), *array.shape[1:]), dtype)
    padded[: len(array)] = array
    return padded


@dataclass(frozen=True)
class WordRows:
    """In a batch: a table of these words' vectors. The graph receives it as (rows, k); row 0 is padding."""

    ids: np.ndarray


def deduplicate_words(ids: np.ndarray) -> tuple[WordRows, np.ndarray]:
    """Return a table with each word once, ascending, and the row of each of `ids` in that table."""
    used = np.zeros(ids.max(initial=PAD) + 1, bool)  # Several times faster than np.unique, which sorts.
    used[ids] = used[PAD] = True
    distinct = np.flatnonzero(used)
    rows = np.empty(len(used), np.int32)
    rows[distinct] = np.arange(len(distinct))
    return WordRows(pad(distinct)), rows[ids]


def build_window_indices(rows: Ragged, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return two (values, width) arrays: the flat indices around each value, and whether each is in the same row."""
    shifts = np.arange(width) - (width - 1) // 2
    positions = rows.positions[:, None] + shifts
    inside = (positions >= 0) & (positions < rows.lengths[rows.row_ids, None])
    return (np.arange(len(inside))[:, None] + shifts) * inside, inside


class Segments(NamedTuple):
    """M members in R consecutive segments of at most W: the words of texts, or the edges into topics.

    M and R include padding. A padding member belongs to no segment, and a padding segment is empty.
    """

    members: Tensor  # (M,)  each member's row in some table
    segment_ids: Tensor  # (M,)  each member's segment
    offsets: Tensor  # (R + 1,)  segment i holds the members offsets[i] to offsets[i + 1] − 1
    # The same layout as a padded array, for devices that have no compiled kernel:
    padded_indices: Tensor  # (R, W)  the indices of each segment's members
    mask: Tensor  # (R, W)  1 where the segment has a member
    flat_indices: Tensor  # (M,)  each member's index in the flattened (R, W)


def build_segments(members: Ragged, padded_row_count: int | None = None) -> Segments:
    """Return a segment for each row of `members`. `padded_row_count` is R, by default the next bucket."""
    lengths = pad(members.lengths, padded_row_count)
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    positions = np.arange(round_up_to_bucket(lengths.max()), dtype=np.int32)
    mask = positions < lengths[:, None]
    return Segments(
        members=pad(members.values),
        segment_ids=pad(members.row_ids),
        offsets=offsets,
        padded_indices=(offsets[:-1, None] + positions) * mask,
        mask=mask.astype(np.float32),
        flat_indices=pad(np.flatnonzero(mask)),
    )


def repeat_segments(members: Ragged, count: int, for_kernels: bool) -> Segments:
    """Return `count` consecutive segments for each row of `members`, with no padding segment.

    With `for_kernels`, the padded layout is left empty, which makes this several times faster.
    """
    if not for_kernels or not len(members.values):
        return build_segments(members.take(np.repeat(np.arange(len(members)), count)), len(members) * count)
    segment_ids = np.arange(len(members) * count, dtype=np.int32).reshape(-1, count)
    unused = np.zeros(0, np.int32)
    return Segments(
        members=np.concatenate([np.tile(row.astype(np.int32), count) for row in members]),
        segment_ids=np.concatenate(
            [ids.repeat(length) for ids, length in zip(segment_ids, members.lengths, strict=True)]
        ),
        offsets=np.append(0, np.cumsum(members.lengths.repeat(count))).astype(np.int32),
        padded_indices=unused,
        mask=unused,
        flat_indices=unused,
    )
