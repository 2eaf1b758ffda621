"""From images to the result, with the cache off."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage.transform import SimilarityTransform

import fastfaceeval as ffe
import graphs
from fastfaceeval.io.face_shape import TEMPLATE

LFW_SLOTS, LFW_DISTINCT = 12_000, 7701


def photo(rng, side):
    """As a JPEG, about as large as an LFW photo of that size."""
    smooth = cv2.resize(rng.uniform(0, 255, (side // 20, side // 20, 3)), (side, side), interpolation=cv2.INTER_CUBIC)
    pixels = np.clip(smooth + rng.normal(0, 6, (side, side, 1)), 0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


def write_bin(path, share):
    """Writes a share of LFW, with as many repeats as it has. Returns the number of distinct crops."""
    rng, slots, distinct = np.random.default_rng(0), int(LFW_SLOTS * share), int(LFW_DISTINCT * share)
    crops = [photo(rng, 112) for _ in range(distinct)]
    order = rng.permutation(np.arange(slots) % distinct)
    path.write_bytes(pickle.dumps(([bytes(bytearray(crops[at])) for at in order], [True, False] * (slots // 4))))
    return distinct


@pytest.mark.parametrize(
    ("network", "share", "runtime", "target"),
    [
        ("mobilefacenet", 1, "onnxruntime", 3),
        ("mobilefacenet", 1, "opencv", 1.5),
        ("resnet50", 0.1, "onnxruntime", 1.5),
    ],
)
def test_bin_command(race, request, tmp_path, network, share, runtime, target):
    distinct = write_bin(path := tmp_path / "set.bin", share)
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
        rounds=0,
    )
    assert json.loads(ours)["counts"]["distinct_images"] == distinct
    # The mean cosine of the pairs, from the curve of the genuine half.
    roc = json.loads(ours)["curves"]["roc"]
    assert np.dot(roc["threshold"], np.diff(roc["tar"], prepend=0)) == pytest.approx(float(rival), abs=0.02)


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
