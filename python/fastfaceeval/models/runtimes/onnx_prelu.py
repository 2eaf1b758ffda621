"""PRelu takes onnxruntime's CPU kernels out of their blocked layout. a x + (1 - a) relu(x) does not."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...arrays import NumpyArray
from .onnx_graphs import Graph, attributes_of

_KEEP_CHANNELS = ("BatchNormalization", "Add", "Relu", "PRelu", "MaxPool")
_LEAST_BEND = 1e-7  # a slope nearer to 1 than this is moved, so that nothing is divided by zero


def without_prelu(graph: Graph) -> bytes | None:
    """The graph is changed in place. Returns None if there is nothing to rewrite."""
    whole = graph.model.graph
    nodes = []
    constants: list[Any] = []
    kernels = {node.output[0]: node.input[1] for node in whole.node if node.op_type == "Conv"}
    shapes = {result: graph.dims_of(kernel) for result, kernel in kernels.items() if kernel in graph}
    channels = {result: shape[0] for result, shape in shapes.items() if len(shape) == 4}
    for node in whole.node:
        result = node.output[0]
        if node.op_type in _KEEP_CHANNELS and node.input[0] in channels:
            channels[result] = channels[node.input[0]]
        nodes += prelu_as_convolutions(graph, node, channels.get(result), constants, may_change_reader=True)
    if not constants:
        return None
    rewritten = onnx.GraphProto(node=nodes)
    whole.initializer.extend(constants)
    del whole.node[:]
    whole.node.extend(rewritten.node)
    # Old exporters list the weights as inputs, which stops onnxruntime from folding them.
    inputs = onnx.GraphProto(input=graph.inputs)
    del whole.input[:]
    whole.input.extend(inputs.input)
    graph.model.ir_version = max(graph.model.ir_version, 4)
    return bytes(graph.model.SerializeToString())


def prelu_as_convolutions(
    graph: Graph, node: Any, channels: int | None, constants: list[Any], may_change_reader: bool = False
) -> list[Any]:
    """Returns the nodes that stand for one of a map with these channels, and adds their weights to `constants`.

    Between two convolutions, |1 - a| goes into the first and its sign into the second, which saves one pass of three.
    """
    if channels is None or (slopes := graph.slopes_of(node, channels)) is None:
        return [node]
    source = node.input[0]
    result = node.output[0]
    nodes = []

    def added(kind: str, part: str, value: str, *factors: NumpyArray, **attributes: Any) -> str:
        name = f"{result}/{part}"
        weights = [numpy_helper.from_array(one.astype(np.float32), f"{name}/factor") for one in factors]
        constants.extend(weights)
        nodes.append(helper.make_node(kind, [value, *(one.name for one in weights)], [name], **attributes))
        return name

    def scaled(part: str, value: str, factors: NumpyArray) -> str:
        return added("Conv", part, value, factors.reshape(-1, 1, 1, 1), group=channels, kernel_shape=[1, 1])

    reader = graph.only_reader(result)
    is_between = reader and reader.op_type == "Conv" and _follows_convolution(graph, node)
    if may_change_reader and is_between and graph.is_float_constant(reader.input[1]):
        signs = np.where(slopes > 1, -1, 1)
        bends = np.abs(1 - slopes).clip(_LEAST_BEND)
        bent = added("Mul", "bent", source, bends.reshape(-1, 1, 1))
        terms = [added("Relu", "relu", bent), scaled("linear", bent, signs * slopes / bends)]
        if signs.min() < 0:
            reader.input[1] = added("Mul", "signed", reader.input[1], _for_each_weight(graph, reader, signs))
    else:
        terms = [scaled("linear", source, slopes), scaled("rectified", added("Relu", "relu", source), 1 - slopes)]
    return [*nodes, helper.make_node("Add", terms, [result])]


def _follows_convolution(graph: Graph, node: Any) -> bool:
    """Returns whether a node alone reads a convolution, perhaps through a normalisation."""
    maker = graph.maker_of(node.input[0])
    if maker is None or not graph.only_reader(node.input[0]):
        return False
    return _follows_convolution(graph, maker) if maker.op_type == "BatchNormalization" else maker.op_type == "Conv"


def _for_each_weight(graph: Graph, convolution: Any, by_input: NumpyArray) -> NumpyArray:
    groups = attributes_of(convolution).get("group", 1)
    outputs = graph.dims_of(convolution.input[1])[0]
    return np.repeat(by_input.reshape(groups, -1, 1, 1), outputs // groups, axis=0)
