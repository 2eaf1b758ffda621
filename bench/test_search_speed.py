"""Exact search and all pairs, against faiss, torch, NumKong and the bare BLAS product."""

import numpy as np
import pytest

import fastfaceeval as ffe
from processes import peak_megabytes

BLAS_REST = 0.15


def faces(rows, dim, kind="faces"):
    """Unit vectors with an uneven spectrum, ten for each person; or data that defeats the screen."""
    rng, vectors = np.random.default_rng(rows), np.empty((rows, dim), np.float32)
    spectrum = np.linspace(1, 0.05, dim, dtype=np.float32) ** 0.7
    basis = spectrum[:, None] * np.linalg.qr(np.random.default_rng(0).standard_normal((dim, dim)))[0].astype(np.float32)
    for block in np.split(vectors, range(20_000, rows, 20_000)):
        people = rng.standard_normal((len(block) // 10 + 1, dim), dtype=np.float32).repeat(10, axis=0)[: len(block)]
        block[:] = (people + rng.standard_normal(block.shape, dtype=np.float32)) @ basis
        block[:] = {"faces": block, "collapsed": block / 20 + 1, "spiky": block**5}[kind] if kind != "faces" else block
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return vectors


def faiss_topk(probes, gallery, k):
    import faiss

    return faiss.knn(probes, gallery, k, metric=faiss.METRIC_INNER_PRODUCT)


def torch_topk(probes, gallery, k):
    import torch

    parts = [(part @ torch.from_numpy(gallery).T).topk(k) for part in torch.from_numpy(probes).split(256)]
    return [torch.cat(column).numpy() for column in zip(*parts, strict=True)]


def numkong_topk(probes, gallery, k):
    import numkong

    packed, found = numkong.dots_pack(gallery), []
    for part in np.array_split(probes, len(probes) // 256 + 1):
        scores = np.asarray(numkong.dots_packed(part, packed, threads=0))
        top = scores.argpartition(-k, axis=1)[:, -k:]
        found.append(np.take_along_axis(top, (-np.take_along_axis(scores, top, 1)).argsort(axis=1), 1))
    top = np.vstack(found)
    return np.einsum("pd,pkd->pk", probes, gallery[top]), top


RIVALS = {"faiss": faiss_topk, "torch": torch_topk, "numkong": numkong_topk}


@pytest.mark.parametrize(
    ("rival", "probes", "gallery", "dim", "k", "kind", "target"),
    [
        ("faiss", 2000, 1_000_000, 512, 10, "faces", 3),
        ("faiss", 2000, 300_000, 512, 10, "faces", 2.5),
        ("torch", 2000, 300_000, 512, 10, "faces", None),
        ("numkong", 2000, 100_000, 512, 10, "faces", None),
        *(("faiss", probes, 300_000, 512, 10, "faces", 1) for probes in (1, 3, 10, 30, 100)),
        ("faiss", 2000, 300_000, 128, 10, "faces", 1),
        ("faiss", 1, 300_000, 128, 10, "faces", 1),
        ("faiss", 2000, 100_000, 512, 1000, "faces", 1),
        ("faiss", 2000, 100_000, 512, 10, "collapsed", 1),
        ("faiss", 2000, 100_000, 512, 10, "spiky", 1),
    ],
)
def test_topk(race, rival, probes, gallery, dim, k, kind, target):
    pytest.importorskip(rival)
    sides = faces(probes + 7, dim, kind)[:probes], faces(gallery, dim, kind)
    rounds = 3 if probes > 100 else 9
    ours, theirs = race(
        lambda: ffe.topk(*sides, k, device="cpu"), lambda: RIVALS[rival](*sides, k), target, rounds, BLAS_REST
    )
    np.testing.assert_allclose(ours[0], theirs[0], rtol=0, atol=3e-6)
    # Neighbours can differ only where two scores are within rounding of each other.
    assert kind == "collapsed" or np.mean(ours[1] == theirs[1]) > 0.99


@pytest.fixture(scope="module")
def million():
    return faces(1_000_000, 512)


def numpy_topk(probes, gallery, k):
    scores = (gallery @ probes.T).T
    top = scores.argpartition(-k, axis=1)[:, -k:]
    top = np.take_along_axis(top, (-np.take_along_axis(scores, top, 1)).argsort(axis=1), 1)
    return np.take_along_axis(scores, top, 1), top


@pytest.mark.parametrize("count", [1, 8, 32])
@pytest.mark.parametrize(("way", "target"), [("gallery", 3), ("topk", 1)])
@pytest.mark.parametrize("rival", [numpy_topk, faiss_topk])
def test_few_probes_in_a_million(race, million, count, way, target, rival):
    probes = faces(count + 70, 512)[:count]
    search = ffe.Gallery(million, copy=False).topk if way == "gallery" else lambda *_: ffe.topk(probes, million, 10)
    ours, theirs = race(lambda: search(probes, 10), lambda: rival(probes, million, 10), target, 7, BLAS_REST)
    np.testing.assert_allclose(ours[0], theirs[0], rtol=0, atol=3e-6)


def triangle_product(vectors, tile=2048):
    out = np.empty((tile, tile), np.float32)
    for top in range(0, len(vectors), tile):
        for left in range(top, len(vectors), tile):
            a, b = vectors[top : top + tile], vectors[left : left + tile]
            np.matmul(a, b.T, out=out[: len(a), : len(b)])


def test_all_pairs(race):
    vectors, labels = faces(100_000, 512), np.arange(100_000) // 10
    result, _ = race(
        lambda: ffe.evaluate_all_pairs(vectors, labels, [1e-5, 1e-6, 1e-7], device="cpu"),
        lambda: triangle_product(vectors),
        3,
        3,
        BLAS_REST,
    )
    people = vectors.reshape(-1, 10, 512)
    genuine = (people @ people.transpose(0, 2, 1))[(slice(None), *np.triu_indices(10, 1))]
    assert result.metrics["tar_at_far_1e-5"] == pytest.approx(
        np.mean(genuine >= result.metrics["threshold_at_far_1e-5"]), abs=1e-5
    )
    assert 0.999e-5 < result.metrics["achieved_far_at_far_1e-5"] <= 1e-5


@pytest.mark.parametrize("dim", [128, 512])
def test_euclidean_identification(race, dim):
    faiss = pytest.importorskip("faiss")
    vectors = faces(102_000, dim) * np.random.default_rng(0).uniform(0.8, 1.2, (102_000, 1)).astype(np.float32)
    people, asked = np.arange(102_000) // 10, np.arange(102_000) % 51 == 0
    probes, gallery = vectors[asked], vectors[~asked]
    labels = {"probe_labels": people[asked], "gallery_labels": people[~asked]}
    ours, (_, nearest) = race(
        lambda: ffe.evaluate_identification(probes, gallery, metric="euclidean", rank_by="image", **labels),
        lambda: faiss.knn(probes, gallery, 50),
        None,
        3,
        BLAS_REST,
    )
    assert ours.metrics["rank_1"] == np.mean(people[~asked][nearest[:, 0]] == people[asked])


def test_memory_of_half_a_million(tmp_path, record_property):
    np.save(tmp_path / "e.npy", faces(500_000, 512))
    np.save(tmp_path / "labels.npy", np.arange(500_000) // 10)
    inputs = round((tmp_path / "e.npy").stat().st_size / 1e6)
    megabytes = peak_megabytes("allpairs", "--embeddings", tmp_path / "e.npy", "--labels", tmp_path / "labels.npy")
    (tmp_path / "e.npy").unlink()
    record_property(f"peak MB of all pairs of 500,000, whose mapped input is {inputs} MB", megabytes)
    assert megabytes < inputs + 1000
