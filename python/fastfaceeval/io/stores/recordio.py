"""MXNet's RecordIO, in which InsightFace distributes its training sets."""

import os
import struct
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...context import cpu_context
from ...errors import InputError, first_few
from ..columns import Input
from ..table import Kind, Table
from .packed_names import NamePacker
from .spans import Reader, Spans
from .store import Contents, Store, check_image_size, damaged

_MAGIC = b"\x0a\x23\xd7\xce"
_FRAME = struct.Struct("<4sI")  # the magic, and three bits for the kind of part above 29 for its length
_HEADER = struct.Struct("<IfQQ")  # the number of labels that follow, or else the one label; and two ids
_LENGTH_BITS = 29
_WHOLE, _FIRST_PART, _MIDDLE_PART, _LAST_PART = range(4)
_HEAD_BYTES = _HEADER.size + 4  # up to the first label that follows


def read_recordio(source: Input, paths: Sequence[Path]) -> Store:
    """Image KEY of the person LABEL is named LABEL/KEY.jpg. Records without an image describe the set."""
    if len(paths) > 1:
        raise InputError(f"{source}: name one of its RecordIO files: {first_few([path.name for path in paths])}")
    path = paths[0]
    spans = Spans()
    read = spans.begin(path)
    index = path.with_suffix(".idx")
    keys = array("q")
    labels = array("f")
    promised = None
    for key, start, head, size in _listed(path, read, index) if index.exists() else _in_turn(path, read):
        if size < _HEADER.size:
            raise damaged(path, f"the record at byte {start:,} has no header")
        count, label, _, _ = _HEADER.unpack_from(head)
        if size < _HEADER.size + 4 * count:
            raise InputError(f"{path}: its records are not those of mxnet.recordio.pack, with a label and an image")
        if count:
            (label,) = struct.unpack_from("<f", head, _HEADER.size)
        if size > _HEADER.size + 4 * count:
            spans.add(start, size)
            keys.append(key)
            labels.append(label)
        elif key == 0 and count:
            promised = label
    # InsightFace's record 0 has the key after the last image's, as a float32.
    if promised is not None and float(np.float32(len(keys) + 1)) < promised:
        raise damaged(path, f"its header promises {promised - 1:,.0f} images, but there are {len(keys):,}")
    numbers = np.frombuffer(keys, np.int64)
    order = np.argsort(numbers, kind="stable")
    if not np.diff(numbers[order]).all():  # some writers leave every id 0
        numbers = order = np.arange(len(keys))
    names = NamePacker(path)
    for label, key in zip(labels, numbers.data, strict=True):
        names.append(b"%d/%d.jpg" % (label, key) if label.is_integer() else b"%d.jpg" % key)

    def image(place: int) -> bytes:
        record = _record(path, read, spans.starts[place])[0]
        return record[_HEADER.size + 4 * _HEADER.unpack_from(record)[0] :]

    values = np.frombuffer(labels, np.float32)
    people = values.astype(np.int64) if ((np.abs(values) < 2**62) & (values == np.floor(values))).all() else None
    files = [path, index] if index.exists() else [path]
    return Store(Contents(len(spans), image), files, names.finish(), order, lambda: people)


def _listed(path: Path, read: Reader, index: Path) -> Iterator[tuple[int, int, bytes, int]]:
    """Returns the key, offset, head and size of each record that the index lists, in the stored order."""
    layout: list[tuple[str, Kind]] = [("key", "integer"), ("offset", "integer")]
    columns = Table.with_layout(index, layout, {role: (role,) for role, _ in layout}).read(cpu_context())
    if len(np.unique(columns["key"])) < len(columns["key"]) or columns["offset"].min() < 0:
        raise damaged(index, "it lists a key twice, or a negative offset")
    file_size = os.path.getsize(path)
    listed_bytes = 0
    for places in np.array_split(np.argsort(columns["offset"], kind="stable"), len(columns["key"]) // 10_000 + 1):
        for key, start in zip(columns["key"][places].tolist(), columns["offset"][places].tolist(), strict=True):
            head, size, end = _head(path, read, start, file_size)
            listed_bytes += end - start
            yield key, start, head, size
    if listed_bytes < file_size:
        raise damaged(index, f"it does not list every record of {path.name}. Without it, all of them are read")


def _in_turn(path: Path, read: Reader) -> Iterator[tuple[int, int, bytes, int]]:
    """Without an index, a record's key is the id in its header."""
    file_size = os.path.getsize(path)
    start = 0
    while start < file_size:
        head, size, end = _head(path, read, start, file_size)
        yield int.from_bytes(head[8:15], "little"), start, head, size
        start = end


def _head(path: Path, read: Reader, start: int, file_size: int) -> tuple[bytes, int, int]:
    """Returns a record's first bytes, its size, and the next record's offset."""
    framed = read(_FRAME.size + _HEAD_BYTES, start)
    kind, size = _frame(path, framed, start)
    if kind != _WHOLE:
        record, end = _record(path, read, start)
        return record[:_HEAD_BYTES], len(record), end
    if start + _FRAME.size + size > file_size:
        raise damaged(path, "it ends inside a record")
    return framed[_FRAME.size :], size, _after(start, size)


def _frame(path: Path, framed: bytes, start: int) -> tuple[int, int]:
    if len(framed) < _FRAME.size or not framed.startswith(_MAGIC):
        raise damaged(path, f"no record starts at byte {start:,}")
    word: int = _FRAME.unpack_from(framed)[1]
    return divmod(word, 1 << _LENGTH_BITS)


def _after(start: int, size: int) -> int:
    return start + _FRAME.size + size + -size % 4


def _record(path: Path, read: Reader, start: int) -> tuple[bytes, int]:
    """Returns a record and the next one's offset. The writer cuts a record into parts wherever it holds the magic."""
    parts: list[bytes] = []
    first = start
    while True:
        kind, size = _frame(path, read(_FRAME.size, start), start)
        check_image_size(path, start - first + size)
        expected = (_MIDDLE_PART, _LAST_PART) if parts else (_WHOLE, _FIRST_PART)
        parts.append(read(size, start + _FRAME.size))
        if kind not in expected or len(parts[-1]) < size:
            raise damaged(path, f"the record at byte {first:,} is not whole")
        start = _after(start, size)
        if kind in (_WHOLE, _LAST_PART):
            return _MAGIC.join(parts), start
