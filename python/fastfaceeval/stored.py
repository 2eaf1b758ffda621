"""Matrices that stay in their files, and the zip checksums that guard them."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from . import _core
from .context import Context, cpu_context
from .errors import InputError


class Checksum(NamedTuple):
    """A zip member's CRC-32, and that of the .npy header before its rows."""

    member: str
    expected: int
    of_header: int = 0


class StoredMatrix:
    """Row-major floats in a file. Its checksum, if it has one, is verified once, before any result is given."""

    def __init__(
        self,
        descriptor: int,
        offset: int,
        shape: tuple[int, ...],
        dtype: "np.dtype[Any]",
        checksum: Checksum | None = None,
    ) -> None:
        self.descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self.descriptor)
        self.offset = offset
        self.shape = shape
        self.dtype = dtype
        self.remainders: np.ndarray[Any, Any] | None = None  # where the pooling kernel is to store each row's
        self._unverified = checksum

    def peek(self) -> "np.ndarray[Any, Any]":
        """Maps the rows without verifying them, for a look at a few."""
        with open(self.descriptor, "rb", closefd=False) as file:
            return np.asarray(np.memmap(file, self.dtype, "r", self.offset, self.shape))

    def mapped(self) -> "np.ndarray[Any, Any]":
        self.verify(cpu_context())
        return self.peek()

    def verify(self, context: Context) -> None:
        """Reads the whole matrix, unless it is verified already."""
        if self._unverified:
            remainders = np.empty(self.shape[0], np.uint32)
            vectors: Any = SimpleNamespace(values=self, name=self._unverified.member)
            _core.row_remainders(Context(context.threads), vectors, remainders)
            self._compare(remainders)

    @contextmanager
    def streaming(self, context: Context) -> Iterator[None]:
        """Wraps a kernel that reads every row once. On the CPU it sums the rows as they pass, at almost no cost."""
        if context.gpu >= 0 or not self._unverified:
            self.verify(context)
            yield
            return
        self.remainders = remainders = np.zeros(self.shape[0], np.uint32)
        try:
            yield
        except InputError:
            self.verify(context)  # damage is the better explanation of a bad row
            raise
        finally:
            self.remainders = None
        self._compare(remainders)

    def _compare(self, remainders: "np.ndarray[Any, Any]") -> None:
        assert self._unverified
        member, expected, of_header = self._unverified
        if _core.joined_checksum(Context(1), of_header, remainders, self.shape[1] * self.dtype.itemsize) != expected:
            raise InputError(f"{member}: the archive is damaged: this array's checksum (CRC) is wrong")
        self._unverified = None
