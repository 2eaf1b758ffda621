"""Arrays that wait in nameless files, so that memory does not grow with their number."""

import math
import os
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import NumpyArray

LEAST_MAPPED_BYTES = 1 << 20


class Spool:
    """One file for any number of arrays, since a process may have only so many open."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self.file.close)


class Spooled:
    """Stands for an array, of which it gives runs of rows."""

    def __init__(self, spool: Spool, values: NumpyArray) -> None:
        self.spool = spool
        self.shape = values.shape
        self.dtype = values.dtype
        self._offset = spool.file.tell()
        _write(spool.file, values, values.dtype)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice) -> NumpyArray:
        first, last, _ = rows.indices(len(self))
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        content = os.pread(self.spool.file.fileno(), (last - first) * row_bytes, self._offset + first * row_bytes)
        return np.frombuffer(content, self.dtype).reshape(last - first, *self.shape[1:])


def joined_on_disk(arrays: Sequence[NumpyArray | Spooled]) -> NumpyArray:
    """Joins arrays along their first axis. A large result is mapped from a nameless file, and cannot be changed."""
    dtype = np.result_type(*{one.dtype for one in arrays})
    shape = (sum(map(len, arrays)), *arrays[0].shape[1:])
    if math.prod(shape) * dtype.itemsize < LEAST_MAPPED_BYTES or len({one.shape[1:] for one in arrays}) > 1:
        return np.concatenate([one[:] for one in arrays])
    with tempfile.TemporaryFile() as file:
        for values in arrays:
            _write(file, values, dtype)
        return np.asarray(np.memmap(file, dtype, "r", shape=shape))


def _write(file: Any, values: NumpyArray | Spooled, dtype: "np.dtype[Any]") -> None:
    step = LEAST_MAPPED_BYTES // max(math.prod(values.shape[1:]) * dtype.itemsize, 1) + 1
    for first in range(0, len(values), step):
        file.write(values[first : first + step].astype(dtype, copy=False).tobytes())
    file.flush()
