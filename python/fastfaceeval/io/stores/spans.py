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
_MOST_BYTES_AHEAD = 1 << 18
_MOST_BYTES_SKIPPED = 1 << 14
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


def reading_ahead(read: Reader) -> Reader:
    """Serves a run of small reads from a few large ones. It reads no further ahead than the run has come."""
    state = 0, b"", 0, 0  # one tuple, so that threads can share it

    def read_buffered(size: int, offset: int) -> bytes:
        nonlocal state
        block_start, block, run_start, run_end = state
        if not 0 <= offset - run_end <= _MOST_BYTES_SKIPPED:
            run_start = offset
        at = offset - block_start
        if at < 0 or at + size > len(block):
            kept = block[at:] if at >= 0 else b""
            if size > _MOST_BYTES_AHEAD:
                return kept + read(size - len(kept), offset + len(kept))
            ahead = min(offset - run_start, _MOST_BYTES_AHEAD)
            block = kept + read(size + ahead - len(kept), offset + len(kept))
            block_start = offset
            at = 0
        state = block_start, block, run_start, offset + size
        return block[at : at + size]

    return read_buffered


class Spans:
    """Each span is added to the file that was begun last. Only a few of the files are open at once."""

    def __init__(self, open_reader: Callable[[Path], Reader] = plain_reader) -> None:
        self.files: list[Path] = []
        self.starts = array("q")
        self.sizes = array("I")
        self._firsts: list[int] = []
        self._reader = functools.lru_cache(_MOST_OPEN_FILES)(lambda path: reading_ahead(open_reader(path)))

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
