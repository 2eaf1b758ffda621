"""Failures to acquire: photos without a face, and rows that are absent or zero."""

import json

import numpy as np
import pytest

import fastfaceeval as ffe
import megafaces
import networks as nw
import people
from fastfaceeval.cli import main

LOST = [0, 7, 8, 31]
KEPT = np.delete(np.arange(60), LOST)


@pytest.fixture
def faces():
    faces = people.make()
    faces["embs"][LOST] = 0
    return faces


def test_they_stop_a_run_unless_asked_for(faces):
    with pytest.raises(ffe.InputError, match=r"'p00/000.jpg'.*missing=.reject. or .skip."):
        ffe.evaluate_all_pairs(faces)


def test_all_pairs(device, faces):
    options = {"far": [0.01], "device": device}
    rejected = ffe.evaluate_all_pairs(faces, missing="reject", analyse=True, **options)
    scores = people.cosines(faces["embs"], faces["embs"])
    assert rejected.metrics["tar_at_far_1e-2"] == people.tar_within(scores, faces["labels"], 0.01)
    assert rejected.counts["failures_to_acquire"] == 4
    scores, same = np.maximum(scores, -2), faces["labels"][:, None] == faces["labels"]
    curve = ffe.roc(genuine=scores[np.triu(same, 1)], impostor=scores[np.triu(~same)])
    assert (rejected.metrics["auc"], rejected.metrics["eer"]) == pytest.approx((curve.auc, curve.eer))
    skipped = ffe.evaluate_all_pairs(faces, missing="skip", **options)
    assert skipped.metrics == ffe.evaluate_all_pairs(people.rows_of(faces, KEPT), **options).metrics


def test_absent_rows_are_like_zero_rows(faces, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("".join(f"{name},{name[:3]}\n" for name in faces["names"]))
    some = people.rows_of(faces, KEPT, "embs", "names")
    _, _, listed = people.pairs_of(faces)
    for missing in ("reject", "skip"):
        assert (
            ffe.evaluate_all_pairs(some, labels, missing=missing).metrics
            == ffe.evaluate_all_pairs(faces, missing=missing).metrics
        )
        assert (
            ffe.evaluate_pairs(listed, some, missing=missing).metrics
            == ffe.evaluate_pairs(listed, faces, missing=missing).metrics
        )


@pytest.mark.parametrize("rule", ["insightface", "facenet", "facexzoo", "exact"])
def test_pairs(faces, rule):
    left, right, listed = people.pairs_of(faces)
    scores, same = people.cosines(faces["embs"], faces["embs"])[left, right], np.arange(200) % 2 == 0
    result = ffe.evaluate_pairs(listed, faces, missing="reject", threshold=-1, rule=rule, analyse=True)
    assert result.metrics["tar_at_far_1e-1"] == people.tar(scores, same, 0.1)
    assert result.metrics["false_rejects"] == np.count_nonzero(np.isinf(scores[same])) > 0
    assert result.metrics["accuracy"] <= 1 - np.isinf(scores[same]).sum() / 200
    assert (
        ffe.evaluate_pairs(listed, faces, missing="skip", rule=rule).counts["genuine"]
        == np.isfinite(scores[same]).sum()
    )


def test_identification(device, faces):
    probes, gallery = people.rows_of(faces, slice(0, None, 2)), people.rows_of(faces, slice(1, 50, 2))
    result = ffe.evaluate_identification(probes, gallery, missing="reject", analyse=True, device=device)
    scores = people.cosines(probes["embs"], gallery["embs"])
    assert result.metrics["rank_1"] == people.rank_1(scores, probes["labels"], gallery["labels"])
    assert result.metrics["rank_50"] == 23 / 25


def test_parts_carry_them(faces, tmp_path):
    probes, gallery = people.rows_of(faces, slice(0, None, 2)), people.rows_of(faces, slice(1, 50, 2))
    for evaluate, sets in ((ffe.evaluate_all_pairs, [faces]), (ffe.evaluate_identification, [probes, gallery])):
        single = evaluate(*sets, missing="reject")
        evaluate(*sets, missing="reject", shard=ffe.Shard(None, 3, tmp_path / evaluate.__name__))
        merged = ffe.merge_parts(tmp_path / evaluate.__name__)
        assert (merged.metrics, merged.counts) == (single.metrics, single.counts)


def test_an_ijb_template_is_pooled_from_the_rest(release):
    embs = dict(np.load(release[1]))["embs"]
    templates = np.loadtxt(next(release[0].glob("meta/*tid_mid.txt")), usecols=1, dtype=int)
    pairs = np.loadtxt(next(release[0].glob("meta/*pair_label.txt")), dtype=int)
    whole = ffe.evaluate_ijb(release[0], embs).scores
    failed, thinned = pairs[0, 0], np.bincount(templates).argmax()
    embs[templates == failed] = embs[np.argmax(templates == thinned)] = 0
    result = ffe.evaluate_ijb(release[0], embs, missing="reject", task="both", analyse=True)
    has_failed, has_thinned = ((pairs[:, :2] == template).any(axis=1) for template in (failed, thinned))
    np.testing.assert_array_equal(result.scores < -1, has_failed)
    np.testing.assert_array_equal(result.scores[~has_failed & ~has_thinned], whole[~has_failed & ~has_thinned])
    skipped = ffe.evaluate_ijb(release[0], embs, missing="skip", task="both", analyse=True)
    np.testing.assert_array_equal(skipped.scores, result.scores[~has_failed])


def test_megaface(tmp_path):
    megafaces.write(tmp_path)
    options = {"ending": "_model.bin", "sizes": [10]}
    max((tmp_path / "facescrub").glob("*/*")).unlink()
    with pytest.raises(ffe.InputError, match="missing="):
        ffe.evaluate_megaface(*megafaces.arguments(tmp_path), **options)
    results = [
        ffe.evaluate_megaface(*megafaces.arguments(tmp_path), missing=way, **options) for way in ("reject", "skip")
    ]
    assert [one.counts["genuine"] for one in results] == [45, 40]
    assert results[0].metrics["rank_1"] * 45 == pytest.approx(results[1].metrics["rank_1"] * 40)


def test_a_shard_of_megaface_may_lack_every_file(tmp_path):
    megafaces.write(tmp_path)
    for name in megafaces.DISTRACTORS[:2]:
        (tmp_path / "megaface" / f"{name}_model.bin").unlink()
    whole, sharded = (
        ffe.evaluate_megaface(
            *megafaces.arguments(tmp_path), ending="_model.bin", missing="reject", shard=shard
        ).metrics
        for shard in (None, ffe.Shard(None, 10))
    )
    assert whole == sharded


@pytest.fixture
def listed(tmp_path, faces):
    rows = zip(faces["names"], faces["labels"], strict=True)
    (tmp_path / "labels.csv").write_text("".join(f"{name},{label}\n" for name, label in rows))
    return tmp_path / "labels.csv"


def test_an_image_of_another_set_is_not_absent(listed):
    probes, gallery = (people.rows_of(people.make(), slice(start, None, 2)) for start in (0, 1))
    result = ffe.evaluate_identification(probes, gallery, probe_labels=listed, missing="reject")
    assert result.metrics == ffe.evaluate_identification(probes, gallery).metrics
    with pytest.raises(ffe.InputError, match="which of them lacks"):
        ffe.evaluate_identification(
            people.rows_of(probes, slice(3, None)), gallery, probe_labels=listed, missing="reject"
        )


@pytest.mark.parametrize("roots", [("", ""), ("probes/", "gallery/")])
def test_sets_with_like_names_and_label_files_of_their_own(tmp_path, roots):
    twice, names = people.make(each=10), people.make()["names"]
    sets, files = [], {}
    for start, (role, root) in enumerate(zip(("probe_labels", "gallery_labels"), roots, strict=True)):
        sets.append({"embs": twice["embs"][start::2], "names": np.char.add(root, names)})
        files[role] = tmp_path / role
        files[role].write_text("".join(f"{root}{name},{name[:3]}\n" for name in names))
    result = ffe.evaluate_identification(people.rows_of(sets[0], KEPT), sets[1], missing="reject", **files)
    assert result.counts["failures_to_acquire"] == 4


def test_models_that_lack_different_images_compare(faces, listed):
    models = people.make(), people.rows_of(faces, KEPT)
    ways = zip(models, (None, "reject"), strict=True)
    results = [ffe.evaluate_all_pairs(one, listed, missing=way, analyse=True) for one, way in ways]
    assert ffe.compare(results)[0].metrics["auc_difference"] < 0
    assert ffe.evaluate_all_pairs(models[1], listed).counts["labels_without_embedding"] == 4


@pytest.mark.parametrize("rule", [None, "exact", "facexzoo"])
def test_no_threshold_accepts_a_failure(rule):
    """Most pairs are genuine and have failed, so accepting everything would score best."""
    genuine = np.arange(200) % 5 > 0
    failed = np.arange(200) % 2 == 0
    embs = 1 + 0.01 * np.random.default_rng(0).standard_normal((200, 2, 16))
    embs[genuine, 1] = embs[genuine, 0]
    embs[failed] = 0
    result = ffe.evaluate_pairs(genuine, embs.reshape(400, 16), rule=rule, missing="reject")
    assert result.metrics["accuracy"] == pytest.approx(np.mean(~failed | ~genuine), abs=0.02)


def test_photos_without_a_face(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    photos = [nw.in_photo(crop)[0] for crop in nw.crops(low=120)]
    photos[0], photos[5] = (np.full_like(photos[0], grey) for grey in (1, 2))
    nw.write_folder(tmp_path / "photos", photos)
    model = f"--model {nw.write_onnx('m.onnx')} --detector {nw.write_detector('d.onnx', 'scrfd')}"

    def run(command):
        assert main([*command.split(), "--json", "out.json"]) == 0
        return json.loads((tmp_path / "out.json").read_text())

    direct = run(f"allpairs --images photos {model} --far 1e-3")
    assert "2 images are failures to acquire" in capsys.readouterr().out
    assert (direct["counts"]["failures_to_acquire"], direct["metrics"]["tar_at_far_1e-3"]) == (2, 30 / 36)
    run(f"embed photos {model} -o whole.npz")
    run(f"embed photos {model} --parts parts --shard all/3 -o joined.npz")
    for file in ("whole.npz", "joined.npz"):
        assert run(f"allpairs --embeddings {file} --far 1e-3")["metrics"] == pytest.approx(direct["metrics"])
    assert "failures_to_acquire" not in run(f"allpairs --images photos {model} --no-face centre")["counts"]
