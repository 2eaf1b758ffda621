"""torch on a GPU: the precision, the layout, and images that are mirrored and scaled there."""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...arrays import NumpyArray
from ..decoding import pixel_bytes
from ..preprocessing import Scaling


class ModuleOnCard:
    """Runs a module in a precision, from any thread, and leaves it as it was."""

    def __init__(self, module: Any, device: Any, precision: str, dtype: Any) -> None:
        self._torch = sys.modules["torch"]
        self._module = module
        self._device = device
        self._precision = precision
        self._is_halved = precision == "float16" and dtype != self._torch.float16
        self._dtype = self._torch.float16 if self._is_halved else dtype
        self._running = module
        self._stream = self._torch.cuda.Stream(device)
        self._tries_channels_last = precision != "float32"  # the tensor cores' own layout

    @contextmanager
    def in_use(self) -> Iterator[None]:
        torch = self._torch
        if self._is_halved:  # autocast alone would not do: InsightFace's networks turn it off
            self._running = copy.deepcopy(self._module).half()
        torch.cuda.synchronize(self._device)  # other threads do not share the caller's stream
        try:
            with allowing_tf32(torch, self._precision != "float32"):
                yield
        finally:
            self._running = self._module

    def send(self, pixels: NumpyArray, scaling: Scaling, views: int) -> Any:
        torch = self._torch
        with torch.cuda.stream(self._stream):
            on_card = torch.from_numpy(pixel_bytes(pixels)).pin_memory().to(self._device, non_blocking=True)
            images = scaled_views(on_card, scaling, views).to(self._dtype)
        self._stream.synchronize()
        return images

    def __call__(self, *inputs: Any) -> Any:
        torch = self._torch
        with torch.no_grad(), torch.cuda.device(self._device), torch.autocast("cuda", enabled=self._is_halved):
            images, *points = (torch.as_tensor(one, device=self._device).to(self._dtype) for one in inputs)
            if self._tries_channels_last and images.shape[1] == 3:
                try:
                    return self._running(images.contiguous(memory_format=torch.channels_last), *points)
                except torch.cuda.OutOfMemoryError:
                    raise
                except RuntimeError:
                    pass  # `view` refuses that layout; any other fault comes again below
            returned = self._running(images.contiguous(), *points)
        self._tries_channels_last = False
        return returned


def scaled_views(pixels: Any, scaling: Scaling, views: int) -> Any:
    """Turns N x H x W x 4 bytes into a network's input, in which each mirror image follows its plain one."""
    colours = pixels[..., :3].flip(3) if scaling.bgr else pixels[..., :3]
    values = colours.float()
    plain = (values - values.new_tensor(scaling.mean)) / values.new_tensor(scaling.std)
    images = plain if views == 1 else sys.modules["torch"].stack([plain, plain.flip(2)], dim=1).flatten(0, 1)
    return images if scaling.channels_last else images.permute(0, 3, 1, 2)


@contextmanager
def allowing_tf32(torch: Any, is_allowed: bool) -> Iterator[None]:
    """torch has two sets of switches, and refuses to read the older one once the newer has been used."""
    cudnn = torch.backends.cudnn
    wanted: list[object]
    try:
        before = cudnn.allow_tf32, torch.get_float32_matmul_precision()
    except RuntimeError:
        switches = cudnn.conv, torch.backends.cuda.matmul
        wanted = ["tf32" if is_allowed else "ieee"] * 2
        before = tuple(switch.fp32_precision for switch in switches)

        def apply(convolutions: Any, products: Any) -> None:
            switches[0].fp32_precision = convolutions
            switches[1].fp32_precision = products
    else:
        wanted = [is_allowed, "high" if is_allowed else "highest"]

        def apply(convolutions: Any, products: Any) -> None:
            cudnn.allow_tf32 = convolutions
            torch.set_float32_matmul_precision(products)

    apply(*wanted)
    try:
        yield
    finally:
        apply(*before)
