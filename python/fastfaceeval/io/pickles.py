"""Pickles of lists, dicts, text, numbers and NumPy arrays, read without running anything in them."""

import io
import math
import pickle
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import NumpyArray

# A pickle can name one list many times, so a small file could stand for a huge structure.
MOST_ITEMS_FOR_A_BYTE = 1000
DAMAGE = (
    *(pickle.UnpicklingError, EOFError, ValueError, TypeError, LookupError),
    *(AttributeError, OverflowError, MemoryError, RecursionError, struct.error),
)
_NUMBER_TYPES = ("b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8")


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
    code = _text(dtype.arguments[0])
    if code not in _NUMBER_TYPES and not (code[:1] in "US" and code[1:].isdecimal()):
        raise pickle.UnpicklingError(f"it holds an array of type {code[:20]!r}")
    values = np.frombuffer(data, np.dtype(code).newbyteorder(">" if _text(dtype.state[1]) == ">" else "<"))
    return values.reshape(shape, order="F" if order in (True, "F", b"F") else "C")


def as_bytes(data: Any = b"", encoding: Any = None) -> bytes:
    return data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": _Inert,
    "numpy.dtype": _Inert,
    "numpy.core.multiarray._reconstruct": _Inert,
    "numpy.core.multiarray.scalar": lambda dtype, data: _array(data, dtype, (), "C").item(),
    "numpy.core.numeric._frombuffer": _array,
    "_codecs.encode": as_bytes,
    "builtins.bytearray": as_bytes,
    "builtins.bytes": as_bytes,
    "builtins.list": list,
    "collections.OrderedDict": dict,
    "collections.defaultdict": lambda _=None: {},
}


class GuardedUnpickler(pickle._Unpickler):
    """The Python unpickler, because the C one sizes a table by a number that the file chooses."""

    def load_bytearray8(self: Any) -> None:
        """The original first makes room for as many bytes as the file claims."""
        self.append(self.read(struct.unpack("<Q", self.read(8))[0]))

    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: load_bytearray8}

    def get_extension(self, code: int) -> None:
        raise pickle.UnpicklingError("it uses the extension registry")


class _Unpickler(GuardedUnpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module.replace('._core', '.core').replace('__builtin__', 'builtins')}.{name}"
        if key not in _STAND_INS:
            advice = "; save the table as CSV" if module.startswith("pandas") else ""
            raise pickle.UnpicklingError(f"it asks for {key[:60]!r}, which is never run{advice}")
        # A fresh wrapper, since a pickle can set attributes on whatever it is given.
        return lambda *arguments: _STAND_INS[key](*arguments)


class _Builder:
    """Turns stand-ins into arrays, arrays of objects into lists, and tuples into lists. Each object is built once."""

    def __init__(self, most_items: int) -> None:
        self._built: dict[int, tuple[Any, Any, int]] = {}
        self._room = most_items

    def build(self, value: Any) -> Any:
        if not isinstance(value, _Inert | list | tuple | dict | np.ndarray):
            return value
        if id(value) in self._built:
            self._room -= self._built[id(value)][2]
        else:
            before = self._room
            built = self._build_anew(value)
            self._built[id(value)] = value, built, before - self._room
        if self._room < 0:
            raise pickle.UnpicklingError("it stands for far more data than it holds")
        return self._built[id(value)][1]

    def _build_anew(self, value: Any) -> Any:
        if isinstance(value, _Inert):
            *_, shape, dtype, fortran_order, data = value.state
            if _text(dtype.arguments[0]).startswith("O"):
                return _nested(self.build(list(data)), shape)
            value = _array(data, dtype, shape, fortran_order)
        self._room -= value.size if isinstance(value, np.ndarray) else len(value)
        if isinstance(value, dict):
            return {key: self.build(item) for key, item in value.items()}
        return value if isinstance(value, np.ndarray) else list(map(self.build, value))


def _nested(items: list[Any], shape: tuple[int, ...]) -> Any:
    if math.prod(shape) != len(items) or len(shape) > 2:
        raise pickle.UnpicklingError(f"it holds an array of objects of the shape {shape}")
    if len(shape) == 2:
        return [items[first : first + shape[1]] for first in range(0, len(items), shape[1])]
    return items if shape else items[0]


def unpickle(content: bytes) -> Any:
    """Raises one of DAMAGE if the content is not such a pickle. Python 2's text stays bytes."""
    loaded = _Unpickler(io.BytesIO(content), encoding="bytes").load()
    return _Builder(MOST_ITEMS_FOR_A_BYTE * len(content)).build(loaded)
