"""Against what the original scripts print. These need FASTFACEEVAL_TEST_DATA."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.compat.widerface import get_preds
from fastfaceeval.context import Context
from fastfaceeval.io.ijb import Release


def expected(data, name):
    return json.loads((data.parent / "expected" / f"{name}.json").read_text())


@pytest.mark.parametrize("flip", [True, False])
def test_lfw(data, flip):
    result = ffe.evaluate_pairs(data / "lfw/pairs.txt", data / "lfw/mobilefacenet.npz", flip=flip)
    reference = expected(data, "lfw")["flip_sum" if flip else "no_flip"]["insightface"]
    assert result.curves["folds"]["accuracy"].tolist() == reference["folds"]
    assert [result.metrics[key] for key in ("accuracy", "accuracy_std")] == [
        reference["accuracy"],
        reference["accuracy_std"],
    ]


def test_all_pairs_of_lfw(data):
    with np.load(data / "lfw/mobilefacenet.npz") as file:
        vectors, people = file["embs"] + file["embs_f"], [name.split("/")[0] for name in file["names"]]
    reference = expected(data, "lfw")["all_pairs_flip_sum"]
    result = ffe.evaluate_all_pairs(vectors, people, [float(f"1e-{power}") for power in range(2, 8)])
    assert (result.counts["genuine"], result.counts["impostor"]) == (reference["genuine"], reference["impostor"])
    for far in (f"1e-{power}" for power in range(2, 8)):
        assert result.metrics[f"tar_at_far_{far}"] == pytest.approx(
            reference[f"tar_at_far_{far}"], abs=2 / reference["genuine"]
        )
        assert result.metrics[f"threshold_at_far_{far}"] == pytest.approx(
            reference[f"highest_rejected_impostor_{far}"], abs=1e-6
        )


def test_real_gallery_list(data, tmp_path):
    shutil.copy(data / "search/ijbc_1N_gallery_G1.csv", tmp_path)
    roster = Release(tmp_path, ["gallery_1"]).read_roster(Context(2), "gallery_1", np.arange(200_000))
    assert (len(roster.templates), len(set(roster.subjects)), roster.templates[-1]) == (1772, 1772, 170854)


def check_figures(result, reference, genuine):
    for name, value in reference["metrics"].items():
        assert result.metrics[name] == pytest.approx(value, abs=1e-6 if name == "auc" else 2 / genuine), name


@pytest.mark.parametrize(
    "options", ["--set IJBC --scale 0.1", "--set IJBC --scale 0.1 --shuffle", "--set IJBB", "--set IJBC"]
)
def test_ijb(data, tmp_path, options):
    subprocess.run([sys.executable, data.parent / "tools/make_ijb.py", tmp_path / "set", *options.split()], check=True)
    name, reference = options.split()[1], expected(data, "ijb")[options.removesuffix(" --shuffle")]
    release = tmp_path / "set" / name, tmp_path / "set" / f"{name}_embeddings.npz"
    try:
        result = ffe.evaluate_ijb(*release, task="both")
        ablation = ffe.ablate_ijb(*release) if "ablation" in reference else []
    finally:
        shutil.rmtree(tmp_path / "set")
    assert (result.counts["genuine"], result.counts["impostor"]) == (reference["genuine"], reference["impostor"])
    check_figures(result, reference, reference["genuine"])
    if "--shuffle" not in options:
        ends = reference["first_scores"] + reference["last_scores"]
        np.testing.assert_allclose(result.scores[[0, 1, 2, -3, -2, -1]], ends, rtol=0, atol=1e-6)
    for variant, wanted in zip(ablation, reference.get("ablation", []), strict=True):
        assert all(variant.settings[key] == wanted[key] for key in ("flip", "normalize", "detector_score"))
        check_figures(variant, wanted, reference["genuine"])


def unpacked(archive, folder):
    subprocess.run(["tar", "-xzf", archive, "-C", folder], check=True)
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def wider(data):
    return ffe.load_ground_truth(data / "wider/ground_truth")


@pytest.mark.parametrize("name", ["charrin_r50_cpp", "charrin_mnet_cpp", "yolov7face", "retinaface_ajmalrasi"])
def test_wider(data, wider, tmp_path, name):
    folder, reference = unpacked(data / f"wider/predictions/{name}.tar.gz", tmp_path), expected(data, "wider")[name]
    rng = np.random.default_rng(0)
    shuffled = {
        event: {image: rng.permutation(rows) for image, rows in images.items()}
        for event, images in get_preds(folder).items()
    }
    for rule in ("python", "matlab"):
        result = ffe.evaluate_wider(folder, wider, rule=rule)
        assert result.counts["detections"] == reference["boxes"]
        assert [result.metrics[f"ap_{subset}"] for subset in wider.subsets] == pytest.approx(
            reference[f"{rule}_ap"], abs=1e-12, rel=0
        )
        assert ffe.evaluate_wider(shuffled, wider, rule=rule).metrics == result.metrics
    if name.startswith("charrin"):
        (official,) = ffe.read_wider_curves(data / "wider/curves" / name)
        for curve, columns in official.curves.items():
            for column, values in columns.items():
                np.testing.assert_array_equal(result.curves[curve][column], values)
    with pytest.raises(ffe.InputError, match="Use --boxes xywh"):
        ffe.evaluate_wider(folder, wider, boxes="xyxy")


def test_leaderboard_curves(data):
    found = {
        result.settings["name"]: result.metrics["ap_hard"] for result in ffe.read_wider_curves(data / "wider/curves")
    }
    assert (found["RetinaFace"], found["Faceness-WIDER"]) == pytest.approx((0.918, 0.345), abs=1e-3)


def test_wider_label_files(data, wider, tmp_path):
    folder = unpacked(data / "wider/labels.tar.gz", tmp_path)
    text, retinaface, scrfd = (
        ffe.load_ground_truth(folder / name) for name in ("wider_face_val_bbx_gt.txt", "label.txt", "labelv2.txt")
    )
    np.testing.assert_array_equal(retinaface.boxes, wider.boxes)
    assert (np.count_nonzero(text.boxes != wider.boxes), np.count_nonzero(text.membership == 0)) == (1, 585)
    assert all(np.array_equal(text.attributes[name], values) for name, values in wider.attributes.items())
    assert (len(scrfd.boxes), len(scrfd.names), scrfd.sizes[0].tolist()) == (39_697, 3226, [1024, 678])
