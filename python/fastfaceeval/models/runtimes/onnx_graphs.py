"""What an ONNX graph shows of itself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...arrays import NumpyArray
from ..network import range_that_suits

_MOST_SHAPE_VALUES = 64
_KEEPS_VALUES = ("Identity", "Cast", "Transpose", "Reshape", "Gather", "Slice")
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def declared_shape(value: Any) -> list[int | None]:
    return [side.dim_value if side.dim_value > 0 else None for side in value.type.tensor_type.shape.dim]


def attributes_of(node: Any) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


class Graph:
    def __init__(self, model: Any) -> None:
        self.model = model
        graph = model.graph
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        inputs = (value for value in graph.input if value.name not in self._tensors)
        self.inputs = sorted(inputs, key=lambda value: len(declared_shape(value)) != 4)  # the images first
        self._readers = defaultdict(list)
        self._makers = {name: node for node in graph.node for name in node.output}
        self._exact = set(self._tensors)  # the constants whose shape and type are those of their stored tensor
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._tensors[node.output[0]] = node.attribute[0].t
                self._exact.add(node.output[0])
            elif node.op_type in ("Identity", "Cast", "Unsqueeze") and node.input[0] in self._tensors:
                self._tensors[node.output[0]] = self._tensors[node.input[0]]
                if node.op_type == "Identity" and node.input[0] in self._exact:
                    self._exact.add(node.output[0])
            for name in node.input:
                self._readers[name].append(node)

    def __contains__(self, name: str) -> bool:
        """Returns whether a value is a constant."""
        return name in self._tensors

    @property
    def opset(self) -> int:
        return max((one.version for one in self.model.opset_import if one.domain in ("", "ai.onnx")), default=0)

    def values_of(self, name: str) -> NumpyArray:
        return np.asarray(numpy_helper.to_array(self._tensors[name]))

    def dims_of(self, name: str) -> list[int]:
        return list(self._tensors[name].dims)

    def is_float_constant(self, name: str) -> bool:
        return name in self._exact and self._tensors[name].data_type == onnx.TensorProto.FLOAT

    def only_reader(self, name: str) -> Any:
        """Returns None if there are several, or if the value is one of the graph's outputs."""
        is_output = any(one.name == name for one in self.model.graph.output)
        return self._readers[name][0] if len(self._readers[name]) == 1 and not is_output else None

    def maker_of(self, name: str) -> Any:
        return self._makers.get(name)

    def slopes_of(self, node: Any, channels: int) -> NumpyArray | None:
        """Returns a PRelu's slope for each channel."""
        slopes = self._constant(node.input[1]) if node.op_type == "PRelu" else None
        if slopes is None or slopes.dtype != np.float32 or slopes.size not in (1, channels):
            return None
        return np.broadcast_to(slopes.ravel(), channels)

    def shapes_for(self, shape: Sequence[int]) -> dict[str, Sequence[int]]:
        """Returns the shapes that follow from one of the images. Inference copies a graph, so it gets no weights."""
        graph = self.model.graph
        large = [one for one in graph.initializer if math.prod(one.dims) > _MOST_SHAPE_VALUES]
        inputs = [helper.make_tensor_value_info(one.name, one.data_type, one.dims) for one in large]
        inputs.append(
            helper.make_tensor_value_info(self.inputs[0].name, self.inputs[0].type.tensor_type.elem_type, shape)
        )
        small = [one for one in graph.initializer if math.prod(one.dims) <= _MOST_SHAPE_VALUES]
        bare = helper.make_model(
            helper.make_graph(graph.node, "bare", inputs, [], small), opset_imports=self.model.opset_import
        )
        found = onnx.shape_inference.infer_shapes(bare, data_prop=True).graph
        shapes = ((one.name, declared_shape(one)) for one in (*found.input, *found.value_info))
        return {name: [side or 0 for side in sides] for name, sides in shapes if all(sides)}

    def _constant(self, name: str) -> NumpyArray | None:
        return self.values_of(name) if name in self else None

    def input_range(self) -> int | None:
        """Follows the values 0, 1 and 255 through the arithmetic at the graph's start."""
        name = self.inputs[0].name
        values = np.array([0.0, 1.0, 255.0])
        while len(readers := [node for node in self._readers[name] if node.op_type != "Shape"]) == 1:
            node = readers[0]
            others = [self._constant(one) for one in node.input if one != name]
            means = [float(one.mean()) for one in others if one is not None and one.size]
            with np.errstate(all="ignore"):
                if node.op_type in _ARITHMETIC and len(means) == 1:
                    values = _ARITHMETIC[node.op_type](
                        *((values, means[0]) if node.input[0] == name else (means[0], values))
                    )
                elif node.op_type == "BatchNormalization" and len(means) == 4:
                    values = (values - means[2]) / np.sqrt(means[3] + 1e-5)
                elif node.op_type not in _KEEPS_VALUES:
                    break
            name = node.output[0]
        return range_that_suits(values)

    def free_image_size(self, channels_last: bool) -> None:
        """Withdraws the declared height and width, and every shape that was inferred from them."""
        sides = self.inputs[0].type.tensor_type.shape.dim
        for side, name in zip(sides[1:3] if channels_last else sides[2:], ("height", "width"), strict=True):
            side.dim_param = name
        del self.model.graph.value_info[:]
        for value in self.model.graph.output:
            value.type.tensor_type.ClearField("shape")

    def has_subgraphs(self) -> bool:
        """Those of If and Loop read values that no node lists as its input."""
        return any(one.type == onnx.AttributeProto.GRAPH for node in self.model.graph.node for one in node.attribute)

    def _reshaped_first_sides(self) -> list[tuple[str, int]]:
        """Returns the input of each Reshape to a constant shape, and that shape's first side."""
        reshapes = (node for node in self.model.graph.node if node.op_type == "Reshape")
        shapes = ((node.input[0], self._constant(name)) for node in reshapes for name in node.input[1:2])
        return [(source, int(shape.flat[0])) for source, shape in shapes if shape is not None and shape.size]

    def builds_batch_in(self) -> bool:
        """Returns whether a Reshape gives a fixed first side to what depends on the images."""
        return any(side > 0 and source not in self for source, side in self._reshaped_first_sides())

    def reshape_batches(self) -> list[int]:
        return sorted({side for _, side in self._reshaped_first_sides() if 1 < side <= 1024})
