import numpy as np
import pytest

import fastfaceeval as ffe
import oracles
from fastfaceeval.metrics import genuine, impostors
from fastfaceeval.metrics.rates import rate_name
from fastfaceeval.protocols.all_pairs import search as all_pairs


def check(vectors, labels, fars, **options):
    rows, columns = np.triu_indices(len(vectors), 1)
    scores, same = oracles.kernel_cosines(vectors, vectors)[rows, columns], labels[rows] == labels[columns]
    result = ffe.evaluate_all_pairs(vectors, labels, fars, curve=False, **options)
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
    monkeypatch.setattr(genuine, "BATCH", 50)
    if counting:
        monkeypatch.setattr(all_pairs, "MOST_KEPT", 0)
    check(*people(kind, 70), [0, 1e-3, 0.1, 0.9], device=device)


@pytest.mark.parametrize("floor", [-1.0, 0.3, 1.0])
@pytest.mark.parametrize("most_kept", [0, 1 << 20])
def test_a_wrong_guess_changes_nothing(monkeypatch, floor, most_kept):
    monkeypatch.setattr(impostors, "_guess_floor", lambda *_: floor)
    monkeypatch.setattr(all_pairs, "MOST_KEPT", most_kept)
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


@pytest.mark.parametrize("kind", ["gaussian", "ties"])
@pytest.mark.parametrize("two_sets", [False, True])
def test_curve_threshold_and_worst_pairs(device, kind, two_sets):
    vectors, labels = people(kind, 60)
    matrix, first = oracles.kernel_cosines(vectors, vectors), 25 if two_sets else 0
    rows, columns = (
        np.nonzero(np.outer(np.arange(60) < 25, np.arange(60) >= 25)) if two_sets else np.triu_indices(60, 1)
    )
    scores, same = matrix[rows, columns], labels[rows] == labels[columns]
    options = {"against": vectors[25:], "against_labels": labels[25:]} if two_sets else {}
    for threshold in np.sort(scores)[[-3, 50]].tolist():
        mine = np.s_[: first or None]
        result = ffe.evaluate_all_pairs(
            vectors[mine], labels[mine], [0.01], threshold=threshold, worst=5, device=device, **options
        )
        curve = ffe.roc(scores=scores, labels=same, device="cpu")
        assert result.metrics.items() >= curve.metrics([0.01]).items()
        assert (result.metrics["far"], result.metrics["recall"]) == tuple(
            np.mean(scores[one] >= threshold) for one in (~same, same)
        )
    np.testing.assert_array_equal(result.curves["roc"]["far"], curve.points()["far"])
    top = np.flatnonzero(~same)[np.argsort(-scores[~same], kind="stable")[:5]]
    assert [tuple(pair.values()) for pair in result.worst["impostor"]] == list(
        zip(rows[top], columns[top] - first, scores[top], strict=True)
    )
    lowest = result.worst["genuine"]
    assert [matrix[pair["first"], pair["second"] + first] for pair in lowest] == np.sort(scores[same])[:5].tolist()


LABEL_FILES = {
    "one for each row": lambda names, labels: "".join(f"Person {label}\r\n" for label in labels),
    "with a header": lambda names, labels: "label\n" + "".join(f"{label}\n" for label in labels),
    "by name": lambda names, labels: "".join(
        f"/data/{name} {label}\n" for name, label in zip(names[::-1], labels[::-1], strict=True)
    ),
    "spreadsheet": lambda names, labels: (
        "\ufeffIdentity;File\n" + "".join(f'"Lee; {label}";{name}\n' for name, label in zip(names, labels, strict=True))
    ),
}


@pytest.mark.parametrize("form", LABEL_FILES)
def test_every_source_of_labels(tmp_path, form):
    vectors, labels = people("gaussian", 40)
    names, expected = [f"all/{row}.jpg" for row in range(40)], ffe.evaluate_all_pairs(vectors, labels).metrics
    (tmp_path / "labels.txt").write_bytes(LABEL_FILES[form](names, labels).encode())
    assert ffe.evaluate_all_pairs({"embs": vectors, "names": names}, tmp_path / "labels.txt").metrics == expected
    np.savez(tmp_path / "e.npz", embs=vectors / 2, embs_f=vectors / 2, labels=labels.astype(float), names=names)
    assert ffe.evaluate_all_pairs(tmp_path / "e.npz").metrics == expected
    in_folders = [f"C:\\faces\\{label}\\{row}.jpg" for row, label in enumerate(labels)]
    assert ffe.evaluate_all_pairs({"embs": vectors, "names": in_folders}).metrics == expected


@pytest.mark.parametrize("labels", ["7\n7.0\n70", "7\n\uff17\n7.5", "Na\nNa\nNan"])
def test_spellings_of_one_label(tmp_path, labels):
    (tmp_path / "labels.txt").write_text(labels, encoding="utf-8")
    vectors = np.array([[1, 0, 0], [1, 0.1, 0], [0, 1, 0]])
    result = ffe.evaluate_all_pairs(vectors, tmp_path / "labels.txt")
    assert result.metrics == ffe.evaluate_all_pairs(vectors, [0, 0, 1]).metrics


@pytest.mark.parametrize("marker", ["nan", "NA", "#N/A", "#DIV/0!", "NULL", "\\N"])
def test_missing_labels_are_not_one_person(tmp_path, marker):
    (tmp_path / "labels.txt").write_text(f"label\n1\n{marker}\n{marker}\n")
    with pytest.raises(ffe.InputError, match=r"line 3: .* marks a missing value"):
        ffe.evaluate_all_pairs(np.eye(3), tmp_path / "labels.txt")


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["1.jpg", "2.jpg", "3.jpg"], "no labels"), (["a/front/1.jpg", "b/front/1.jpg", "b/side/1.jpg"], "which folder")],
)
def test_names_that_do_not_say_who_it_is(names, cause):
    with pytest.raises(ffe.InputError, match=cause):
        ffe.evaluate_all_pairs({"embs": np.eye(3), "names": names})


def test_a_curve_that_is_counted_in_several_passes(monkeypatch):
    vectors, labels = np.random.default_rng(0).standard_normal((60, 8)), np.arange(60) % 3
    whole = ffe.evaluate_all_pairs(vectors, labels)
    monkeypatch.setattr("fastfaceeval.metrics.impostors.THRESHOLDS_AT_ONCE", 97)
    monkeypatch.setattr("fastfaceeval.metrics.ranking._SCORES_AT_ONCE", 50)
    assert ffe.evaluate_all_pairs(vectors, labels).metrics == whole.metrics
