"""Against NumPy, BLAS, SciPy and pyarrow on the same cores."""

import functools
import json
import re
import sys
import timeit

import numpy as np
import pytest

import fastfaceeval as ffe
import rivals
from fastfaceeval.arrays import Vectors
from fastfaceeval.compat import insightface
from fastfaceeval.compat import sklearn as compat_sklearn
from fastfaceeval.context import cpu_context
from fastfaceeval.engine.families.ranks import FPIRS
from fastfaceeval.io.ijb import Release
from fastfaceeval.protocols.ijb.search import read_search_lists, search_galleries
from processes import output, peak_megabytes

BLAS_REST = 0.15  # BLAS threads spin for a while after a product, and would slow whoever runs next


@pytest.fixture(scope="module")
def loaded(release):
    """loaded(name) gives the pooled templates, the pair columns and the 1:N lists."""

    @functools.cache
    def load(name):
        root, archive = release(name)
        context, files = cpu_context(), Release(root, ["images", "pairs", "gallery_1", "gallery_2", "probes"])
        images = files.read_images(context)
        with np.load(archive) as arrays:
            unit = ffe.pool_templates(arrays["embs"], images.templates, images.media, device="cpu")[1]
        return unit, files.read_pairs(context, images.templates), read_search_lists(context, files, images.templates)

    return load


@pytest.mark.parametrize(("name", "target"), [("IJBC", 3), ("IJBB", None)])
def test_whole_command(race, release, name, target):
    root, archive = release(name)
    command = "-m", "fastfaceeval", "ijb", root, "--embeddings", archive, "--device", "cpu", "--json", "-"
    ours, rival = race(lambda: output(*command), lambda: output(rivals.__file__, root, archive), target, rounds=15)
    metrics = json.loads(ours)["metrics"]
    figures = [metrics[f"tar_at_far_1e-{power}"] for power in range(6, 0, -1)] + [metrics["auc"]]
    assert figures == pytest.approx([float(text) for text in re.findall(r"\d\.\d{6}", rival)], abs=2e-4)


def test_report(release, tmp_path, record_property):
    root, archive = release("IJBC")
    times = timeit.repeat(
        lambda: output("-m", "fastfaceeval", "ijb", root, "--embeddings", archive, "--out", tmp_path), number=1
    )
    drawing = json.loads((tmp_path / "result.json").read_text())["timings"]["analyse"]
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    record_property(
        "IJB-C report", f"{np.median(times):.2f} s, {drawing:.2f} s of it for intervals; {size / 1e6:.2f} MB"
    )
    assert size < 2e6


def test_peak_memory(release, record_property):
    root, archive = release("IJBC")
    megabytes = peak_megabytes("ijb", root, "--embeddings", archive)
    record_property("peak MB of the IJB-C command", megabytes)
    assert megabytes < 1000


@pytest.mark.parametrize(
    ("name", "order", "target"), [("IJBC", "listed", 2), ("IJBC", "shuffled", None), ("IJBB", "listed", 1.3)]
)
def test_dense_pairs(race, loaded, name, order, target):
    unit, (left, right, _), _ = loaded(name)
    if order == "shuffled":
        shuffle = np.random.default_rng(0).permutation(len(left))
        left, right = left[shuffle], right[shuffle]
    ours = functools.partial(ffe.pair_scores, unit, left, right, device="cpu")
    np.testing.assert_allclose(
        *race(ours, lambda: rivals.block_scores(unit, left, right), target, rest=BLAS_REST), atol=2e-6
    )


@pytest.mark.parametrize(
    ("rows", "dim", "pairs", "target"),
    [
        (23_124, 512, 1_000_000, 10),
        (300_000, 512, 1_000_000, None),
        (100_000, 128, 1_000_000, None),
        (13_233, 512, 6000, None),
    ],
)
def test_sparse_pairs(race, rows, dim, pairs, target):
    rng = np.random.default_rng(0)
    unit = rng.standard_normal((rows, dim), dtype=np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    left, right = rng.integers(rows, size=(2, pairs))
    ours = functools.partial(ffe.pair_scores, unit, left, right, device="cpu")
    np.testing.assert_allclose(*race(ours, lambda: rivals.gathered_scores(unit, left, right), target), atol=2e-6)


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2, 0.35, 0.5])
def test_partly_filled_block(race, share):
    rng = np.random.default_rng(0)
    unit = rng.standard_normal((17_000, 512), dtype=np.float32)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    left, right = np.array(np.nonzero(rng.random((3000, 14_000), np.float32) < share), np.int32)
    right += 3000
    ours = functools.partial(ffe.pair_scores, unit, left, right, device="cpu")
    np.testing.assert_allclose(
        *race(ours, lambda: rivals.block_scores(unit, left, right), 2, rest=BLAS_REST), atol=2e-6
    )


@pytest.mark.parametrize("protocol", ["labels", "list"])
@pytest.mark.parametrize(("count", "dim"), [(6000, 512), (6000, 128), (70_000, 384)])
def test_evaluate_pairs(race, tmp_path, protocol, count, dim):
    """The pairs are given as their labels, or as a list that both sides read."""
    rng, same = np.random.default_rng(0), np.arange(count) % 2 == 0
    vectors = rng.standard_normal((count, 2, dim), np.float32)
    vectors[same, 1] += 0.25 * vectors[same, 0]
    vectors = vectors.reshape(-1, dim)
    (path := tmp_path / "pairs.txt").write_text("".join(f"a{at}.jpg b{at}.jpg {1 - at % 2}\n" for at in range(count)))

    def rival():
        labels = same if protocol == "labels" else np.loadtxt(path, usecols=2) == 1
        return rivals.fold_accuracies(
            vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None], labels
        ).mean()

    ours, theirs = race(
        lambda: ffe.evaluate_pairs(same if protocol == "labels" else path, vectors), rival, 1.5, rounds=21
    )
    assert ours.metrics["accuracy"] == pytest.approx(theirs, abs=1e-3)


def curve_figures(scores, labels):
    metrics = ffe.roc(scores=scores, labels=labels, device="cpu").metrics(rivals.FARS)
    return [metrics[f"tar_at_far_1e-{power}"] for power in range(6, 0, -1)] + [metrics["auc"]]


def test_roc_of_ijbc(race, loaded):
    unit, (left, right, labels), _ = loaded("IJBC")
    scores = ffe.pair_scores(unit, left, right, device="cpu")
    answers = race(lambda: curve_figures(scores, labels), lambda: rivals.sorted_metrics(scores, labels), 3, rounds=21)
    np.testing.assert_allclose(*answers, atol=1e-12)


@pytest.mark.parametrize(
    ("size", "share", "target"),
    [(15_658_489, 0.5, 1), (15_658_489, 0.02, None), (300_000, 0.5, None), (6000, 0.5, None)],
)
def test_roc(race, size, share, target):
    rng = np.random.default_rng(0)
    labels = (rng.random(size) < share).astype(np.int8)
    scores = rng.standard_normal(size, dtype=np.float32) + 2 * labels
    answers = race(lambda: curve_figures(scores, labels), lambda: rivals.sorted_metrics(scores, labels), target)
    np.testing.assert_allclose(*answers, atol=1e-12)


def test_ijbc_identification(race, loaded):
    unit, _, lists = loaded("IJBC")
    probes, galleries = unit[lists.probes], [unit[lists.gallery[part]] for part in lists.parts]
    ours, rival = race(
        lambda: search_galleries(cpu_context(), Vectors(unit, ""), lists, FPIRS, np.arange(len(unit)))[0],
        lambda: rivals.partitioned_ranks(probes, galleries, lists.mates),
        1.5,
        rest=BLAS_REST,
    )
    assert [ours[f"rank_{rank}"] for rank in (1, 5, 10)] == pytest.approx(rival, abs=1e-4)


def test_insightface_evaluate(race):
    rng, same = np.random.default_rng(0), np.arange(6000) // 300 % 2 == 0
    vectors = rng.standard_normal((6000, 2, 512))
    vectors[same, 1] += 0.25 * vectors[same, 0]
    vectors = (vectors / np.linalg.norm(vectors, axis=2, keepdims=True)).reshape(-1, 512)
    answers = race(
        lambda: insightface.evaluate(vectors, same)[2], lambda: rivals.fold_accuracies(vectors, same), None, rounds=21
    )
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("function", ["roc_curve", "roc_auc_score", "det_curve"])
@pytest.mark.parametrize(("size", "share", "target"), [(10_000_000, 0.5, 10), (10_000_000, 0.001, 10), (1000, 0.5, 1)])
def test_sklearn(race, function, size, share, target):
    from sklearn import metrics

    rng = np.random.default_rng(0)
    labels = (rng.random(size) < share).astype(int)
    scores = rng.normal(2 * labels)
    calls = (functools.partial(getattr(module, function), labels, scores) for module in (compat_sklearn, metrics))
    np.testing.assert_allclose(*race(*calls, target, rounds=5 if size > 1000 else 101), atol=1e-12)


@pytest.mark.parametrize("share", [0.5, 0.001])
def test_score_csv_of_ten_million(race, tmp_path, share):
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    labels = (rng.random(10_000_000) < share).astype(np.int8)
    csv.write_csv(pa.table({"label": labels, "score": rng.normal(0.4 * labels, 0.1)}), tmp_path / "scores.csv")

    def ours():
        metrics = ffe.evaluate_scores(tmp_path / "scores.csv").metrics
        return [metrics[f"tar_at_far_1e-{power}"] for power in range(6, 0, -1)] + [metrics["auc"]]

    def rival():
        types = csv.ConvertOptions(column_types={"label": "int8", "score": "float64"})
        table = csv.read_csv(tmp_path / "scores.csv", csv.ReadOptions(block_size=4 << 20), convert_options=types)
        return rivals.sorted_metrics(table["score"].to_numpy(), table["label"].to_numpy())

    np.testing.assert_allclose(*race(ours, rival, 1), atol=1e-12)


def test_import(race):
    script = "import sys, {0}; {0}.{1}; print(*sys.modules)"
    uses = ("fastfaceeval", "roc"), ("numpy", "sort")
    ours, rival = race(*(functools.partial(output, "-c", script.format(*use)) for use in uses), None, rounds=31)
    extra = {name.partition(".")[0] for name in set(ours.split()) - set(rival.split())}
    assert extra - sys.stdlib_module_names == {"fastfaceeval"}
