"""Rewrites a graph's 3 x 3 convolutions as our operator for Winograd's products; see csrc/cpu/convolution.hpp.

The operator takes in the normalisations, the sum and the activation around a convolution, and has its channels last.
Each step of such a layer gets a node of its own, and keeps its name in the usual layout.
What is not read is dropped later.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from ... import _core
from ...arrays import NumpyArray
from .onnx_graphs import Graph, attributes_of
from .onnx_prelu import prelu_as_convolutions

DOMAIN = "fastfaceeval"
_BLOCK = 16  # the operator's channels come in whole blocks
_FEWEST_CHANNELS = 64  # with fewer, transforming the tiles costs more than the products save
_LEAST_SHARE = 2 / 3
_OLDEST_OPSET = 7  # before it, Add and PRelu broadcast by other rules


class _Affine(NamedTuple):
    """For each channel."""

    scale: NumpyArray
    shift: NumpyArray


class _Layer(NamedTuple):
    """The fields are in the order of the steps."""

    source: str
    before: _Affine
    kernel: str
    after: _Affine
    addend: str | None = None
    slopes: NumpyArray | None = None


def is_candidate(graph: Graph, node: Any) -> bool:
    """Returns whether a node is a convolution that would gain."""
    weights = filter(None, node.input[1:])  # an empty name stands for no bias
    if node.op_type != "Conv" or graph.opset < _OLDEST_OPSET or not all(map(graph.is_float_constant, weights)):
        return False
    outputs, inputs, *sides = graph.dims_of(node.input[1])
    given = attributes_of(node)
    is_padded = given.get("pads") == [1] * 4 or given.get("auto_pad", b"").startswith(b"SAME")
    is_plain = {*given.get("strides", ()), *given.get("dilations", ()), given.get("group", 1)} == {1}
    is_wide = all(channels >= _FEWEST_CHANNELS and channels % _BLOCK == 0 for channels in (outputs, inputs))
    return sides == [3, 3] and is_padded and is_plain and is_wide


def would_gain(graph: Graph) -> bool:
    """Among other convolutions, as in a bottleneck, changing the layout takes back what the products save."""
    convolutions = [node for node in graph.model.graph.node if node.op_type == "Conv" and node.input[1] in graph]
    sizes = np.array([math.prod(graph.dims_of(node.input[1])) for node in convolutions])
    gaining = np.array([is_candidate(graph, node) for node in convolutions], bool)
    takes_any_batch = len(graph.inputs) == 1 and not graph.builds_batch_in()
    has_vectors = _core.instruction_set() != "scalar"
    is_able = takes_any_batch and has_vectors and not graph.has_subgraphs()
    return is_able and bool(sizes[gaining].sum() > _LEAST_SHARE * sizes.sum())


def in_blocks(kernel: NumpyArray) -> NumpyArray:
    """Returns a kernel in the operator's layout."""
    return np.ascontiguousarray(np.moveaxis(kernel.reshape(-1, _BLOCK, *kernel.shape[1:]), 1, -1))


class Rewrite:
    """`nodes` are the new graph's, and `constants` what they add. `kernels` are large, and so are to be fed."""

    def __init__(self, graph: Graph, shapes: dict[str, Sequence[int]]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.kernels: dict[str, NumpyArray] = {}
        self._graph = graph
        self._shapes = shapes
        self._layers: dict[str, _Layer] = {}
        self._turned: set[str] = set()
        rules = {
            "Conv": self._convolved,
            "BatchNormalization": self._normalised,
            "Add": self._added,
            "PRelu": self._rectified,
            "Relu": self._rectified,
        }
        for node in graph.model.graph.node:
            result = node.output[0]
            if node.op_type in rules and (layer := rules[node.op_type](node)):
                self._add_layer(layer, result)
            else:
                channels = shapes[result][1] if len(shapes.get(result, ())) == 4 else None
                self.nodes += prelu_as_convolutions(graph, node, channels, self.constants)

    def _convolved(self, node: Any) -> _Layer | None:
        graph = self._graph
        if not is_candidate(graph, node):
            return None
        source, weights, *bias = filter(None, node.input)
        outputs, inputs = graph.dims_of(weights)[:2]
        kernel = f"{weights}/in_blocks"
        self.kernels[kernel] = in_blocks(graph.values_of(weights))
        after = _Affine(np.ones(outputs), graph.values_of(bias[0]) if bias else np.zeros(outputs))
        maker = graph.maker_of(source)
        if maker and (before := self._affine_of(maker)) and source not in self._layers:
            return _Layer(maker.input[0], before, kernel, after)
        return _Layer(source, _Affine(np.ones(inputs), np.zeros(inputs)), kernel, after)

    def _normalised(self, node: Any) -> _Layer | None:
        layer = self._open_layer(node.input[0])
        if not layer or layer.addend or not (norm := self._affine_of(node)):
            return None
        after = _Affine(layer.after.scale * norm.scale, layer.after.shift * norm.scale + norm.shift)
        return layer._replace(after=after)

    def _added(self, node: Any) -> _Layer | None:
        for one, other in (node.input, node.input[::-1]):
            layer = self._open_layer(one)
            is_alike = one in self._shapes and self._shapes[one] == self._shapes.get(other)
            if layer and not layer.addend and is_alike:
                return layer._replace(addend=other)
        return None

    def _rectified(self, node: Any) -> _Layer | None:
        if not (layer := self._open_layer(node.input[0])):
            return None
        channels = len(layer.after.scale)
        slopes = np.zeros(channels) if node.op_type == "Relu" else self._graph.slopes_of(node, channels)
        return None if slopes is None else layer._replace(slopes=slopes)

    def _open_layer(self, name: str) -> _Layer | None:
        """Returns the layer that makes a value, if its only reader could become a further step."""
        layer = self._layers.get(name)
        return layer if layer and layer.slopes is None and self._graph.only_reader(name) else None

    def _affine_of(self, node: Any) -> _Affine | None:
        is_norm = node.op_type == "BatchNormalization" and len(node.output) == 1
        if not is_norm or not all(map(self._graph.is_float_constant, node.input[1:])):
            return None
        weight, bias, mean, variance = (self._graph.values_of(name).astype(np.float64) for name in node.input[1:])
        scale = weight / np.sqrt(variance + attributes_of(node).get("epsilon", 1e-5))
        return _Affine(scale, bias - mean * scale)

    def _add_layer(self, layer: _Layer, result: str) -> None:
        slopes = np.ones_like(layer.after.scale) if layer.slopes is None else layer.slopes
        before = self._constant(f"{result}/before", *layer.before)
        after = self._constant(f"{result}/after", *layer.after, slopes)
        inputs = [self._channels_last(layer.source), before, layer.kernel, after]
        if layer.addend:
            inputs.append(self._channels_last(layer.addend))
        self._layers[result] = layer
        self._turned.add(result)
        output = self._channels_last(result)
        self.nodes.append(helper.make_node("Winograd", inputs, [output], domain=DOMAIN))
        self.nodes.append(helper.make_node("Transpose", [output], [result], perm=[0, 3, 1, 2]))

    def _constant(self, name: str, *rows: NumpyArray) -> str:
        self.constants.append(numpy_helper.from_array(np.array(rows, np.float32), name))
        return name

    def _channels_last(self, name: str) -> str:
        turned = f"{name}/channels_last"
        if name not in self._turned:
            self._turned.add(name)
            self.nodes.append(helper.make_node("Transpose", [name], [turned], perm=[0, 2, 3, 1]))
        return turned
