"""Stretches of bytes in a set of files."""

import functools
import os
import threading
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from ..files import open_input
from .store import check_image_size, damaged

Reader: TypeAlias = Callable[[int, int], bytes]
"""Takes a size and an offset, as `os.pread` does. It gives fewer bytes only at the end of the file."""

_MOST_OPEN_FILES = 16
_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\xfd7z": "lzma"}


def plain_reader(path: Path) -> Reader:
    with open_input(path) as file:
        descriptor = os.dup(file.fileno())
    read = functools.partial(os.pread, descriptor)
    weakref.finalize(read, os.close, descriptor)
    return read


def unpacking_reader(path: Path) -> Reader:
    """Reads through any compression. Going back in such a file starts it again, so it is best read in order."""
    import importlib
    import lzma
    import zlib

    plain = plain_reader(path)
    if (module := _COMPRESSIONS.get(plain(3, 0))) is None:
        return plain
    file = importlib.import_module(module).open(path)
    lock = threading.Lock()

    def read(size: int, offset: int) -> bytes:
        with lock:
            try:
                file.seek(offset)
                return bytes(file.read(size))
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise damaged(path, error) from None

    weakref.finalize(read, file.close)
    return read


class Spans:
    """Each span is added to the file that was begun last. Only a few of the files are open at once."""

    def __init__(self, open_reader: Callable[[Path], Reader] = plain_reader) -> None:
        self.files: list[Path] = []
        self.starts = array("q")
        self.sizes = array("I")
        self._firsts: list[int] = []
        self._reader = functools.lru_cache(_MOST_OPEN_FILES)(open_reader)

    def __len__(self) -> int:
        return len(self.starts)

    def begin(self, path: Path) -> Reader:
        self.files.append(path)
        self._firsts.append(len(self))
        return self._reader(path)

    def add(self, start: int, size: int) -> None:
        check_image_size(self.files[-1], size)
        self.starts.append(start)
        self.sizes.append(size)

    def add_all(self, starts: Sequence[int], sizes: Sequence[int]) -> None:
        check_image_size(self.files[-1], max(sizes, default=0))
        self.starts.extend(starts)
        self.sizes.extend(sizes)

    def file_of(self, place: int) -> Path:
        return self.files[bisect_right(self._firsts, place) - 1]

    def reader_of(self, place: int) -> Reader:
        return self._reader(self.file_of(place))

    def read(self, place: int) -> bytes:
        content = self.reader_of(place)(self.sizes[place], self.starts[place])
        if len(content) < self.sizes[place]:
            raise damaged(self.file_of(place), "it ends inside an image")
        return content
