"""torch modules, whether the user's own objects or built here."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...arrays import NumpyArray
from ...context import DeviceChoice
from ...errors import DeviceError, DeviceMemoryError
from ..network import Network, Outputs, Request, as_outputs, blaming, digest_of, needs_points, passes_on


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

    def run(*inputs: NumpyArray) -> Outputs:
        with blaming(name, f"run it on input of the shape {inputs[0].shape}"):
            try:
                return as_outputs(module(*(torch.from_numpy(one).to(device).to(dtype) for one in inputs)), name)
            except torch.cuda.OutOfMemoryError as error:
                raise DeviceMemoryError(f"{name}: lower the batch size. {error}") from None

    precision = str(dtype).removeprefix("torch.")
    if device.type == "cuda" and dtype == torch.float32:
        precision += ", with torch's TF32 settings"
    parameters = sum(tensor.numel() for tensor in module.parameters()) or None  # a frozen graph shows none
    return Network(
        name,
        f"torch {torch.__version__}",
        run,
        str(device),
        precision,
        takes_points=_takes_points(module),
        parameters=parameters,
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


def torch_device(torch: Any, choice: DeviceChoice) -> str:
    if choice.kind == "cpu" or (choice.kind == "auto" and not torch.cuda.is_available()):
        return "cpu"
    try:
        torch.zeros(1, device=f"cuda:{choice.gpu}")
    except (RuntimeError, AssertionError) as error:
        raise DeviceError(f"cannot use cuda:{choice.gpu}: {str(error).splitlines()[0]}") from None
    return f"cuda:{choice.gpu}"


def stored_network(network: Network, name: str, digest: str, threads: int) -> Network:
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


def built_network(module: Any, name: str, request: Request) -> Network:
    """Takes a module that no one else holds, so that its weights tell it from any other."""
    torch = sys.modules["torch"]
    values = (
        (tensor.int_repr() if tensor.is_quantized else tensor).cpu().contiguous().view(-1).view(torch.uint8).numpy()
        for tensor in module.state_dict().values()
        if torch.is_tensor(tensor)
    )
    digest = digest_of(name.encode(), *values)
    device = torch_device(torch, request.choice)
    return stored_network(live_network(module.to(device), DeviceChoice.parse(device)), name, digest, request.threads)
