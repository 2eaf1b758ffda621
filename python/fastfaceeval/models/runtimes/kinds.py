"""The kinds of model that a user may name, in the order in which they are tried."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ...errors import InputError, first_few, spell
from ...io.files import find_files, is_path
from ...io.stores.kinds import ARCHIVE_ENDINGS
from ..network import Network, Request
from . import factories, hub, keras_models, live, mxnet, onnx_files, packs, pretrained, torch_files

KINDS = (
    ".onnx, .pt, .pth, .pt2, .h5 or .keras, MXNet's prefix,epoch, a model pack's folder, hf:owner/name, "
    "or module:factory"
)
_TORCH_ENDINGS = (".pt", ".pth", ".pt2", ".ts", ".torchscript", ".ckpt", ".pth.tar", ".pt.tar")
_KERAS_ENDINGS = (".h5", ".hdf5", ".keras")
_PACKED_ENDINGS = (*ARCHIVE_ENDINGS, ".7z", ".rar")
_TO_CONVERT = {
    ".pb": "TensorFlow",
    ".tflite": "TensorFlow Lite",
    ".caffemodel": "Caffe",
    ".engine": "TensorRT",
    ".trt": "TensorRT",
    ".mlmodel": "Core ML",
    ".pdmodel": "Paddle",
    ".param": "ncnn",
    ".dat": "dlib",
}
_OTHER_ENDINGS = (".params", ".safetensors", *_TORCH_ENDINGS, *_KERAS_ENDINGS, *_TO_CONVERT, *_PACKED_ENDINGS)


class Kind(NamedTuple):
    matches: Callable[[str], object]
    load: Callable[[str, Request], Network]
    takes_weights: bool = False
    runs_code: bool = False


def _file_ending(*endings: str) -> Callable[[str], bool]:
    return lambda name: name.lower().endswith(endings) and os.path.isfile(name)


def _from_hub(name: str, request: Request) -> Network:
    """A repository is a stranger's, so what can run code needs the user's word."""
    path, revision = hub.download(name, lambda config: pretrained.check_trust(config, name, request))
    kind = _kind_of(path)
    if kind.runs_code and not request.trust_remote_code:
        trust = spell("trust_remote_code", True, of="Recogniser")
        raise InputError(f"{name}: such a file can run code. If you trust its authors, use {trust}")
    return replace(kind.load(path, request), name=name, revision=revision)


def _from_mxnet(name: str, request: Request) -> Network:
    files = mxnet.checkpoint_files(name)
    assert files
    for path in files:
        if not os.path.isfile(path):
            raise InputError(f"{path}: no such file. A model is {KINDS}")
    return onnx_files.onnx_network(partial(mxnet.convert, *files), name, request.choice, request.dtype)


_KINDS = (
    Kind(hub.is_hub, _from_hub),
    Kind(factories.is_factory, factories.load, takes_weights=True),
    Kind(pretrained.is_pretrained, pretrained.load),
    Kind(packs.is_pack, packs.load),
    Kind(mxnet.checkpoint_files, _from_mxnet),
    Kind(_file_ending(".onnx"), onnx_files.load),
    Kind(_file_ending(*_KERAS_ENDINGS), keras_models.load),
    Kind(_file_ending(*_TORCH_ENDINGS), torch_files.load, runs_code=True),
    Kind(_file_ending(".safetensors"), torch_files.refuse_bare_weights),
)


def load_network(source: Any, request: Request) -> Network:
    kind = _kind_of(os.fspath(source)) if is_path(source) else None
    if request.weights is not None and not (kind and kind.takes_weights):
        raise InputError(factories.WEIGHTS_NEED_A_FACTORY)
    network = kind.load(os.fspath(source), request) if kind else live.network_of(source, request)
    if request.takes_photos and not network.takes_photos:
        raise InputError(f"{network.name}: only a callable, or a factory that returns one, can take whole photos")
    if request.dtype not in (None, network.precision):
        raise InputError(f"{network.name}: {spell('dtype')} is for ONNX and torch models; others set their own")
    return network


def _kind_of(name: str) -> Kind:
    for kind in _KINDS:
        if kind.matches(name):
            return kind
    raise InputError(f"{name}: {_what_it_is(name)}")


def check_detector_file(name: str) -> None:
    """A file with an unknown ending may still be ONNX."""
    if name.lower().endswith((*_OTHER_ENDINGS, ".py")) and os.path.isfile(name):
        unknown = "a detector's file must be ONNX. Convert it, or run it in a file.py:factory of your own"
        raise InputError(f"{name}: {_what_it_is(name, unknown)}")


def _what_it_is(name: str, unknown: str = f"this kind of file is not known. A model is {KINDS}") -> str:
    """Says why a name is no model."""
    if os.path.isdir(name):
        return _what_it_holds(name)
    if not os.path.exists(name):
        return f"no such file. A model is {KINDS}"
    if name.lower().endswith(_PACKED_ENDINGS):
        return "this is an archive. Unpack it, and name the model's file or folder"
    if name.endswith(".py"):
        return f"this is code. Name what builds the model, as in {name}:factory"
    if maker := _TO_CONVERT.get(os.path.splitext(name)[1].lower()):
        return f"{maker}'s files are not read. Convert it to ONNX, or run it in a file.py:factory of your own"
    return unknown


def _what_it_holds(folder: str) -> str:
    files = find_files(folder, _OTHER_ENDINGS)
    if "saved_model.pb" in files:
        return "this folder is a TensorFlow SavedModel, which is not read. Convert it to ONNX, as tf2onnx does"
    if files:
        return f"this folder is no model pack, as it has no .onnx file. Name one of its files: {first_few(files)}"
    return f"this folder holds no model. A model is {KINDS}"


def model_files(source: Any) -> list[str]:
    """Returns the files on this machine that a model's or a detector's name stands for."""
    if not is_path(source):
        return []
    name = os.fspath(source)
    if os.path.isdir(name):
        endings = ("",) if pretrained.is_pretrained(name) else (".onnx",)
        return [os.path.join(name, file) for file in find_files(name, endings)]
    named = [factories.module_of(name)] if factories.is_factory(name) else mxnet.checkpoint_files(name) or ()
    return list(filter(os.path.isfile, [name, *named]))
