"""Files of TorchScript or from torch.export. Either kind can run code."""

import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from ...context import DeviceChoice
from ...errors import InputError, spell
from ...io.torch_files import verify_archive
from ..network import Network, Request, blaming, digest_of, is_channels_last, optional
from .torch_modules import live_network, place_for, stored_network


def load(path: str, request: Request) -> Network:
    torch = optional("torch", "torch")
    members = []
    if zipfile.is_zipfile(path):
        with blaming(path, "load it"), zipfile.ZipFile(path) as archive:
            members = [name.rpartition("/")[2] for name in archive.namelist()]
    scripted = "constants.pkl" in members
    if not scripted and not {"archive_format", "serialized_exported_program.json"} & set(members):
        refuse_bare_weights(path, request)
    if scripted and not hasattr(torch.jit, "load"):
        raise InputError(
            f"{path}: it is TorchScript, which torch {torch.__version__} no longer reads. "
            "Install an older torch, such as 2.13, or export the model with torch.export or to ONNX"
        )
    verify_archive(path)
    place = place_for(path, request.choice)
    device = place.device
    with blaming(path, "load it"), warnings.catch_warnings(), open(path, "rb") as file:
        warnings.simplefilter("ignore")  # TorchScript is deprecated, which its users cannot help
        if scripted:
            network = live_network(torch.jit.load(file, map_location=device), DeviceChoice.parse(device), request.dtype)
        else:
            network = _exported_network(torch.export.load(file), path, device, request.dtype)
    return stored_network(network, path, digest_of(Path(path).read_bytes()), request.threads, place)


def refuse_bare_weights(path: str, request: Request) -> NoReturn:
    raise InputError(
        f"{path}: it is neither TorchScript nor from torch.export. If it holds weights, "
        "give the code that builds the network as the model (module:factory) and this file as "
        f"{spell('weights', ..., of='Recogniser')}"
    )


def _exported_network(program: Any, path: str, device: str, dtype: str | None) -> Network:
    from torch.export.passes import move_to_device_pass

    program = move_to_device_pass(program, device)
    images, *others = (node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs)
    shape = [side if isinstance(side, int) else None for side in images.meta["val"].shape]
    network = live_network(program.module(), DeviceChoice.parse(device), dtype, exported=True)
    return replace(network, shape=shape, channels_last=is_channels_last(path, shape), takes_points=bool(others))
