"""The one interface behind which every runtime stands."""

import hashlib
import importlib
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import NumpyArray, numeric
from ..context import DeviceChoice
from ..errors import DeviceError, DeviceMemoryError, InputError
from .preprocessing import Preset, Scaling

Outputs: TypeAlias = dict[str, NumpyArray]
"""By their names or, where they have none, their numbers."""

# As torch and onnxruntime word them.
_GPU_IS_FULL = r"CUDA.*out of memory|_ALLOC_FAILED|Failed to allocate memory|is smaller than requested bytes"
_GPU_FAILED = r"CUDA (error|failure)"
_POINT_NAMES = ("keypoints", "key_points", "kpts", "kps", "landmarks", "ldmks", "points")


Sender: TypeAlias = Callable[[NumpyArray, Scaling, int], Any]
"""Takes N x H x W packed pixels and the number of views, and returns the network's input on its GPU."""

Rewriter: TypeAlias = Callable[[tuple[int, ...]], Callable[..., Outputs]]
"""Takes a batch's shape, and returns a faster `run` for that shape."""


class Request(NamedTuple):
    """How a model is to be loaded."""

    choice: DeviceChoice
    dtype: str | None
    threads: int
    weights: str | None
    weights_key: str | None
    trust_remote_code: bool
    takes_photos: bool
    sample_check: bool


@dataclass(frozen=True, eq=False)
class Network:
    """`run` takes a batch of float32 or from `send`, and any key points. It may be called only inside `in_use()`."""

    name: str
    runtime: str
    run: Callable[..., Outputs]
    device: str = "cpu"
    precision: str = "float32"
    shape: Sequence[int | None] = (None, None, None, None)  # of the input, as far as it is declared
    channels_last: bool = False
    input_range: int | None = None  # 1 or 255, if it scales its input for itself
    batch_hints: Sequence[int] = ()  # sizes that may be built into it
    mixes_batch: bool = False  # it quantises by the range of a whole batch
    takes_points: bool = False  # N x 5 x 2, as shares of the crop's sides
    takes_photos: bool = False  # one at a time, as RGB bytes
    preset: Preset | None = None  # the preprocessing that is published with it
    detectors: Sequence[str] = ()  # the files that come with it
    revision: str | None = None  # its commit on a hub
    streams: bool = False  # each call takes one core, and calls may overlap
    digest: str | None = None  # None for a live object, which may change between calls
    code_digest: str | None = None  # of the factory that made a live object
    parameters: int | None = None  # the number of its weights
    send: Sender | None = None  # such a network may be run from any thread, by one at a time
    rewritten: Rewriter | None = None  # it takes a second to set up, and is exact only to about 1e-5
    in_float32: "Callable[[], Network] | None" = None  # if its precision has been lowered
    notes: tuple[str, ...] = ()
    in_use: Callable[[], AbstractContextManager[Any]] = nullcontext

    @property
    def size(self) -> tuple[int, int] | None:
        height, width = self.shape[1:3] if self.channels_last else self.shape[2:]
        return (width, height) if width and height else None


def is_channels_last(name: str, shape: Sequence[int | None], usually: bool = False) -> bool:
    if len(shape) != 4 or not {3, None} & {shape[1], shape[3]}:
        raise InputError(f"{name}: its input has the shape {tuple(shape)}; expected N x 3 x H x W or N x H x W x 3")
    if 3 in (shape[1], shape[3]):
        return shape[1] != 3
    return usually


def optional(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this model needs {module} ({error}). In a clone of fastfaceeval, run: pip install '.[{extra}]'"
        ) from None


def digest_of(*contents: Any) -> str:
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    return digest.hexdigest()


def as_outputs(returned: Any, name: str) -> Outputs:
    """Turns whatever a model returns into arrays."""
    if hasattr(returned, "keys"):
        named = {str(key): returned[key] for key in returned.keys()}  # noqa: SIM118 (not every such object iterates)
    elif (isinstance(returned, tuple) and not all(map(np.isscalar, returned))) or (
        isinstance(returned, list) and getattr(returned and returned[0], "ndim", 0) > 1
    ):
        named = dict(zip(getattr(returned, "_fields", map(str, range(len(returned)))), returned, strict=True))
    else:
        named = {"0": returned}
    return {key: numeric(one, f"the output of {name}") for key, one in named.items() if one is not None}


def _first_parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())[:2]
    except (TypeError, ValueError):  # compiled code may not say
        return []


def needs_points(function: Any) -> bool:
    """Returns whether its second parameter is named as key points are."""
    return any(one.name in _POINT_NAMES and one.kind != one.KEYWORD_ONLY for one in _first_parameters(function)[1:])


def passes_on(function: Any) -> bool:
    """Returns whether it takes any arguments after the first, whatever they are."""
    return any(one.kind == one.VAR_POSITIONAL for one in _first_parameters(function))


@contextmanager
def blaming(name: str, action: str) -> Iterator[None]:
    """Runtimes raise exceptions of their own for a bad file, with no common base."""
    try:
        yield
    except (InputError, DeviceError, MemoryError):
        raise
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        reason = " ".join(lines[-1:] if "TorchScript" in lines[0] else lines[:4])
        message = f"{name}: cannot {action}: {reason[:600]}"
        if re.search(_GPU_IS_FULL, reason):
            raise DeviceMemoryError(f"{message}. A lower batch size needs less memory") from error
        raise (DeviceError if re.search(_GPU_FAILED, reason) else InputError)(message) from error


def range_that_suits(scaled: NumpyArray) -> int | None:
    """Returns the input range that a model's own scaling expects, from what it makes of 0, 1 and 255."""
    zero, one, full = scaled
    if abs(full - zero) < 8 or zero < -32:
        return 255
    return 1 if zero < -0.2 and one > 0.2 else None
