"""Arrow and Parquet files, a few rows at a time."""

import mmap
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..files import open_input
from .spans import Spans
from .store import Contents, damaged

_IMAGES_TOGETHER = 64
_ROWS_TOGETHER = 8192
_READ_BYTES = 1 << 20


def import_pyarrow(source: object) -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise InputError(
            f"{source}: reading it needs pyarrow ({error}). In a clone of fastfaceeval, run: pip install '.[arrow]'"
        ) from None
    return pyarrow


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    pyarrow = import_pyarrow(path)
    try:
        yield pyarrow
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError) as error:
        raise damaged(path, str(error).strip()[:200]) from None


def _column(batch: Any, name: Sequence[str]) -> Any:
    """A name has two parts if it is that of a field in a struct."""
    values = batch.column(name[0])
    if len(name) > 1:
        values = values.flatten()[values.type.get_field_index(name[1])]
    values.validate(full=True)
    return values


def _checked_images(path: Path, images: Any) -> Any:
    if images.null_count:
        raise InputError(f"{path}: some of its rows hold no image. If they hold paths, name the images' folder")
    return images


class _Cursor:
    """Reads images from groups of rows that can be read only from their starts. It keeps its place between calls."""

    def __init__(self) -> None:
        self.count = 0
        self._groups: list[Callable[[], Iterator[Any]]] = []
        self._firsts: list[int] = []
        self._lock = threading.Lock()
        self._group = -1
        self._batches: Iterator[Any] = iter(())
        self._batch: Any = ()
        self._first = 0

    def add(self, count: int, batches: Callable[[], Iterator[Any]]) -> None:
        self._groups.append(batches)
        self._firsts.append(self.count)
        self.count += count

    def read(self, place: int) -> bytes:
        group = bisect_right(self._firsts, place) - 1
        with self._lock:
            if group != self._group or place < self._first:
                self._batches = self._groups[group]()
                self._batch = ()
                self._first = self._firsts[group]
            self._group = -1  # after an error, the group starts again
            while place >= self._first + len(self._batch):
                self._first += len(self._batch)
                self._batch = next(self._batches)
            self._group = group
            content: bytes = self._batch[place - self._first].as_py()
        return content


class ParquetFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._open = lru_cache(1)(self._open_anew)

    @staticmethod
    def _open_anew(path: Path) -> Any:
        open_input(path).close()
        with _reading(path) as pyarrow:
            from pyarrow import parquet

            return parquet.ParquetFile(
                pyarrow.OSFile(str(path)), buffer_size=_READ_BYTES, pre_buffer=False, page_checksum_verification=True
            )

    def schema(self, path: Path) -> Any:
        with _reading(path):
            return self._open(path).schema_arrow

    def _batches(self, path: Path, name: Sequence[str], rows: int, groups: list[int] | None = None) -> Iterator[Any]:
        with _reading(path):
            for batch in self._open(path).iter_batches(rows, groups, [".".join(name)], use_threads=False):
                yield _column(batch, name)

    def values(self, name: Sequence[str]) -> Iterator[Any]:
        for path in self._paths:
            yield from self._batches(path, name, _ROWS_TOGETHER)

    def images(self, name: Sequence[str]) -> Contents:
        def batches(path: Path, group: int) -> Iterator[Any]:
            return map(partial(_checked_images, path), self._batches(path, name, _IMAGES_TOGETHER, [group]))

        cursor = _Cursor()
        for path in self._paths:
            facts = self._open(path).metadata
            for group in range(facts.num_row_groups):
                cursor.add(facts.row_group(group).num_rows, partial(batches, path, group))
        return Contents(cursor.count, cursor.read)


class ArrowFiles:
    """Both of Arrow's layouts: the stream that Hugging Face writes, and the file that is also called Feather."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    @staticmethod
    def _mapped(path: Path, pyarrow: Any) -> tuple[mmap.mmap, Any, Any]:
        with open_input(path) as file:
            mapping = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        whole = pyarrow.py_buffer(mapping)
        return mapping, whole, (pyarrow.ipc.open_file if mapping[:6] == b"ARROW1" else pyarrow.ipc.open_stream)(whole)

    def schema(self, path: Path) -> Any:
        with _reading(path) as pyarrow:
            return self._mapped(path, pyarrow)[2].schema

    def _batches(self, path: Path, name: Sequence[str]) -> Iterator[tuple[Any, int | None]]:
        """Returns a column batch by batch, with the offset of its values in the file unless they are compressed."""
        with _reading(path) as pyarrow:
            mapping, whole, reader = self._mapped(path, pyarrow)
            is_file = hasattr(reader, "get_batch")
            released = 0
            for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
                if not batch.num_rows:
                    continue
                values = _column(batch, name)
                data = values.buffers()[-1]
                offset = data.address - whole.address if data else -1
                if not 0 <= offset < whole.size:
                    mapping.madvise(mmap.MADV_DONTNEED)
                    yield values, None
                    continue
                yield values, offset
                # Pages that have been read would otherwise count as the process's memory.
                mapping.madvise(mmap.MADV_DONTNEED, released, offset - released)
                released = max(released, offset - offset % mmap.PAGESIZE)

    def values(self, name: Sequence[str]) -> Iterator[Any]:
        for path in self._paths:
            for values, _ in self._batches(path, name):
                for first in range(0, len(values), _ROWS_TOGETHER):
                    yield values.slice(first, _ROWS_TOGETHER)

    def images(self, name: Sequence[str]) -> Contents:
        spans = Spans()
        for path in self._paths:
            spans.begin(path)
            for images, offset in self._batches(path, name):
                if offset is None or str(images.type) == "binary_view":
                    return self._compressed_images(name)
                width = np.int64 if str(images.type) == "large_binary" else np.int32
                ends = np.frombuffer(_checked_images(path, images).buffers()[1], width)
                ends = ends[images.offset : images.offset + len(images) + 1].astype(np.int64)
                spans.add_all((offset + ends[:-1]).tolist(), np.diff(ends).tolist())
        return Contents(len(spans), spans.read)

    def _compressed_images(self, name: Sequence[str]) -> Contents:
        def batches(path: Path) -> Iterator[Any]:
            return (_checked_images(path, images) for images, _ in self._batches(path, name))

        cursor = _Cursor()
        for path in self._paths:
            cursor.add(sum(map(len, batches(path))), partial(batches, path))
        return Contents(cursor.count, cursor.read)
