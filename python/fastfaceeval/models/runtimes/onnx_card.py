"""onnxruntime on a GPU: whether it can be had, and the graph that mirrors and scales images there."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ...arrays import NumpyArray
from ...errors import DeviceError, first_few
from ..decoding import pixel_bytes
from ..network import Sender, blaming
from ..preprocessing import Scaling
from .onnx_sessions import CPU, CUDA, new_session

MEMORY = "cuda"
_PRODUCTS = ("Conv", "MatMul", "Gemm")  # parts of the names of the operators that take the time
_INTEGER_PRODUCTS = ("QLinearConv", "ConvInteger", "QLinearMatMul", "QGemm", "DynamicQuantizeMatMul")
OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}


def check_card(runtime: Any, gpu: int) -> None:
    """Raises DeviceError with the reason, unless a convolution runs there. cuDNN may be loaded only then."""
    if CUDA not in runtime.get_available_providers():
        from importlib.metadata import packages_distributions

        reason = "this onnxruntime is for the CPU"
        if len(set(packages_distributions().get("onnxruntime", ()))) > 1:
            reason = "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other"
        raise DeviceError(
            f"{reason}. In a clone of fastfaceeval, run: "
            "pip uninstall onnxruntime onnxruntime-gpu && pip install '.[onnx-gpu]'"
        )
    ones = np.ones((1, 1, 1, 1), np.float32)
    trial = _serialised([helper.make_node("Conv", ["x", "w"], ["y"])], {"x": TensorProto.FLOAT}, {"w": ones})
    try:
        runtime.preload_dlls()
        card_session(runtime, trial, gpu, "float32").run(None, {"x": ones})
    except DeviceError:
        raise
    except Exception as error:
        raise DeviceError(" ".join(str(error).split())) from None


def card_session(runtime: Any, model: bytes, gpu: int, precision: str) -> Any:
    options: dict[str, object] = {"device_id": gpu, **OPTIONS}
    # Without TF32, even float16 convolutions are kept off the tensor cores.
    options["use_tf32"] = int(precision != "float32")
    options["prefer_nhwc"] = int(precision != "float32")
    session = new_session(runtime, model, [(CUDA, options)])
    if CUDA not in session.get_providers():
        raise DeviceError("onnxruntime-gpu could not load its CUDA and cuDNN libraries")
    return session


def products_on_cpu(session: Any, model: Any) -> str:
    """Says which convolutions and products have no kernel for the GPU, if any. Half of them are a DeviceError."""
    if hasattr(session, "get_provider_graph_assignment_info"):
        parts = session.get_provider_graph_assignment_info()
        placed = [(node.op_type, part.ep_name == CPU) for part in parts for node in part.get_nodes()]
    else:  # before 1.24 it does not tell
        placed = [(node.op_type, node.op_type in _INTEGER_PRODUCTS) for node in model.graph.node]
    products = [(kind, is_left) for kind, is_left in placed if any(part in kind for part in _PRODUCTS)]
    left = [kind for kind, is_left in products if is_left]
    if not left:
        return ""
    reason = (
        f"onnxruntime has no GPU kernel for {len(left)} of its {len(products)} convolutions and products "
        f"({first_few(sorted(set(left)))})"
    )
    if 2 * len(left) >= len(products):
        raise DeviceError(reason)
    return reason


def in_float16(model: Any) -> Any:
    """Returns a copy whose inputs and outputs keep their types."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True)


def sender(runtime: Any, gpu: int, input_type: int) -> Sender:
    """The scaling is a session of its own, and so has a stream that the network's work does not hold up."""

    @functools.cache
    def session_for(scaling: Scaling, views: int) -> Any:
        return card_session(runtime, _scaling_graph(scaling, views, input_type), gpu, "float32")

    def send(pixels: NumpyArray, scaling: Scaling, views: int) -> Any:
        with blaming(f"cuda:{gpu}", "send images to it"):
            session = session_for(scaling, views)
            binding = session.io_binding()
            binding.bind_cpu_input("pixels", pixel_bytes(pixels))
            binding.bind_cpu_input("shape", np.array([-1, *pixels.shape[1:], 3], np.int64))
            binding.bind_output("y", MEMORY, gpu)
            session.run_with_iobinding(binding)
            return binding.get_outputs()[0]

    return send


def _scaling_graph(scaling: Scaling, views: int, input_type: int) -> bytes:
    node = helper.make_node
    constants: dict[str, NumpyArray] = {
        "channels": np.array([2, 1, 0] if scaling.bgr else [0, 1, 2], np.int64),
        "mean": np.array(scaling.mean, np.float32),
        "std": np.array(scaling.std, np.float32),
        "back": np.array([-1], np.int64),
        "start": np.array([np.iinfo(np.int32).min], np.int64),
        "across": np.array([2], np.int64),
    }
    nodes = [
        node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        node("Gather", ["floats", "channels"], ["colours"], axis=3),
        node("Sub", ["colours", "mean"], ["centred"]),
        node("Div", ["centred", "std"], ["plain"]),
        *[node("Slice", ["plain", "back", "start", "across", "back"], ["mirrored"])][: views - 1],
        # Each mirror image goes below its plain one, and so becomes the next image of the batch.
        node("Concat", ["plain", "mirrored"][:views], ["stacked"], axis=1),
        node("Reshape", ["stacked", "shape"], ["images"]),
        node("Transpose", ["images"], ["arranged"], perm=[0, 1, 2, 3] if scaling.channels_last else [0, 3, 1, 2]),
        node("Cast", ["arranged"], ["y"], to=input_type),
    ]
    return _serialised(nodes, {"pixels": TensorProto.UINT8, "shape": TensorProto.INT64}, constants, input_type)


def _serialised(
    nodes: Sequence[Any], inputs: dict[str, int], constants: dict[str, NumpyArray], output_type: int = TensorProto.FLOAT
) -> bytes:
    """Returns a model whose one output is `y`."""
    graph = helper.make_graph(
        nodes,
        "fastfaceeval",
        [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()],
        [helper.make_tensor_value_info("y", output_type, None)],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return bytes(model.SerializeToString())
