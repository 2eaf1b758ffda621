import math

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fastfaceeval as ffe
import oracles
from conftest import SMALL
from fastfaceeval import synthetic
from fastfaceeval.cli import main


def meta(root, name):
    return next(root.glob(f"meta/*{name}*"))


def arrays(release):
    with np.load(release[1]) as file:
        return dict(file)


def reference_templates(release, flip=True, normalize=False, detector_score=True):
    templates, media = np.loadtxt(meta(release[0], "tid_mid"), int, usecols=(1, 2)).T
    scores = np.loadtxt(meta(release[0], "5pts"), usecols=11) if detector_score else None
    embs, mirrored = arrays(release).values()
    pooled = oracles.pooled(embs, templates, media, mirrored if flip else None, normalize, scores)
    return dict(zip(np.unique(templates), pooled, strict=True))


def reference_scores(release, **pooling):
    vectors, pairs = reference_templates(release, **pooling), np.loadtxt(meta(release[0], "pair_label"), int)
    return np.array([vectors[left] @ vectors[right] for left, right, _ in pairs]), pairs[:, 2]


def test_verification(release):
    result, (scores, labels) = ffe.evaluate_ijb(*release), reference_scores(release)
    np.testing.assert_allclose(result.scores, scores, rtol=0, atol=1e-6)
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-9)
    rejected, false_accepts, false_rejects = oracles.at_far(scores[labels == 1], scores[labels == 0], 1e-2)
    assert result.metrics["threshold_at_far_1e-2"] == pytest.approx(rejected, abs=1e-6)
    assert result.metrics["achieved_far_at_far_1e-2"] == false_accepts / SMALL.impostors
    assert result.metrics["tar_at_far_1e-2"] == (SMALL.probes - false_rejects) / SMALL.probes < 1
    assert result.unresolved == ("far_1e-6", "far_1e-5", "far_1e-4")


def test_ablation_equals_eight_runs(release):
    results = ffe.ablate_ijb(*release, task="both")
    options = [{key: result.settings[key] for key in ("flip", "normalize", "detector_score")} for result in results]
    assert len({tuple(pooling.values()) for pooling in options}) == 8
    for result, pooling in zip(results, options, strict=True):
        single = ffe.evaluate_ijb(*release, task="both", **pooling)
        assert single.metrics == result.metrics
        np.testing.assert_allclose(single.scores, reference_scores(release, **pooling)[0], rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["IJBB", "IJBC"])
def test_identification(tmp_path, name):
    release = synthetic.write_release(tmp_path, synthetic.Shape(60, 420, 900, 100, 12), name=name)
    metrics, vectors = ffe.evaluate_ijb(*release, task="identify").metrics, reference_templates(release)
    rosters = [np.unique(np.loadtxt(path, int, delimiter=",", skiprows=1, usecols=(0, 1)), axis=0)
               for path in sorted(release[0].glob("meta/*.csv"))]  # fmt: skip

    def search(gallery):
        scores = np.array([[vectors[probe] @ vectors[one] for one in gallery[:, 0]] for probe in rosters[2][:, 0]])
        mate = rosters[2][:, 1:] == gallery[:, 1]
        mated = mate.any(axis=1)
        return scores, mate, mated, 1 + (scores[mated] > scores[mate][:, None]).sum(axis=1)

    ranks, tpirs = [], []
    for scores, mate, mated, found in map(search, rosters[:2]):
        alarms = np.sort(scores[~mated].max(axis=1))[::-1]
        allowed = [len(alarms) // 10 - 1, len(alarms) // 10, 0]
        tpirs.append([np.mean((found == 1) & (scores[mate] > alarms[count])) for count in allowed])
        ranks.extend(found)
    assert [metrics[f"rank_{k}"] for k in (1, 5, 10)] == [np.mean(np.array(ranks) <= k) for k in (1, 5, 10)]
    names = "published_tpir_at_fpir_1e-1", "tpir_at_fpir_1e-1", "published_tpir_at_fpir_1e-4"
    assert [metrics[name] for name in names] == pytest.approx(np.mean(tpirs, axis=0))

    scores, mate, _, found = search(np.vstack(rosters[:2]))
    assert [metrics[f"closed_set_rank_{k}"] for k in (1, 5)] == [np.mean(found <= k) for k in (1, 5)]
    assert metrics["closed_set_rank_1"] < metrics["rank_1"] < 1
    for far, key in ((0.01, "1e-2"), (0.1, "1e-1")):
        threshold = np.sort(scores[~mate])[-math.ceil(420 * far)]
        assert metrics[f"closed_set_highest_rejected_at_far_{key}"] == pytest.approx(threshold, abs=1e-6)
        assert metrics[f"closed_set_pr_at_far_{key}"] == np.mean(scores[mate] > threshold)


def test_a_collapsed_model_earns_nothing(release):
    result = ffe.evaluate_ijb(release[0], np.tile(np.eye(1, 8), (SMALL.images, 1)), task="both")
    assert (result.metrics["auc"], result.metrics["tpir_at_fpir_1e-1"]) == (0.5, 0)
    assert result.metrics["closed_set_rank_1"] == 1 / SMALL.subjects
    assert any("chance" in note for note in result.notes)


def rewrite(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_line_and_column_order_change_nothing(release):
    expected = ffe.evaluate_ijb(*release, task="both").metrics
    rewrite(meta(release[0], "pair_label"), np.random.default_rng(0).permutation)
    rewrite(meta(release[0], "G1"), lambda lines: [",".join(line.strip().split(",")[::-1]) + "\n" for line in lines])
    rewrite(meta(release[0], "G2"), lambda lines: lines[:0:-1])
    assert ffe.evaluate_ijb(*release, task="both").metrics == expected


def test_every_way_to_store_embeddings(release, tmp_path):
    expected, stored = ffe.evaluate_ijb(*release).scores, arrays(release)
    np.savez_compressed(tmp_path / "compressed.npz", **stored)
    np.savez(tmp_path / "odd.npz", embs=np.asfortranarray(stored["embs"]), embs_f=stored["embs_f"].astype(">f8"))
    np.save(tmp_path / "summed.npy", stored["embs"] + stored["embs_f"])
    for source in (stored, *(tmp_path / name for name in ("compressed.npz", "odd.npz", "summed.npy"))):
        np.testing.assert_array_equal(ffe.evaluate_ijb(release[0], source).scores, expected)
    unflipped = ffe.evaluate_ijb(release[0], stored["embs"])
    assert (unflipped.settings["flip"], len(unflipped.notes)) == (False, 1)
    assert len(ffe.ablate_ijb(release[0], stored["embs"])) == 4


def test_names_put_the_rows_in_order(release):
    names = np.array([f"loose_crop/{number + 1}.png" for number in range(SMALL.images)])
    order = np.argsort(names)
    source = {key: values[order] for key, values in (arrays(release) | {"names": names}).items()}
    np.testing.assert_allclose(ffe.evaluate_ijb(release[0], source).scores, reference_scores(release)[0], atol=1e-6)
    source["names"][0] = "stranger.jpg"
    with pytest.raises(ffe.InputError, match=r"tid_mid.txt, line 1: .* no embedding"):
        ffe.evaluate_ijb(release[0], source)


def test_side_by_side_views_are_never_guessed(tmp_path):
    release = synthetic.write_release(tmp_path, synthetic.Shape(10, 20, 100, 50, 64))
    np.save(tmp_path / "both.npy", np.hstack(list(arrays(release).values())))
    with pytest.raises(ffe.InputError, match="side-by-side"):
        ffe.evaluate_ijb(release[0], tmp_path / "both.npy")
    summed, single = (
        ffe.evaluate_ijb(release[0], tmp_path / "both.npy", layout=one) for one in ("side-by-side", "single")
    )
    assert summed.metrics == ffe.evaluate_ijb(*release).metrics
    assert single.counts["dimensions"] == 128


def test_ready_made_scores(release):
    scores, _ = reference_scores(release)
    expected = ffe.evaluate_ijb(release[0], scores=scores).metrics
    assert expected == pytest.approx(ffe.evaluate_ijb(*release).metrics, abs=1e-6)
    distances = ffe.evaluate_ijb(release[0], scores=2 - 2 * scores, distance=True).metrics
    assert distances["tar_at_far_1e-2"] == expected["tar_at_far_1e-2"]
    assert distances["threshold_at_far_1e-2"] == pytest.approx(2 - 2 * expected["threshold_at_far_1e-2"])
    for bad, cause in (
        (-scores, "use distance=True"),
        (scores[1:], "1589 scores but .* 1590"),
        (scores * np.nan, "NaN"),
    ):
        with pytest.raises(ffe.InputError, match=cause):
            ffe.evaluate_ijb(release[0], scores=bad)


def replaced(number, line):
    return lambda lines: [*lines[: number - 1], line + "\n", *lines[number:]]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tid_mid", replaced(7, "7.jpg 1"), "tid_mid.txt, line 7: expected 3 fields"),
        ("5pts", lambda lines: lines[:-1], "lists 500 images but .* lists 499"),
        ("5pts", lambda lines: lines[:4] + lines[5:], "score.txt, line 5: it names another image than .* line 5"),
        ("5pts", replaced(3, "3.jpg" + " 1" * 10 + " -1"), "line 3: the detector score is negative"),
        ("pair_label", replaced(9, "99999 1 0"), "label.txt, line 9: first template '99999' has no images"),
        ("pair_label", lambda lines: [line for line in lines if line.endswith("0\n")], "no genuine pair"),
        ("pair_label", lambda lines: [line for line in lines if line.endswith("1\n")], "no impostor pair"),
        ("G1", replaced(2, "99999,1,x"), "G1.csv, line 2: template '99999' has no images"),
        ("G1", lambda lines: [*lines, lines[1].replace(",1,", ",777,")], r"line \d+: .* another subject"),
        ("G2", lambda lines: [line.replace(",16,", ",1,") for line in lines], "subject 1 has more than one"),
        ("G2", lambda lines: [line.replace(",", ",999", 1) for line in lines[1:]], "none of its subjects"),
    ],
)
def test_bad_meta_files(release, name, change, cause):
    rewrite(meta(release[0], name), change)
    with pytest.raises(ffe.InputError, match=cause):
        ffe.evaluate_ijb(*release, task="both")


def test_missing_meta_files(release, tmp_path):
    meta(release[0], "5pts").unlink()
    with pytest.raises(ffe.InputError, match=r"ijbc_name_5pts_score.txt.*InsightFace"):
        ffe.evaluate_ijb(*release)
    assert ffe.evaluate_ijb(*release, detector_score=False).metrics["auc"] > 0.9
    with pytest.raises(ffe.InputError, match=r"neither.*NIST"):
        ffe.evaluate_ijb(tmp_path, release[1])


def with_row(values, value):
    return np.where(np.arange(len(values))[:, None] == 41, np.float32(value), values)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda embs: {"embs": embs[1:]}, r"shape \(499, 24\), but .* needs \(500, dimensions\)"),
        (lambda embs: {"embs": embs[:, :2]}, r"not \(500, 2\)"),
        (lambda embs: {"embs": embs[None]}, r"not \(1, 500, 24\)"),
        (lambda embs: {"embs": embs, "embs_f": embs[1:]}, "embs_f has"),
        (lambda embs: {"a": embs, "b": embs}, "any of these: array 'a' .* array 'b'"),
        (lambda embs: {"embs": embs.astype(str)}, "real numbers"),
        (lambda embs: {"embs": with_row(embs, 0), "embs_f": embs}, r"\(embs\): row 41 .* all zeros"),
        (lambda embs: {"embs": embs, "embs_f": with_row(embs, np.nan)}, r"\(embs_f\): row 41 .* NaN"),
    ],
)
def test_bad_embeddings(release, change, cause):
    np.savez(release[1], **change(arrays(release)["embs"]))
    with pytest.raises(ffe.InputError, match=f"IJBC.npz.*{cause}"):
        ffe.evaluate_ijb(*release)


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_damaged_embeddings_files(release, tmp_path, save):
    path, embs = tmp_path / "damaged", arrays(release)["embs"]
    with open(path, "wb") as file:
        save(file, embs) if save is np.save else save(file, embs=embs)
    whole = path.read_bytes()
    for damaged in (b"", whole[:5], whole[:70], whole[:-200], whole[:20] + b"(" * 90 + whole[110:]):
        path.write_bytes(damaged)
        with pytest.raises(ffe.InputError, match="damaged"):
            ffe.evaluate_ijb(release[0], path)


def test_a_gate_adds_its_fpir(release):
    command = ["ijb", str(release[0]), "--embeddings", str(release[1]), "--task", "identify"]
    assert main([*command, "--require", "tpir_at_fpir_0.25>=0"]) == 0
