import itertools

import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval.arrays import Vectors
from fastfaceeval.io.numpy_files import read_arrays
from fastfaceeval.metrics.devices import choose
from fastfaceeval.metrics.pooling import Pooling, pool_variants


def case(seed, rows, dim, templates=7):
    rng = np.random.default_rng(seed)
    embs, mirrored = rng.standard_normal((2, rows, dim), dtype=np.float32) + np.float32(2 if dim > 1 else 9)
    ids = rng.choice([-(1 << 62), 1 << 62, *range(templates)], rows)
    return embs, mirrored, ids, rng.integers(3, size=rows), rng.uniform(0.1, 1, rows)


@pytest.mark.parametrize("dim", [1, 17, 512, 700])
@pytest.mark.parametrize(("flip", "normalize", "weigh"), list(itertools.product([False, True], repeat=3)))
def test_matches_float64(device, dim, flip, normalize, weigh):
    embs, mirrored, templates, media, scores = case(dim, 40, dim)
    options = {"mirrored": mirrored if flip else None, "normalize": normalize}
    options["detector_scores"] = scores if weigh else None
    ids, vectors = ffe.pool_templates(embs, templates, media, **options, device=device)
    np.testing.assert_array_equal(ids, np.unique(templates))
    np.testing.assert_allclose(vectors, oracles.pooled(embs, templates, media, **options), rtol=0, atol=3e-7)
    np.testing.assert_array_equal(vectors, ffe.pool_templates(embs, templates, media, **options, device="cpu")[1])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("adjacent", [False, True])
def test_files_threads_and_variants_change_nothing(device, tmp_path, monkeypatch, dtype, adjacent):
    monkeypatch.setenv("FASTFACEEVAL_GPU_MEMORY_MB", "1")
    embs, mirrored, templates, media, scores = case(0, 5000 if device == "cpu" else 300, 600, templates=40)
    templates = np.sort(templates) if adjacent else templates
    embs, mirrored = embs.astype(dtype), mirrored.astype(dtype)
    np.savez(tmp_path / "e.npz", embs=embs, embs_f=mirrored)
    stored = [Vectors(array, "") for _, array in sorted(read_arrays(tmp_path / "e.npz").items())]
    variants = [Pooling(False, True, False), Pooling(True, False, True)]
    pooled = pool_variants(choose(device, 3, None), *stored, templates, media, scores, variants)[1]
    np.testing.assert_array_equal(pooled[0], ffe.pool_templates(embs, templates, media, normalize=True, threads=1)[1])
    expected = ffe.pool_templates(embs, templates, media, mirrored=mirrored, detector_scores=scores, threads=1)[1]
    np.testing.assert_array_equal(pooled[1], expected)


def test_without_media_every_image_counts_alike(device):
    vectors = ffe.pool_templates([[1, 0], [0, 1], [0, 1]], [5, 5, 5], device=device)[1]
    np.testing.assert_allclose(vectors, oracles.unit([[1, 2]]), atol=1e-7)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"embeddings": [[1, 1], [0, 0]]}, "embeddings: row 1 .* all zeros"),
        ({"mirrored": [[1, 1], [np.nan, 1]]}, "mirrored: row 1 .* NaN"),
        ({"mirrored": [[-1, -1], [1, 1]]}, "plus its mirrored view: row 0"),
        ({"mirrored": np.ones((2, 3))}, "one shape"),
        ({"detector_scores": [0, 0]}, "template 4 pools to"),
        ({"detector_scores": [1, np.nan]}, "finite"),
        ({"detector_scores": [1]}, "1 entries"),
        ({"templates": [4]}, "1 entries"),
    ],
)
def test_bad_input(device, change, cause):
    with pytest.raises(ffe.InputError, match=cause):
        ffe.pool_templates(**{"embeddings": np.ones((2, 2)), "templates": [4, 4]} | change, device=device)
