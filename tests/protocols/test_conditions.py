"""Degraded crops give what degraded files give."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.cli import main
from fastfaceeval.protocols.conditions.degradations import Crop, misalignment, noise
from fastfaceeval.protocols.conditions.steps import CONDITIONS

CROPS = nw.crops()


@pytest.fixture(autouse=True)
def names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = nw.write_folder(tmp_path / "photos", CROPS)
    nw.write_onnx(tmp_path / "m.onnx")
    nw.write_pairs(tmp_path / "pairs.txt", names)
    nw.write_bin(tmp_path / "set.bin", CROPS)
    return names


def covered(pixels, rows):
    pixels = pixels.copy()
    pixels[rows] = 128
    return pixels


def shrunk(pixels, side):
    small = Image.fromarray(pixels).resize((side, side), Image.BILINEAR)
    return small.resize((nw.SIDE, nw.SIDE), Image.BILINEAR)


WORSE = {
    "resolution=6": lambda pixels: shrunk(pixels, 6),
    "blur=7": lambda pixels: Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(1)),
    "jpeg=5": lambda pixels: Image.open(io.BytesIO(nw.encoded(pixels, "JPEG", quality=5))),
    "brightness=200": lambda pixels: np.minimum(2 * pixels.astype(int), 255).astype(np.uint8),
    "mask=50": lambda pixels: covered(pixels, slice(8, None)),
    "eyes=25": lambda pixels: covered(pixels, slice(5, 9)),
}


@pytest.mark.parametrize("options", [{}, {"flip": False}, {"metric": "euclidean"}], ids=str)
@pytest.mark.parametrize("step", WORSE)
def test_equals_degraded_files(step, options):
    files = [nw.encoded(one) for left, right in nw.PAIRS for one in (CROPS[left], WORSE[step](CROPS[right]))]
    Path("worse.bin").write_bytes(pickle.dumps((files, nw.SAME)))
    scores = ffe.evaluate_pairs("worse.bin", model="m.onnx", **options).scores
    for kind, rate in ((nw.SAME, "frr"), (np.logical_not(nw.SAME), "far")):
        threshold = float(np.median(scores[kind]))
        expected = ffe.evaluate_pairs("worse.bin", model="m.onnx", threshold=threshold, **options).metrics
        found = ffe.evaluate_conditions(
            "set.bin", model="m.onnx", conditions=step, threshold=threshold, **options
        ).metrics
        assert found[f"{rate}_with_{step.replace('=', '_')}"] == expected[rate] == 0.5
        assert found["threshold"] == threshold


def test_the_threshold_is_that_of_all_clean_pairs():
    plain = ffe.evaluate_pairs("set.bin", model="m.onnx", far=[0.1]).metrics
    result = ffe.evaluate_conditions("set.bin", model="m.onnx", pairs=10)
    assert result.metrics["threshold"] == plain["threshold_at_far_1e-1"]
    assert [result.counts[kind] for kind in ("genuine", "impostor", "clean_pairs")] == [5, 5, 40]
    assert set(result.curves["conditions"]["condition"]) == CONDITIONS.keys()
    steps = [result.metrics[f"frr_with_mask_{step}"] for step in CONDITIONS["mask"].usual]
    assert result.metrics["frr_across_mask"] == pytest.approx(np.mean(steps))


def test_each_image_is_embedded_once_for_each_step():
    seen = []

    def model(batch):
        seen.append(len(batch))
        return nw.forward(batch)

    counted = ffe.Recogniser(model, size=nw.SIDE, sample_check=False)
    ffe.evaluate_conditions("pairs.txt", model=counted, images="photos", conditions=["noise=5,50"], flip=False)
    assert sum(seen) == len(CROPS) + 2 * len({right for _, right in nw.PAIRS})


def test_the_seed_alone_decides_the_chance():
    def crops(**options):
        conditions = options.pop("conditions", ["noise=30", "misalignment=10"])
        arrays = ffe.evaluate_conditions(
            "set.bin", model="m.onnx", conditions=conditions, analyse=True, **options
        ).arrays
        return [arrays["noise_30"].tolist(), arrays["misalignment_10"].tolist()]

    assert crops() == crops(threads=1, conditions=["misalignment=10,3", "blur", "noise=30"])
    assert all(one != other for one, other in zip(crops(), crops(seed=1), strict=True))


def test_noise_and_misalignment_have_their_stated_size():
    flat = np.full((112, 112, 3), 128, np.uint8)
    assert noise(Crop(flat, 0.5, [0]), 20).std() == pytest.approx(20, rel=0.02)
    dotted = covered(np.zeros_like(flat), np.s_[54:58, 54:58])
    for seed in range(5):
        moved = misalignment(Crop(dotted, 0.5, [seed]), 10)[..., 0]
        centre = [(moved * place).sum() / moved.sum() for place in np.indices(moved.shape)]
        assert np.hypot(*np.subtract(centre, 55.5)) == pytest.approx(11.2, abs=0.1)
        assert (misalignment(Crop(flat, 0.5, [seed]), 50) == 128).all()


def test_photos_are_aligned_before_they_are_degraded(tmp_path):
    photos, points = zip(*(nw.in_photo(crop, at, at) for at, crop in enumerate(CROPS)), strict=True)
    nw.write_folder(tmp_path / "raw", photos)
    options = {"threshold": 0.9, "conditions": ["mask", "noise"]}
    found = ffe.evaluate_conditions(
        "pairs.txt", model="m.onnx", images="raw", landmarks=np.array(points), **options
    ).metrics
    assert found == ffe.evaluate_conditions("pairs.txt", model="m.onnx", images="photos", **options).metrics
    assert found["frr_with_mask_50"] > found["frr"]


def test_a_model_keeps_its_key_points(tmp_path):
    photos, points = zip(*map(nw.in_photo, CROPS), strict=True)
    nw.write_folder(tmp_path / "raw", photos)
    seen = []

    def model(batch, keypoints):
        seen.append(keypoints)
        return nw.forward(batch)

    taker = ffe.Recogniser(model, size=nw.SIDE)
    ffe.evaluate_conditions(
        "pairs.txt", model=taker, images="raw", landmarks=np.array(points), conditions="mask", flip=False
    )
    np.testing.assert_allclose(seen[-1][-1], seen[0][0], atol=1e-6)


@pytest.mark.parametrize(("missing", "genuine"), [("reject", 20), ("skip", 18)])
def test_a_missing_image_fails_at_every_step(names, missing, genuine):
    Path("photos", names[1]).unlink()
    result = ffe.evaluate_conditions("pairs.txt", model="m.onnx", images="photos", conditions="blur=0", missing=missing)
    assert result.counts["genuine"] == genuine
    assert result.metrics["frr_with_blur_0"] == result.metrics["frr"] == (0.1 if missing == "reject" else 0)


def test_the_command(capsys):
    command = "conditions set.bin --model m.onnx --threshold 0.9 --conditions mask jpeg=30,10 --pairs all --out out"
    assert main([*command.split(), "--require", "frr_with_mask_50<=0.1"]) == 1
    assert "with mask" in " ".join(capsys.readouterr().out.split())
    saved = json.loads(Path("out/result.json").read_text())
    assert saved["intervals"]["frr_with_mask_50"][0] > saved["metrics"]["frr"]
    with_crops = Path("out/conditions.pdf").read_bytes()
    assert main([*command.split(), "--no-crops"]) == 0
    assert b"/Subtype /Image" in with_crops
    assert b"/Subtype /Image" not in Path("out/conditions.pdf").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": ["fog"]}, "'fog' is none of resolution"),
        ({"conditions": ["blur,jpeg"]}, "Name each by itself"),
        ({"conditions": ["jpeg=0.5"]}, "whole number from 1 to 100"),
        ({"conditions": ["blur=nan"]}, "from 0 to 56"),
        ({"conditions": ["blur="]}, "from 0 to 56"),
        ({"conditions": []}, "1 to 200 steps"),
        ({"pairs": 1}, "at least 2"),
        ({"far": 1}, "below 1"),
        ({"far": 0.1, "threshold": 0.3}, "give either"),
        ({"seed": -1}, "negative"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ffe.InputError, match=message):
        ffe.evaluate_conditions("set.bin", model="m.onnx", **options)


def test_a_model_that_aligns_for_itself_is_refused():
    with pytest.raises(ffe.InputError, match="aligns for itself"):
        ffe.evaluate_conditions("set.bin", model=ffe.Recogniser(lambda photo: photo.ravel(), takes_photos=True))
