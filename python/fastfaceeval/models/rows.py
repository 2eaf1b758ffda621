"""What is kept of each embedded image, in nameless files."""

import os
import struct
import tempfile
from contextlib import ExitStack
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..stored import StoredMatrix
from .answers import check_same_width

_ENDING = struct.Struct("<IB")
_FLOAT = np.dtype(np.float32)


class Record(NamedTuple):
    """`vectors` has each view in turn, and `details` any further values, all as float32. Both are empty if a model
    that takes whole photos has found no face.
    """

    vectors: bytes
    details: bytes
    face: int

    def packed(self) -> bytes:
        return self.vectors + self.details + _ENDING.pack(len(self.details), self.face)

    @classmethod
    def unpacked(cls, content: bytes) -> "Record":
        end = len(content) - _ENDING.size
        length, face = _ENDING.unpack_from(content, end)
        return cls(content[: end - length], content[end - length : end], face)


class Records(NamedTuple):
    """The records of several rows, as float32: `vectors` is rows x views x dimensions."""

    rows: list[int]
    vectors: NumpyArray
    details: NumpyArray
    faces: list[int]

    def record(self, at: int) -> Record:
        return Record(self.vectors[at].tobytes(), self.details[at].tobytes(), self.faces[at])


class _Matrix:
    """Its width is that of the first row written."""

    def __init__(self, stack: ExitStack, count: int) -> None:
        self._descriptor = stack.enter_context(tempfile.TemporaryFile()).fileno()  # noqa: SIM115 (the stack closes it)
        self._count = count
        self.row_bytes = 0

    def write(self, row: int, content: bytes, count: int = 1) -> None:
        """Writes `count` rows from this one on."""
        row_bytes = len(content) // count
        check_same_width((self.row_bytes or row_bytes) // 4, row_bytes // 4)
        self.row_bytes = row_bytes
        try:
            if content and os.pwrite(self._descriptor, content, row * row_bytes) < len(content):
                raise OSError("the disk is full")
        except OSError as error:
            raise OSError(f"cannot keep the embeddings in {tempfile.gettempdir()} ({error}); set TMPDIR") from None

    def read(self, row: int) -> bytes:
        return os.pread(self._descriptor, self.row_bytes, row * self.row_bytes)

    def stored(self) -> StoredMatrix:
        return StoredMatrix(self._descriptor, 0, (self._count, self.row_bytes // 4), _FLOAT)


class Rows:
    """The files are closed with the stack, but a matrix that has been taken from them stays readable."""

    def __init__(self, stack: ExitStack, count: int, views: int) -> None:
        self.count = count
        self.views = views
        self.faces = np.zeros(count, np.uint8)
        self._views = [_Matrix(stack, count) for _ in range(views)]
        self._details = _Matrix(stack, count)
        self._empty: list[int] = []

    def write(self, row: int, record: Record) -> None:
        self.faces[row] = record.face
        if not record.vectors:
            self._empty.append(row)
            return
        width = len(record.vectors) // self.views
        for view, matrix in enumerate(self._views):
            matrix.write(row, record.vectors[view * width : (view + 1) * width])
        self._details.write(row, record.details)

    def write_all(self, records: Records) -> None:
        """Rows that adjoin take one call of the system."""
        rows = np.array(records.rows)
        self.faces[rows] = records.faces
        starts = np.flatnonzero(np.diff(rows, prepend=rows[0]) != 1).tolist()
        columns = [*records.vectors.swapaxes(0, 1), records.details]
        for first, last in pairwise([*starts, len(rows)]):
            for matrix, values in zip((*self._views, self._details), columns, strict=True):
                matrix.write(records.rows[first], values[first:last].tobytes(), last - first)

    def fill_empty(self) -> bool:
        """Returns False if every record was empty, so that not even the number of dimensions is known."""
        zeros = bytes(self.views * self._views[0].row_bytes)
        unknown = np.full(self._details.row_bytes // 4, np.nan, _FLOAT).tobytes()
        while zeros and self._empty:
            row = self._empty.pop()
            self.write(row, Record(zeros, unknown, self.faces[row]))
        return bool(zeros)

    def record(self, row: int) -> Record:
        return Record(b"".join(matrix.read(row) for matrix in self._views), self._details.read(row), self.faces[row])

    def vectors(self, rows: list[int]) -> NumpyArray:
        """Returns the plain view of some rows that have one."""
        return np.array([np.frombuffer(self._views[0].read(row), _FLOAT) for row in rows])

    def points(self, row: int) -> NumpyArray:
        """Returns a detector's five points, with which the details end."""
        return np.frombuffer(self._details.read(row), _FLOAT)[-10:].reshape(5, 2)

    def matrices(self) -> list[StoredMatrix]:
        return [matrix.stored() for matrix in self._views]

    def details(self) -> NumpyArray:
        return self._details.stored().mapped() if self._details.row_bytes else np.empty((self.count, 0), _FLOAT)
