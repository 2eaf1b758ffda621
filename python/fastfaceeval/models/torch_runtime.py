"""torch modules: live, from TorchScript or torch.export, or from a factory and a state dict."""

import importlib
import os
import sys
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..arrays import NumpyArray
from ..context import DeviceChoice
from ..errors import DeviceError, DeviceMemoryError, InputError, spell
from ..io.python_files import import_file, importing_from
from ..io.torch_files import load_tensors, verify_archive
from .network import Network, as_outputs, blaming, digest_of, is_channels_last, optional

_WEIGHT_KEYS = ("state_dict", "model_state_dict", "state_dict_backbone", "model", "backbone")


def live_network(module: Any, choice: DeviceChoice, exported: bool = False) -> Network:
    """The module stays where it is, and in the mode that it was in."""
    torch = sys.modules["torch"]
    # A forward pass through the wrapper waits for the other ranks.
    while isinstance(inner := getattr(module, "_orig_mod", module), torch.nn.parallel.DistributedDataParallel):
        module = inner.module
    name = type(module).__name__
    tensors = [*module.parameters(), *module.buffers()]
    device = tensors[0].device if tensors else torch.device(torch_device(torch, choice))
    dtype = next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)
    if choice.kind not in ("auto", device.type) or choice.number not in (None, device.index):
        raise DeviceError(f"the model is on {device}, not on the device asked for; move it first")

    @contextmanager
    def in_use() -> Iterator[None]:
        modes = [(part, part.training) for part in module.modules()]
        try:
            if not exported:  # such a graph has its mode built in
                module.eval()
            with torch.no_grad():
                yield
        finally:
            if not exported:
                module.train(modes[0][1])
            for part, training in modes:  # some parts may have been frozen
                part.training = training

    def run(batch: NumpyArray) -> list[NumpyArray]:
        with blaming(name, f"run it on input of the shape {batch.shape}"):
            try:
                return as_outputs(module(torch.from_numpy(batch).to(device).to(dtype)), name)
            except torch.cuda.OutOfMemoryError as error:
                raise DeviceMemoryError(f"{name}: lower the batch size. {error}") from None

    precision = str(dtype).removeprefix("torch.")
    if device.type == "cuda" and dtype == torch.float32:
        precision += ", with torch's TF32 settings"
    parameters = sum(tensor.numel() for tensor in module.parameters()) or None  # a frozen graph shows none
    return Network(
        name, f"torch {torch.__version__}", run, str(device), precision, parameters=parameters, in_use=in_use
    )


def torch_device(torch: Any, choice: DeviceChoice) -> str:
    if choice.kind == "cpu" or (choice.kind == "auto" and not torch.cuda.is_available()):
        return "cpu"
    try:
        torch.zeros(1, device=f"cuda:{choice.gpu}")
    except (RuntimeError, AssertionError) as error:
        raise DeviceError(f"cannot use cuda:{choice.gpu}: {str(error).splitlines()[0]}") from None
    return f"cuda:{choice.gpu}"


def _stored(network: Network, name: str, digest: str, threads: int) -> Network:
    torch = sys.modules["torch"]

    @contextmanager
    def in_use() -> Iterator[None]:
        usual = torch.get_num_threads()
        torch.set_num_threads(min(threads, usual))
        try:
            with network.in_use():
                yield
        finally:
            torch.set_num_threads(usual)

    return replace(network, name=name, digest=digest, in_use=in_use)


def file_network(path: str, choice: DeviceChoice, threads: int) -> Network:
    """Either kind of file can run code, so only one that the user names as a model comes here."""
    torch = optional("torch", "torch")
    members = []
    if zipfile.is_zipfile(path):
        with blaming(path, "load it"), zipfile.ZipFile(path) as archive:
            members = [name.rpartition("/")[2] for name in archive.namelist()]
    scripted = "constants.pkl" in members
    if not scripted and not {"archive_format", "serialized_exported_program.json"} & set(members):
        raise InputError(
            f"{path}: it is neither TorchScript nor from torch.export. If it holds weights, "
            "give the code that builds the network as the model (module:factory) and this file as "
            f"{spell('weights', ..., of='Recogniser')}"
        )
    verify_archive(path)
    device = torch_device(torch, choice)
    with blaming(path, "load it"), warnings.catch_warnings(), open(path, "rb") as file:
        warnings.simplefilter("ignore")  # TorchScript is deprecated, which its users cannot help
        if scripted:
            network = live_network(torch.jit.load(file, map_location=device), DeviceChoice.parse(device))
        else:
            from torch.export.passes import move_to_device_pass

            program = move_to_device_pass(torch.export.load(file), device)
            (source,) = (node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs)
            shape = [side if isinstance(side, int) else None for side in source.meta["val"].shape]
            network = live_network(program.module(), DeviceChoice.parse(device), exported=True)
            network = replace(network, shape=shape, channels_last=is_channels_last(path, shape))
    return _stored(network, path, digest_of(Path(path).read_bytes()), threads)


def build(source: str) -> Any:
    """Calls `module:factory`, where the module may also be a .py file."""
    module, _, factory = source.rpartition(":")
    with importing_from(os.path.dirname(module)), blaming(source, "build the model"):
        code = import_file(module) if module.endswith(".py") else importlib.import_module(module)
        return attrgetter(factory)(code)()


def factory_network(module: Any, name: str, weights: str | None, choice: DeviceChoice, threads: int) -> Network:
    torch = sys.modules["torch"]
    if weights is not None:
        with blaming(weights, f"load it into {name}"):
            if weights.endswith(".safetensors"):
                state = importlib.import_module("safetensors.torch").load_file(weights)
            else:
                state = load_tensors(weights)
            module.load_state_dict(_fitting(state, list(module.state_dict())))
    values = (
        tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy()
        for tensor in module.state_dict().values()
        if torch.is_tensor(tensor)
    )
    digest = digest_of(name.encode(), *values)
    device = torch_device(torch, choice)
    return _stored(live_network(module.to(device), DeviceChoice.parse(device)), name, digest, threads)


def _fitting(state: Mapping[str, Any], keys: list[str]) -> Mapping[str, Any]:
    """Returns the network's own part of a training checkpoint, whose keys may have a prefix such as `module.`."""
    state = next((state[key] for key in _WEIGHT_KEYS if isinstance(state.get(key), Mapping)), state)
    needed = [key for key in keys if not key.endswith("num_batches_tracked")]
    prefixes = [key.removesuffix(needed[0]) for key in state if needed and key.endswith(needed[0])]
    whole = [prefix for prefix in prefixes if all(prefix + key in state for key in needed)]
    if len(whole) > 1 and "" not in whole:
        raise ValueError(f"it holds several such networks, under {', '.join(whole)}")
    prefix = min(whole, default="")
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
