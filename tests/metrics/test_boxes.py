import numpy as np
import pytest

import fastfaceeval as ffe
import oracles


def boxes(rng, count):
    """On a coarse grid, so that ties, touching edges, and empty and inverted boxes all occur."""
    corners = rng.integers(0, 20, (count, 2)) / 2
    return np.hstack([corners, corners + rng.integers(-2, 12, (count, 2)) / 2])


@pytest.mark.parametrize("plus_one", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (33, 17), (5, 2100)])
def test_matches_float64(device, plus_one, dtype, shape):
    rng = np.random.default_rng(0)
    a, b = (boxes(rng, count).astype(dtype) for count in shape)
    table = ffe.box_iou(a, b, plus_one=plus_one, device=device)
    assert table.dtype == dtype
    np.testing.assert_array_equal(table, oracles.iou(a, b, plus_one).astype(dtype))


def test_fractional_boxes_have_the_bits_of_the_plain_formula(device):
    a, b = np.sort(np.random.default_rng(1).random((2, 300, 2, 2)) * 50, axis=2).reshape(2, 300, 4)
    for threads in (1, 3):
        table = ffe.box_iou(a[:60], b, plus_one=True, device=device, threads=threads)
        np.testing.assert_array_equal(table, oracles.iou(a[:60], b, 1))


def test_ragged_batches(device):
    rng = np.random.default_rng(2)
    a, b = ([boxes(rng, count) for count in counts] for counts in ([0, 5, 0, 40, 3, 0], [2, 0, 0, 37, 1, 4]))
    tables = ffe.box_iou(a, b, device=device)
    overlaps, best = ffe.best_boxes(a, b, device=device)
    assert len(tables) == len(best) == 6
    for image in range(6):
        expected = oracles.iou(a[image], b[image], 0)
        np.testing.assert_array_equal(tables[image], expected)
        np.testing.assert_array_equal(overlaps[image], expected.max(axis=1, initial=0))
        np.testing.assert_array_equal(best[image], expected.argmax(axis=1) if len(b[image]) else [-1] * len(a[image]))


def test_stacked_batches_and_lists(device):
    rng = np.random.default_rng(3)
    a, b = boxes(rng, 6).reshape(2, 3, 4), boxes(rng, 10).reshape(2, 5, 4)
    expected = [oracles.iou(one, other, 0) for one, other in zip(a, b, strict=True)]
    np.testing.assert_array_equal(ffe.box_iou(a, b, device=device), expected)
    np.testing.assert_array_equal(ffe.box_iou(a.tolist(), b.tolist(), device=device), expected)
    assert ffe.box_iou([[0, 0, 2, 2]], [[1, 0, 3, 2]], device=device).tolist() == [[1 / 3]]


@pytest.mark.parametrize(
    ("b", "cause"),
    [([[0, 0, 1, 1], [0, np.nan, 1, 1]], "b: box 1"), (np.ones((2, 5)), "shape"), (np.ones((2, 1, 4)), "2$")],
)
def test_bad_input(device, b, cause):
    with pytest.raises(ffe.InputError, match=cause):
        ffe.box_iou(np.ones((1, 4)), b, device=device)
