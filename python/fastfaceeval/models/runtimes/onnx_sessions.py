"""How every onnxruntime session is made."""

from typing import Any

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"


def new_session(runtime: Any, model: bytes, providers: list[Any], optimise: bool = True, operators: str = "") -> Any:
    """`operators` is the path of a library with further operators."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Patterns are kept for each input size, and a detector meets thousands.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if operators:
        options.register_custom_ops_library(operators)
    if not optimise:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(model, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    session._model_bytes = None  # a copy of the weights, kept only for a fallback
    return session
