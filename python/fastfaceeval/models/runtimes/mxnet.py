"""MXNet checkpoints of the ResNet and MobileFaceNet families, as ONNX. MXNet itself is not needed."""

import json
import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError
from ..network import blaming, optional

_LIST_MAGIC = 0x112
_VERSION_1 = 0xF993FAC8
_LATER_VERSIONS = (0xF993FAC9, 0xF993FACA)
_TYPES = ("<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8")
_SCALAR_OPS = {"_minus_scalar": "Sub", "_plus_scalar": "Add", "_mul_scalar": "Mul", "_div_scalar": "Div"}
_PLAIN_OPS = {"Flatten": "Flatten", "flatten": "Flatten"}
_PLAIN_OPS |= dict.fromkeys(("elemwise_add", "broadcast_add", "_Plus", "_plus"), "Add")
_PLAIN_OPS |= dict.fromkeys(("elemwise_mul", "broadcast_mul"), "Mul")
_PLAIN_OPS |= dict.fromkeys(("Dropout", "_copy", "identity", "BlockGrad"), "Identity")
_ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh"}


def checkpoint_files(source: str) -> tuple[str, str] | None:
    """Returns the symbol and the parameters that `prefix,epoch` or a .params file stands for."""
    match = re.fullmatch(r"(.+), ?(\d{1,9})", source) or re.fullmatch(r"(.+)-(\d{4,9})\.params", source)
    return match and (f"{match[1]}-symbol.json", f"{match[1]}-{int(match[2]):04}.params")


def read_parameters(content: bytes) -> dict[str, NumpyArray]:
    at = 0

    def take(layout: str) -> tuple[int, ...]:
        nonlocal at
        values = struct.unpack_from(f"<{layout}", content, at)
        at += struct.calcsize(f"<{layout}")
        return values

    magic, _, count = take("QQQ")
    if magic != _LIST_MAGIC:
        raise ValueError("it is not a list of MXNet arrays")
    arrays = []
    names = []
    for _ in range(count):
        (mark,) = take("I")
        if mark in _LATER_VERSIONS and take("i") != (0,):
            raise ValueError("it holds a sparse array")
        # The oldest files have no mark, and start with the number of axes.
        shape = take(f"{take('I')[0]}q") if mark in (_VERSION_1, *_LATER_VERSIONS) else take(f"{mark}I")
        arrays.append(np.frombuffer(content, _TYPES[take("iii")[2]], math.prod(shape), at).reshape(shape))
        at += arrays[-1].nbytes
    for _ in range(take("Q")[0]):
        (length,) = take("Q")
        names.append(content[at : at + length].decode().split(":", 1)[-1])
        at += length
    return dict(zip(names, arrays, strict=True))


def convert(symbol: str, parameters: str) -> Any:
    """Returns the graph up to the layer fc1, as InsightFace cuts it, or else up to its first head."""
    onnx = optional("onnx", "onnx")
    with blaming(parameters, "read it as MXNet parameters"):
        arrays = read_parameters(Path(parameters).read_bytes())
    with blaming(symbol, "convert it"):
        document = json.loads(Path(symbol).read_bytes())
        layers = document["nodes"]
        last = next((at for at, layer in enumerate(layers) if layer["name"] == "fc1"), document["heads"][0][0])
        needed = {last}
        for at in range(last, -1, -1):
            needed.update(entry[0] for entry in layers[at]["inputs"] if at in needed)
        builder = _Builder(onnx.helper, symbol)
        inputs = []
        for at in sorted(needed):
            layer = layers[at]
            if layer["op"] != "null":
                options = layer.get("attrs") or layer.get("param") or layer.get("attr") or {}
                builder.add(layer["op"], options, [str(entry[0]) for entry in layer["inputs"]], str(at))
            elif layer["name"] in arrays:
                builder.weights[str(at)] = arrays[layer["name"]]
            elif layer["name"] == "data":
                inputs.append(onnx.helper.make_tensor_value_info(str(at), 1, ["N", 3, "H", "W"]))
            else:
                raise InputError(f"{parameters}: it has no {layer['name']!r}, which {symbol} needs")
        weights = [
            onnx.numpy_helper.from_array(values.astype(np.float32), key) for key, values in builder.weights.items()
        ]
        outputs = [onnx.helper.make_tensor_value_info(str(last), 1, None)]
        graph = onnx.helper.make_graph(builder.nodes, "mxnet", inputs, outputs, weights)
        return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)


class _Builder:
    def __init__(self, helper: Any, source: str) -> None:
        self._helper = helper
        self._source = source
        self.nodes: list[Any] = []
        self.weights: dict[str, NumpyArray] = {}

    def _node(self, kind: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(self._helper.make_node(kind, inputs, [output], **attributes))
        return output

    def add(self, op: str, options: dict[str, str], inputs: list[str], output: str) -> None:
        def pair(key: str, usual: int) -> list[int]:
            return [int(number) for number in re.findall(r"\d+", options.get(key, ""))] or [usual, usual]

        def flag(key: str, usual: bool) -> bool:
            return options[key].lower() in ("true", "1") if key in options else usual

        window = {"kernel_shape": pair("kernel", 1), "strides": pair("stride", 1), "pads": pair("pad", 0) * 2}
        activation = options.get("act_type", "leaky")
        pooling = options.get("pool_type", "max")
        if op in _PLAIN_OPS:
            self._node(_PLAIN_OPS[op], inputs, output)
        elif op in _SCALAR_OPS:
            self.weights[f"{output}/scalar"] = np.array(float(options["scalar"]))
            self._node(_SCALAR_OPS[op], [*inputs, f"{output}/scalar"], output)
        elif op == "Convolution" and options.get("layout", "NCHW") in ("NCHW", "None"):
            self._node(
                "Conv", inputs, output, group=int(options.get("num_group", 1)), dilations=pair("dilate", 1), **window
            )
        elif op == "BatchNorm" and options.get("axis", "1") == "1":
            if flag("fix_gamma", True):
                self.weights[inputs[1]] = np.ones_like(self.weights[inputs[1]])
            self._node("BatchNormalization", inputs, output, epsilon=float(options.get("eps", 1e-3)))
        elif op == "LeakyReLU" and activation == "prelu":
            self.weights[inputs[1]] = self.weights[inputs[1]].reshape(-1, 1, 1)
            self._node("PRelu", inputs, output)
        elif op == "LeakyReLU" and activation == "leaky":
            self._node("LeakyRelu", inputs, output, alpha=float(options.get("slope", 0.25)))
        elif op == "Activation" and activation in _ACTIVATIONS:
            self._node(_ACTIVATIONS[activation], inputs, output)
        elif op == "Pooling" and pooling in ("max", "avg"):
            kind = "MaxPool"
            more = {"ceil_mode": int(options.get("pooling_convention") == "full")}
            if pooling == "avg":
                kind = "AveragePool"
                more = more | {"count_include_pad": int(flag("count_include_pad", True))}
            if flag("global_pool", False):
                self._node(f"Global{kind}", inputs, output)
            else:
                self._node(kind, inputs, output, **window, **more)
        elif op == "FullyConnected":
            self._node("Gemm", [self._node("Flatten", inputs[:1], f"{output}/flat"), *inputs[1:]], output, transB=1)
        elif op == "L2Normalization" and options.get("mode", "instance") == "instance":
            self._node("LpNormalization", [self._node("Flatten", inputs, f"{output}/flat")], output, axis=1)
        elif op == "Concat":
            self._node("Concat", inputs, output, axis=int(options.get("dim", 1)))
        else:
            raise InputError(
                f"{self._source}: the operator {op!r} with {options} is not supported; export the model to ONNX"
            )
