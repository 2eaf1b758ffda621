"""The sessions of a graph that is rewritten for long runs on the CPU."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from ...arrays import NumpyArray
from ..network import Outputs
from .onnx_graphs import Graph
from .onnx_sessions import CPU, new_session
from .onnx_winograd import RUNTIME_DOMAIN, Rewrite, is_candidate

_STEM_BATCH = 1  # the first layers have large maps, of which the cache holds only one image
_WIDE_CHANNELS = 128
_FLOAT = onnx.TensorProto.FLOAT


def rewritten_runner(
    runtime: Any, read: Callable[[], Any], shape: Sequence[int], threads: int
) -> Callable[..., Outputs] | None:
    """Returns what runs batches of this shape, or None if no convolution would gain."""
    parts, makers = _planned(runtime, Graph(read()), shape)
    if not parts:
        return None
    # The graph is gone by now, and each kernel's source goes as it is used, which keeps the peak of memory low.
    with ThreadPoolExecutor(threads) as pool:
        names = list(makers)
        kernels = dict(zip(names, pool.map(lambda name: makers.pop(name)(), names), strict=True))
    *stem, rest = (partial(_run, part, kernels) for part in parts)
    return partial(_run_in_parts, stem[0], rest) if stem else rest


class _Part(NamedTuple):
    """The kernels are fed and not stored, so that nothing copies them and no limit of protobuf applies."""

    session: Any
    source: str
    dtype: Any
    fed: list[str]


def _planned(
    runtime: Any, graph: Graph, shape: Sequence[int]
) -> tuple[list[_Part], dict[str, Callable[[], NumpyArray]]]:
    shapes = graph.shapes_for(shape)
    rewrite = Rewrite(graph, shapes)
    if not rewrite.kernels:
        return [], {}

    def part(source: str, kind: int, outputs: list[str]) -> _Part:
        nodes = _needed(rewrite.nodes, outputs, source)
        read = {name for node in nodes for name in node.input}
        fed = [name for name in rewrite.kernels if name in read]
        weights = [one for one in (*graph.model.graph.initializer, *rewrite.constants) if one.name in read]
        content = _serialised(graph, nodes, {source: kind} | dict.fromkeys(fed, _FLOAT), outputs, weights)
        return _Part(new_session(runtime, content, [CPU]), source, helper.tensor_dtype_to_np_dtype(kind), fed)

    images = graph.inputs[0].name, graph.inputs[0].type.tensor_type.elem_type
    output_names = [one.name for one in graph.model.graph.output]
    if cut := _end_of_stem(graph, shapes):
        return [part(*images, [cut]), part(cut, _FLOAT, output_names)], rewrite.kernels
    return [part(*images, output_names)], rewrite.kernels


def _run(part: _Part, kernels: Outputs, values: NumpyArray) -> Outputs:
    feed = {name: kernels[name] for name in part.fed} | {part.source: values.astype(part.dtype, copy=False)}
    return dict(zip((one.name for one in part.session.get_outputs()), part.session.run(None, feed), strict=True))


def _run_in_parts(stem: Callable[..., Outputs], rest: Callable[..., Outputs], images: NumpyArray) -> Outputs:
    starts = range(0, len(images), _STEM_BATCH)
    return rest(np.concatenate([maps for at in starts for maps in stem(images[at : at + _STEM_BATCH]).values()]))


def _serialised(
    graph: Graph, nodes: list[Any], inputs: dict[str, int], outputs: list[str], weights: list[Any]
) -> bytes:
    model = onnx.ModelProto(ir_version=max(graph.model.ir_version, 4), opset_import=graph.model.opset_import)
    if all(one.domain != RUNTIME_DOMAIN for one in model.opset_import):
        model.opset_import.add(domain=RUNTIME_DOMAIN, version=1)
    model.graph.name = "part"
    model.graph.node.extend(nodes)
    model.graph.input.extend(helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items())
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    model.graph.initializer.extend(weights)
    return bytes(model.SerializeToString())


def _needed(nodes: Sequence[Any], outputs: Iterable[str], source: str) -> list[Any]:
    """Returns the nodes that lead from the source to the outputs, in their order."""
    wanted = set(outputs)
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(name for name in node.input if name != source)
    return kept[::-1]


def _end_of_stem(graph: Graph, shapes: dict[str, Sequence[int]]) -> str | None:
    """Returns the last map through which everything flows, before the kernels are too large to read for few images."""
    nodes = graph.model.graph.node
    last_read = {name: at for at, node in enumerate(nodes) for name in node.input}
    last_read |= {one.name: len(nodes) for one in graph.model.graph.output}
    live = {graph.inputs[0].name}
    found = None
    for at, node in enumerate(nodes):
        if not live.intersection(node.input):
            continue
        is_wide = is_candidate(graph, node) and min(graph.dims_of(node.input[1])[:2]) >= _WIDE_CHANNELS
        if is_wide or node.op_type == "Reshape":  # that may have the whole batch built in
            break
        live = {name for name in (*live, *node.output) if last_read.get(name, -1) > at}
        is_map = len(shapes.get(node.output[0], ())) == 4 and node.op_type in ("Add", "Relu", "PRelu", "MaxPool")
        if is_map and live == {node.output[0]}:
            found = node.output[0]
    return found
