import numpy as np

from here_gluon.models.baselines.pooling import SegmentTopK


def test_top_k_matches_a_stable_sort_with_ties_and_short_segments():
    rng = np.random.default_rng(0)
    offsets = np.append(0, np.cumsum(rng.integers(7, size=30))).astype(np.int32)
    rows = rng.integers(-3, 3, (offsets[-1], 19)).astype(np.float32)
    output = np.full((30, 3, 19), np.nan, np.float32)
    output_gradient = rng.random(output.shape, np.float32)
    gradient = np.zeros_like(rows)
    SegmentTopK(3).compute_output(output, rows, offsets)
    SegmentTopK(3).add_gradients([gradient], output_gradient, output, rows, offsets)

    expected = np.zeros_like(output)
    expected_gradient = np.zeros_like(rows)
    for segment, start in enumerate(offsets[:-1]):
        selected = start + np.argsort(-rows[start : offsets[segment + 1]], axis=0, kind="stable")[:3]
        expected[segment, : len(selected)] = np.take_along_axis(rows, selected, axis=0)
        np.put_along_axis(expected_gradient, selected, output_gradient[segment, : len(selected)], axis=0)
    np.testing.assert_array_equal(output, expected)
    np.testing.assert_array_equal(gradient, expected_gradient)
