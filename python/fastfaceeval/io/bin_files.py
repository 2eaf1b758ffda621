"""InsightFace's .bin files: pickles of (images, issame), read without running anything in them."""

import io
import pickle
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike, open_input


class _Inert:
    """Stands for a NumPy object, and only records what the pickle says of it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = ()

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _text(value: Any) -> str:
    return value.decode("ascii") if isinstance(value, bytes) else str(value)


def _array(data: Any, dtype: _Inert, shape: Any, order: Any) -> NumpyArray:
    code, byte_order = _text(dtype.arguments[0]), _text(dtype.state[1])
    if code not in ("b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"):
        raise pickle.UnpicklingError(f"it holds an array of type {code[:20]!r}")
    values = np.frombuffer(data, np.dtype(code).newbyteorder(">" if byte_order == ">" else "<"))
    return values.reshape(shape, order="F" if order in (True, "F", b"F") else "C")


def _built(value: Any) -> Any:
    if not isinstance(value, _Inert):
        return value
    *_, shape, dtype, fortran_order, data = value.state
    return _array(data, dtype, shape, fortran_order)


def _as_bytes(data: Any = b"", encoding: Any = None) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": _Inert,
    "numpy.dtype": _Inert,
    "numpy.core.multiarray._reconstruct": _Inert,
    "numpy.core.multiarray.scalar": lambda dtype, data: _array(data, dtype, (), "C"),
    "numpy.core.numeric._frombuffer": _array,
    "_codecs.encode": _as_bytes,
    "builtins.bytearray": _as_bytes,
    "builtins.bytes": _as_bytes,
}


# The Python unpickler, because the C one sizes a table by a number that the file chooses.
class _Unpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module.replace('._core', '.core').replace('__builtin__', 'builtins')}.{name}"
        if key not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks for {key[:60]!r}, which is never run")
        # A fresh wrapper, since a pickle can set attributes on whatever it is given.
        return lambda *arguments: _STAND_INS[key](*arguments)

    def load_bytearray8(self: Any) -> None:
        """The original first makes room for as many bytes as the file claims."""
        self.append(self.read(struct.unpack("<Q", self.read(8))[0]))

    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: load_bytearray8}

    def get_extension(self, code: int) -> None:
        raise pickle.UnpicklingError("it uses the extension registry")


def read_bin(path: PathLike) -> tuple[list[bytes] | NumpyArray, NumpyArray]:
    """Two items for each pair, encoded images or else rows of embeddings, and whether each pair is genuine."""
    with open_input(path) as file:
        try:
            items, labels = _Unpickler(io.BytesIO(file.read()), encoding="bytes").load()
            labels = [float(_built(label)) for label in _built(labels)]
            items = _built(items)
            if not (isinstance(items, np.ndarray) and items.dtype.kind == "f"):
                # One item may be listed many times; it is converted once.
                distinct = {id(item): item for item in items} if isinstance(items, list | tuple) else {}
                images = {key: _as_bytes(_built(item)) for key, item in distinct.items()}
                items = [images[id(item)] for item in items] if images else list(map(_as_bytes, items))
        except (
            pickle.UnpicklingError,
            EOFError,
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            OverflowError,
            MemoryError,
            RecursionError,
            struct.error,
        ) as error:
            raise InputError(
                f"{path}: it is damaged, or is not a pickle of images and labels ({error!r:.200})"
            ) from None
    if len(items) != 2 * len(labels) or not set(labels) <= {1, 0, -1}:
        raise InputError(
            f"{path}: expected two images for each true or false label, not {len(items)} for {len(labels)}"
        )
    return items, np.array(labels) == 1
