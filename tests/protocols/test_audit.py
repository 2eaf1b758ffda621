"""The audit against plain NumPy and the originals' results, and leaving its findings out."""

import json

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.cli import main

RNG = np.random.default_rng(0)
TRUTH = RNG.permutation(np.arange(300) // 5)
VECTORS = np.float32(RNG.standard_normal((60, 64))[TRUTH] + 0.6 * RNG.standard_normal((300, 64)))
LABELS = TRUTH.copy()
MOVED = int(np.flatnonzero(TRUTH == 3)[0])
LABELS[MOVED] = 4
LABELS[np.flatnonzero(TRUTH == 7)[:2]] = 60
ORIGINAL, COPY = np.flatnonzero(TRUTH == 9)[:2]
VECTORS[COPY] = 2 * VECTORS[ORIGINAL] + 0.01
NAMES = [f"p{label:02}/{row}.jpg" for row, label in enumerate(LABELS)]
SET = {"embs": VECTORS, "names": NAMES}


def unit(vectors):
    return vectors / np.linalg.norm(vectors.astype(float), axis=-1, keepdims=True)


def lists(result):
    return json.dumps(result.to_dict()["curves"])


def test_planted_faults_are_found_by_default():
    result = ffe.audit(SET, against={"embs": VECTORS[TRUTH == 20][:1]})
    suspects = result.curves["suspect_images"]
    assert (suspects["image"].tolist(), suspects["likelier_identity"].tolist()) == ([NAMES[MOVED]], ["p03"])
    assert [result.curves["duplicate_identities"][key].tolist() for key in ("identity", "same_as")] == [
        ["p60"],
        ["p07"],
    ]
    assert result.curves["near_duplicates"]["image"].tolist() == [NAMES[COPY]]
    assert result.curves["overlap"]["identity"].tolist() == ["p20"]
    assert result.metrics["unique_identities"] == 60


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.85])
def test_against_plain_numpy(device, monkeypatch, threshold):
    monkeypatch.setattr("fastfaceeval.protocols.audit.members._VALUES_TOGETHER", 64 * 7)
    result = ffe.audit(VECTORS, LABELS, threshold=threshold, device=device)
    units = unit(VECTORS)
    sums = np.array([units[label == LABELS].sum(axis=0) for label in range(61)])
    apart = (units * unit(sums[LABELS] - units)).sum(axis=1)
    suspects = np.argsort(apart)[: np.count_nonzero(apart < threshold)]
    assert set(result.curves["suspect_images"]["image"]) == set(suspects)
    np.testing.assert_allclose(result.curves["suspect_images"]["score"], apart[suspects], atol=1e-5)
    assert result.metrics["published_outliers"] == ((units * unit(sums)[LABELS]).sum(axis=1) < threshold).sum()
    alike = np.tril(unit(sums) @ unit(sums).T, -1) > threshold
    assert len(result.curves["duplicate_identities"]["score"]) == alike.sum()
    assert result.metrics["unique_identities"] == 61 - alike.any(axis=1).sum()


@pytest.mark.parametrize("most_whole", [100_000, 100])
@pytest.mark.parametrize("shards", [2, 70])
def test_shards_and_large_sets_find_copies_under_any_label(monkeypatch, tmp_path, most_whole, shards):
    vectors = VECTORS.copy()
    vectors[np.flatnonzero(LABELS == 30)[0]] = vectors[np.flatnonzero(LABELS == 31)[0]]
    vectors[np.flatnonzero(LABELS == 60)[0]] = vectors[np.flatnonzero(LABELS == 7)[0]]
    vectors[[np.flatnonzero(label == LABELS)[0] for label in (40, 41)]] = np.arange(64) % 3
    options = {"embeddings": vectors, "labels": LABELS, "against": VECTORS[:40]}
    whole = ffe.audit(**options)
    assert whole.metrics["near_duplicates"] == 4
    monkeypatch.setattr("fastfaceeval.protocols.audit.search.MOST_COMPARED_WHOLE", most_whole)
    assert lists(ffe.audit(**options, shard=ffe.Shard(None, shards, tmp_path))) == lists(whole)


def test_odd_sets():
    singletons = ffe.audit(VECTORS, np.arange(300))
    assert "no image could be checked" in singletons.notes[0]
    assert ffe.audit(VECTORS, np.zeros(300, int), threshold=0.5).metrics["unique_identities"] == 1
    opposite = ffe.audit(np.stack([VECTORS[0], -VECTORS[0], VECTORS[1]]), [0, 0, 1], threshold=0.5)
    assert opposite.curves["suspect_images"]["score"] == pytest.approx([-1, -1], abs=1e-5)
    with pytest.raises(ffe.InputError, match="too few"):
        ffe.audit(VECTORS, LABELS % 4)
    blank = SET | {"embs": VECTORS * (np.arange(300) != 8)[:, None]}
    with pytest.raises(ffe.InputError, match=f"{NAMES[8]}' is all zeros"):
        ffe.audit(blank)
    assert ffe.audit(blank, missing="skip").counts["images"] == 299


def test_the_written_lists_can_be_excluded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("set", **SET)
    assert main(["audit", "--embeddings", "set.npz", "--out", "found", "--require", "suspect_images==0"]) == 1
    files = [f"found/{name}.csv" for name in ("suspect_images", "duplicate_identities", "near_duplicates")]
    kept = (LABELS != 60) & ~np.isin(np.arange(300), [MOVED, COPY])
    clean = ffe.evaluate_all_pairs(VECTORS[kept], LABELS[kept])
    assert ffe.evaluate_all_pairs("set.npz", exclude=files).metrics == clean.metrics
    assert main(["audit", "--embeddings", "set.npz", "--exclude", *files, "--out", "again"]) == 0
    assert ffe.load_results("again")[0].metrics["suspect_images"] == 0
    assert ffe.evaluate_all_pairs("set.npz", exclude="again/suspect_images.csv").counts["images"] == 300


def test_exclusions_in_pairs_and_searches(tmp_path):
    listed = tmp_path / "list.txt"
    listed.write_text(f"p04\n{NAMES[COPY]}\n")
    kept = (LABELS != 4) & (np.arange(300) != COPY)
    order = np.argsort(LABELS, kind="stable")
    rows = np.stack([order[:-1], order[1:]], axis=1)
    pairs = [(NAMES[a], NAMES[b], int(LABELS[a] == LABELS[b])) for a, b in rows]
    fewer = [pair for pair, stays in zip(pairs, kept[rows].all(axis=1), strict=True) if stays]
    for embeddings in (SET, VECTORS[rows.ravel()]):
        result = ffe.evaluate_pairs(pairs, embeddings, exclude=listed)
        assert np.array_equal(result.scores, ffe.evaluate_pairs(fewer, SET).scores)
    quality = {"embeddings": SET, "quality": "length"}
    assert (
        ffe.evaluate_quality(pairs, **quality, exclude=listed).metrics == ffe.evaluate_quality(fewer, **quality).metrics
    )

    def sides(mask):
        return ({"embs": VECTORS[side], "names": np.array(NAMES)[side]} for side in (mask & is_probe, mask & ~is_probe))

    is_probe = np.arange(300) % 3 == 0
    found = ffe.evaluate_identification(*sides(LABELS >= 0), exclude=listed)
    assert found.metrics == ffe.evaluate_identification(*sides(kept)).metrics
    listed.write_text("somebody else\n")
    with pytest.raises(ffe.InputError, match="nothing that it lists"):
        ffe.evaluate_all_pairs(SET, exclude=listed)


@pytest.fixture(scope="module")
def lfw(data):
    with np.load(data / "lfw/mobilefacenet.npz") as file:
        names = file["names" if "names" in file else "imagenames"].astype(str)
        return np.float32(file["embs"]) + np.float32(file["embs_f"]), names


def test_the_originals_results_on_lfw(data, lfw):
    expected = json.loads((data.parent / "expected/cleaning.json").read_text())["lfw"]
    vectors, names = lfw
    faces = {"embs": vectors, "names": names}
    for threshold, outliers in expected["outliers"].items():
        result = ffe.audit(faces, threshold=0.7, image_threshold=float(threshold))
        assert result.metrics["published_outliers"] == outliers["count"]
        scores = dict(
            zip(*(result.curves["suspect_images"][key] for key in ("image", "score_with_itself")), strict=True)
        )
        assert {name: scores[name] for name in outliers["images"]} == pytest.approx(outliers["images"], abs=1e-6)
    twins = result.curves["duplicate_identities"]
    found = dict(zip(map("{} {}".format, twins["same_as"], twins["identity"]), twins["score"], strict=True))
    listed = (line.rpartition(" ") for line in expected["centre_pairs_above_0.7"])
    assert found == pytest.approx({pair: float(score) for pair, _, score in listed}, abs=2e-6)
    assert ffe.audit(faces, threshold=0.4).metrics["unique_identities"] == expected["unique_identities"]["count"]
    first, second = ({"embs": vectors[side], "names": names[side]} for side in (names < "M", names >= "M"))
    for threshold in ("0.3", "0.4", "0.5", "0.7"):
        overlap = ffe.audit(second, against=first, threshold=float(threshold)).metrics["overlapping_identities"]
        assert overlap == expected["overlap"][threshold]["dropped_from_second"]


def test_moved_images_and_split_people_are_near_the_top_in_lfw(lfw):
    vectors, names = lfw
    rng = np.random.default_rng(0)
    labels = np.unique([name.partition("/")[0] for name in names], return_inverse=True)[1]
    sizes = np.bincount(labels)
    split = rng.choice(np.flatnonzero(sizes >= 4), 30, replace=False)
    moved = rng.choice(np.flatnonzero((sizes[labels] >= 2) & ~np.isin(labels, split)), 100, replace=False)
    labels[moved] = rng.choice(np.setdiff1d(np.flatnonzero(sizes >= 2), split), 100)
    for at, person in enumerate(split):
        labels[np.flatnonzero(labels == person)[::2]] = len(sizes) + at
    result = ffe.audit(vectors, labels)
    found_images = np.isin(moved, result.curves["suspect_images"]["image"][:150]).sum()
    found_people = np.isin(
        len(sizes) + np.arange(30), result.curves["duplicate_identities"]["identity"][:60].astype(int)
    )
    assert found_images >= 95
    assert found_people.sum() >= 29


def test_nothing_is_excluded_from_the_other_set(tmp_path):
    (listed := tmp_path / "list.csv").write_text("identity\n21\nabsent\n")
    other = {"embs": VECTORS[TRUTH == 20], "labels": np.full(5, 21)}
    result = ffe.audit(VECTORS, LABELS, against=other, exclude=listed)
    assert result.counts["excluded_images"] == 5
    assert [result.curves["overlap"][key].tolist() for key in ("identity", "in_other_set")] == [["20"], ["21"]]
    assert "such as 'absent'" in result.notes[0]


def test_folders_that_are_not_people_hide_nobody():
    rows = np.flatnonzero(TRUTH < 30)
    other = {"embs": VECTORS[rows], "names": [f"{('gallery', 'probe')[row % 2]}/{row}.jpg" for row in rows]}
    result = ffe.audit(SET, against=other)
    assert set(result.curves["overlap"]["identity"]) >= {f"p{person:02}" for person in range(30)}
    assert result.counts["other_identities"] == len(rows)
    assert "do not seem to be people" in result.notes[0]


def test_a_gate_on_suspects_needs_images_that_were_checked(tmp_path):
    np.savez(path := tmp_path / "e.npz", embs=VECTORS, labels=np.arange(300))
    assert main(["audit", "--embeddings", str(path), "--require", "suspect_images==0"]) == 2


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        ("image\n7\n", {"names": [f"{row + 1}.jpg" for row in range(300)]}, "nothing that it lists"),
        ("image,labelled_as\n7,999\n", {}, "in the order that was audited"),
        ("a/9.jpg\nb/9.jpg\n", {"names": [f"{row}.jpg" for row in range(300)]}, "could be either"),
        ("score,first,identity\n0.1,a.jpg,3\n", {}, "not clear which of its columns"),
    ],
)
def test_lists_that_might_remove_the_wrong_image(tmp_path, text, data, message):
    (path := tmp_path / "list.csv").write_text(text)
    with pytest.raises(ffe.InputError, match=message):
        ffe.evaluate_all_pairs({"embs": VECTORS, "labels": LABELS} | data, exclude=path)


@pytest.mark.parametrize("missing", [None, "reject", "skip"])
def test_an_excluded_image_needs_no_embedding_and_no_value(tmp_path, missing):
    (path := tmp_path / "list.csv").write_text(f"verdict,image\nwrong,{NAMES[0]}\n")
    broken = SET | {"embs": np.vstack([VECTORS[:1] * np.nan, VECTORS[1:]])}
    pairs = [(a, b) for a in range(0, 300, 10) for b in range(a + 1, 300) if LABELS[a] == LABELS[b] or b % 40 == 1]
    rows = (f"{NAMES[a]} {NAMES[b]} {int(LABELS[a] == LABELS[b])}\n" for a, b in pairs)
    (listed := tmp_path / "pairs.txt").write_text("".join(rows))
    for evaluate, options in (
        (ffe.evaluate_all_pairs, {"by": {name: len(name) for name in NAMES[1:]}}),
        (ffe.evaluate_quality, {"quality": "length"}),
        (ffe.evaluate_quality, {"quality": "length", "protocol": listed}),
        (ffe.evaluate_pairs, {"protocol": listed, "folds": 2}),
    ):
        whole, result = (evaluate(embeddings=one, exclude=path, missing=missing, **options) for one in (SET, broken))
        assert (repr(result.metrics), result.counts, result.notes) == (repr(whole.metrics), whole.counts, whole.notes)


@pytest.mark.parametrize("entry", ["a3.jpg", "s3"])
def test_exclusions_from_score_files(tmp_path, entry):
    def written(name, rows):
        lines = (
            f"a{at % 9}.jpg,b{at}.jpg,s{at % 9},s{at % 9 + 10 * (at % 2)},{np.sin(at) - at % 2},{at % 7}\n"
            for at in rows
        )
        (tmp_path / name).write_text("first,second,subject_a,subject_b,score,quality\n" + "".join(lines))
        return tmp_path / name

    whole, rest = written("whole.csv", range(200)), written("rest.csv", [at for at in range(200) if at % 9 != 3])
    (path := tmp_path / "list.txt").write_text(entry)
    assert ffe.evaluate_scores(whole, dev=whole, exclude=path).metrics == ffe.evaluate_scores(rest, dev=rest).metrics
    assert ffe.evaluate_quality(whole, exclude=path).metrics == ffe.evaluate_quality(rest).metrics
    with pytest.raises(ffe.InputError, match="names no images or subjects"):
        ffe.evaluate_scores([0.9, 0.1], [1, 0], exclude=path)
