"""An audit of a million images beside the same work on faiss, and a quality measure on 15 million pairs."""

import statistics
import time

import numpy as np
import pytest

import fastfaceeval as ffe
from features import people
from processes import output, peak_megabytes

ON_FAISS = """
import faiss, numpy as np
from scipy.sparse import csr_matrix

vectors, labels = np.load("e.npy"), np.load("labels.npy")
faiss.normalize_L2(vectors)
sums = csr_matrix((np.ones(len(labels), np.float32), (labels, np.arange(len(labels))))) @ vectors
order = np.argsort(labels, kind="stable")
suspects, copies = [], 0
for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
    own = vectors[rows]
    others = sums[labels[rows[0]]] - own
    suspects.append(rows[np.einsum("ij,ij->i", own, others) < 0.15 * np.linalg.norm(others, axis=1)])
    copies += np.count_nonzero(np.triu(own @ own.T, 1) >= 0.97)
suspects = np.concatenate(suspects)
faiss.normalize_L2(sums)
index = faiss.IndexFlatIP(sums.shape[1])
index.add(sums)
likelier = index.search(vectors[suspects], 2)
twins = index.range_search(sums, 0.5)[2]
print(len(suspects), (len(twins) - len(sums)) // 2, copies)
"""


def timed(work, *arguments, **options):
    start = time.perf_counter()
    answer = work(*arguments, **options)
    return time.perf_counter() - start, answer


def test_audit(tmp_path, monkeypatch, record_property):
    """One image in a hundred has a wrong label, and 200 people are split in two."""
    monkeypatch.chdir(tmp_path)
    vectors, labels = people(50_000, 20, 512, spread=1)
    labels[(labels % 250 == 0) & (np.arange(len(labels)) % 2 == 0)] = 50_000 + np.arange(2000) // 10
    labels[7::100] = np.random.default_rng(0).integers(50_000, size=10_000)
    np.save("e.npy", vectors)
    np.save("labels.npy", labels)
    mapped = vectors.nbytes / 1e6
    del vectors
    command = "audit --embeddings e.npy --labels labels.npy --threshold 0.5 --image-threshold 0.15 --json r.json"
    rounds = [(timed(peak_megabytes, *command.split()), timed(output, "-c", ON_FAISS)) for _ in range(3)]
    ours, theirs = (statistics.median(one[side][0] for one in rounds) for side in (0, 1))
    (_, megabytes), (_, printed) = rounds[0]
    unasked = timed(peak_megabytes, *command.split()[:5])[0]
    record_property(
        "audit of a million images",
        f"{ours:.1f} s, or {unasked:.1f} with its own thresholds; {megabytes - mapped:.0f} MB beyond the file; "
        f"faiss {theirs:.1f} s, {theirs / ours:.1f}x",
    )
    metrics = ffe.load_results("r.json")[0].metrics
    found = [metrics[name] for name in ("suspect_images", "duplicate_identities", "near_duplicates")]
    assert found == pytest.approx(list(map(int, printed.split())), abs=2)


def sorted_area(scores, qualities):
    errors = (scores < np.quantile(scores, 0.05))[np.argsort(qualities)]
    left = (errors.sum() - np.cumsum(errors) + errors)[: len(errors) // 5]
    return (left / (len(errors) - np.arange(len(left)))).sum() / len(errors)


@pytest.mark.parametrize("kind", ["scores", "all pairs"])
def test_quality(record_property, kind):
    rng = np.random.default_rng(0)
    if kind == "scores":
        scores, qualities = rng.random((2, 15_000_000), np.float32)
        options = {"protocol": scores, "labels": np.ones(len(scores), bool), "quality": qualities}

        def rival():
            return sorted_area(scores, qualities)
    else:
        vectors, labels = people(750, 200, 512)
        qualities = rng.random(len(labels), np.float32)
        options = {"embeddings": vectors, "labels": labels, "quality": qualities}

        def rival():
            units = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).reshape(750, 200, -1)
            left, right = np.triu_indices(200, 1)
            lower = np.minimum(*(qualities.reshape(750, 200)[:, side] for side in (left, right)))
            return sorted_area((units @ units.transpose(0, 2, 1))[:, left, right].ravel(), lower.ravel())

    rounds = [(timed(ffe.evaluate_quality, **options), timed(rival)) for _ in range(5)]
    ours, theirs = (statistics.median(one[side][0] for one in rounds) for side in (0, 1))
    record_property(f"quality of 15 million, {kind}", f"{ours:.2f} s; NumPy {theirs:.2f} s, {theirs / ours:.1f}x")
    assert rounds[0][0][1].metrics["pauc"] == pytest.approx(rounds[0][1][1], rel=1e-3)
