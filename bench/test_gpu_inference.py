"""Whole processes with ResNet-100 on a GPU, against the steps of InsightFace's scripts at the same precision."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fastfaceeval.io.face_shape import TEMPLATE
from test_model_speed import photo, write_bin

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory, request):
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    import iresnet

    folder = tmp_path_factory.mktemp("gpu")
    iresnet.write(folder)
    onnx.save(convert_float_to_float16(onnx.load(folder / "r100.onnx"), keep_io_types=True), folder / "half.onnx")
    write_bin(folder / "lfw.bin", 1)
    write_photos(folder, request.config.getoption("--photos"))
    return folder


def write_photos(folder, count):
    """A thousand pictures take turns. Each use has its own landmarks, so none counts as a repeat."""
    rng = np.random.default_rng(0)
    pictures = [photo(rng, 250) for _ in range(1000)]
    points = ((TEMPLATE + rng.normal(0, 2, (count, 5, 2))) * 0.5 + 28) * (250 / 112)
    (folder / "photos").mkdir()
    lines = []
    for at in range(count):
        (folder / f"photos/{at:06}.jpg").write_bytes(pictures[at % len(pictures)])
        lines.append(" ".join([f"{at:06}.jpg", *(f"{value:.3f}" for value in points[at].ravel()), "1\n"]))
    (folder / "landmarks.txt").write_text("".join(lines))


@pytest.mark.parametrize("dtype", ["tf32", "float16"])
@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("data", ["ijb", "bin"])
def test_whole_run(race, record_property, folder, data, runtime, dtype):
    listed = folder / ("lfw.bin" if data == "bin" else "landmarks.txt")
    theirs = folder / ("r100.pt" if runtime == "torch" else "r100.onnx" if dtype == "tf32" else "half.onnx")
    images = [listed] if data == "bin" else [folder / "photos", "--landmarks", listed]
    model = [theirs] if runtime == "onnx" else [f"{HERE}/iresnet.py:resnet100", "--weights", theirs]
    options = ["--preset", "insightface", "--dtype", dtype, "--device", "cuda", "--no-cache", "--quiet"]
    ours = ["-m", "fastfaceeval", "embed", *images, "--model", *model, *options, "-o", folder / "ours.npz"]
    race(
        lambda: subprocess.check_call([sys.executable, *ours]),
        lambda: subprocess.check_call([sys.executable, HERE / "gpu_loops.py", listed, theirs, dtype, folder / "r.npy"]),
        2,
        rounds=0,
    )
    with np.load(folder / "ours.npz") as stored:
        found = np.stack([stored["embs"], stored["embs_f"]], axis=1)
    (folder / "ours.npz").unlink()
    expected = np.load(folder / "r.npy")
    cosines = (found * expected).sum(2) / np.linalg.norm(found, axis=2) / np.linalg.norm(expected, axis=2)
    record_property(f"least cosine, {data} {runtime} {dtype}", float(cosines.min()))
    assert cosines.min() > 0.999
