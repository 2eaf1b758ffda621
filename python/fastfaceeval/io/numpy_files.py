"""Arrays from .npy and .npz files. Large matrices stay on disk, and nothing in a file is ever run."""

import math
import mmap
import os
import struct
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ..arrays import Array, NumpyArray
from ..errors import InputError
from ..stored import Checksum, StoredMatrix
from .files import PathLike, open_input

if TYPE_CHECKING:
    import zipfile

MOST_UNPACKED_BYTES = 64 << 30


def is_numpy_file(path: PathLike) -> bool:
    """An Excel workbook is a zip file too, but its first member is no array."""
    with open_input(path) as file:
        head = file.read(1024)
    if head.startswith(b"PK\3\4") and len(head) > 30:
        return head[30 : 30 + int.from_bytes(head[26:28], "little")].endswith(b".npy") or str(path).endswith(".npz")
    return head.startswith(np.lib.format.MAGIC_PREFIX)


def read_arrays(
    path: PathLike, keys: Collection[str] | Callable[[list[str]], Collection[str]] = list, vectors_too: bool = False
) -> dict[str, Array]:
    """Returns the arrays of an .npz that have these keys, or the keys that a function picks from all.

    A .npy file gives its array under the key "". An array of Python objects becomes lists and dicts.
    With `vectors_too`, any other array of one axis is added if it can be read.
    """
    import zipfile

    with open_input(path) as file:
        magic = file.read(6)
        size = os.fstat(file.fileno()).st_size
        file.seek(0)
        try:
            if magic == np.lib.format.MAGIC_PREFIX:
                return {"": _read_array(file, size, file, 0, None)}
            if not magic.startswith(b"PK"):
                raise ValueError("it is not a .npy or .npz file")
            with zipfile.ZipFile(file) as archive:
                members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
                wanted = set(keys(list(members)) if callable(keys) else keys)
                arrays = {}
                for key, member in members.items():
                    if key in wanted:
                        arrays[key] = _read_member(archive, member, file, f"{path} ({key})")
                    elif vectors_too:
                        with suppress(ValueError), archive.open(member) as stream:
                            if len(_read_header(stream)[0]) == 1:
                                arrays[key] = _read_member(archive, member, file, f"{path} ({key})")
                return arrays
        except (zipfile.BadZipFile, OSError) as error:  # a damaged offset makes a seek fail
            raise InputError(f"{path}: the archive is damaged or cut short ({error})") from None
        except (ValueError, EOFError, RuntimeError, struct.error, zlib.error) as error:
            raise InputError(f"{path}: {error}") from None


def _read_member(archive: "zipfile.ZipFile", member: "zipfile.ZipInfo", file: BinaryIO, name: str) -> Array:
    import zipfile

    start = None
    length = member.file_size
    if member.compress_type == zipfile.ZIP_STORED:
        lengths = struct.unpack("<HH", os.pread(file.fileno(), 4, member.header_offset + 26))
        start = member.header_offset + 30 + sum(lengths)
        length = min(length, os.fstat(file.fileno()).st_size - start)
    elif length > MOST_UNPACKED_BYTES:
        raise ValueError(f"{member.filename} unpacks to more than 64 GiB; save it with numpy.savez, uncompressed")
    with archive.open(member) as stream:
        return _read_array(stream, length, file, start, Checksum(name, member.CRC))


def _read_header(stream: IO[bytes]) -> "tuple[tuple[int, ...], bool, np.dtype[Any]]":
    """Returns the shape, whether the order is Fortran's, and the type."""
    import tokenize

    version = np.lib.format.read_magic(stream)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    try:
        return read_header(stream)
    except (tokenize.TokenError, SyntaxError, TypeError):
        raise ValueError("an array's header is damaged") from None


def _read_array(stream: IO[bytes], length: int, file: BinaryIO, start: int | None, checksum: Checksum | None) -> Array:
    """`stream` holds `length` bytes of .npy, which lie in `file` from `start` unless they are compressed."""
    shape, fortran_order, dtype = _read_header(stream)
    if dtype.hasobject:
        return _read_objects(stream.read())
    header_bytes = stream.tell()
    spare = length - header_bytes - math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or spare < 0:
        raise ValueError(f"it is cut short: too few bytes for an array of shape {shape}")
    if spare > 0:  # as when numpy.save is called on one file for each batch
        raise ValueError(f"it is damaged, or holds more than one array: {spare:,} bytes follow that of shape {shape}")
    plain_floats = dtype.kind == "f" and dtype.isnative and dtype.itemsize <= 8
    if start is not None and len(shape) == 2 and min(shape) > 0 and plain_floats and not fortran_order:
        if checksum:
            checksum = checksum._replace(of_header=zlib.crc32(os.pread(file.fileno(), header_bytes, start)))
        return StoredMatrix(file.fileno(), start + header_bytes, shape, dtype, checksum)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)  # a zip stream checks its sum at its end


def _read_objects(content: bytes) -> Array:
    from .pickles import DAMAGE, unpickle

    try:
        return unpickle(content)
    except DAMAGE as error:
        raise ValueError(
            f"it holds pickled objects other than lists, dicts, text and numbers ({error!r:.200})"
        ) from None


def write_arrays(file: BinaryIO, arrays: Mapping[str, NumpyArray]) -> None:
    """Writes an .npz. The pages of a mapped array are given back once written, so it never fills the memory."""
    import zipfile

    with zipfile.ZipFile(file, "w") as archive:
        for key, values in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(_Releasing(member, values), values, allow_pickle=False)


class _Releasing:
    """NumPy writes to such a stream in pieces of 16 MiB."""

    def __init__(self, stream: IO[bytes], values: Any) -> None:
        while isinstance(getattr(values, "base", None), np.ndarray):
            values = values.base
        is_file = isinstance(values, np.memmap) and values.mode == "r"  # any other mapping would lose its content
        self._mapping = values.base if is_file else None
        self._stream = stream

    def write(self, content: bytes) -> int:
        if self._mapping is not None:
            self._mapping.madvise(mmap.MADV_DONTNEED)
        return self._stream.write(content)
