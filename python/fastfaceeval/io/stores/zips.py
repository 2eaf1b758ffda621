"""Zip archives. Python's own reader keeps an object for each member, which is 500 MB for a million."""

import os
import struct
import zlib
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from ...errors import InputError
from ..columns import Input
from ..files import open_input
from .members import Members
from .spans import Spans
from .store import MOST_IMAGE_MEGABYTES, Contents, Store, damaged

_END = struct.Struct("<4xH6xII2x")  # the disk's number, and the directory's size and offset
_END_64 = struct.Struct("<4s36xQQ")
_LOCATOR_BYTES = 20
_MOST_COMMENT_BYTES = 0xFFFF
# The signature, flags, method, CRC, both sizes, the lengths of name, extra field and comment, and the offset.
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LOCAL = struct.Struct("<4s22xHH")
_IN_EXTRA_FIELD = 0xFFFFFFFF
_STORED = 0
_DEFLATED = 8
_ENCRYPTED = 1


def read_zips(source: Input, paths: Sequence[Path], inside: str = "") -> Store:
    spans = Spans()
    members = Members(source, inside)
    checksums = array("I")
    methods = bytearray()
    for path in paths:
        spans.begin(path)
        with open_input(path) as file:
            for name, flags, method, checksum, size, start in _entries(path, file):
                if name.endswith(b"/") or not members.take(name):
                    continue
                if flags & _ENCRYPTED or method not in (_STORED, _DEFLATED):
                    cause = "needs a password" if flags & _ENCRYPTED else "is not compressed with deflate"
                    raise InputError(f"{path}: {os.fsdecode(name)!r} {cause}; unpack the archive, and name the folder")
                spans.add(start, size)
                checksums.append(checksum)
                methods.append(method)

    def image(place: int) -> bytes:
        read = spans.reader_of(place)
        start = spans.starts[place]
        try:
            _, name_bytes, extra_bytes = _LOCAL.unpack(read(_LOCAL.size, start))
            content = read(spans.sizes[place], start + _LOCAL.size + name_bytes + extra_bytes)
            if methods[place] == _DEFLATED:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, MOST_IMAGE_MEGABYTES << 20)
        except (struct.error, zlib.error) as error:
            raise damaged(spans.file_of(place), error) from None
        if zlib.crc32(content) != checksums[place]:
            raise damaged(spans.file_of(place), f"the checksum of the image at byte {start:,} is wrong")
        return content

    return members.store(Contents(len(spans), image), paths)


def _entries(path: Path, file: BinaryIO) -> Iterator[tuple[bytes, int, int, int, int, int]]:
    """Returns each member's name, flags, method, CRC, stored size and offset."""
    try:
        left, directory = _directory(path, file)
        file.seek(directory)
        while left > 0:
            fields = _ENTRY.unpack(file.read(_ENTRY.size))
            signature, flags, method, checksum, size, full_size, name_bytes, extra_bytes, comment_bytes, start = fields
            rest = file.read(name_bytes + extra_bytes + comment_bytes)
            if _IN_EXTRA_FIELD in (size, start):
                size, start = _widened([full_size, size, start], rest[name_bytes : name_bytes + extra_bytes])[1:]
            if signature != b"PK\1\2" or start > directory:
                raise ValueError("its directory is not in order")
            left -= _ENTRY.size + len(rest)
            yield rest[:name_bytes].replace(b"\\", b"/"), flags, method, checksum, size, start
    except InputError:
        raise
    except (struct.error, ValueError, OverflowError, OSError) as error:
        raise damaged(path, error) from None


def _directory(path: Path, file: BinaryIO) -> tuple[int, int]:
    """Returns the size and offset of the list of members."""
    longest_end = _END_64.size + _LOCATOR_BYTES + _END.size + _MOST_COMMENT_BYTES
    file.seek(max(0, os.fstat(file.fileno()).st_size - longest_end))
    tail = file.read()
    if (end := tail.rfind(b"PK\5\6")) < 0:
        raise ValueError("it has no directory at its end")
    disk, size, offset = _END.unpack_from(tail, end)
    if disk not in (0, 0xFFFF):
        raise InputError(f"{path}: it is one volume of several; join them, as with zip -s 0")
    wide = end - _LOCATOR_BYTES - _END_64.size
    if wide >= 0 and tail.startswith(b"PK\6\6", wide):
        _, size, offset = _END_64.unpack_from(tail, wide)
    return size, offset


def _widened(numbers: list[int], extra: bytes) -> list[int]:
    """Numbers that are too large for 32 bits stand in the extra field with the tag 1, in their order."""
    at = 0
    while (field := struct.unpack_from("<HH", extra, at))[0] != 1:
        at += 4 + field[1]
    wide = iter(struct.unpack_from(f"<{numbers.count(_IN_EXTRA_FIELD)}Q", extra, at + 4))
    return [next(wide) if number == _IN_EXTRA_FIELD else number for number in numbers]
