"""Against what the original scripts print. These need FASTFACEEVAL_TEST_DATA."""

import io
import json
import pickle
import re
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.compat.widerface import get_preds
from fastfaceeval.context import Context
from fastfaceeval.engine.cross_validation import choose_folds
from fastfaceeval.io.bin_files import read_bin
from fastfaceeval.io.ijb import Release
from fastfaceeval.io.pair_protocols import read_protocol
from fastfaceeval.models.decoding import decode


def expected(data, name):
    return json.loads((data.parent / "expected" / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def lfw(data):
    with np.load(data / "lfw/mobilefacenet.npz") as file:
        return {key: file[key] for key in ("embs", "embs_f", "names")}


RULES = {
    "insightface": {},
    "facenet_metric1_subtract_mean": {"rule": "facenet", "distance_metric": 1, "subtract_mean": True},
    "facexzoo": {"rule": "facexzoo"},
}


@pytest.mark.parametrize("flip", [True, False])
@pytest.mark.parametrize("rule", RULES)
def test_lfw(data, lfw, flip, rule):
    result = ffe.evaluate_pairs(data / "lfw/pairs.txt", lfw, flip=flip, **RULES[rule])
    found = result.metrics | {"folds": result.curves["folds"]["accuracy"].tolist()}
    names = {"val": "val_at_far_1e-3", "val_std": "val_std_at_far_1e-3", "far": "val_achieved_far_at_far_1e-3"}
    for name, value in expected(data, "lfw")["flip_sum" if flip else "no_flip"][rule].items():
        assert found[names.get(name, name)] == pytest.approx(value, abs=1e-12, rel=0), name


@pytest.mark.parametrize("name", ["lfw_test_pair.txt", "pairs_label.txt"])
def test_lfw_rewritten(data, lfw, name):
    rewritten, original = (ffe.evaluate_pairs(data / "lfw" / one, lfw).metrics for one in (name, "pairs.txt"))
    assert rewritten == pytest.approx(original, abs=1e-12)


def test_lfw_hold_out(data, lfw):
    result = ffe.evaluate_pairs(data / "lfw/pairsDevTest.txt", lfw)
    assert (result.counts["genuine"], result.inputs["train"]["path"][-17:]) == (500, "pairsDevTrain.txt")
    assert result.metrics["accuracy"] > 0.98


@pytest.mark.parametrize(
    ("name", "pairs", "images"),
    [
        ("lfw/pairs.txt", 6000, 7701),
        ("pairs/pairs_CALFW.txt", 6000, 7156),
        ("pairs/pairs_CPLFW.txt", 6000, 5984),
        ("pairs/ytf_splits.txt", 5000, 3226),
        ("FF", 7000, None),
        ("FP", 7000, None),
    ],
)
def test_protocols_have_their_official_folds(data, tmp_path, name, pairs, images):
    if images is None:
        unpacked(data / "pairs/cfp_protocol.tar.gz", tmp_path)
    listed = read_protocol(data / name if images else tmp_path / "cfp/Protocol/Split" / name)
    folds = choose_folds(listed.genuine, None, listed.folds, listed.fold_count).tests
    assert [(len(test), listed.genuine[test].sum()) for test in folds] == [(pairs // 10, pairs // 20)] * 10
    assert images in (None, len(set(listed.images)))
    person = r"(\d{3})/" if images is None else r"(.*?)(?:/|_\d+\.jpg)"
    people = [{re.search(person, listed.images[2 * at + side])[1] for at in test for side in (0, 1)} for test in folds]
    assert sum(map(len, people)) == len(set().union(*people)), "nobody may be in two folds"


def test_real_bin(data):
    images, genuine = read_bin(data / "pairs/small_lfw.bin")
    assert len(images) == 2 * len(genuine) > 0
    assert {Image.open(io.BytesIO(image)).size for image in images} == {(112, 112)}


def test_rfw_scores(data):
    path = data / "scores/rfw_global50.csv"
    found = ffe.evaluate_scores(path, group="African").metrics
    names = "accuracy", "accuracy_std", "val_at_far_1e-3", "val_std_at_far_1e-3", "val_achieved_far_at_far_1e-3"
    assert [found[name] for name in names] == pytest.approx([0.938, 0.008589, 0.704, 0.025552, 0.001333], abs=5e-7)
    found = ffe.evaluate_scores(path, group="African", rule="facexzoo").metrics
    assert (found["accuracy"], found["accuracy_sem"]) == pytest.approx((0.9375, 0.002632), abs=5e-7)
    errors = [
        ffe.evaluate_scores(path, group=group, threshold=0.41068).metrics
        for group in ("African", "Asian", "Caucasian", "Indian")
    ]
    assert [(one["false_accepts"], one["false_rejects"]) for one in errors] == [
        (141, 220),
        (125, 213),
        (10, 244),
        (74, 205),
    ]
    assert ffe.evaluate_scores(data / "scores/rfw_balanced50.csv").counts["genuine"] == 12_000


def test_bob_scores(data):
    result = ffe.evaluate_scores(data / "scores/bob/dev-1.txt", criterion="eer", far=0.01)
    found = result.metrics
    assert (found["false_accepts"], result.counts["impostor"], found["false_rejects"], result.counts["genuine"]) == (
        31,
        495,
        28,
        451,
    )
    assert found["threshold"] == pytest.approx(-8.025286e-03, abs=5e-10)
    assert [found[f"{name}_with_fta"] for name in ("far", "frr", "hter")] == pytest.approx(
        [0.05924, 0.11273, 0.08599], abs=5e-6
    )
    assert found["tar_at_far_1e-2"] == pytest.approx(0.292683, abs=5e-7)
    tested = ffe.evaluate_scores(data / "scores/bob/test-1.txt", dev=data / "scores/bob/dev-1.txt")
    assert (tested.metrics["threshold"], tested.counts["failures_to_acquire"]) == (found["threshold"], 48)
    closed, opened = (
        ffe.evaluate_scores(data / f"scores/bob/scores-cmc-{name}.txt") for name in ("5col", "4col-open-set")
    )
    assert (closed.counts["mated_probes"], closed.metrics["rank_1"]) == (100, 0.76)
    assert (opened.counts["mated_probes"], opened.counts["non_mated_probes"], opened.metrics["rank_1"]) == (7, 2, 1)


def test_pyeer_scores(data):
    first, third = (
        ffe.evaluate_scores(
            genuine=data / f"scores/pyeer/exp{n}_true.txt", impostor=data / f"scores/pyeer/exp{n}_false.txt"
        )
        for n in (1, 3)
    )
    assert [(one.counts["genuine"], one.counts["impostor"]) for one in (first, third)] == [(2793, 4950), (2786, 66_633)]
    assert third.metrics["eer"] == pytest.approx(0.117023, abs=5e-7)


def test_all_pairs_of_lfw(data):
    reference = expected(data, "lfw")["all_pairs_flip_sum"]
    result = ffe.evaluate_all_pairs(data / "lfw/mobilefacenet.npz", far=[float(f"1e-{power}") for power in range(2, 8)])
    assert (result.counts["genuine"], result.counts["impostor"]) == (reference["genuine"], reference["impostor"])
    assert result.metrics["auc"] == pytest.approx(reference["auc"], abs=1e-9)
    named = [{pair[side].split("/")[0] for side in ("first", "second")} for pair in result.worst["impostor"]]
    assert {"Choi_Sung-hong", "Sung_Hong_Choi"} in named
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
    if options == "--set IJBB" and np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        pytest.skip("this NumPy draws another release from the seed than the one that the figures are of")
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
    with pytest.raises(ffe.InputError, match='Use boxes="xywh"'):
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


def test_tinyface_lists(data):
    lists = {
        "probe_labels": data / "search/probe_img_ID_pairs.mat",
        "gallery_labels": data / "search/gallery_match_img_ID_pairs.mat",
    }
    rng, sets = np.random.default_rng(0), []
    people = rng.standard_normal((6000, 32))
    for path, key in zip(lists.values(), ("probe_set", "gallery_set"), strict=True):
        names = sorted(name.item() for name in loadmat(path)[key].ravel())
        sets.append(
            {
                "embs": people[[int(name.split("_")[0]) for name in names]] + rng.normal(0, 0.1, (len(names), 32)),
                "names": names,
            }
        )
    result = ffe.evaluate_identification(*sets, **lists)
    assert [result.counts[key] for key in ("probes", "mated_probes", "gallery", "identities")] == [
        3728,
        3728,
        4443,
        2569,
    ]
    assert (result.metrics["rank_1"], result.metrics["published_map"], result.settings["rank_by"]) == (1, 1, "image")


def test_megaface_lists(data, tmp_path):
    rng = np.random.default_rng(0)
    for name in ("facescrub_features_list.json", "megaface_features_list.json_1000_1"):
        for image in json.loads((data / "search" / name).read_text())["path"]:
            (tmp_path / image).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / f"{image}.bin").write_bytes(
                np.int32([8, 1, 4, 5]).tobytes() + rng.random(8, np.float32).tobytes()
            )
    noise = {
        "probe_noise": data / "search/facescrub_noises.txt",
        "distractor_noise": data / "search/megaface_noises.txt",
    }
    counts = ffe.evaluate_megaface(tmp_path, tmp_path, data / "search", ending=".bin", **noise).counts
    assert (counts["probes"], 2 * counts["genuine"], counts["noisy_probes"]) == (3530, 153_634, 24)
    assert (counts["probe_noise_entries"], counts["distractor_noise_entries"]) == (605, 707)


def test_rfw_groups_and_verdict(data):
    files = [data / f"scores/rfw_{name}50.csv" for name in ("global", "balanced")]
    result = ffe.evaluate_scores(files[0], threshold=0.41068)
    assert result.curves["groups"]["false_accepts"].tolist() == [141, 125, 10, 74]
    summaries = [result.metrics[name] for name in ("garbe", "inequity_rate", "ser", "fdr")]
    assert summaries == pytest.approx([0.234860, 4.096638, 1.421260, 0.971667], abs=1e-6)
    assert ffe.compare(files)[0].curves["differences"]["verdict"][0] == "worse"


@pytest.fixture
def orl(data, tmp_path):
    with tarfile.open(data / "faces/orl.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "att_faces"


def test_orl_from_photos(data, orl):
    model = ffe.Recogniser(data / "models/mobilefacenet.onnx", detector=data / "models/yunet_n_dynamic.onnx")
    result = ffe.evaluate_all_pairs(orl, model=model, far=[1e-3])
    assert result.metrics["tar_at_far_1e-3"] >= 0.995
    assert (result.counts["images"], result.counts["images_without_face"]) == (400, 0)


def test_the_mxnet_checkpoint_equals_its_onnx_file(data):
    models = data / "models/mobilefacenet.onnx", f"{data}/models/mobilefacenet,0"
    found = [ffe.embed(data / "pairs/small_lfw.bin", model).embeddings["embs"] for model in models]
    np.testing.assert_allclose(*found, atol=1e-4)


def test_an_ijb_shaped_folder_of_orl(data, orl, tmp_path):
    detector, meta = ffe.Detector(data / "models/yunet_n_dynamic.onnx"), tmp_path / "IJBC/meta"
    meta.mkdir(parents=True)
    photos = [(f"s{person}/{at}.pgm", person + 100 * ((at - 1) // 2)) for person in range(1, 41) for at in range(1, 11)]
    (meta / "ijbc_face_tid_mid.txt").write_text(
        "".join(f"{name} {template} {at}\n" for at, (name, template) in enumerate(photos))
    )
    points = (detector.landmarks(decode((orl / name).read_bytes(), name), "central").ravel() for name, _ in photos)
    lines = (f"{name} {' '.join(map(str, one))} 0.9\n" for (name, _), one in zip(photos, points, strict=True))
    (meta / "ijbc_name_5pts_score.txt").write_text("".join(lines))
    probes = sorted({template for _, template in photos if template > 100})
    (meta / "ijbc_template_pair_label.txt").write_text(
        "".join(f"{a} {b} {int(a == b % 100)}\n" for a in range(1, 41) for b in probes)
    )
    orl.rename(meta.parent / "loose_crop")
    result = ffe.evaluate_ijb(meta.parent, model=data / "models/mobilefacenet.onnx")
    assert (result.counts["genuine"], result.metrics["tar_at_far_1e-3"]) == (160, 1)


def test_one_person_flatters_the_tar_of_lfw(data):
    metrics = ffe.evaluate_all_pairs(data / "lfw/mobilefacenet.npz", far=[1e-5]).metrics
    assert [metrics["tar_at_far_1e-5"], metrics["tar_over_people_at_far_1e-5"]] == pytest.approx(
        [0.982, 0.944], abs=5e-4
    )


def test_conditions_equal_degraded_files_of_real_crops(data, tmp_path):
    model, crops = data / "models/mobilefacenet.onnx", read_bin(data / "pairs/small_lfw.bin")[0]
    files = [*crops, *crops[1:], crops[0]]
    same = [True] * 10 + [False] * 10
    (tmp_path / "clean.bin").write_bytes(pickle.dumps((files, same)))
    files[1::2] = [nw.encoded(Image.open(io.BytesIO(one)).convert("RGB"), "JPEG", quality=5) for one in files[1::2]]
    (tmp_path / "worse.bin").write_bytes(pickle.dumps((files, same)))
    found = ffe.evaluate_conditions(tmp_path / "clean.bin", model=model, conditions=["jpeg=5"], threshold=0.3).metrics
    expected = ffe.evaluate_pairs(tmp_path / "worse.bin", model=model, threshold=0.3).metrics
    assert (found["frr_with_jpeg_5"], found["far_with_jpeg_5"]) == (expected["frr"], expected["far"])
    assert found["frr_with_jpeg_5"] > found["frr"]
