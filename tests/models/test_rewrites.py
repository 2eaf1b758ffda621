"""Rewritten graphs, against the untouched ones."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import fastfaceeval as ffe
import networks as nw
from fastfaceeval.models import long_runs
from fastfaceeval.models.runtimes import onnx_winograd
from fastfaceeval.models.runtimes.onnx_graphs import Graph
from fastfaceeval.models.runtimes.onnx_long_runs import rewritten_runner
from fastfaceeval.models.runtimes.onnx_prelu import without_prelu

PICTURES = np.random.default_rng(0).integers(256, size=(70, 16, 16, 3), dtype=np.uint8)


class Net:
    def __init__(self, seed=0):
        self.nodes, self.weights, self.rng = [], {}, np.random.default_rng(seed)

    def node(self, kind, *inputs, **attributes):
        names = []
        for one in inputs:
            names.append(one if isinstance(one, str) else f"w{len(self.weights)}")
            if not isinstance(one, str):
                self.weights[names[-1]] = one if one.dtype.kind == "i" else one.astype(np.float32)
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def conv(self, value, inputs, outputs, side=3, **attributes):
        kernel = self.rng.normal(0, (side * side * inputs) ** -0.5, (outputs, inputs, side, side))
        padding = {} if "auto_pad" in attributes else {"pads": [side // 2] * 4}
        bias = [self.rng.normal(0, 0.3, outputs)][: self.rng.integers(2)]
        return self.node("Conv", value, kernel, *bias, **padding | attributes)

    def norm(self, value, channels):
        weight, bias, mean = self.rng.normal(0, 1, (3, channels))
        return self.node(
            "BatchNormalization", value, weight, bias, mean, self.rng.uniform(0.5, 2, channels), epsilon=0.01
        )

    def prelu(self, value, channels, highest=1.0):
        return self.node("PRelu", value, self.rng.uniform(-0.5, highest, (channels, 1, 1)))

    def resnet(self):
        value, channels = self.prelu(self.conv("x", 3, 64), 64), 64
        for width, stride in ((64, 1), (128, 2), (128, 1), (128, 1)):
            branch = self.prelu(self.norm(self.conv(self.norm(value, channels), channels, width), width), width)
            branch = self.norm(self.conv(branch, width, width, strides=[stride] * 2), width)
            shortcut = value if stride == 1 else self.conv(value, channels, width, 1, strides=[2, 2])
            value, channels = self.node("Add", branch, shortcut), width
        return value

    def any_graph(self):
        """Each step may read any earlier map."""
        values = [self.conv("x", 3, 64)]
        values.append(self.conv(values[0], 64, 64))
        steps = (
            lambda one, other: self.conv(one, 64, 64),
            lambda one, other: self.conv(one, 64, 64, auto_pad="SAME_UPPER"),
            lambda one, other: self.conv(one, 64, 64, pads=[2] * 4, dilations=[2, 2]),
            lambda one, other: self.conv(one, 64, 64, 1),
            lambda one, other: self.norm(one, 64),
            lambda one, other: self.norm(one, 64),
            lambda one, other: self.prelu(one, 64, self.rng.choice([1, 2])),
            lambda one, other: self.node("PRelu", one, np.array([0.25])),
            lambda one, other: self.node("Relu", one),
            lambda one, other: self.node("Sigmoid", one),
            lambda one, other: self.node("Add", one, other),
            lambda one, other: self.node("Add", one, self.rng.normal(0, 1, (64, 1, 1))),
            lambda one, other: self.node("Add", one, self.node("GlobalAveragePool", other)),
        )
        for at in self.rng.integers(len(steps), size=12):
            values.append(steps[at](self.rng.choice(values[-2:]).item(), self.rng.choice(values).item()))
        return list(dict.fromkeys([values[-1], values[1], self.rng.choice(values).item()]))

    def save(self, path, outputs, shape):
        return nw.save_onnx(path, self.nodes, shape, dict.fromkeys(outputs), self.weights)


def write_resnet(path, batch="N", builds_batch_in=False):
    net = Net()
    maps = net.resnet()
    flat = net.node("Reshape", maps, np.array([batch, -1])) if builds_batch_in else net.node("Flatten", maps)
    return net.save(path, [net.node("MatMul", flat, net.rng.normal(0, 0.01, (128 * 64, 24)))], [batch, 3, 16, 16])


def embed(path, pictures=PICTURES, **options):
    model = ffe.Recogniser(path, device="cpu", sample_check=False, **options)
    return ffe.embed(pictures, model, threads=1)


def is_rewritten(result):
    return "winograd_error" in result.settings["model"]


@pytest.mark.parametrize("seed", range(30))
def test_any_graph_gives_its_own_outputs(tmp_path, seed):
    net = Net(seed)
    shape = (3, 3, *net.rng.integers(8, 17, size=2).tolist())
    path = net.save(tmp_path / "m.onnx", net.any_graph(), ["N", 3, "H", "W"])
    images = net.rng.uniform(-1, 1, shape).astype(np.float32)
    expected = onnxruntime.InferenceSession(path).run(None, {"x": images})
    found = rewritten_runner(onnxruntime, Graph(onnx.load(path)), shape)(images)
    for one, other in zip(found.values(), expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-4 * np.abs(other).max())


@pytest.mark.parametrize("group", [1, 2, 8])
def test_slopes_of_any_size_are_folded_into_the_convolutions(tmp_path, group):
    net = Net()
    slopes = np.array([-2, 0, 0.25, 1 - 1e-7, 1, 1.0001, 1.5, 9]).reshape(-1, 1, 1)
    value = net.node("PRelu", net.norm(net.conv("x", 3, 8), 8), slopes)
    value = net.node("PRelu", net.conv(value, 8 // group, 8, group=group), slopes[::-1])
    path = net.save(tmp_path / "m.onnx", [net.conv(value, 8 // group, 16, group=group)], ["N", 3, 9, 9])
    rewritten = without_prelu(Graph(onnx.load(path)))
    assert sum(node.output[0].endswith("/signed") for node in onnx.load_from_string(rewritten).graph.node) == 2
    feed = {"x": net.rng.uniform(-1, 1, (2, 3, 9, 9)).astype(np.float32)}
    (found,), (expected,) = (onnxruntime.InferenceSession(one).run(None, feed) for one in (rewritten, path))
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-6 * np.abs(expected).max())


@pytest.mark.parametrize("batch", ["N", 1])
def test_a_long_run_is_rewritten_and_says_so(tmp_path, batch):
    path = write_resnet(tmp_path / "m.onnx", batch)
    fast, plain = embed(path), embed(path, winograd=False)
    assert 0 < fast.settings["model"]["winograd_error"] < 1e-4
    assert not is_rewritten(plain)
    assert plain.counts["cached_images"] == 0
    assert [one.settings["model"]["winograd"] for one in (fast, plain)] == [True, False]
    for key in ("embs", "embs_f"):
        expected = plain.embeddings[key]
        np.testing.assert_allclose(fast.embeddings[key], expected, rtol=0, atol=1e-4 * np.abs(expected).max())
        assert (fast.embeddings[key] != expected).any(axis=1).all()


def test_an_image_gives_the_same_bits_anywhere_in_a_run(tmp_path):
    path = write_resnet(tmp_path / "m.onnx")
    forward, backward = (embed(path, PICTURES[::step], cache=False).embeddings["embs"] for step in (1, -1))
    np.testing.assert_array_equal(forward, backward[::-1])


def test_short_and_cached_runs_set_nothing_up(tmp_path, monkeypatch):
    path = write_resnet(tmp_path / "m.onnx")
    first = embed(path)
    monkeypatch.setattr(onnx_winograd, "in_blocks", lambda *_: pytest.fail("it was set up"))
    np.testing.assert_array_equal(embed(path).embeddings["embs"], first.embeddings["embs"])
    assert ffe.embed(PICTURES, ffe.Recogniser(path, device="cpu", sample_check=False), threads=4).counts[
        "cached_images"
    ] == len(PICTURES)
    assert not is_rewritten(embed(path, PICTURES[:20], cache=False))


@pytest.mark.parametrize("fault", ["inexact", "replaced"])
def test_a_rewrite_that_disagrees_is_not_used(tmp_path, monkeypatch, fault):
    path = write_resnet(tmp_path / "m.onnx")
    expected = embed(path, winograd=False).embeddings["embs"]
    model = ffe.Recogniser(path, device="cpu", sample_check=False)
    if fault == "inexact":
        monkeypatch.setattr(long_runs, "TOLERANCE", 1e-9)
    else:
        net = Net(1)
        net.save(path, [net.node("Flatten", net.resnet())], ["N", 3, 16, 16])
    result = ffe.embed(PICTURES, model, threads=1)
    np.testing.assert_array_equal(result.embeddings["embs"], expected)
    assert not is_rewritten(result)
    assert "ran without Winograd" in result.notes[0]


def test_a_graph_with_its_batch_built_in_runs_as_it_is(tmp_path):
    result = embed(write_resnet(tmp_path / "m.onnx", 2, builds_batch_in=True))
    expected = embed(write_resnet(tmp_path / "free.onnx"), winograd=False).embeddings["embs"]
    np.testing.assert_allclose(result.embeddings["embs"], expected, atol=1e-4)
    assert not is_rewritten(result)


def test_bottlenecks_are_left_as_they_are(tmp_path):
    net = Net()
    maps = net.conv(net.conv(net.conv(net.conv("x", 3, 256, 1), 256, 64, 1), 64, 64), 64, 256, 1)
    path = net.save(tmp_path / "m.onnx", [net.node("GlobalAveragePool", maps)], ["N", 3, 16, 16])
    assert not is_rewritten(embed(path))


def test_a_graph_that_quantises_by_its_batch_keeps_single_images(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(write_resnet(tmp_path / "m.onnx"), path := tmp_path / "q.onnx", op_types_to_quantize=["MatMul"])
    result = embed(path)
    assert not is_rewritten(result)
    assert not result.notes
    np.testing.assert_array_equal(
        result.embeddings["embs"][5:9], embed(path, PICTURES[5:9], cache=False).embeddings["embs"]
    )


def test_an_output_of_zeros_passes_the_check(tmp_path):
    net = Net()
    flat = net.node("Flatten", net.resnet())
    outputs = [net.node("MatMul", flat, values) for values in (net.rng.normal(0, 1, (8192, 9)), np.zeros((8192, 1)))]
    assert is_rewritten(embed(net.save(tmp_path / "m.onnx", outputs, ["N", 3, 16, 16])))


def test_a_part_is_not_reused_once_the_rewrite_is_turned_off(tmp_path):
    path, shard = write_resnet(tmp_path / "m.onnx"), ffe.Shard(0, 1, tmp_path / "parts")
    ffe.embed(PICTURES, ffe.Recogniser(path, sample_check=False), threads=1, shard=shard)
    with pytest.raises(ffe.InputError, match="other data or options"):
        ffe.embed(PICTURES, ffe.Recogniser(path, sample_check=False, winograd=False), threads=1, shard=shard)


@pytest.mark.parametrize("has_branch", [False, True])
def test_an_empty_bias_is_rewritten_but_a_branch_is_not(tmp_path, has_branch):
    net = Net()
    flat = net.node("Flatten", net.resnet())
    for node in net.nodes:
        if node.op_type == "Conv":
            node.input[2:] = [""]
    if has_branch:
        inner = helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, None)
        branch = helper.make_graph([helper.make_node("Identity", [flat], ["inner"])], "branch", [], [inner])
        always = net.node("Cast", np.array(1), to=onnx.TensorProto.BOOL)
        flat = net.node("If", always, then_branch=branch, else_branch=branch)
    result = embed(net.save(tmp_path / "m.onnx", [flat], ["N", 3, 16, 16]))
    assert (is_rewritten(result), result.notes) == (not has_branch, ())
