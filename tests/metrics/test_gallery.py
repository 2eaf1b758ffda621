import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval import _core


def split(kind, probes, gallery, dim):
    vectors = oracles.adverse_vectors(kind, np.random.default_rng(dim), probes + gallery, dim)
    return vectors[:probes], vectors[probes:]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


def best(probes, vectors, k):
    matrix = oracles.kernel_cosines(probes, vectors)
    order = np.argsort(-matrix, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(matrix, order, axis=1), order


@pytest.mark.parametrize("kind", oracles.KINDS)
def test_a_gallery_gives_the_bits_of_a_search(device, kind):
    probes, vectors = split(kind, 13, 700, 40)
    gallery = ffe.Gallery(vectors, device=device)
    for count in (1, 13):
        assert_same(gallery.topk(probes[:count], 3), best(probes[:count], vectors, 3))
    threshold = float(best(probes, vectors, 3)[0][0, 2])
    assert_same(gallery.range_search(probes, threshold), ffe.range_search(probes, vectors, threshold, device="cpu"))


@pytest.mark.parametrize("dim", [1, 17, 512, 1100])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_every_number_of_probes(instruction_set, dim, dtype):
    probes, vectors = split("gaussian", 14, 800, dim)
    vectors = vectors.astype(dtype)[::-2]
    gallery = ffe.Gallery(vectors, copy=False)
    for count in range(15):
        expected = [part[:count] for part in best(probes, vectors, 20)]
        assert_same(gallery.topk(probes[:count], 20), expected)
        assert_same(ffe.topk(probes[:count], vectors, 20), expected)


@pytest.mark.parametrize("size", [1, 191, 192, 193, 9000])
def test_every_size_on_any_threads(size):
    probes, vectors = split("gaussian", 3, size, 300)
    for threads in (1, 3):
        assert_same(ffe.Gallery(vectors, threads=threads).topk(probes, 1), best(probes, vectors, 1))


def test_a_single_vector_gives_single_rows(device):
    probes, vectors = split("gaussian", 1, 50, 8)
    gallery = ffe.Gallery(vectors, device=device)
    expected = [part[0] for part in best(probes, vectors, 4)]
    for found in (gallery.topk(probes[0].tolist(), 4), ffe.topk(probes[0], vectors, 4, device=device)):
        assert found[0].shape == found[1].shape == (4,)
        assert_same(found, expected)
    assert_same(gallery.range_search(probes[0], expected[0][-1]), [[0, 4], *expected])
    assert len(gallery) == 50
    assert gallery.device == ("cpu" if device == "cpu" else "cuda:0")


def test_a_gallery_outlives_changes_to_its_embeddings(device):
    probes, vectors = split("gaussian", 2, 300, 32)
    expected = best(probes, vectors, 5)
    gallery = ffe.Gallery(vectors, device=device)
    vectors[:] = vectors[::-1]
    del vectors
    gc.collect()
    assert_same(gallery.topk(probes, 5), expected)


def test_a_gallery_keeps_its_instruction_set(instruction_set):
    probes, vectors = split("gaussian", 2, 500, 64)
    gallery = ffe.Gallery(vectors)
    for name in _core.instruction_sets():
        _core.use_instruction_set(name)
        assert_same(gallery.topk(probes, 2), best(probes, vectors, 2))


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_several_threads_search_at_once(request, device):
    device = request.getfixturevalue("gpu") if device == "gpu" else device
    probes, vectors = split("gaussian", 64, 3000, 64)
    gallery = ffe.Gallery(vectors, device=device)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda probe: gallery.topk(probe, 3), probes))
    assert_same(zip(*found, strict=True), best(probes, vectors, 3))


def test_faults_are_named(device):
    probes, vectors = split("gaussian", 2, 400, 8)
    gallery = ffe.Gallery(vectors, device=device)
    for call, message in (
        (lambda: gallery.topk(probes[:, :7], 1), "probes has 7 dimensions but gallery has 8"),
        (lambda: gallery.topk(probes, 401), "k must be a whole number from 1 to the gallery's 400 rows"),
        (lambda: gallery.topk(np.zeros(8), 1), "probes.* 0"),
        (lambda: gallery.range_search(probes, -1, max_results=10), "10"),
        (lambda: ffe.topk(probes, gallery, 1), "by its own methods"),
        (lambda: ffe.Gallery(vectors[0], device=device), "one row for each vector"),
    ):
        with pytest.raises(ffe.InputError, match=message):
            call()
    vectors[333, 2] = np.nan
    for call in (lambda: ffe.Gallery(vectors, device=device), lambda: ffe.topk(probes, vectors, 1, device=device)):
        with pytest.raises(ffe.InputError, match=r"gallery.* 333"):
            call()
    assert_same(ffe.Gallery(vectors[:0], device=device).range_search(probes, 0), [[0, 0, 0], [], []])


def test_a_gallery_of_tensors_stays_on_the_card(gpu):
    torch = pytest.importorskip("torch")
    vectors = torch.randn(1_100_000, 32, device="cuda").half()  # more than one slab
    probes = vectors[[5, -1]].clone()
    expected = ffe.topk(probes.cpu(), vectors.cpu(), 10, device="cpu")
    gallery = ffe.Gallery(vectors)
    vectors.zero_()
    found = gallery.topk(probes, 10)
    assert found[0].is_cuda
    assert_same([one.cpu() for one in found], expected)
