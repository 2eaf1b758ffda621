"""Every kind of model gives the plain oracle's embeddings."""

import importlib.util
import json
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.models.runtimes import onnx_prelu
from fastfaceeval.models.runtimes.onnx_graphs import Graph

CROPS = nw.crops()[:23]


def agrees(model, tolerance=1e-5, **options):
    result = ffe.embed(CROPS, ffe.Recogniser(model, **{"device": "cpu"} | options))
    for key, mirrored in (("embs", False), ("embs_f", True)):
        np.testing.assert_allclose(result.embeddings[key], nw.expected(CROPS, mirrored), atol=tolerance)
    return result.settings["model"]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"batch": 1},
        {"batch": 5},
        {"hidden_batch": 1},
        {"hidden_batch": 6},
        {"channels_last": True},
        {"scaling": [("Sub", 127.5), ("Mul", 1 / 127.5)]},
        {"scaling": [("Div", 127.5), ("Add", -1)], "channels_last": True},
        {"scaling": [("Sub", 0.5), ("Div", 0.5)]},
        {"half": True},
    ],
)
def test_onnx(tmp_path, form):
    settings = agrees(nw.write_onnx(tmp_path / "m.onnx", **form), 1e-2 if "half" in form else 1e-5)
    assert settings["scaled_in_model"] == ("scaling" in form)


@pytest.mark.parametrize("batch_size", [1, 5, 64])
def test_the_batch_size_changes_nothing(tmp_path, batch_size):
    agrees(nw.write_onnx(tmp_path / "m.onnx"), batch_size=batch_size)
    agrees(nw.forward, size=16, batch_size=batch_size)


def test_prelu_is_rewritten_and_a_wrong_rewrite_is_not_used(tmp_path, monkeypatch):
    path, other = nw.write_onnx(tmp_path / "m.onnx"), nw.write_onnx(tmp_path / "o.onnx", dense=1.01 * nw.DENSE)
    rewritten = onnx.load_from_string(onnx_prelu.without_prelu(Graph(onnx.load(path))))
    assert [node.op_type for node in rewritten.graph.node][:5] == ["Conv", "Conv", "Relu", "Conv", "Add"]
    monkeypatch.setattr(onnx_prelu, "without_prelu", lambda _: other.read_bytes())
    agrees(path)


def test_an_integer_model_does_not_depend_on_its_batch(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(
        nw.write_onnx(tmp_path / "m.onnx"), path := tmp_path / "int8.onnx", op_types_to_quantize=["MatMul"]
    )
    model = ffe.Recogniser(path, cache=False)
    np.testing.assert_array_equal(
        ffe.embed(CROPS, model).embeddings["embs"][3], ffe.embed(CROPS[3:4], model).embeddings["embs"][0]
    )


def test_several_outputs_need_a_choice(tmp_path):
    with pytest.raises(ffe.InputError, match="output="):
        ffe.Recogniser(path := nw.write_onnx(tmp_path / "m.onnx", logits=True))
    agrees(path, output=1)


def test_presets():
    seen, crop = [], np.full((1, 8, 8, 3), (255, 0, 51), np.uint8)
    for preset, pixel in (
        ("insightface", [1, -1, -0.6]),
        ("adaface", [-0.6, -1, 1]),
        ("facexzoo", np.array([-76.5, -127.5, 127.5]) / 128),
    ):
        ffe.embed(
            crop, ffe.Recogniser(lambda batch: seen.append(batch) or batch[:, :, 0, 0], preset=preset, resize="stretch")
        )
        np.testing.assert_allclose(seen[-1][0, :, 50, 50], pixel, rtol=1e-6)
    assert ffe.Recogniser(nw.forward, preset="facenet").preprocessing.size == (160, 160)


def test_adafaces_lengths_are_put_back():
    def adaface(batch):
        vectors = nw.forward(batch[:, ::-1])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors / lengths, lengths

    agrees(adaface, preset="adaface", size=16)


def write_mxnet(prefix, head="fc1", activation="LeakyReLU"):
    arrays = {"conv_weight": nw.KERNEL, "slopes": nw.SLOPES, "dense": nw.DENSE, "gamma": np.full(nw.DIM, 9)}
    arrays |= {"beta": np.zeros(nw.DIM), "mean": np.zeros(nw.DIM), "var": np.full(nw.DIM, 0.75)}
    layers = [("null", name, {}, []) for name in ("data", *arrays)] + [
        ("_minus_scalar", "centred", {"scalar": "127.5"}, [0]),
        ("_mul_scalar", "scaled", {"scalar": repr(1 / 127.5)}, [8]),
        ("Convolution", "conv", {"kernel": "(4L, 4L)", "stride": "(4, 4)", "no_bias": "True"}, [9, 1]),
        (activation, "active", {"act_type": "prelu"}, [10, 2]),
        ("Pooling", "pool", {"kernel": "(1, 1)", "pool_type": "avg"}, [11]),
        ("Dropout", "drop", {"p": "0.4"}, [12]),
        ("FullyConnected", "pre", {"no_bias": "True"}, [13, 3]),
        ("BatchNorm", head, {"eps": "0.25"}, [14, 4, 5, 6, 7]),
        ("SoftmaxOutput", "loss", {}, [15]),
    ]
    nodes = [
        {"op": op, "name": name, "attrs": attrs, "inputs": [[at, 0, 0] for at in inputs]}
        for op, name, attrs, inputs in layers
    ]
    prefix.with_name(f"{prefix.name}-symbol.json").write_text(json.dumps({"nodes": nodes, "heads": [[16, 0, 0]]}))
    content = struct.pack("<QQQ", 0x112, 0, len(arrays))
    for values in arrays.values():
        content += struct.pack(f"<IiI{values.ndim}qiii", 0xF993FAC9, 0, values.ndim, *values.shape, 1, 0, 0)
        content += values.astype("<f4").tobytes()
    content += struct.pack("<Q", len(arrays))
    content += b"".join(struct.pack("<Q", len(name) + 4) + f"arg:{name}".encode() for name in arrays)
    prefix.with_name(f"{prefix.name}-0003.params").write_bytes(content)
    return f"{prefix},3"


def test_mxnet(tmp_path):
    assert agrees(write_mxnet(tmp_path / "model"), size=16)["scaled_in_model"]
    agrees(parameters := tmp_path / "model-0003.params", size=16)
    parameters.write_bytes(parameters.read_bytes()[:900])
    with pytest.raises(ffe.InputError, match="cannot read it as MXNet parameters"):
        ffe.Recogniser(parameters)
    with pytest.raises(ffe.InputError, match=r"'Swish' .* not supported"):
        ffe.Recogniser(write_mxnet(tmp_path / "model", activation="Swish"))


def test_a_live_module_keeps_its_modes(torch):
    module = nw.torch_module()
    module[4].eval()
    before = [part.training for part in module.modules()]
    agrees(module, size=16)
    with pytest.raises(ffe.InputError, match="cannot run it on input of the shape"):
        agrees(module, size=8, resize="crop")
    assert [part.training for part in module.modules()] == before
    agrees(module.to(torch.bfloat16), 0.1, size=16)


@pytest.mark.filterwarnings("ignore")
def test_torch_files(torch, tmp_path):
    for path in nw.torchscript_files(tmp_path, nw.torch_module()):
        agrees(path, size=16)
    example = (torch.zeros(3, 3, 16, 16),)
    for dynamic in (None, [{0: torch.export.Dim("batch")}]):
        torch.export.save(
            torch.export.export(nw.torch_module().eval(), example, dynamic_shapes=dynamic), tmp_path / "m.pt2"
        )
        agrees(tmp_path / "m.pt2")
    torch.export.save(torch.export.export(nw.torch_module(), example), tmp_path / "training.pt2")
    with pytest.raises(ffe.InputError, match="training mode"):
        ffe.Recogniser(tmp_path / "training.pt2")


def test_a_torch_without_torchscript_says_so(torch, tmp_path, monkeypatch):
    monkeypatch.delattr(torch.jit, "load", raising=False)
    with zipfile.ZipFile(tmp_path / "script.pt", "w") as archive:
        archive.writestr("script/constants.pkl", b"")
    with pytest.raises(ffe.InputError, match=r"TorchScript, which torch .* no longer reads"):
        ffe.Recogniser(tmp_path / "script.pt")


@pytest.mark.parametrize("prefix", ["", "module.", "model."])
def test_a_factory_and_its_weights(torch, tmp_path, prefix):
    state = {prefix + key: value for key, value in nw.torch_module().state_dict().items()}
    torch.save(
        {"state_dict": state | {"head.kernel": torch.ones(3)}, "epoch": 3} if prefix else state,
        path := tmp_path / "w.pth",
    )
    agrees("networks:blank_module", weights=path, size=16)
    agrees(f"{nw.__file__}:blank_module", weights=path, size=16)
    with pytest.raises(ffe.InputError, match="module:factory"):
        ffe.Recogniser(path)
    del state[prefix + "1.weight"]
    torch.save(state, path)
    with pytest.raises(ffe.InputError, match="Missing key"):
        ffe.Recogniser("networks:blank_module", weights=path, size=16)


def test_two_factories_in_files_of_one_name(tmp_path):
    for factor in (1, 2):
        (path := tmp_path / f"{factor}/net.py").parent.mkdir()
        path.write_text(f"import networks\ndef make():\n    return lambda batch: {factor} * networks.forward(batch)\n")
        found = ffe.embed(CROPS, ffe.Recogniser(f"{path}:make", size=16)).embeddings["embs"]
        np.testing.assert_allclose(found, factor * nw.expected(CROPS), atol=1e-5)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_weights_run_no_code(torch, tmp_path):
    torch.save({"0.weight": Payload(tmp_path / "ran")}, tmp_path / "w.pth")
    with pytest.raises(ffe.InputError):
        ffe.Recogniser("networks:blank_module", weights=tmp_path / "w.pth", size=16)
    assert not (tmp_path / "ran").exists()


def test_weights_need_a_torch_that_loads_them_safely(torch, tmp_path, monkeypatch):
    torch.save(nw.torch_module().state_dict(), tmp_path / "w.pth")
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1"))
    with pytest.raises(ffe.InputError, match=r"torch 2\.6"):
        ffe.Recogniser("networks:blank_module", weights=tmp_path / "w.pth", size=16)


@pytest.fixture
def keras_model(torch, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((16, 16, 3)),
            layers.Rescaling(1 / 127.5, -1),
            layers.Conv2D(nw.CHANNELS, 4, 4, use_bias=False),
            layers.PReLU(shared_axes=[1, 2]),
            layers.Permute((3, 1, 2)),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(nw.DIM, use_bias=False),
        ]
    )
    model.set_weights([nw.KERNEL.transpose(2, 3, 1, 0), nw.SLOPES[None, None], nw.DENSE.T])
    return model


@pytest.mark.filterwarnings("ignore")
def test_keras(keras_model, tmp_path):
    assert agrees(keras_model)["scaled_in_model"]
    for name in ("m.keras", "m.h5"):
        keras_model.save(tmp_path / name)
        agrees(tmp_path / name)


def test_torch_does_not_fall_back_either(torch):
    for model in (nw.torch_module(), "networks:torch_module"):
        with pytest.raises(ffe.DeviceError):
            ffe.Recogniser(model, device="cuda:99")


@pytest.mark.parametrize(
    ("module", "name", "extra"), [("onnx", "m.onnx", "onnx"), ("torch", "m.pt", "torch"), ("keras", "m.h5", "keras")]
)
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, module, name, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(ffe.InputError, match=rf"pip install '\.\[{extra}\]'"):
        ffe.Recogniser(tmp_path / name)


def test_keras_chooses_its_own_back_end(keras_model, tmp_path, monkeypatch):
    if importlib.util.find_spec("tensorflow"):
        pytest.skip("Keras's default back end is installed")
    keras_model.save(tmp_path / "m.keras")
    monkeypatch.delenv("KERAS_BACKEND")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    code = f"import fastfaceeval; fastfaceeval.Recogniser({str(tmp_path / 'm.keras')!r})"
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "choose its back end, as in KERAS_BACKEND=torch" in errors


def test_models_of_the_wrong_kind(tmp_path):
    (tmp_path / "text.onnx").write_text("version https://git-lfs")
    identity = [onnx.helper.make_node("Identity", ["x"], ["y"])]
    for path, message in (
        (tmp_path / "absent.onnx", "no such file"),
        (tmp_path / "text.onnx", "cannot read it as ONNX"),
        (nw.save_onnx(tmp_path / "grey.onnx", identity, [1, 1, 16, 16], ["y"], {}), "expected N x 3 x H x W"),
        (nw.save_onnx(tmp_path / "maps.onnx", identity, [1, 3, 16, 16], ["y"], {}), r"expected \(1, dimensions\)"),
    ):
        with pytest.raises(ffe.InputError, match=message):
            ffe.Recogniser(path)
    with pytest.raises(ffe.InputError, match="none of YuNet, SCRFD"):
        ffe.Detector(nw.write_onnx(tmp_path / "m.onnx"))


@pytest.mark.parametrize(
    "options",
    [
        {"mean": 0.5, "std": 0.5},
        {"mean": 1},
        {"mean": [1, 2], "std": 9},
        {"size": 32},
        {"preset": "x"},
        {"batch_size": 0},
        {"weights": "w.pt"},
    ],
)
def test_bad_options(tmp_path, options):
    with pytest.raises(ffe.InputError):
        ffe.Recogniser(nw.write_onnx(tmp_path / "m.onnx"), **options)
