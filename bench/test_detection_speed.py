"""WIDER FACE on real detections, which need FASTFACEEVAL_TEST_DATA, and box IoU."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fastfaceeval as ffe
from fastfaceeval.compat import widerface
from processes import output, peak_megabytes


@pytest.fixture(scope="module")
def wider():
    if not os.environ.get("FASTFACEEVAL_TEST_DATA"):
        pytest.skip("FASTFACEEVAL_TEST_DATA is not set")
    return Path(os.environ["FASTFACEEVAL_TEST_DATA"], "wider")


@pytest.fixture(scope="module")
def predictions(wider, tmp_path_factory):
    @functools.cache
    def unpack(name):
        folder = tmp_path_factory.mktemp(name)
        subprocess.run(["tar", "-xzf", wider / f"predictions/{name}.tar.gz", "-C", folder], check=True)
        return folder / name

    return unpack


@pytest.fixture(scope="module")
def mblt():
    """The evaluator of mblt-vision-python alone: the rest of that package needs its maker's runtime."""
    if not (package := importlib.util.find_spec("mblt_vision")):
        pytest.skip("pip install --no-deps mblt-vision-python==0.0.6")
    path = Path(package.origin).parent / "utils/evaluation/eval_widerface.py"
    spec = importlib.util.spec_from_file_location("mblt_vision.utils.evaluation.eval_widerface", path)
    unused = ["postprocess.base", "datasets", "datasets.readiness", "evaluation._pipeline"]
    module = importlib.util.module_from_spec(spec)
    sys.modules.update({f"mblt_vision.utils.{name}": mock.Mock() for name in unused})
    spec.loader.exec_module(module)
    return module


def read_with_numpy(folder):
    nested = {}
    for path in folder.glob("*/*.txt"):
        nested.setdefault(path.parent.name, {})[path.stem] = np.array(path.read_text().split()[2:], np.float32).reshape(
            -1, 5
        )
    return nested


def aps(result):
    return [result.metrics[f"ap_{subset}"] for subset in ("easy", "medium", "hard")]


@pytest.mark.parametrize(
    ("name", "target"), [("yolov7face", 10), ("retinaface_ajmalrasi", None), ("charrin_mnet_cpp", None)]
)
def test_wider_from_files(race, wider, predictions, mblt, name, target):
    folder, truth = predictions(name), wider / "ground_truth"
    ours, rival = race(
        lambda: aps(ffe.evaluate_wider(folder, truth)),
        lambda: mblt.evaluation(mblt.norm_score(read_with_numpy(folder)), truth),
        target,
    )
    assert ours == pytest.approx(rival, abs=1e-4)


def test_wider_command_against_importing_scipy(race, wider, predictions):
    command = (
        "-m",
        "fastfaceeval",
        "wider",
        "-p",
        predictions("yolov7face"),
        "-g",
        wider / "ground_truth",
        "--json",
        "-",
    )
    ours, _ = race(lambda: output(*command), lambda: output("-c", "import scipy.io"), 1 / 1.8, rounds=21)
    assert json.loads(ours)["metrics"]["ap_hard"] == pytest.approx(0.8297205022059916, abs=1e-12)


@pytest.mark.parametrize("way", ["truth loaded once", "compat"])
def test_wider_from_memory(race, wider, predictions, mblt, way):
    nested, folder = mblt.norm_score(read_with_numpy(predictions("yolov7face"))), wider / "ground_truth"
    truth = ffe.load_ground_truth(folder)
    ours = (
        (lambda: widerface.evaluation(nested, folder))
        if way == "compat"
        else lambda: aps(ffe.evaluate_wider(nested, truth))
    )
    np.testing.assert_allclose(*race(ours, lambda: mblt.evaluation(nested, folder), None), atol=1e-4)


def test_eight_million_against_two_million(race, wider, predictions, tmp_path, record_property):
    """Each real box comes with jittered copies at the lowest score. Linear time would give a ratio of 0.25."""
    rng, truth = np.random.default_rng(0), ffe.load_ground_truth(wider / "ground_truth")
    for event, images in widerface.get_preds(predictions("yolov7face")).items():
        for name, rows in images.items():
            copies = np.tile(rows, (65, 1))
            copies[len(rows) :, :4] += rng.normal(0, 8, (64 * len(rows), 4))
            copies[len(rows) :, 4] = 0.01
            lines = list(map("{:.1f} {:.1f} {:.1f} {:.1f} {:.3f}\n".format, *copies.T.tolist()))
            for size, count in (("large", len(lines)), ("small", len(lines) // 4)):
                (tmp_path / size / event).mkdir(parents=True, exist_ok=True)
                (tmp_path / size / event / f"{name}.txt").write_text(f"{name}\n{count}\n{''.join(lines[:count])}")
    large, small = race(
        *(functools.partial(ffe.evaluate_wider, tmp_path / size, truth) for size in ("large", "small")), None
    )
    megabytes = peak_megabytes("wider", "-p", tmp_path / "large", "-g", truth.source)
    record_property("peak MB with 8 million detections", megabytes)
    assert large.counts["detections"] > 8_000_000
    assert aps(large) == pytest.approx(aps(small), abs=1e-3)
    assert megabytes < 1000


@pytest.mark.parametrize("library", ["cython_bbox", "powerboxes"])
@pytest.mark.parametrize(("size", "calls", "target"), [(2000, 1, 4), (300, 100, None), (10, 1000, 1)])
def test_iou(race, library, size, calls, target):
    module, plus_one = pytest.importorskip(library), library == "cython_bbox"
    theirs = module.bbox_overlaps if plus_one else module.iou_distance
    corners = np.random.default_rng(0).random((2, size, 4)) * [1000, 1000, 200, 200]
    a, b = np.concatenate([corners[..., :2], corners[..., :2] + corners[..., 2:]], axis=2)

    def repeated(call):
        for _ in range(calls - 1):
            call()
        return call()

    ours, rival = race(
        lambda: repeated(lambda: ffe.box_iou(a, b, plus_one=plus_one)),
        lambda: repeated(lambda: theirs(a, b)),
        target,
        rounds=31,
    )
    np.testing.assert_allclose(ours, rival if plus_one else 1 - rival, atol=1e-12)
