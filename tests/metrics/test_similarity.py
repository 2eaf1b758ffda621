import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval import _core


def scalar_scores(vectors, left, right):
    usual = _core.instruction_set()
    _core.use_instruction_set("scalar")
    try:
        return np.concatenate(
            [ffe.pair_scores(vectors, [a], [b], device="cpu") for a, b in zip(left, right, strict=True)]
        )
    finally:
        _core.use_instruction_set(usual)


@pytest.mark.parametrize("dim", [1, 2, 15, 16, 17, 128, 255, 257, 512, 513, 1030, 4096])
@pytest.mark.parametrize("pairs", [9, 900], ids=["sparse", "dense"])
def test_matches_float64_and_has_one_set_of_bits(device, dim, pairs):
    rng = np.random.default_rng(dim)
    vectors = oracles.adverse_vectors("any length", rng, 90, dim)
    left, right = rng.integers(19, size=pairs), rng.integers(10, 90, size=pairs)
    scores = ffe.pair_scores(vectors, left, right, device=device)
    np.testing.assert_allclose(scores, oracles.cosines(vectors, vectors)[left, right], rtol=0, atol=1e-6)
    assert scores.tobytes() == scalar_scores(vectors, left, right).tobytes()
    assert scores.tobytes() == ffe.pair_scores(vectors, right, left, device=device).tobytes()


@pytest.mark.parametrize("dim", [100, 512, 4096])
def test_constant_vectors_do_not_pile_up_rounding(instruction_set, dim):
    vectors = np.random.default_rng(0).uniform(0.5, 2, (200, 1)) * np.ones(dim, np.float32)
    scores = ffe.pair_scores(vectors, np.arange(100), np.arange(100, 200))
    assert ((scores >= 1 - 1e-6) & (scores <= 1)).all()


def test_threads_and_order_change_nothing(instruction_set):
    rng = np.random.default_rng(1)
    vectors = rng.standard_normal((900, 20), dtype=np.float32)
    left, right = rng.integers(300, size=150_000), rng.integers(900, size=150_000)
    scores = ffe.pair_scores(vectors, left, right, threads=1)
    np.testing.assert_allclose(scores, oracles.cosines(vectors, vectors)[left, right], rtol=0, atol=1e-6)
    order = np.lexsort((right, left))
    for threads in (2, 3, 8):
        again = ffe.pair_scores(vectors, left[order].astype(np.int32), right[order].astype(np.int32), threads=threads)
        np.testing.assert_array_equal(again, scores[order])


def unaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "float16": lambda x: x.astype(np.float16),
    "float64": lambda x: x.astype(np.float64),
    "long double": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f4"),
    "integers": lambda x: x.astype(np.int16),
    "list": lambda x: x.tolist(),
    "fortran": np.asfortranarray,
    "row steps": lambda x: np.repeat(x, 2, axis=0)[::2],
    "column steps": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned and read-only": unaligned,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array(device, form):
    rng = np.random.default_rng(2)
    vectors = rng.integers(-99, 99, (12, 32)).astype(np.float32)
    left, right = rng.integers(12, size=(2, 30))
    scores = ffe.pair_scores(FORMS[form](vectors), left.astype(np.uint8), right.tolist(), device=device)
    np.testing.assert_array_equal(scores, oracles.kernel_cosines(vectors, vectors)[left, right])


def test_every_finite_float16_is_read_exactly(instruction_set):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    vectors = np.column_stack([values, np.full(len(values), 2.0**-14, np.float16)])[np.isfinite(values)]
    left, right = np.arange(len(vectors)), np.zeros(len(vectors), int) + 15360
    expected = ffe.pair_scores(vectors.astype(np.float32), left, right)
    np.testing.assert_array_equal(ffe.pair_scores(vectors, left, right), expected)


def test_no_pairs(device):
    assert ffe.pair_scores(np.ones((3, 4)), [], [], device=device).shape == (0,)


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (np.inf, "NaN or infinity"), (0, "all zeros"), (1e-30, "length outside")]
)
def test_unusable_vectors_are_named_if_used(device, value, cause):
    vectors = np.ones((6, 5), np.float32)
    vectors[[3, 5]] = value
    with pytest.raises(ffe.InputError, match=f"embeddings: row 3 .*{cause}"):
        ffe.pair_scores(vectors, [0, 5], [1, 3], device=device)
    assert ffe.pair_scores(vectors, [0], [1], device=device) == pytest.approx(1)


@pytest.mark.parametrize(
    ("vectors", "left", "right", "cause"),
    [
        (np.ones((3, 4)), [0, 3], [0, 0], "pair 1 names a row outside 0 to 2"),
        (np.ones((3, 4)), [0, 0], [-1, 0], "pair 0"),
        (np.ones((3, 4)), [1 << 32], [0], "pair 0"),
        (np.ones((3, 4)), np.array([2**64 - 1], np.uint64), [0], "pair 0"),
        (np.ones((0, 4)), [0], [0], "pair 0"),
        (np.ones((3, 4)), [0.5], [0], "integers"),
        (np.ones((3, 4)), [True], [0], "integers"),
        (np.ones((3, 4)), [0, 1], [0], "left lists 2"),
        (np.ones((3, 0)), [0], [0], "dimensions"),
        (np.ones((1, 70_000)), [0], [0], "dimensions"),
        (np.ones(4), [0], [0], "shape"),
        (np.ones((3, 4), complex), [0], [0], "real numbers"),
        ([[1, 2], [3]], [0], [0], "not an array|not object"),
        (np.ma.masked_less(np.eye(3), 1), [0], [0], "masked"),
        (None, [0], [0], "real numbers"),
    ],
)
def test_bad_input(device, vectors, left, right, cause):
    with pytest.raises(ffe.InputError, match=cause):
        ffe.pair_scores(vectors, left, right, device=device)
