"""Models on a GPU. Without one, onnxruntime's CPU kernels stand in for its CUDA ones."""

import re
from itertools import pairwise

import numpy as np
import onnxruntime
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval import _core
from fastfaceeval.cli import main
from fastfaceeval.metrics import devices
from fastfaceeval.models import streams
from fastfaceeval.models.alignment import UNMOVED
from fastfaceeval.models.decoding import pixel_bytes
from fastfaceeval.models.detectors.kinds import GraphDetector
from fastfaceeval.models.preprocessing import Scaling
from fastfaceeval.models.runtimes import onnx_card, torch_card
from fastfaceeval.models.runtimes.onnx_sessions import CPU, CUDA
from fastfaceeval.protocols.wider import detect

CROPS = nw.crops()[:23]
TOLERANCES = {"float32": 1e-5, "tf32": 1e-2, "float16": 2e-2}
SESSION = onnxruntime.InferenceSession


class StandIn(SESSION):
    """Runs on the CPU, and tells as little of it as onnxruntime did before 1.24."""

    def __init__(self, model, options=None, providers=(CPU,), **_):
        super().__init__(model, options, [CPU])
        self.claimed = [one if isinstance(one, str) else one[0] for one in providers]

    def get_providers(self):
        return self.claimed

    @property
    def get_provider_graph_assignment_info(self):
        raise AttributeError


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(devices, "_SIGNS_OF_A_CARD", (__file__,))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", StandIn)
    monkeypatch.setattr(onnx_card, "MEMORY", "cpu")


@pytest.fixture(params=["stand_in", "gpu"])
def card(request):
    request.getfixturevalue(request.param)
    if CUDA not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def agrees(model, tolerance=1e-2, **options):
    result = ffe.embed(CROPS, ffe.Recogniser(model, **options))
    for key, mirrored in (("embs", False), ("embs_f", True)):
        np.testing.assert_allclose(result.embeddings[key], nw.expected(CROPS, mirrored), atol=tolerance)
    return result


def placed(result):
    return result.settings["model"]["device"], result.settings["model"]["precision"]


@pytest.mark.parametrize("dtype", [None, *TOLERANCES])
def test_each_precision_is_recorded(card, tmp_path, dtype):
    result = agrees(nw.write_onnx(tmp_path / "m.onnx"), TOLERANCES[dtype or "tf32"], dtype=dtype)
    assert placed(result) == ("cuda:0", dtype or "tf32")


def test_each_precision_has_its_own_cache(card, tmp_path):
    path = nw.write_onnx(tmp_path / "m.onnx")
    found = [agrees(path, 2e-2, dtype=dtype).counts["cached_images"] for dtype in (*TOLERANCES, None)]
    assert found == [0, 0, 0, len(CROPS)]


@pytest.mark.parametrize(
    "form",
    [
        {"batch": 1},
        {"batch": 5},
        {"batch": 6},
        {"hidden_batch": 6},
        {"channels_last": True},
        {"scaling": [("Sub", 127.5), ("Mul", 1 / 127.5)]},
        {"half": True},
    ],
)
def test_every_form_of_graph(card, tmp_path, form):
    assert placed(agrees(nw.write_onnx(tmp_path / "m.onnx", **form), 2e-2))[0] == "cuda:0"


@pytest.mark.parametrize("batch_size", [2, 7, 12, 80])
@pytest.mark.parametrize("flip", [False, True])
def test_the_card_scales_as_the_cpu_does(card, tmp_path, batch_size, flip):
    options = {"colour": "bgr", "mean": [90, 110, 130], "std": [50, 60, 70], "batch_size": batch_size}
    path = nw.write_onnx(tmp_path / "m.onnx")
    on_card, on_cpu = (
        ffe.embed(nw.crops(), ffe.Recogniser(path, device=device, dtype="float32", **options), flip=flip).embeddings
        for device in ("cuda", "cpu")
    )
    for key in ("embs", "embs_f")[: 1 + flip]:
        np.testing.assert_allclose(on_card[key], on_cpu[key], atol=2e-5)


def test_a_precision_that_changes_the_embeddings_stops_the_run(card, tmp_path):
    path = nw.write_onnx(tmp_path / "m.onnx", dense=1e6 * nw.DENSE)  # too large for float16
    assert placed(ffe.embed(CROPS, path)) == ("cuda:0", "tf32")
    with pytest.raises(ffe.InputError, match=r'in float16, the embedding of .* Use Recogniser\(dtype="float32"\)'):
        agrees(path, dtype="float16")


def test_a_precision_that_cannot_be_had_is_refused(tmp_path):
    for model, options, message in (
        (nw.write_onnx(tmp_path / "m.onnx"), {"dtype": "tf32"}, "is for a GPU, and it runs on cpu"),
        (nw.write_onnx(tmp_path / "h.onnx", half=True), {"dtype": "float32"}, "its weights are float16"),
        (nw.forward, {"dtype": "float16"}, "is for ONNX and torch models"),
        (nw.forward, {"dtype": "int8"}, "must be one of float32, tf32, float16"),
    ):
        with pytest.raises(ffe.InputError, match=message):
            ffe.Recogniser(model, device="cpu", **options)
    with pytest.raises(ffe.InputError, match="float16 cannot hold"):
        ffe.Detector(nw.write_detector(tmp_path / "d.onnx", "scrfd"), dtype="float16")


def test_an_integer_model_is_not_said_to_be_on_the_card(card, tmp_path):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    path = tmp_path / "int8.onnx"
    quantize_dynamic(nw.write_onnx(tmp_path / "m.onnx"), path, weight_type=QuantType.QUInt8)
    result = ffe.embed(CROPS, ffe.Recogniser(path))
    assert placed(result)[0] == "cpu"
    assert re.search(r"There is a GPU, but .*int8.onnx runs on the CPU: .*no GPU kernel .*ConvInteger", result.notes[0])
    with pytest.raises(ffe.DeviceError, match="no GPU kernel"):
        ffe.Recogniser(path, device="cuda")


def fail_with(message):
    def fail(*_):
        raise RuntimeError(message)

    return fail


@pytest.mark.parametrize(
    ("owner", "name", "value", "reason"),
    [
        (onnxruntime, "get_available_providers", lambda: [CPU], "pip install '.[onnx-gpu]'"),
        # Without its libraries the GPU wheel still lists the provider, and hands out a CPU session.
        (StandIn, "get_providers", lambda _: [CPU], "could not load its CUDA and cuDNN libraries"),
        (onnxruntime, "preload_dlls", fail_with("CUDA failure 35: driver too old"), "driver too old"),
    ],
)
def test_a_gpu_that_is_not_obtained_gives_the_reason(
    stand_in, tmp_path, monkeypatch, capsys, owner, name, value, reason
):
    monkeypatch.setattr(owner, name, value)
    path = nw.write_onnx(tmp_path / "m.onnx")
    with pytest.raises(ffe.DeviceError, match=f"cannot use cuda:0: .*{re.escape(reason)}"):
        ffe.Recogniser(path, device="cuda")
    result = agrees(path)
    assert placed(result) == ("cpu", "float32")
    assert [reason in note for note in result.notes] == [True]
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").write_bytes(nw.encoded(CROPS[0]))
    assert main(["embed", str(tmp_path / "photos"), "--model", str(path), "-o", str(tmp_path / "a.npz")]) == 0
    assert reason in capsys.readouterr().err
    assert reason in ffe.Detector(nw.write_detector(tmp_path / "d.onnx", "scrfd")).notes[0]


def test_faults_of_the_card_are_not_blamed_on_the_model(stand_in, tmp_path, monkeypatch):
    def run(session, names, feed):
        if isinstance(feed["x"], np.ndarray) and len(feed["x"]) > 40:
            raise RuntimeError("Failed to allocate memory for requested buffer of size 1")
        return SESSION.run(session, names, feed)

    monkeypatch.setattr(StandIn, "run", run)
    path = nw.write_onnx(tmp_path / "m.onnx")
    assert agrees(path).settings["model"]["batch_size"] == 32
    with pytest.raises(ffe.DeviceMemoryError, match="lower batch size"):
        ffe.Recogniser(path, batch_size=64)
    model = ffe.Recogniser(path, cache=False)
    monkeypatch.setattr(StandIn, "run", fail_with("CUDA failure 700: an illegal memory access was encountered"))
    with pytest.raises(ffe.DeviceError, match="illegal memory access"):
        ffe.embed(CROPS, model)


def test_a_gpu_that_does_not_exist(tmp_path):
    with pytest.raises(ffe.DeviceError, match="cannot use cuda:99"):
        ffe.Recogniser(nw.write_onnx(tmp_path / "m.onnx"), device="cuda:99")


@pytest.fixture
def sizes_run(monkeypatch):
    sizes, candidates = [], GraphDetector.candidates

    def noting(detector, pixels, size, least):
        sizes.append(size)
        return candidates(detector, pixels, size, least)

    monkeypatch.setattr(GraphDetector, "candidates", noting)
    return sizes


@pytest.mark.parametrize("most_held", [1 << 29, 1000])
def test_a_detector_meets_each_shape_once(card, tmp_path, monkeypatch, sizes_run, most_held):
    monkeypatch.setattr(detect, "MOST_BYTES_HELD", most_held)
    (tmp_path / "photos").mkdir()
    for at in range(24):
        pixels = np.zeros((40 + 32 * (at % 3) + at // 3, 90, 3), np.uint8)
        pixels[16:32, 16 * (at % 5) :][:, :16] = 255 - at
        (tmp_path / f"photos/{at}.png").write_bytes(nw.encoded(pixels))
    truth = {f"{at}.png": [[16 * (at % 4), 16, 16, 16]] for at in range(24)}
    path = nw.write_detector(tmp_path / "d.onnx", "yunet")
    on_cpu = ffe.evaluate_wider(ffe.Detector(path, device="cpu"), truth, images=tmp_path / "photos")
    sizes_run.clear()
    on_card = ffe.evaluate_wider(ffe.Detector(path, dtype="float32"), truth, images=tmp_path / "photos")
    assert on_card.settings["detector"]["device"] == "cuda:0"
    assert 0 < on_card.metrics["ap"] == pytest.approx(on_cpu.metrics["ap"])
    changes = sum(a != b for a, b in pairwise(sizes_run))
    assert changes == 2 if most_held > 1000 else changes > 2


def test_photos_to_align_all_have_one_shape(card, tmp_path, sizes_run):
    path = nw.write_detector(tmp_path / "d.onnx", "scrfd")
    photo = nw.in_photo(255)[0]
    expected = ffe.Detector(path, device="cpu").landmarks(photo, "highest")
    sizes_run.clear()
    detector = ffe.Detector(path)
    for margin in (0, 50, 200):
        found = detector.landmarks(np.pad(photo, ((0, margin), (0, 0), (0, 0))), "highest")
        np.testing.assert_allclose(found, expected, atol=0.05)
    assert set(sizes_run) == {(640, 640)}


def test_work_in_flight_is_bounded_by_bytes():
    taken = []

    def items():
        for at in range(40):
            taken.append(at)
            yield at

    third = 8 * streams.BYTES_FOR_EACH_THREAD // 3
    for weight, most in ((0, 17), (third, 4), (100 * third, 2)):
        taken.clear()
        answers = streams.in_order(lambda at: at, items(), 8, lambda _, weight=weight: weight)
        assert max(len(taken) - at for at in answers) == most


@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("views", [1, 2])
def test_torch_scales_as_the_native_code_does(torch, bgr, channels_last, views):
    pixels = np.random.default_rng(0).integers(1 << 32, size=(3, 5, 7), dtype=np.uint32)
    scaling = Scaling(bgr, channels_last, (90, 110, 130), (50, 60, 70))
    expected = np.empty((3, views, *((5, 7, 3) if channels_last else (3, 5, 7))), np.float32)
    for picture, out in zip(pixels, expected, strict=True):
        _core.prepare_inputs([picture], [UNMOVED], *scaling, out[None])
    found = torch_card.scaled_views(torch.from_numpy(pixel_bytes(pixels)), scaling, views)
    np.testing.assert_array_equal(found.numpy(), np.concatenate(expected))


@pytest.mark.parametrize("is_allowed", [False, True])
def test_torchs_switches_are_put_back(torch, is_allowed):
    before = torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32
    with torch_card.allowing_tf32(torch, is_allowed):
        assert torch.backends.cudnn.allow_tf32 == torch.backends.cuda.matmul.allow_tf32 == is_allowed
    assert (torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32) == before


def test_torchs_newer_switches_are_put_back(torch):
    convolutions = getattr(torch.backends.cudnn, "conv", None) or pytest.skip("needs torch 2.9")
    convolutions.fp32_precision = "ieee"
    try:
        with torch_card.allowing_tf32(torch, True):
            assert convolutions.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "tf32"
        assert convolutions.fp32_precision == "ieee"
    finally:
        convolutions.fp32_precision = "tf32"


def test_a_torch_for_the_cpu_says_so(stand_in, torch):
    if torch.cuda.is_available():
        pytest.skip("this torch has a GPU")
    result = agrees("networks:torch_module", size=16)
    assert placed(result) == ("cpu", "float32")
    assert result.notes[0].startswith("There is a GPU, but networks:torch_module runs on the CPU: cannot use cuda:0: ")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [None, "float32", "float16"])
def test_torch_on_a_gpu(gpu, torch, tmp_path, dtype):
    scripts = nw.torchscript_files(tmp_path, nw.torch_module())
    torch.export.save(torch.export.export(nw.torch_module().eval(), (torch.zeros(4, 3, 16, 16),)), tmp_path / "m.pt2")
    live = nw.torch_module().cuda()
    for model in (live, *scripts, tmp_path / "m.pt2", "networks:torch_module"):
        assert placed(agrees(model, TOLERANCES[dtype or "tf32"], size=16, dtype=dtype)) == ("cuda:0", dtype or "tf32")
    assert live.training
    assert live[0].weight.dtype == torch.float32


def test_a_module_that_views_its_maps(gpu, torch):
    class Flatten(torch.nn.Module):
        def forward(self, maps):
            return maps.view(len(maps), -1)

    module = nw.torch_module().cuda()
    module[2] = Flatten()
    agrees(module, size=16)


def test_a_live_module_is_run_after_the_callers_stream(gpu, torch):
    module = nw.blank_module().cuda()
    kernel = torch.tensor(nw.KERNEL, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
        torch.cuda._sleep(400_000_000)
        module[0].weight.copy_(kernel)
        agrees(module, size=16, sample_check=False)
