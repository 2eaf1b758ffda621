"""Rewrites a graph's 3 x 3 convolutions as Winograd products, in stock operators, for one size of image.

Between such convolutions a map stays as places x images x channels. One of its places holds zeros, which a Gather
takes for the padding. Every node keeps its output's name in the usual layout too, and what is not read is dropped.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from ...arrays import NumpyArray
from . import winograd
from .onnx_graphs import Graph, attributes_of
from .onnx_prelu import prelu_as_convolutions

RUNTIME_DOMAIN = "com.microsoft"
# With fewer channels, moving the tiles through memory costs more than the products save.
_FEWEST_CHANNELS = 64
_FEWEST_PIXELS = 8 * 8  # smaller maps have few tiles to repay reading their larger kernels
_LEAST_SHARE = 2 / 3
_OLDEST_OPSET = 8  # Max broadcasts from here on


class _Map(NamedTuple):
    """`places` has the place of each pixel. `zero` is the one that holds zeros; any others are never read."""

    name: str
    places: NumpyArray
    zero: int
    size: int
    channels: int


class _Affine(NamedTuple):
    """For each channel."""

    scale: NumpyArray
    shift: NumpyArray


def is_candidate(graph: Graph, node: Any) -> bool:
    """Returns whether a node is a convolution that would gain, on a map of the right size."""
    if node.op_type != "Conv" or graph.opset < _OLDEST_OPSET or not all(map(graph.is_float_constant, node.input[1:])):
        return False
    outputs, inputs, *sides = graph.dims_of(node.input[1])
    given = attributes_of(node)
    is_padded = given.get("pads") == [1] * 4 or given.get("auto_pad", b"").startswith(b"SAME")
    is_plain = {*given.get("strides", ()), *given.get("dilations", ()), given.get("group", 1)} == {1}
    return sides == [3, 3] and is_padded and is_plain and min(outputs, inputs) >= _FEWEST_CHANNELS


def would_gain(graph: Graph) -> bool:
    """Among other convolutions, as in a bottleneck, changing the layout takes back what the products save."""
    convolutions = [node for node in graph.model.graph.node if node.op_type == "Conv" and node.input[1] in graph]
    sizes = np.array([math.prod(graph.dims_of(node.input[1])) for node in convolutions])
    gaining = np.array([is_candidate(graph, node) for node in convolutions], bool)
    takes_any_batch = len(graph.inputs) == 1 and not graph.builds_batch_in()
    return takes_any_batch and bool(sizes[gaining].sum() > _LEAST_SHARE * sizes.sum())


class Rewrite:
    """`nodes` are the new graph's, and `constants` what they add. `kernels` make the large ones, which are fed."""

    def __init__(self, graph: Graph, shapes: dict[str, Sequence[int]]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.kernels: dict[str, Callable[[], NumpyArray]] = {}
        self._graph = graph
        self._shapes = shapes
        self._maps: dict[str, _Map] = {}
        self._norms: dict[str, tuple[str, _Affine]] = {}
        self._names = 0
        rules = {"Conv": self._convolve, "Add": self._add, "PRelu": self._rectify, "Relu": self._rectify}
        for node in graph.model.graph.node:
            result = node.output[0]
            if result in self._maps:  # a normalisation that its convolution has taken in
                self._leave(result)
            elif found := rules.get(node.op_type, self._note_norm)(node):
                self._maps[result] = found
                self._leave(result)
            else:
                channels = shapes[result][1] if len(shapes.get(result, ())) == 4 else None
                self.nodes += prelu_as_convolutions(graph, node, channels, self.constants)

    def _new_name(self) -> str:
        self._names += 1
        return f"winograd/{self._names}"

    def _node(self, kind: str, *inputs: str | NumpyArray, output: str = "", **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(helper.make_node(kind, names, [output or self._new_name()], **attributes))
        return str(self.nodes[-1].output[0])

    def _constant(self, values: NumpyArray) -> str:
        stored = np.ascontiguousarray(values, np.int64 if values.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(stored, self._new_name()))
        return str(self.constants[-1].name)

    def _reshaped(self, name: str, *shape: int, output: str = "") -> str:
        return self._node("Reshape", name, np.array(shape), output=output)

    def _map_of(self, name: str) -> _Map:
        if name not in self._maps:
            _, channels, height, width = self._shapes[name]
            pixels = height * width
            moved = self._node("Transpose", self._reshaped(name, -1, pixels), perm=[1, 0])
            zeros = self._node("Mul", self._node("Gather", moved, np.array([0])), np.zeros(1))
            whole = self._reshaped(self._node("Concat", moved, zeros, axis=0), pixels + 1, -1, channels)
            self._maps[name] = _Map(whole, np.arange(pixels).reshape(height, width), pixels, pixels + 1, channels)
        return self._maps[name]

    def _leave(self, name: str) -> None:
        found = self._maps[name]
        pixels = self._reshaped(self._node("Gather", found.name, found.places.ravel()), found.places.size, -1)
        moved = self._node("Transpose", pixels, perm=[1, 0])
        self._reshaped(moved, -1, found.channels, *found.places.shape, output=name)

    def _affine_of(self, node: Any) -> _Affine | None:
        is_norm = node.op_type == "BatchNormalization" and len(node.output) == 1
        if not is_norm or not all(map(self._graph.is_float_constant, node.input[1:])):
            return None
        weight, bias, mean, variance = (self._graph.values_of(name).astype(np.float64) for name in node.input[1:])
        scale = weight / np.sqrt(variance + attributes_of(node).get("epsilon", 1e-5))
        return _Affine(scale, bias - mean * scale)

    def _note_norm(self, node: Any) -> None:
        if affine := self._affine_of(node):
            self._norms[node.output[0]] = node.input[0], affine

    def _convolve(self, node: Any) -> _Map | None:
        """Takes in the normalisations before and after it."""
        graph = self._graph
        shape = self._shapes.get(node.input[0], ())
        if not is_candidate(graph, node) or len(shape) != 4 or math.prod(shape[2:]) < _FEWEST_PIXELS:
            return None
        outputs, inputs = graph.dims_of(node.input[1])[:2]
        source, before = self._norms.get(node.input[0]) or (node.input[0], _Affine(np.ones(inputs), np.zeros(inputs)))
        reader = graph.only_reader(node.output[0])
        after = self._affine_of(reader) if reader else None
        bias = _bias_by_pixel(graph, node, before.shift, shape[2:])
        scale = np.ones(outputs) if after is None else after.scale
        factors = np.outer(scale, before.scale).astype(np.float32)[..., None, None]
        side = winograd.tile_side(*shape[2:])
        kernel = self._new_name()
        self.kernels[kernel] = partial(winograd.transformed_kernel, graph.values_of(node.input[1]) * factors, side)
        found = self._products(self._map_of(source), kernel, side, bias * scale + (after.shift if after else 0))
        if after is None:
            return found
        self._maps[reader.output[0]] = found
        return None

    def _products(self, source: _Map, kernel: str, side: int, bias: NumpyArray) -> _Map:
        matrices = winograd.transforms(side)
        windows = winograd.windows(source.places, source.zero, side)
        points, tiles = windows.shape
        span = side + 2
        gathered = self._node("Gather", source.name, windows.ravel())
        down = self._node("MatMul", matrices.inputs, self._reshaped(gathered, span, -1))
        across = self._node("MatMul", matrices.inputs, self._reshaped(down, span, span, -1))
        # onnxruntime's own operator reads a transposed kernel in longer runs, which is a sixth faster.
        evaluated = self._reshaped(across, points, -1, source.channels)
        products = self._node("FusedMatMul", evaluated, kernel, transB=1, domain=RUNTIME_DOMAIN)
        back_across = self._node("MatMul", matrices.outputs, self._reshaped(products, span, span, -1))
        # A last row of zeros gives the places that hold zeros.
        with_zeros = np.pad(matrices.outputs, ((0, 1), (0, 0)))
        outputs = self._node("MatMul", with_zeros, self._reshaped(back_across, span, -1))
        places = winograd.tiled_places(source.places.shape, side)
        count = (side + 1) * side * tiles
        channels = bias.shape[-1]
        placed_bias = np.zeros((count, 1, channels))
        placed_bias[places, 0] = bias
        biased = self._node("Add", self._reshaped(outputs, count, -1, channels), placed_bias)
        return _Map(biased, places, count - 1, count, channels)

    def _add(self, node: Any) -> _Map | None:
        first, second = sorted(node.input, key=lambda name: name not in self._maps)
        if first not in self._maps or self._shapes.get(first) != self._shapes.get(second) or second in self._graph:
            return None
        one, other = sorted((self._maps[first], self._map_of(second)), key=lambda found: -found.size)
        term = other.name
        if other.size != one.size or not np.array_equal(other.places, one.places):
            wanted = np.full(one.size, other.zero)
            wanted[one.places] = other.places
            term = self._node("Gather", term, wanted)
        return one._replace(name=self._node("Add", one.name, term))

    def _rectify(self, node: Any) -> _Map | None:
        """onnxruntime's own PRelu branches on each value, and takes ten times as long."""
        if not (source := self._maps.get(node.input[0])):
            return None
        if node.op_type == "Relu":
            return source._replace(name=self._node("Relu", source.name))
        if (slopes := self._graph.slopes_of(node, source.channels)) is None:
            return None
        sloped = self._node("Mul", source.name, slopes)
        if slopes.max() <= 1:
            return source._replace(name=self._node("Max", source.name, sloped))
        rest = self._node("Mul", self._node("Relu", source.name), 1 - slopes)
        return source._replace(name=self._node("Add", sloped, rest))


def _bias_by_pixel(graph: Graph, node: Any, shift: NumpyArray, sides: Sequence[int]) -> NumpyArray:
    """Returns the convolution of a constant map. It differs at the edges, since the padding is not shifted."""
    bias = graph.values_of(node.input[2]) if len(node.input) > 2 else 0
    kernel = graph.values_of(node.input[1])
    taps = (shift.astype(np.float32) @ kernel.reshape(*kernel.shape[:2], 9)).reshape(-1, 3, 3)
    rows, columns = (np.lib.stride_tricks.sliding_window_view(np.pad(np.ones(side), 1), 3) for side in sides)
    return np.asarray(np.einsum("hi,wj,kij->hwk", rows, columns, taps, optimize=True) + bias)
