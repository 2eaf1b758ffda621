import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval.metrics import impostors
from fastfaceeval.metrics.rates import rate_name
from fastfaceeval.protocols import all_pairs


def check(vectors, labels, fars, **options):
    rows, columns = np.triu_indices(len(vectors), 1)
    scores, same = oracles.kernel_cosines(vectors, vectors)[rows, columns], labels[rows] == labels[columns]
    result = ffe.evaluate_all_pairs(vectors, labels, fars, **options)
    assert (result.counts["genuine"], result.counts["impostor"]) == (same.sum(), (~same).sum())
    for far in fars:
        rejected, false_accepts, false_rejects = oracles.at_far(scores[same], scores[~same], far)
        at = f"at_far_{rate_name(far)}"
        assert result.metrics[f"threshold_{at}"] == np.nextafter(rejected, np.float32(2))
        assert result.metrics[f"false_accepts_{at}"] == false_accepts
        assert result.metrics[f"false_rejects_{at}"] == false_rejects


def people(kind, rows, dim=20):
    rng = np.random.default_rng(rows)
    labels = rng.integers(rows // 4, size=rows)
    vectors = oracles.adverse_vectors(kind, rng, rows, dim)
    return (vectors + vectors[labels] if kind == "gaussian" else vectors), labels


@pytest.mark.parametrize("kind", ["gaussian", "ties", "one-hot", "near duplicates"])
@pytest.mark.parametrize("counting", [False, True])
def test_matches_brute_force(device, monkeypatch, kind, counting):
    monkeypatch.setattr(all_pairs, "GENUINE_BATCH", 50)
    if counting:
        monkeypatch.setattr(impostors, "MOST_KEPT", 0)
    check(*people(kind, 70), [0, 1e-3, 0.1, 0.9], device=device)


@pytest.mark.parametrize("floor", [-1.0, 0.3, 1.0])
@pytest.mark.parametrize("most_kept", [0, 1 << 20])
def test_a_wrong_guess_changes_nothing(monkeypatch, floor, most_kept):
    monkeypatch.setattr(impostors, "_guess_floor", lambda *_: floor)
    monkeypatch.setattr(impostors, "MOST_KEPT", most_kept)
    check(*people("gaussian", 300), [1e-4, 1e-2])


def test_across_tiles(device, monkeypatch):
    monkeypatch.setenv("FASTFACEEVAL_GPU_MEMORY_MB", "1")
    check(
        *people("gaussian", 1700 if device == "cpu" else 540, 8 if device == "cpu" else 130),
        [1e-4, 0.02],
        device=device,
    )


def test_labels_may_be_text():
    vectors, labels = people("gaussian", 40)
    names = [f"person {label}" for label in labels]
    assert ffe.evaluate_all_pairs(vectors, names).metrics == ffe.evaluate_all_pairs(vectors, labels).metrics


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([1, 2, 3], "0 genuine"), ([1, 1, 1], "0 impostor"), ([1, 1], "shape"), ([1, 1, np.nan], "missing")],
)
def test_bad_labels(labels, cause):
    with pytest.raises(ffe.InputError, match=cause):
        ffe.evaluate_all_pairs(np.eye(3), labels)
