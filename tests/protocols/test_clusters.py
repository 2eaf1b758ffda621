"""A clustering's figures, against pairs of items, scikit-learn and learn-to-cluster's results."""

import json
import lzma

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import fastfaceeval as ffe
import made_up
from fastfaceeval.cli import main

CLUSTERS, PEOPLE = made_up.clustering()
NAMES = [f"photos/{at}.jpg" for at in range(len(PEOPLE))]
FIGURES = [f"{kind}_{figure}" for kind in ("pairwise", "bcubed") for figure in ("precision", "recall", "f")] + ["nmi"]


def plain(clusters, people):
    clusters = np.where(clusters < 0, -1 - np.arange(len(clusters)), clusters)
    together, same = np.equal.outer(clusters, clusters), np.equal.outer(people, people)
    right, count = together & same, len(people)
    pairwise = [(right.sum() - count) / (one.sum() - count) for one in (together, same)]
    bcubed = [(right.sum(axis=1) / one.sum(axis=1)).mean() for one in (together, same)]
    figures = [value for p, r in (pairwise, bcubed) for value in (p, r, 2 * p * r / (p + r))]
    return dict(zip(FIGURES, [*figures, normalized_mutual_info_score(people, clusters)], strict=True)) | {
        "geometric_nmi": normalized_mutual_info_score(people, clusters, average_method="geometric"),
        "adjusted_rand": adjusted_rand_score(people, clusters),
    }


def assert_figures(result, expected, start=""):
    assert {name: result.metrics[start + name] for name in expected} == pytest.approx(expected, abs=1e-12, nan_ok=True)


def lines(*columns, head="", end="\n"):
    return head + "".join(",".join(map(str, row)) + end for row in zip(*columns, strict=True))


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truth.csv").write_text(lines(NAMES, PEOPLE, head="file,label\n"))


@pytest.mark.parametrize("seed", range(5))
def test_the_figures(seed):
    clusters, people = made_up.clustering(seed)
    result = ffe.evaluate_clusters(clusters, people, analyse=True)
    assert_figures(result, plain(clusters, people))
    assert_figures(result, plain(clusters[clusters >= 0], people[clusters >= 0]), "assigned_")
    grouped = (clusters >= 0) & (np.equal.outer(clusters, clusters).sum(axis=1) > 1)
    assert_figures(result, plain(clusters[grouped], people[grouped]) | {"share": grouped.mean()}, "grouped_")
    assert result.counts["unassigned"] == (clusters < 0).sum() > 0
    assert all(low < result.metrics[name] < high for name, (low, high) in result.intervals.items())


@pytest.mark.parametrize(
    ("clusters", "people", "expected"),
    [
        ([0, 1, 2, 3], [0, 0, 1, 1], {"pairwise_precision": np.nan, "pairwise_recall": 0, "bcubed_precision": 1}),
        ([0, 1, 0, 1], [0, 0, 1, 1], {"pairwise_f": 0, "nmi": 0}),
        ([7, 7, 7], [2, 2, 2], dict.fromkeys(FIGURES, 1)),
        ([0, 0, 0, 0], [0, 0, 1, 1], {"nmi": 0, "bcubed_recall": 1}),
    ],
)
def test_corners(clusters, people, expected):
    assert_figures(ffe.evaluate_clusters(clusters, people, analyse=True), expected)


@pytest.mark.parametrize(
    "text",
    [
        lines(CLUSTERS),
        lines(CLUSTERS, head="\ufeff", end="\r\n"),
        lines([f"{one:.18e}" for one in CLUSTERS]),
        lines(CLUSTERS, head="cluster\n"),
        lines(np.where(CLUSTERS < 0, -1, CLUSTERS * 10**12)),
        lines(["" if one < 0 else f"group {one}" for one in CLUSTERS[::-1]], NAMES[::-1], head="Cluster ID,file\n"),
        lines(NAMES[::-1], CLUSTERS[::-1]),
        lines(NAMES, PEOPLE, CLUSTERS, head="file,label,pred\n"),
    ],
    ids=range(8),
)
def test_files_as_they_are_saved(tmp_path, text):
    (tmp_path / "found.csv").write_bytes(text.encode())
    assert_figures(ffe.evaluate_clusters("found.csv", "truth.csv"), plain(CLUSTERS, PEOPLE))


def test_arrays_and_mappings():
    np.savez("both.npz", labels=PEOPLE, pred=CLUSTERS)
    np.save("found.npy", CLUSTERS.astype(float))
    by_name = dict(zip(NAMES[::-1], CLUSTERS[::-1], strict=True))
    for found, truth in (("both.npz", "both.npz"), ("found.npy", "truth.csv"), (by_name, "truth.csv")):
        assert_figures(ffe.evaluate_clusters(found, truth), plain(CLUSTERS, PEOPLE))


def test_the_truth_is_not_taken_for_the_clusters(tmp_path):
    (tmp_path / "found.csv").write_text(lines(NAMES, PEOPLE, CLUSTERS, head="file,label,dbscan\n"))
    with pytest.raises(ffe.InputError, match="cluster=NAME"):
        ffe.evaluate_clusters("found.csv", "truth.csv")
    assert_figures(ffe.evaluate_clusters("found.csv", "found.csv", columns="cluster=dbscan"), plain(CLUSTERS, PEOPLE))


def test_items_without_an_identity():
    people = np.where(np.arange(len(PEOPLE)) < 20, -1, PEOPLE)
    with pytest.raises(ffe.InputError, match="20 of its 300 items have no identity"):
        ffe.evaluate_clusters(CLUSTERS, people)
    assert_figures(ffe.evaluate_clusters(CLUSTERS, people, unlabelled="skip"), plain(CLUSTERS[20:], PEOPLE[20:]))
    distinct = np.append(1000 + np.arange(20), PEOPLE[20:])
    assert_figures(ffe.evaluate_clusters(CLUSTERS, people, unlabelled="distinct"), plain(CLUSTERS, distinct))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines(CLUSTERS[1:]), "found.csv: it has 299 items, but truth.csv has 300"),
        (lines([f"x{name[7:]}" for name in NAMES], CLUSTERS), "found.csv: it has no label for 'photos/0.jpg'"),
        ("", "found.csv"),
    ],
    ids=range(3),
)
def test_bad_files(tmp_path, capsys, text, message):
    (tmp_path / "found.csv").write_text(text)
    assert main(["clusters", "found.csv", "--labels", "truth.csv"]) == 2
    assert message in capsys.readouterr().err


def test_rows_in_another_order_are_noted():
    assert "no better than chance" in ffe.evaluate_clusters(CLUSTERS[::-1], PEOPLE).notes[-1]


def test_a_suite(tmp_path):
    (tmp_path / "data").mkdir()
    np.savetxt("data/part1_test.meta", PEOPLE, "%d")
    np.savetxt("found.meta", CLUSTERS, "%d")
    (tmp_path / "suite.toml").write_text('data = "data"\n[models.dbscan]\npredictions = "found.meta"\n')
    assert_figures(*ffe.run("suite.toml", out="out"), plain(CLUSTERS, PEOPLE))


def as_figures(expected):
    values = [*expected["pairwise_p_r_f"], *expected["bcubed_p_r_f"], expected["nmi"]]
    return dict(zip(FIGURES, values, strict=True))


@pytest.mark.parametrize("name", ["lfw_dbscan_loose", "lfw_dbscan_tight"])
def test_lfw(data, tmp_path, name):
    for one in (name, "lfw_truth"):
        (tmp_path / f"{one}.meta").write_bytes(lzma.decompress((data / f"clustering/{one}.meta.xz").read_bytes()))
    expected = json.loads((data.parent / "expected/clustering.json").read_text())[name]
    result = ffe.evaluate_clusters(f"{name}.meta", "lfw_truth.meta")
    for start, case in (("", "all"), ("assigned_", "minus_one_removed"), ("grouped_", "singleton_clusters_removed")):
        assert_figures(result, as_figures(expected[case]), start)


def test_five_million_items(data):
    expected = json.loads((data.parent / "expected/clustering.json").read_text())["synthetic_5206761"]["all"]
    assert_figures(ffe.evaluate_clusters(*made_up.large_clustering(5_206_761, 77_157)), as_figures(expected))
