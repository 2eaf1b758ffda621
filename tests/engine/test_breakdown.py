"""Errors by a number or category of the images, in each protocol."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import fastfaceeval as ffe
import people
from fastfaceeval.cli import main

FACES = people.make(40, noise=1.1)
NAMES = FACES["names"].tolist()
YAW = np.random.default_rng(2).uniform(-90, 90, len(NAMES)).round(1)
BINS = ["under_-30", "-30_to_30", "from_30"]
LEFT, RIGHT, LISTED = people.pairs_of(FACES, 3000)
COSINES = people.cosines(FACES["embs"], FACES["embs"])
OPTIONS = {"by": dict(zip(NAMES, YAW, strict=True)), "bins": [-30, 30], "far": [0.01, 0.1]}


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(result, bins, scores, same, threshold):
    """`bins` has both sides' for each pair."""
    low, high = np.sort(bins, axis=0)
    for first, second in itertools.combinations_with_replacement(range(len(BINS)), 2):
        own = (low == first) & (high == second)
        ending = f"by_{BINS[first]}_vs_{BINS[second]}"
        expected = {"frr": scores[own & same] < threshold, "far": scores[own & ~same] >= threshold}
        for rate, errors in expected.items():
            assert result.metrics[f"{rate}_{ending}"] == pytest.approx(errors.mean())
            bounds = result.intervals[f"{rate}_{ending}"]
            assert bounds[0] - 1e-9 <= errors.mean() <= bounds[1] + 1e-9
    assert result.curves["breakdown"]["genuine"].sum() == same.sum()


def check_rows(result, left, right, threshold):
    bins = np.searchsorted([-30, 30], YAW, "right")
    check(result, bins[[left, right]], COSINES[left, right], FACES["labels"][left] == FACES["labels"][right], threshold)


def write_scores():
    rows = (
        f"{a},{b},{COSINES[left, right]},{int(same)}\n"
        for (a, b, same), left, right in zip(LISTED, LEFT, RIGHT, strict=True)
    )
    Path("scores.csv").write_text("image1,image2,score,label\n" + "".join(rows))


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_pairs_scores_and_all_pairs(threshold):
    write_scores()
    options = OPTIONS | {"threshold": threshold, "analyse": True}
    for result, rows in (
        (ffe.evaluate_pairs(LISTED, FACES, **options), (LEFT, RIGHT)),
        (ffe.evaluate_scores("scores.csv", **options), (LEFT, RIGHT)),
        (ffe.evaluate_all_pairs(FACES, **options), np.triu_indices(len(NAMES), 1)),
    ):
        # The margin is for the oracle's own rounding.
        check_rows(result, *rows, threshold or result.metrics["threshold_at_far_1e-2"] + 1e-6)


def test_distances():
    result = ffe.evaluate_pairs(LISTED, FACES, metric="euclidean", threshold=6.0, analyse=True, **OPTIONS)
    bins = np.searchsorted([-30, 30], YAW, "right")[[LEFT, RIGHT]]
    check(result, bins, -result.scores, np.arange(3000) % 2 == 0, -6)


def test_shards_merge_to_the_whole():
    np.savez("faces.npz", **FACES, yaw=YAW)
    command = ["allpairs", "--embeddings", "faces.npz", "--by", "faces.npz", "--far", "0.01", "--quiet"]
    assert main([*command, "--out", "whole"]) == 0
    assert main([*command, "--shard", "all/3", "--parts", "parts"]) == 0
    assert main(["merge", "parts", "--out", "merged", "--quiet"]) == 0
    whole, merged = (ffe.load_results(name)[0] for name in ("whole", "merged"))
    assert (merged.metrics, merged.intervals) == (whole.metrics, whole.intervals)
    assert len(whole.curves["breakdown"]["first"]) == 10
    assert Path("merged/breakdown.png").exists()


def test_a_template_has_the_mean_of_its_images(release):
    meta = release[0] / "meta"
    names, templates, _ = np.loadtxt(meta / "ijbc_face_tid_mid.txt", str).T
    yaw = np.random.default_rng(0).uniform(-150, 150, len(names))
    first, second, same = np.loadtxt(meta / "ijbc_template_pair_label.txt", str).T
    bins = {one: np.searchsorted([-30, 30], yaw[templates == one].mean(), "right") for one in set(templates)}
    options = OPTIONS | {"by": dict(zip(names[::-1], yaw[::-1], strict=True)), "analyse": True}
    result = ffe.evaluate_ijb(*release, **options)
    sides = np.array([[bins[one] for one in side] for side in (first, second)])
    check(result, sides, result.scores, same == "1", result.metrics["threshold_at_far_1e-2"])
    ready = ffe.evaluate_ijb(release[0], scores=result.scores, **options | {"by": yaw})
    assert ready.metrics == result.metrics
    words = ffe.evaluate_ijb(*release, by=np.where(yaw > 0, "left", "right").tolist())
    assert set(words.curves["breakdown"]["first"]) == {"left", "right", "mixed"}
    with pytest.raises(ffe.InputError, match="has no value for this image"):
        ffe.evaluate_ijb(*release, by=dict(zip(names[1:], yaw[1:], strict=True)))


def bins_of(values, **options):
    result = ffe.evaluate_all_pairs(FACES, by=values, far=[0.01], **options)
    return list(dict.fromkeys(result.curves["breakdown"]["second"].tolist()))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(200), ["under 50", "50 to 100", "100 to 149", "from 149"]),
        (np.arange(200) / 1000, ["under 0.05", "0.05 to 0.1", "0.1 to 0.149", "from 0.149"]),
        (np.arange(200) % 3 * 45, ["0", "45", "90"]),
        (np.maximum(np.arange(200) - 179, 0), ["under 1", "1 to 7", "7 to 14", "from 14"]),
        (["profile", "frontal", "frontal", None] * 50, ["frontal", "profile", "unknown"]),
        ([1.5, np.nan] * 100, ["1.5", "unknown"]),
        ([True, False] * 100, ["False", "True"]),
    ],
)
def test_default_bins(values, expected):
    assert bins_of(values) == expected


def test_entries_of_other_images_change_nothing():
    assert bins_of(OPTIONS["by"] | {"Total": 1e6, "other/1.jpg": None}) == bins_of(YAW)
    assert bins_of(dict.fromkeys(NAMES, "frontal") | {"other/1.jpg": "profile"}) == ["frontal"]


def test_an_empty_bin_is_named_and_passes_no_gate(capsys):
    np.savez("faces.npz", **FACES)
    Path("yaw.csv").write_text("image,yaw\n" + "".join(f"{name},{yaw}\n" for name, yaw in zip(NAMES, YAW, strict=True)))
    command = "allpairs --embeddings faces.npz --by yaw.csv --bins -30 100 --json out.json --require"
    assert main([*command.split(), "frr_by_under_-30_vs_from_100<=0.5"]) == 1
    assert "No pair has an image in these bins: from 100." in capsys.readouterr().out
    assert json.loads(Path("out.json").read_text())["metrics"]["frr_by_from_100_vs_from_100"] is None
    assert main([*command.split(), "frr_by_under_-30_vs_-30_to_100<=1"]) == 0


def test_a_column_is_never_guessed():
    rows = (f"{name},{at // 5},{at},{yaw}\n" for at, (name, yaw) in enumerate(zip(NAMES, YAW, strict=True)))
    Path("facts.csv").write_text("image,subject,age,yaw\n" + "".join(rows))
    with pytest.raises(ffe.InputError, match=r"'age'.*'yaw'"):
        bins_of("facts.csv")
    assert bins_of("facts.csv", columns={"by": "yaw"}) == bins_of(YAW)


def test_a_series_is_read_by_its_index():
    series = pytest.importorskip("pandas").Series(YAW, NAMES)[::-1]
    assert ffe.evaluate_all_pairs(FACES, by=series).metrics == ffe.evaluate_all_pairs(FACES, by=YAW).metrics


def test_groups_and_bins_together():
    groups = {name: "ab"[at // 100] for at, name in enumerate(NAMES)}
    metrics = ffe.evaluate_pairs(LISTED, FACES, groups=groups, **OPTIONS).metrics
    assert {"frr_group_a", "frr_by_from_30_vs_from_30"} <= metrics.keys()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": YAW[1:]}, "or 200 values, one for each row"),
        ({"by": dict(zip(NAMES[1:], YAW[1:], strict=True))}, "no value for 'p00/000.jpg'"),
        ({"by": [np.nan] * 200}, "every value is missing"),
        ({"by": NAMES}, "200 categories"),
        ({"by": [*map(str, YAW[1:]), "left"]}, "'left' among its numbers"),
        ({"by": ["a", "b"] * 100, "bins": [1]}, "bins are for numbers"),
        ({"by": YAW, "bins": [3, 1]}, "each above the last"),
        ({"by": YAW, "bins": [np.nan]}, "finite"),
        ({"bins": [1]}, "needs"),
        ({"by": YAW, "groups": ["a"] * 200}, "give one of them"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ffe.InputError, match=message):
        ffe.evaluate_all_pairs(FACES, **options)


@pytest.mark.parametrize("bins", [object(), {"yaw": [0]}])
def test_a_list_must_be_one(bins):
    with pytest.raises(ffe.InputError, match="bins must be a list"):
        ffe.evaluate_all_pairs(FACES, by=YAW, bins=bins)
