"""From images to the result, with the cache off."""

import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage.transform import SimilarityTransform

import fastfaceeval as ffe
import graphs
from fastfaceeval.io.face_shape import TEMPLATE
from processes import peak_megabytes

LFW_SLOTS, LFW_DISTINCT = 12_000, 7701


def photo(rng, side):
    """As a JPEG, about as large as an LFW photo of that size."""
    smooth = cv2.resize(rng.uniform(0, 255, (side // 20, side // 20, 3)), (side, side), interpolation=cv2.INTER_CUBIC)
    pixels = np.clip(smooth + rng.normal(0, 6, (side, side, 1)), 0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


def write_bin(path, share, repeats=True):
    """Writes a share of LFW, with as many repeats as it has or none. Returns the number of distinct crops."""
    rng, slots, distinct = (
        np.random.default_rng(0),
        int(LFW_SLOTS * share),
        int((LFW_DISTINCT if repeats else LFW_SLOTS) * share),
    )
    crops = [photo(rng, 112) for _ in range(distinct)]
    order = rng.permutation(np.arange(slots) % distinct)
    path.write_bytes(pickle.dumps(([bytes(bytearray(crops[at])) for at in order], [True, False] * (slots // 4))))
    return distinct


@pytest.mark.parametrize(
    ("network", "share", "runtime", "target"),
    [
        ("mobilefacenet", 1, "onnxruntime", 3),
        ("mobilefacenet", 1, "opencv", 1.5),
        ("mobilefacenet", 0.05, "onnxruntime", 2.5),
        ("resnet50", 0.05, "onnxruntime", 1.8),
        ("resnet100", 0.05, "onnxruntime", 2),
    ],
)
def test_bin_command(race, request, tmp_path, network, share, runtime, target):
    """Only the whole of LFW has its repeats."""
    distinct = write_bin(path := tmp_path / "set.bin", share, repeats=share == 1)
    model = network == "mobilefacenet" and request.config.getoption("--mobilefacenet")
    model = model or getattr(graphs, network)(tmp_path / "model.onnx")
    command = [
        "-m",
        "fastfaceeval",
        "pairs",
        path,
        "--model",
        model,
        "--no-cache",
        "--no-sample-check",
        "--json",
        "-",
        "--quiet",
    ]
    ours, rival = race(
        lambda: subprocess.check_output([sys.executable, *command]),
        lambda: subprocess.check_output(
            [sys.executable, Path(__file__).with_name("usual_loop.py"), path, model, runtime]
        ),
        target,
        rounds=3 if (network, share) == ("mobilefacenet", 0.05) else 0,
    )
    assert json.loads(ours)["counts"]["distinct_images"] == distinct
    # The mean cosine of the pairs, from the curve of the genuine half.
    roc = json.loads(ours)["curves"]["roc"]
    assert np.dot(roc["threshold"], np.diff(roc["tar"], prepend=0)) == pytest.approx(float(rival), abs=0.02)


@pytest.mark.parametrize("threads", [2, 6])
def test_memory_of_resnet100(tmp_path, record_property, threads):
    write_bin(path := tmp_path / "set.bin", 0.015, repeats=False)
    options = "--no-cache", "--no-sample-check", "--threads", threads
    megabytes = peak_megabytes("pairs", path, "--model", graphs.resnet100(tmp_path / "model.onnx"), *options)
    record_property(f"peak MB of IResNet-100 on {threads} threads", megabytes)
    assert threads > 2 or megabytes < 2500


@pytest.mark.parametrize(("side", "count"), [(250, 3000), (120, 3000), (1000, 300)])
def test_decode_align_and_scale(race, tmp_path, side, count):
    rng = np.random.default_rng(0)
    paths = [tmp_path / f"{at}.jpg" for at in range(count)]
    for path in paths:
        path.write_bytes(photo(rng, side))
    points = ((TEMPLATE + rng.normal(0, 2, (count, 5, 2))) * 0.5 + 28).astype(np.float32) * (side / 112)

    def sample(batch):
        return batch[:, :, 56, 40]

    def rival():
        rows = []
        for path, landmarks in zip(paths, points, strict=True):
            crop = cv2.warpAffine(
                cv2.imread(str(path)), SimilarityTransform.from_estimate(landmarks, TEMPLATE).params[:2], (112, 112)
            )
            crop = cv2.cvtColor(crop, cv2.COLOR_BGR2RGB)
            views = np.stack([crop, crop[:, ::-1]]).transpose(0, 3, 1, 2).astype(np.float32, order="C")
            rows.append(sample((views - 127.5) / 127.5)[0])
        return np.array(rows)

    model = ffe.Recogniser(sample, sample_check=False)
    ours, theirs = race(lambda: ffe.embed(paths, model, landmarks=points), rival, 3 if side == 250 else None)
    assert np.mean(ours.embeddings["embs"] == theirs) > 0.99


@pytest.mark.parametrize("landmarks", [False, True])
def test_feeding_a_model_that_costs_nothing(tmp_path, record_property, landmarks):
    rng, count, side = np.random.default_rng(0), 6000, 120 if landmarks else 112
    paths = [tmp_path / f"{at}.jpg" for at in range(count)]
    for path in paths:
        path.write_bytes(photo(rng, side))
    points = TEMPLATE + rng.normal(4, 2, (count, 5, 2)) if landmarks else None
    answer = rng.standard_normal((16, 512), np.float32)
    model = ffe.Recogniser(lambda batch: answer[: len(batch)], sample_check=False)
    times = []
    for _ in range(5):
        start = np.array([time.process_time(), time.thread_time()])
        assert len(ffe.embed(paths, model, landmarks=points).embeddings["embs"]) == count
        times.append(1e6 * ([time.process_time(), time.thread_time()] - start) / count)
    whole, own = np.median(times, axis=0)
    title = "a photo with landmarks" if landmarks else "an aligned crop"
    record_property(f"CPU time for {title}", f"{whole:.0f} µs, of which {own:.0f} on the model's thread")
