"""ONNX models, through onnxruntime."""

import math
import os
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..context import DeviceChoice
from ..errors import DeviceError, InputError
from ..io.files import open_input
from .network import Network, blaming, digest_of, is_channels_last, optional

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_INPUT_TYPES = {1: "float32", 10: "float16", 11: "float64", 2: "uint8"}
_SHAPE_TYPES = (7, 9)  # int64 and bool hold shapes and switches, not weights


def read_onnx(path: str) -> Any:
    onnx = optional("onnx", "onnx")
    with blaming(path, "read it as ONNX"):
        model = onnx.load(path, format="protobuf", load_external_data=False)
        folder = os.path.dirname(os.path.abspath(path))
        entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
        locations = {entry.value for entry in entries if entry.key == "location"}
        onnx.load_external_data_for_model(model, folder)
    for location in locations:
        open_input(os.path.join(folder, location)).close()  # so that it is known as an input
    return model


def onnx_network(model: Any, name: str, choice: DeviceChoice) -> Network:
    # Its wheels otherwise store a device id and report each session to their maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = optional("onnxruntime", "onnx-gpu" if choice.kind == "cuda" else "onnx")
    from .onnx_graphs import Graph

    with blaming(name, "read it as ONNX"):
        graph = Graph(model)
        original = model.SerializeToString()
    if len(graph.inputs) != 1 or graph.inputs[0].type.tensor_type.elem_type not in _INPUT_TYPES:
        raise InputError(f"{name}: expected one input of images, but it has {[one.name for one in graph.inputs]}")
    key = graph.inputs[0].name
    tensor = graph.inputs[0].type.tensor_type
    shape = [side.dim_value if side.dim_value > 0 else None for side in tensor.shape.dim] or [None] * 4
    channels_last = is_channels_last(name, shape)
    dtype = _INPUT_TYPES[tensor.elem_type]
    input_range = 255 if dtype == "uint8" else graph.input_range()
    hints = graph.reshape_batches()
    parameters = sum(math.prod(one.dims) for one in model.graph.initializer if one.data_type not in _SHAPE_TYPES)

    with blaming(name, "load it"):
        session = _gpu_session(runtime, original, choice)
        on_gpu = session is not None
        if session is None and (rewritten := graph.with_prelu_as_convolutions()):
            sample = [
                shape[0] or 1,
                *(
                    side or usual
                    for side, usual in zip(shape[1:], (112, 112, 3) if channels_last else (3, 112, 112), strict=True)
                ),
            ]
            feed = {key: np.random.default_rng(0).uniform(0, input_range or 1, sample).astype(dtype)}
            session = _if_equivalent(runtime, rewritten, original, feed)
        session = session or _session(runtime, original, [_CPU])

    def run(batch: NumpyArray) -> list[NumpyArray]:
        with blaming(name, f"run it on input of the shape {batch.shape}"):
            return list(session.run(None, {key: batch.astype(dtype, copy=False)}))

    return Network(
        name,
        f"onnxruntime {runtime.__version__}",
        run,
        device=f"cuda:{choice.gpu}" if on_gpu else "cpu",
        precision="float16" if any(one.data_type == 10 for one in model.graph.initializer) else "float32",
        shape=shape,
        channels_last=channels_last,
        input_range=input_range,
        batch_hints=hints,
        mixes_batch=any(node.op_type.startswith("DynamicQuantize") for node in model.graph.node),
        output_names=[one.name for one in session.get_outputs()],
        streams=not on_gpu,
        digest=digest_of(original),
        parameters=parameters or None,
    )


def _session(runtime: Any, model: bytes, providers: list[Any], optimise: bool = True) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Patterns are kept for each input size, and a detector meets thousands.
    options.enable_mem_pattern = False
    if not optimise:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(model, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    return session


def _if_equivalent(runtime: Any, rewritten: bytes, original: bytes, feed: dict[str, NumpyArray]) -> Any:
    try:
        expected = _session(runtime, original, [_CPU], optimise=False).run(None, feed)
        session = _session(runtime, rewritten, [_CPU])
        pairs = zip(session.run(None, feed), expected, strict=True)
        return session if all(np.abs(a - b).max() <= 1e-4 * np.abs(b).max() for a, b in pairs) else None
    except Exception:
        return None  # the original graph is used, and reports its own faults


def _gpu_session(runtime: Any, model: bytes, choice: DeviceChoice) -> Any:
    """Returns None where the CPU is to be used."""
    if choice.kind == "cpu":
        return None
    if _CUDA not in runtime.get_available_providers():
        if choice.kind == "auto":
            return None
        from importlib.metadata import packages_distributions

        both = "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other"
        reason = (
            both if len(set(packages_distributions().get("onnxruntime", ()))) > 1 else "this onnxruntime is for the CPU"
        )
        raise DeviceError(
            f"cannot use cuda:{choice.gpu}: {reason}. In a clone of fastfaceeval, run: "
            "pip uninstall onnxruntime onnxruntime-gpu && pip install '.[onnx-gpu]'"
        )
    try:
        runtime.preload_dlls()
        session = _session(runtime, model, [(_CUDA, {"device_id": choice.gpu, "use_tf32": 0})])
        if _CUDA in session.get_providers():
            return session
        reason = "onnxruntime-gpu could not load its CUDA and cuDNN libraries"
    except Exception as error:
        reason = str(error)
    if choice.kind == "auto":
        return None
    raise DeviceError(f"cannot use cuda:{choice.gpu}: {reason}")
