"""Recognises what kind of model a user has named or passed."""

import os
import re
import sys
from typing import Any

from ..context import DeviceChoice
from ..errors import InputError
from ..io.files import is_path
from . import keras_runtime, mxnet, torch_runtime
from .network import Network, as_outputs
from .onnx_runtime import onnx_network, read_onnx

KINDS = ".onnx, .pt, .pth, .pt2, .h5 or .keras, MXNet's prefix,epoch, or module:factory"


def _is_a(value: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], kind))


def model_files(source: Any) -> list[str]:
    """Returns the files that a model's name stands for."""
    if not is_path(source):
        return []
    name = os.fspath(source)
    return list(filter(os.path.isfile, [name, name.rpartition(":")[0], *(mxnet.checkpoint_files(name) or ())]))


def is_factory(name: str) -> bool:
    return not os.path.exists(name) and re.fullmatch(r".+:[A-Za-z_][\w.]*", name) is not None


def load_network(source: Any, weights: Any, choice: DeviceChoice, threads: int) -> Network:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if name and is_factory(name):
        source = torch_runtime.build(name)
        if _is_a(source, "torch.nn", "Module") and not _is_a(source, "keras", "Model"):
            return torch_runtime.factory_network(source, name, weights and os.fspath(weights), choice, threads)
        name = None
    if weights is not None:
        raise InputError("weights go with a module:factory that builds a torch module")
    return _live(source, choice) if name is None else _from_file(name, choice, threads)


def _live(model: Any, choice: DeviceChoice) -> Network:
    if _is_a(model, "keras", "Model"):  # on the torch back end it is a torch module too
        return keras_runtime.live_network(model, choice)
    if _is_a(model, "torch.nn", "Module"):
        return torch_runtime.live_network(model, choice)
    if not callable(model):
        raise InputError(f"a model is a callable or a file ({KINDS}), not {type(model).__name__}")
    name = getattr(model, "__name__", type(model).__name__)
    return Network(name, "Python", lambda batch: as_outputs(model(batch), name), "its own device", "its own precision")


def _from_file(name: str, choice: DeviceChoice, threads: int) -> Network:
    checkpoint = mxnet.checkpoint_files(name)
    for path in checkpoint or [name]:
        if not os.path.isfile(path):
            raise InputError(f"{path}: no such file. A model is {KINDS}")
    suffix = os.path.splitext(name)[1].lower()
    if checkpoint or suffix == ".onnx":
        return onnx_network(mxnet.convert(*checkpoint) if checkpoint else read_onnx(name), name, choice)
    if suffix in (".h5", ".hdf5", ".keras"):
        return keras_runtime.file_network(name, choice)
    if suffix in (".pt", ".pth", ".pt2", ".ts", ".torchscript", ".ckpt", ".safetensors"):
        return torch_runtime.file_network(name, choice, threads)
    raise InputError(f"{name}: this kind of file is not known. A model is {KINDS}")
