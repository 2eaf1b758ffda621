"""Millions of names in one array, where a list would take three times the memory."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError

MOST_NAME_BYTES = 1024
_TOGETHER = 1 << 14


class PackedNames(Sequence[str]):
    def __init__(self, encoded: NumpyArray) -> None:
        self.encoded = encoded

    @classmethod
    def numbers(cls, count: int) -> "PackedNames":
        return cls(np.arange(count).astype(f"S{len(str(count))}"))

    def __len__(self) -> int:
        return len(self.encoded)

    def __getitem__(self, at: Any) -> Any:
        """Takes a place, a slice or an array of places."""
        found = self.encoded[at]
        return found.decode("utf-8", "surrogateescape") if isinstance(found, bytes) else PackedNames(found)

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _TOGETHER):
            for name in self.encoded[first : first + _TOGETHER].tolist():
                yield name.decode("utf-8", "surrogateescape")

    def repeated(self, order: NumpyArray) -> str | None:
        """Returns a name that stands twice, if any does. `order` sorts the names."""
        for first in range(0, len(order), _TOGETHER):
            some = self.encoded[order[first : first + _TOGETHER + 1]]
            if (twice := some[1:] == some[:-1]).any():
                return os.fsdecode(some[twice.argmax()])
        return None


class NamePacker:
    """Collects the names of one source as they are read."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._waiting: list[bytes] = []
        self._packed: list[NumpyArray] = []

    def append(self, name: bytes) -> None:
        self._waiting.append(name)
        if len(self._waiting) >= _TOGETHER:
            self._pack()

    def extend(self, names: Iterable[bytes]) -> None:
        self._waiting += names
        self._pack()

    def _pack(self) -> None:
        if max(map(len, self._waiting), default=0) > MOST_NAME_BYTES:
            raise InputError(f"{self._source}: a name may have at most {MOST_NAME_BYTES:,} bytes")
        self._packed.append(np.array(self._waiting, "S"))
        self._waiting = []

    def finish(self) -> PackedNames:
        self._pack()
        packed, self._packed = self._packed, []
        return PackedNames(np.concatenate(packed))


def text_array(texts: Sequence[str]) -> NumpyArray:
    """Returns NumPy's text, which takes four bytes for a letter. A long array is mapped from a nameless file."""
    if len(texts) <= _TOGETHER:
        return np.array(list(texts), str)
    dtype = np.dtype(f"U{max(1, max(map(len, texts)))}")
    with tempfile.TemporaryFile() as file:
        for first in range(0, len(texts), _TOGETHER):
            file.write(np.array(list(texts[first : first + _TOGETHER]), dtype).tobytes())
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r", shape=(len(texts),)))
