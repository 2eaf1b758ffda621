"""Brings whatever a caller passes into the forms that the kernels take, copying only where it must."""

import functools
import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .context import Context
from .errors import DeviceMemoryError, InputError
from .stored import StoredMatrix

Array: TypeAlias = Any
"""A NumPy array, a nested list, or a torch or CuPy tensor."""

NumpyArray: TypeAlias = np.ndarray[Any, Any]

_DLPACK_CUDA = (2, 13)
_LEGACY_DEFAULT_STREAM = 1
_VECTOR_TYPES = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True, eq=False)
class Vectors:
    """A matrix of floats with contiguous rows, and what messages call it."""

    values: Array
    name: str

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def dim(self) -> int:
        return int(self.values.shape[1])


def gpu_of(array: Array) -> int | None:
    if isinstance(array, np.ndarray | list) or not hasattr(array, "__dlpack_device__"):
        return None
    kind, index = array.__dlpack_device__()
    return int(index) if kind in _DLPACK_CUDA else None


def _is_torch(array: Array) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _is_cupy(array: Array) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


def export_tensor(tensor: Array) -> Any:
    """Returns a GPU tensor's DLPack capsule, for the kernels. The libraries export only from their current device."""
    with sys.modules["torch"].cuda.device(tensor.device) if _is_torch(tensor) else tensor.device:
        return tensor.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)


def type_name(array: Array) -> str:
    return _type_name(array.dtype)


@functools.cache  # NumPy works a name out afresh each time, which short calls would feel
def _type_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def to_numpy(array: Array, name: str) -> NumpyArray:
    if _is_torch(array):
        array = array.detach().cpu()
        array = (array.float() if type_name(array) == "bfloat16" else array).numpy()
    elif _is_cupy(array):
        array = array.get()
    elif isinstance(array, StoredMatrix):
        array = array.mapped()
    elif isinstance(array, np.ndarray) and hasattr(array, "mask") and np.any(array.mask):
        raise InputError(f"{name} has masked values; drop them first")
    try:
        return np.asarray(array)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None


def numeric(array: Array, name: str, context: Context | None = None) -> Array:
    """Returns the tensor itself if it is on the context's GPU, otherwise a NumPy array of real numbers."""
    if context and context.gpu >= 0 and (_is_torch(array) or _is_cupy(array)) and gpu_of(array) is not None:
        if gpu_of(array) != context.gpu:
            raise InputError(f"{name} is on cuda:{gpu_of(array)}, but the work runs on {context.device}")
        array = array.detach() if _is_torch(array) else array
        real = "complex" not in type_name(array)
    else:
        array = to_numpy(array, name)
        real = array.dtype.kind in "fiub" or array.dtype.name == "bfloat16"
    if not real:
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def contiguous(array: Array, dtype: str) -> Array:
    if isinstance(array, np.ndarray):
        if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
            return array
        with np.errstate(over="ignore"):  # the kernels refuse what overflows
            return np.array(array, dtype, order="C")
    if _is_torch(array):
        return array.to(getattr(sys.modules["torch"], dtype)).contiguous()
    with array.device:
        return array.astype(dtype, order="C", copy=False)


def copied(array: Array) -> Array:
    """Returns a contiguous copy of the same type, on the same device."""
    if isinstance(array, np.ndarray):
        return np.array(array, order="C")
    if _is_torch(array):
        return array.clone(memory_format=sys.modules["torch"].contiguous_format)
    with array.device:
        return array.copy()


def empty(shape: tuple[int, ...], dtype: str, *like: Array) -> Array:
    """Returns a tensor beside the first GPU tensor in `like`, or else a NumPy array."""
    tensor = next((array for array in like if gpu_of(array) is not None), None)
    if tensor is None:
        return np.empty(shape, dtype)
    exhausted: type[Exception] = sys.modules["torch"].cuda.OutOfMemoryError if _is_torch(tensor) else MemoryError
    try:
        if _is_torch(tensor):
            return tensor.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))
        with tensor.device:
            return sys.modules["cupy"].empty(shape, dtype)
    except exhausted as error:
        raise DeviceMemoryError(str(error)) from None


def joined(*arrays: Array) -> Array:
    """Joins them along the first axis, on the GPU if all are tensors of one library."""
    for library, is_its in (("torch", _is_torch), ("cupy", _is_cupy)):
        if all(map(is_its, arrays)):
            return sys.modules[library].concatenate(arrays)
    return np.concatenate([to_numpy(array, "an array") for array in arrays])


def flat(array: Array, name: str, context: Context | None = None) -> Array:
    """Returns a numeric array of one axis; a single column counts as one."""
    array = numeric(array, name, context)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must have one axis, but has the shape {tuple(array.shape)}")
    return array


def integers(array: Array, name: str, context: Context | None = None) -> Array:
    array = flat(array, name, context)
    if "int" not in type_name(array) and len(array) > 0:
        raise InputError(f"{name} must hold integers, not {type_name(array)}")
    return array


def as_vectors(array: Array, name: str, context: Context, *, streamed: bool = False) -> Vectors:
    if isinstance(array, Vectors):
        name = array.name
        array = array.values
    if streamed and isinstance(array, StoredMatrix):
        return Vectors(array, name)
    if isinstance(array, StoredMatrix):
        array.verify(context)
    array = numeric(array, name, context)
    if array.ndim != 2:
        raise InputError(f"{name} must have one row for each vector, but has the shape {tuple(array.shape)}")
    dtype = type_name(array)
    if _is_torch(array):
        usable = array.stride(1) == 1
    else:
        usable = array.strides[1] == array.itemsize and array.dtype.isnative and array.dtype.kind == "f"
    if not usable or dtype not in _VECTOR_TYPES:
        array = contiguous(array, "float32")
    return Vectors(array, name)


def shape_of(array: Array) -> tuple[int, ...]:
    """Returns enough of the shape to estimate work, without converting anything."""
    array = array.values if isinstance(array, Vectors) else array
    return tuple(getattr(array, "shape", ()))


def quotient(dividend: NumpyArray, divisor: NumpyArray, least: float = 1) -> NumpyArray:
    """Divides by no less than `least`, so that a share of nothing is 0."""
    safe = np.maximum(divisor, least)
    return np.asarray(dividend / safe)


def unusable_rows(values: Array) -> NumpyArray:
    """Returns the mask of the rows that are all zeros or not finite. It reads a few at a time."""
    unusable = np.empty(len(values), bool)
    for first in range(0, len(values), 1 << 14):
        rows = to_numpy(values[first : first + (1 << 14)], "the embeddings")
        squares = np.einsum("ij,ij->i", rows, rows, dtype=np.float64, casting="unsafe")
        unusable[first : first + len(rows)] = ~np.isfinite(squares) | (squares == 0)
    return unusable
