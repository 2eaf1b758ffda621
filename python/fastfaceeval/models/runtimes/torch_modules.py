"""torch modules, whether the user's own objects or built here."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ...arrays import NumpyArray
from ...context import DeviceChoice
from ...errors import DeviceError
from ...metrics.devices import cpu_note, has_card
from ..network import Network, Outputs, Request, as_outputs, blaming, digest_of, needs_points, passes_on
from ..precision import precision_for
from .torch_card import ModuleOnCard


def live_network(module: Any, choice: DeviceChoice, wanted: str | None, exported: bool = False) -> Network:
    """The module stays where it is, and in the mode that it was in."""
    torch = sys.modules["torch"]
    # A forward pass through the wrapper waits for the other ranks.
    while isinstance(inner := getattr(module, "_orig_mod", module), torch.nn.parallel.DistributedDataParallel):
        module = inner.module
    name = type(module).__name__
    tensors = [*module.parameters(), *module.buffers()]
    device = tensors[0].device if tensors else torch.device(place_for(name, choice).device)
    dtype = next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), torch.float32)
    if choice.kind not in ("auto", device.type) or choice.number not in (None, device.index):
        raise DeviceError(f"the model is on {device}, not on the device asked for; move it first")
    stored = str(dtype).removeprefix("torch.")
    precision = precision_for(name, wanted, stored, str(device))
    card = ModuleOnCard(module, device, precision, dtype) if device.type == "cuda" else None

    @contextmanager
    def in_use() -> Iterator[None]:
        modes = [(part, part.training) for part in module.modules()]
        try:
            if not exported:  # such a graph has its mode built in
                module.eval()
            with card.in_use() if card else torch.no_grad():
                yield
        finally:
            if not exported:
                module.train(modes[0][1])
            for part, training in modes:  # some parts may have been frozen
                part.training = training

    def on_host(*inputs: NumpyArray) -> Any:
        return module(*(torch.from_numpy(one).to(device).to(dtype) for one in inputs))

    def run(*inputs: Any) -> Outputs:
        with blaming(name, f"run it on input of the shape {tuple(inputs[0].shape)}"):
            return as_outputs((card or on_host)(*inputs), name)

    parameters = sum(tensor.numel() for tensor in module.parameters()) or None  # a frozen graph shows none
    return Network(
        name,
        f"torch {torch.__version__}",
        run,
        str(device),
        precision,
        takes_points=_takes_points(module),
        parameters=parameters,
        send=card.send if card else None,
        in_float32=partial(live_network, module, choice, stored, exported) if precision != stored else None,
        in_use=in_use,
    )


def _takes_points(module: Any) -> bool:
    """A wrapper, such as CVLface's, may pass its arguments on to the network inside it."""
    forward: Any = getattr(module, "forward", None)
    if hasattr(forward, "schema"):  # TorchScript lists `self` too
        return any(not one.has_default_value() for one in forward.schema.arguments[2:])
    if needs_points(forward):
        return True
    return passes_on(forward) and any(map(_takes_points, module.children()))


class Place(NamedTuple):
    """`notes` say why the device is not a GPU, where there is one."""

    device: str
    notes: tuple[str, ...] = ()


def place_for(name: str, choice: DeviceChoice) -> Place:
    torch = sys.modules["torch"]
    if choice.kind == "cpu" or (choice.kind == "auto" and not (torch.cuda.is_available() or has_card())):
        return Place("cpu")
    device = f"cuda:{choice.gpu}"
    try:
        torch.zeros(1, device=device)
        return Place(device)
    except (RuntimeError, AssertionError) as error:
        failure = DeviceError(f"cannot use {device}: {str(error).splitlines()[0]}")
    if choice.kind == "cuda":
        raise failure
    return Place("cpu", (cpu_note(name, failure),))


def stored_network(network: Network, name: str, digest: str, threads: int, place: Place) -> Network:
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

    return replace(network, name=name, digest=digest, notes=place.notes, in_use=in_use)


def built_network(module: Any, name: str, request: Request) -> Network:
    """Takes a module that no one else holds, so that its weights tell it from any other."""
    torch = sys.modules["torch"]
    values = (
        (tensor.int_repr() if tensor.is_quantized else tensor).cpu().contiguous().view(-1).view(torch.uint8).numpy()
        for tensor in module.state_dict().values()
        if torch.is_tensor(tensor)
    )
    digest = digest_of(name.encode(), *values)
    place = place_for(name, request.choice)
    network = live_network(module.to(place.device), DeviceChoice.parse(place.device), request.dtype)
    return stored_network(network, name, digest, request.threads, place)
