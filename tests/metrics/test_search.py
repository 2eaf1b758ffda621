import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval.arrays import Vectors
from fastfaceeval.metrics.devices import choose
from fastfaceeval.metrics.identification import search_gallery


def split(kind, probes, gallery, dim):
    vectors = oracles.adverse_vectors(kind, np.random.default_rng(dim), probes + gallery, dim)
    return vectors[:probes], vectors[probes:]


def check_topk(probes, gallery, k, **options):
    matrix = oracles.kernel_cosines(probes, gallery)
    order = np.argsort(-matrix, axis=1, kind="stable")[:, :k]
    scores, indices = ffe.topk(probes, gallery, k, **options)
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_array_equal(scores, np.take_along_axis(matrix, order, axis=1))


def check_range(probes, gallery, threshold, **options):
    matrix = oracles.kernel_cosines(probes, gallery)
    offsets, scores, indices = ffe.range_search(probes, gallery, threshold, **options)
    rows, columns = np.nonzero(matrix.astype(np.float64) >= threshold)
    order = np.lexsort((columns, -matrix[rows, columns], rows))
    np.testing.assert_array_equal(np.repeat(np.arange(len(probes)), np.diff(offsets)), rows)
    np.testing.assert_array_equal(indices, columns[order])
    np.testing.assert_array_equal(scores, matrix[rows, columns][order])
    return len(rows)


@pytest.mark.parametrize("kind", oracles.KINDS)
@pytest.mark.parametrize("probes", [2, 41])
def test_topk_on_adverse_data(device, kind, probes):
    check_topk(*split(kind, probes, 700, 40), 3, device=device)


@pytest.mark.parametrize("dim", [1, 3, 64, 65, 300, 512, 1100, 4096])
def test_topk_in_any_dimension(device, dim):
    check_topk(*split("gaussian", 37, 400, dim), 1, device=device)


@pytest.mark.parametrize("probes", [3, 4, 7, 24, 25])
@pytest.mark.parametrize("step", [1, -2])
def test_topk_of_few_probes(instruction_set, probes, step):
    queries, gallery = split("gaussian", probes, 900, 300)
    check_topk(queries, gallery[::step], 4, device="cpu")


@pytest.mark.parametrize(("probes", "gallery", "k"), [(0, 5, 2), (1, 1, 1), (3, 300, 300), (2, 600, 290), (270, 20, 2)])
def test_topk_in_any_shape(device, probes, gallery, k):
    check_topk(*split("gaussian", probes, gallery, 9), k, device=device)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_change_nothing(instruction_set, threads):
    check_topk(*split("ties", 800, 500, 5), 70, threads=threads)


@pytest.mark.parametrize("kind", oracles.KINDS)
def test_range_includes_scores_exactly_at_the_threshold(device, kind):
    probes, gallery = split(kind, 40, 250, 70)
    threshold = float(np.sort(oracles.kernel_cosines(probes, gallery), axis=None)[-30])
    assert check_range(probes, gallery, threshold, device=device) >= 30
    assert check_range(probes, gallery, np.nextafter(threshold, 2), device=device) < 30


def test_range_with_every_pair_or_none(device):
    probes, gallery = split("gaussian", 3, 9, 1)
    assert check_range(probes, gallery, -1, device=device) == 27
    assert check_range(probes, gallery, np.inf, device=device) == 0
    assert check_range(probes, gallery[:0], 0, device=device) == 0


def test_screen_keeps_pairs_whose_rounding_errors_all_point_one_way(device):
    # Each small component rounds to level 0, so the integer product misses the whole score.
    probe = np.r_[0, np.ones(255)].astype(np.float32)[None].repeat(40, axis=0)
    gallery = np.tile(np.r_[127, np.full(255, -0.49)].astype(np.float32), (64, 1))
    gallery[40, 1:] *= -1
    gallery[:40, 1:] *= 9
    gallery[41:, 1:] *= 9
    threshold = float(oracles.kernel_cosines(probe, gallery)[0, 40])
    assert threshold > 0.06
    assert check_range(probe, gallery, threshold, device=device) == 40


@pytest.mark.parametrize("dim", [16, 256, 1000, 4096])
@pytest.mark.parametrize("crowded", [np.s_[:], np.s_[:200], np.s_[::4]], ids=["everywhere", "one chunk", "one lane"])
def test_screen_sums_cannot_overflow(instruction_set, dim, crowded):
    # Equal magnitudes make the levels, and so each vector's product with itself, as large as they can be.
    signs = np.random.default_rng(0).choice([-1, 1], (70, dim))
    signs[0], signs[1] = 1, -1
    vectors = np.zeros((70, dim), np.float32)
    vectors[:, crowded] = signs[:, crowded]
    assert check_range(vectors, vectors, 0.999) >= 70
    assert check_range(vectors.astype(np.float16), vectors, 0.1) >= 70


def test_mates_are_ranked_with_ties_to_the_lower_index(device):
    probes, gallery = split("ties", 24, 300, 12)
    matrix, mates = oracles.kernel_cosines(probes, gallery), np.random.default_rng(0).integers(300, size=24)
    mate_scores = matrix[np.arange(24), mates]
    ranks = np.argmax(np.argsort(-matrix, axis=1, kind="stable") == mates[:, None], axis=1)
    matrix[np.arange(24), mates] = -2
    ahead = 0
    for part in (slice(0, 100), slice(100, 300)):
        sides = Vectors(probes, "probes"), Vectors(gallery[part], "gallery")
        found = search_gallery(choose(device, 2, None), *sides, mates - part.start, mate_scores)
        np.testing.assert_array_equal(found.best_impostor, matrix[:, part].max(axis=1))
        ahead += found.ahead
    np.testing.assert_array_equal(ahead, ranks)


@pytest.mark.parametrize("shared_kb", [64, 99, 227])
def test_screen_with_the_shared_memory_of_each_generation(cuda, monkeypatch, shared_kb):
    monkeypatch.setenv("FASTFACEEVAL_TEST_SHARED_KB", str(shared_kb))
    assert check_range(*split("gaussian", 260, 250, 330), 0.17, device=cuda) > 20


def test_a_card_without_memory_pools(cuda, monkeypatch):
    monkeypatch.setenv("FASTFACEEVAL_TEST_NO_POOLS", "1")
    check_topk(*split("gaussian", 6, 700, 200), 2, device=cuda)


def test_a_strided_gallery_goes_up_in_pieces(cuda):
    gallery = np.random.default_rng(0).standard_normal((5000, 260))[::2, :250]
    vectors = gallery / np.linalg.norm(gallery, axis=1, keepdims=True)
    rows = np.arange(len(gallery))
    found = ffe.pair_scores(gallery, rows, rows[::-1].copy(), device=cuda)
    np.testing.assert_allclose(found, (vectors * vectors[::-1]).sum(axis=1), atol=1e-6)


def test_gallery_larger_than_the_working_memory(cuda, monkeypatch):
    monkeypatch.setenv("FASTFACEEVAL_GPU_MEMORY_MB", "1")
    probes, gallery = split("gaussian", 6, 700, 200)
    check_topk(probes, gallery, 2, device=cuda)
    check_topk(gallery[:300], probes, 2, device=cuda)
    gallery[650] = 0
    with pytest.raises(ffe.InputError, match="gallery: row 650"):
        ffe.topk(probes, gallery, 1, device=cuda)


def test_bad_input(device):
    vectors = np.ones((4, 3))
    for k in (0, 5, 1.5):
        with pytest.raises(ffe.InputError, match="k must be"):
            ffe.topk(vectors, vectors, k, device=device)
    with pytest.raises(ffe.InputError, match="probes has 3 dimensions but gallery has 2"):
        ffe.topk(vectors, vectors[:, :2], 1, device=device)
    for value, cause in ((0, "all zeros"), (np.nan, "NaN"), (1e20, "length outside")):
        with pytest.raises(ffe.InputError, match=f"gallery: row 4 .*{cause}"):
            ffe.topk(vectors, np.vstack([vectors, np.full(3, value)]), 1, device=device)
    with pytest.raises(ffe.InputError, match="more than 15 pairs"):
        ffe.range_search(vectors, vectors, 0, max_results=15, device=device)
    with pytest.raises(ffe.InputError, match="NaN"):
        ffe.range_search(vectors, vectors, np.nan, device=device)


def test_memory_mapped_float16_gallery(device, tmp_path):
    probes, gallery = split("gaussian", 40, 500, 48)
    np.save(tmp_path / "gallery.npy", gallery.astype(np.float16))
    check_topk(probes, np.load(tmp_path / "gallery.npy", mmap_mode="r"), 4, device=device)
