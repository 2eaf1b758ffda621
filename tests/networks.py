"""Tiny models and images, made on the spot."""

import io
import pickle

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from fastfaceeval.io.face_shape import TEMPLATE

SIDE, CHANNELS, DIM = 16, 8, 24
_rng = np.random.default_rng(0)
KERNEL = (_rng.standard_normal((CHANNELS, 3, 4, 4)) / 7).astype(np.float32)
SLOPES = _rng.uniform(0.5, 1.2, CHANNELS).astype(np.float32)
DENSE = (_rng.standard_normal((DIM, CHANNELS * 16)) / 11).astype(np.float32)


def forward(batch):
    """The plain oracle: a strided convolution, PReLU and a dense layer, on scaled NCHW input."""
    maps = np.einsum("ncyixj,ocij->noyx", batch.reshape(-1, 3, 4, 4, 4, 4).astype(np.float64), KERNEL)
    return np.where(maps > 0, maps, SLOPES[:, None, None] * maps).reshape(len(batch), -1) @ DENSE.T


def expected(crops, mirrored=False):
    pixels = np.array(crops, np.float64).transpose(0, 3, 1, 2)
    return forward(((pixels[..., ::-1] if mirrored else pixels) - 127.5) / 127.5)


def save_onnx(path, nodes, shape, outputs, weights, kind=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info(name, kind, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in weights.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


def write_onnx(
    path,
    batch="N",
    hidden_batch=-1,
    channels_last=False,
    scaling=None,
    half=False,
    dense=DENSE,
    logits=False,
    side=SIDE,
):
    node, nodes, value = helper.make_node, [], "x"
    weights = {"kernel": KERNEL, "slopes": SLOPES[:, None, None], "dense": dense}
    if channels_last:
        nodes.append(node("Transpose", [value], [value := "planes"], perm=[0, 3, 1, 2]))
    if side != SIDE:
        window = [side // SIDE] * 2
        nodes.append(node("AveragePool", [value], [value := "small"], kernel_shape=window, strides=window))
    for at, (operation, constant) in enumerate(scaling or ()):
        weights[f"c{at}"] = np.float32(constant)
        nodes.append(node(operation, [value, f"c{at}"], [value := f"scaled{at}"]))
    nodes += [
        node("Conv", [value, "kernel"], ["maps"], strides=[4, 4]),
        node("PRelu", ["maps", "slopes"], ["active"]),
        node("Reshape", ["active", "flat_shape"], ["flat"]),
        node("Gemm", ["flat", "dense"], ["y"], transB=1),
    ]
    weights = {name: values.astype(np.float16 if half else np.float32) for name, values in weights.items()}
    weights["flat_shape"] = np.array([hidden_batch, CHANNELS * 16])
    shape = [batch, SIDE, SIDE, 3] if channels_last else [batch, 3, side, side]
    return save_onnx(
        path, nodes, shape, ["flat"] * logits + ["y"], weights, TensorProto.FLOAT16 if half else TensorProto.FLOAT
    )


def torch_module():
    import torch
    from torch import nn

    layers = (
        nn.Conv2d(3, CHANNELS, 4, 4, bias=False),
        nn.PReLU(CHANNELS),
        nn.Flatten(),
        nn.Linear(CHANNELS * 16, DIM, bias=False),
    )
    for layer, values in zip((layers[0], layers[1], layers[3]), (KERNEL, SLOPES, DENSE), strict=True):
        layer.weight.data = torch.tensor(values)
    return nn.Sequential(*layers, nn.BatchNorm1d(DIM, eps=1e-12), nn.Dropout(0.5))


def torchscript_files(folder, module, *example):
    """Returns the module's file, or none where torch has dropped TorchScript. It is traced if there is an example."""
    import torch

    if not hasattr(torch.jit, "save"):
        return []
    torch.jit.save(torch.jit.trace(module, example) if example else torch.jit.script(module), folder / "script.pt")
    return [folder / "script.pt"]


def blank_module():
    module = torch_module()
    module[0].reset_parameters()
    return module


def write_detector(path, family, size=("H", "W")):
    """A cell's score is its brightness. Its box is the cell, and its points are the template inside it."""
    node, nodes, weights, outputs = helper.make_node, [], {}, {}
    anchors, points = 1 if family == "yunet" else 2, (TEMPLATE / 112).ravel()
    bright = (1 / 255, 0) if family == "yunet" else (128 / 255, 0.5)
    heads = {"cls": ([1], [0]), "obj": ([0], [1]), "bbox": ([0] * 4, [0.5, 0.5, 0, 0]), "kps": ([0] * 10, points)}
    if family == "scrfd":
        heads = {"score": ([1, 0.9], [0, 0]), "box": ([0] * 8, [0, 0, 1, 1] * 2), "kps": ([0] * 20, np.tile(points, 2))}
    for stride in (8, 16, 32):
        nodes.append(node("AveragePool", ["x"], [f"cells{stride}"], kernel_shape=[stride] * 2, strides=[stride] * 2))
        for head, (gains, offsets) in heads.items():
            name, gains = f"{head}_{stride}", np.array(gains) * (stride == 16 or head not in ("cls", "score"))
            weights[f"{name}w"] = np.float32(np.outer(gains, [bright[0] / 3] * 3))[..., None, None]
            weights[f"{name}b"] = np.float32(np.array(offsets) + gains * bright[1])
            weights[f"{name}s"] = np.array([1, -1, len(gains) // anchors])
            nodes.append(node("Conv", [f"cells{stride}", f"{name}w", f"{name}b"], [f"{name}c"]))
            nodes.append(node("Transpose", [f"{name}c"], [f"{name}t"], perm=[0, 2, 3, 1]))
            nodes.append(node("Reshape", [f"{name}t", f"{name}s"], [name]))
            outputs[name] = None
    return save_onnx(path, nodes, [1, 3, *size], outputs, weights)


def crops(people=6, each=4, low=0):
    rng = np.random.default_rng(1)
    faces = rng.uniform(low, 255, (people, 1, SIDE, SIDE, 3))
    return (
        np.clip(faces + rng.normal(0, 12, (people, each, SIDE, SIDE, 3)), low, 255)
        .astype(np.uint8)
        .reshape(-1, SIDE, SIDE, 3)
    )


def encoded(pixels, file_format="PNG", **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, file_format, **options)
    return file.getvalue()


def write_folder(folder, pictures, each=4):
    """In LFW's naming, which sorts in the pictures' order."""
    names = [f"P{at // each:03}/P{at // each:03}_{at % each + 1:04}.png" for at in range(len(pictures))]
    for name, pixels in zip(names, pictures, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(pixels))
    return names


def in_photo(crop, left=32, top=16):
    """A dark photo with the crop in one detector cell, and the landmarks that give the crop back."""
    photo = np.zeros((64, 96, 3), np.uint8)
    photo[top : top + SIDE, left : left + SIDE] = crop
    return photo, TEMPLATE * SIDE / 112 + (left, top)


PAIRS = [pair for at in range(20) for pair in ((at, at // 4 * 4 + (at + 1) % 4), (at, (at + 5) % 24))]
SAME = [left // 4 == right // 4 for left, right in PAIRS]


def write_bin(path, pictures):
    path.write_bytes(pickle.dumps(([encoded(pictures[row]) for pair in PAIRS for row in pair], SAME)))
    return path


def write_pairs(path, names):
    path.write_text("".join(f"{names[a]} {names[b]} {int(same)}\n" for (a, b), same in zip(PAIRS, SAME, strict=True)))
    return path
