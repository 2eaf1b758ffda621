"""ONNX models, through onnxruntime."""

import math
import os
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from ...context import DeviceChoice
from ...errors import DeviceError, InputError
from ...io.files import open_input
from ..network import Network, Outputs, Request, blaming, digest_of, is_channels_last, optional

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_INPUT_TYPES = {1: "float32", 10: "float16", 11: "float64", 2: "uint8"}
_SHAPE_TYPES = (7, 9)  # int64 and bool hold shapes and switches, not weights


def read_onnx(path: str, with_weights: bool = True) -> Any:
    """Without `with_weights`, those in other files are left there."""
    onnx = optional("onnx", "onnx")
    with open_input(path) as file, blaming(path, "read it as ONNX"):
        model = onnx.load(file, format="protobuf", load_external_data=False)
        if with_weights:
            _load_external(onnx, model, os.path.dirname(os.path.abspath(path)))
    return model


def _load_external(onnx: Any, model: Any, folder: str) -> None:
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    locations = {entry.value for entry in entries if entry.key == "location"}
    onnx.load_external_data_for_model(model, folder)
    for location in locations:
        open_input(os.path.join(folder, location)).close()  # so that it is known as an input


def load(path: str, request: Request) -> Network:
    return onnx_network(read_onnx(path), path, request.choice)


def onnx_network(model: Any, name: str, choice: DeviceChoice) -> Network:
    # Its wheels otherwise store a device id and report each session to their maker.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = optional("onnxruntime", "onnx-gpu" if choice.kind == "cuda" else "onnx")
    from .onnx_graphs import Graph, declared_shape

    with blaming(name, "read it as ONNX"):
        graph = Graph(model)
        original = model.SerializeToString()
    images, *others = graph.inputs or [None]
    points_shapes = [declared_shape(one)[1:] for one in others]
    are_known = all(one.type.tensor_type.elem_type in _INPUT_TYPES for one in graph.inputs)
    if images is None or not are_known or points_shapes not in ([], [[5, 2]], [[10]]):
        raise InputError(
            f"{name}: expected an input of images, and perhaps one of N x 5 x 2 key points, "
            f"but it has {[one.name for one in graph.inputs]}"
        )
    tensor = images.type.tensor_type
    shape = declared_shape(images) or [None] * 4
    forms = {
        one.name: (_INPUT_TYPES[one.type.tensor_type.elem_type], sides)
        for one, sides in zip(graph.inputs, [None, *points_shapes], strict=True)
    }

    def feed_of(*inputs: NumpyArray) -> Outputs:
        pairs = zip(forms.items(), inputs, strict=False)
        return {
            key: (values.reshape(-1, *sides) if sides else values).astype(kind, copy=False)
            for (key, (kind, sides)), values in pairs
        }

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
            rng = np.random.default_rng(0)
            feed = feed_of(rng.uniform(0, input_range or 1, sample), rng.random((sample[0], 5, 2)))
            session = _if_equivalent(runtime, rewritten, original, feed)
        session = session or _session(runtime, original, [_CPU])

    output_names = [one.name for one in session.get_outputs()]

    def run(*inputs: NumpyArray) -> Outputs:
        with blaming(name, f"run it on input of the shape {inputs[0].shape}"):
            return dict(zip(output_names, session.run(None, feed_of(*inputs)), strict=True))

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
        takes_points=bool(others),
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
