import numpy as np
import pytest
from here_support import sample_texts

from here_gluon.models.batching import build_segments, repeat_segments, round_up_to_bucket


def test_buckets_are_few_and_waste_little():
    sizes = np.arange(20_000)
    buckets = np.array([round_up_to_bucket(size) for size in sizes])
    assert (buckets >= np.maximum(sizes, 1)).all() and (buckets <= np.maximum(sizes + 8, sizes * 1.125)).all()
    assert len(set(buckets)) < 80


@pytest.mark.parametrize(("count", "max_length"), [(1, 0), (9, 1), (40, 30)])
def test_the_flat_and_padded_layouts_of_segments_agree(count, max_length):
    texts = sample_texts(np.random.default_rng(count), count, max_length)
    segments = build_segments(texts)
    member_count = len(texts.values)
    for row, text in enumerate(texts):
        indices = segments.padded_indices[row][segments.mask[row] > 0]
        assert indices.tolist() == list(range(*segments.offsets[row : row + 2]))
        assert segments.members[indices].tolist() == text.tolist()
        assert (segments.segment_ids[indices] == row).all()
    assert not segments.mask[count:].any() and segments.offsets[-1] == member_count
    assert segments.padded_indices.ravel()[segments.flat_indices[:member_count]].tolist() == list(range(member_count))


@pytest.mark.parametrize("count", [1, 5])
def test_repeated_segments_for_kernels_are_those_of_the_full_layout(count):
    texts = sample_texts(np.random.default_rng(count), 7, 3)
    actual = repeat_segments(texts, count, for_kernels=True)
    expected = repeat_segments(texts, count, for_kernels=False)
    for name in ("members", "segment_ids", "offsets"):
        assert np.array_equal(getattr(actual, name), getattr(expected, name)[: len(getattr(actual, name))])
    assert len(actual.members) == count * len(texts.values) == actual.offsets[-1]
