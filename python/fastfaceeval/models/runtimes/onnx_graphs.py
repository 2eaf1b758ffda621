"""Reading and rewriting ONNX graphs."""

from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...arrays import NumpyArray
from ..network import range_that_suits

_KEEPS_VALUES = ("Identity", "Cast", "Transpose", "Reshape", "Gather", "Slice")
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def declared_shape(value: Any) -> list[int | None]:
    return [side.dim_value if side.dim_value > 0 else None for side in value.type.tensor_type.shape.dim]


class Graph:
    def __init__(self, model: Any) -> None:
        self.model = model
        graph = model.graph
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        inputs = (value for value in graph.input if value.name not in self._tensors)
        self.inputs = sorted(inputs, key=lambda value: len(declared_shape(value)) != 4)  # the images first
        self._readers = defaultdict(list)
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._tensors[node.output[0]] = node.attribute[0].t
            elif node.op_type in ("Identity", "Cast", "Unsqueeze") and node.input[0] in self._tensors:
                self._tensors[node.output[0]] = self._tensors[node.input[0]]
            for name in node.input:
                self._readers[name].append(node)

    def _constant(self, name: str) -> NumpyArray | None:
        return numpy_helper.to_array(self._tensors[name]) if name in self._tensors else None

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

    def reshape_batches(self) -> list[int]:
        shapes = (
            self._constant(node.input[1])
            for node in self.model.graph.node
            if node.op_type == "Reshape" and len(node.input) > 1
        )
        return sorted(
            {int(shape.flat[0]) for shape in shapes if shape is not None and shape.size and 1 < shape.flat[0] <= 1024}
        )

    def with_prelu_as_convolutions(self) -> bytes | None:
        """PRelu takes onnxruntime's CPU kernels out of their blocked layout. a x + (1 - a) relu(x) does not.

        The graph is changed in place. None if there is nothing to rewrite.
        """
        graph = self.model.graph
        nodes = []
        slopes = 0
        channels: dict[str, int] = {}
        for node in graph.node:
            source = node.input[0] if node.input else ""
            result = node.output[0]
            weights = self._tensors.get(node.input[1]) if len(node.input) > 1 else None
            if node.op_type == "Conv" and weights is not None and len(weights.dims) == 4:
                channels[result] = weights.dims[0]
            elif node.op_type in ("BatchNormalization", "Add", "Relu", "PRelu", "MaxPool") and source in channels:
                channels[result] = channels[source]
            slope = self._constant(node.input[1]) if node.op_type == "PRelu" and source in channels else None
            if slope is None or slope.dtype != np.float32 or slope.size not in (1, channels[source]):
                nodes.append(node)
                continue
            slope = np.broadcast_to(slope.ravel(), channels[source]).reshape(-1, 1, 1, 1)
            slopes = slopes + 1
            nodes.append(helper.make_node("Relu", [source], [f"{result}/relu"]))
            for term, factor, value in (("linear", slope, source), ("rectified", 1 - slope, f"{result}/relu")):
                graph.initializer.append(numpy_helper.from_array(np.array(factor), f"{result}/{term}/factor"))
                inputs = [value, f"{result}/{term}/factor"]
                nodes.append(
                    helper.make_node("Conv", inputs, [f"{result}/{term}"], group=len(slope), kernel_shape=[1, 1])
                )
            nodes.append(helper.make_node("Add", [f"{result}/linear", f"{result}/rectified"], [result]))
        if not slopes:
            return None
        rewritten = onnx.GraphProto(node=nodes)
        del graph.node[:]
        graph.node.extend(rewritten.node)
        # Old exporters list the weights as inputs, which stops onnxruntime from folding them.
        inputs = onnx.GraphProto(input=self.inputs)
        del graph.input[:]
        graph.input.extend(inputs.input)
        self.model.ir_version = max(self.model.ir_version, 4)
        return bytes(self.model.SerializeToString())
