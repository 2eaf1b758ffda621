"""The session of a graph that is rewritten for long runs on the CPU."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import onnx
from onnx import helper

from ... import _core
from ...arrays import NumpyArray
from ..network import Outputs
from .onnx_graphs import Graph
from .onnx_sessions import CPU, new_session
from .onnx_winograd import DOMAIN, Rewrite


def rewritten_runner(runtime: Any, graph: Graph, shape: Sequence[int]) -> Callable[[NumpyArray], Outputs]:
    """Returns what runs batches of this shape. The kernels are fed and not stored, so that nothing copies them."""
    rewrite = Rewrite(graph, graph.shapes_for(shape))
    source = graph.inputs[0].name
    source_type = graph.inputs[0].type.tensor_type.elem_type
    outputs = [one.name for one in graph.model.graph.output]
    nodes = _needed(rewrite.nodes, outputs)
    read = {name for node in nodes for name in node.input}
    kernels = {name: kernel for name, kernel in rewrite.kernels.items() if name in read}
    weights = (*graph.model.graph.initializer, *rewrite.constants)
    inputs = {source: source_type} | dict.fromkeys(kernels, onnx.TensorProto.FLOAT)

    model = onnx.ModelProto(ir_version=max(graph.model.ir_version, 4), opset_import=graph.model.opset_import)
    model.opset_import.add(domain=DOMAIN, version=1)
    model.graph.name = "rewritten"
    model.graph.node.extend(nodes)
    model.graph.input.extend(helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items())
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    model.graph.initializer.extend(one for one in weights if one.name in read)
    session = new_session(runtime, model.SerializeToString(), [CPU], operators=_core.__file__)

    def run(images: NumpyArray) -> Outputs:
        values = images.astype(helper.tensor_dtype_to_np_dtype(source_type), copy=False)
        return dict(zip(outputs, session.run(None, kernels | {source: values}), strict=True))

    return run


def _needed(nodes: Sequence[Any], outputs: Iterable[str]) -> list[Any]:
    """Returns the nodes that lead to the outputs, in their order."""
    wanted = set(outputs)
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(node.input)
    return kept[::-1]
