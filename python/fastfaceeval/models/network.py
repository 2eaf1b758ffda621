"""The one interface behind which every runtime stands."""

import hashlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from ..arrays import NumpyArray, numeric
from ..errors import DeviceError, InputError


@dataclass(frozen=True, eq=False)
class Network:
    """`run` takes a batch of float32 and gives each output, and may be called only inside `in_use()`."""

    name: str
    runtime: str
    run: Callable[[NumpyArray], list[NumpyArray]]
    device: str = "cpu"
    precision: str = "float32"
    shape: Sequence[int | None] = (None, None, None, None)  # of the input, as far as it is declared
    channels_last: bool = False
    input_range: int | None = None  # 1 or 255, if it scales its input for itself
    batch_hints: Sequence[int] = ()  # sizes that may be built into it
    mixes_batch: bool = False  # it quantises by the range of a whole batch
    output_names: Sequence[str] = ()
    streams: bool = False  # each call takes one core, and calls may overlap
    digest: str | None = None  # None for a live object, which may change between calls
    parameters: int | None = None  # the number of its weights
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


def as_outputs(returned: Any, name: str) -> list[NumpyArray]:
    """Turns whatever a model returns into a list of arrays."""
    if hasattr(returned, "keys"):
        returned = tuple(returned[key] for key in returned.keys())  # noqa: SIM118 (not every such object iterates)
    elif not isinstance(returned, tuple) and not (
        isinstance(returned, list) and getattr(returned and returned[0], "ndim", 0) > 1
    ):
        returned = (returned,)
    return [numeric(one, f"the output of {name}") for one in returned if one is not None]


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
        raise InputError(f"{name}: cannot {action}: {reason[:600]}") from error


def range_that_suits(scaled: NumpyArray) -> int | None:
    """Returns the input range that a model's own scaling expects, from what it makes of 0, 1 and 255."""
    zero, one, full = scaled
    if abs(full - zero) < 8 or zero < -32:
        return 255
    return 1 if zero < -0.2 and one > 0.2 else None
