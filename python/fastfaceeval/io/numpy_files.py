"""Arrays from .npy and .npz files. Large matrices stay on disk, and nothing is ever unpickled."""

import math
import os
import struct
from collections.abc import Collection
from typing import IO, BinaryIO

import numpy as np

from ..arrays import Array, StoredMatrix
from ..errors import InputError
from .files import PathLike, open_input

MOST_UNPACKED_BYTES = 64 << 30


def read_arrays(path: PathLike, keys: Collection[str]) -> tuple[dict[str, Array], list[str]]:
    """Those of the keys that an .npz holds, and all its keys. A .npy file gives its array under the key ""."""
    import zipfile
    import zlib

    with open_input(path) as file:
        magic, size = file.read(6), os.fstat(file.fileno()).st_size
        file.seek(0)
        try:
            if magic == np.lib.format.MAGIC_PREFIX:
                return {"": _read_array(file, size, file, 0)}, [""]
            if not magic.startswith(b"PK"):
                raise ValueError("it is not a .npy or .npz file")
            with zipfile.ZipFile(file) as archive:
                members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
                arrays = {}
                for key in members.keys() & set(keys):
                    member, start = members[key], None
                    if member.compress_type == zipfile.ZIP_STORED:
                        lengths = struct.unpack("<HH", os.pread(file.fileno(), 4, member.header_offset + 26))
                        start = member.header_offset + 30 + sum(lengths)
                    elif member.file_size > MOST_UNPACKED_BYTES:
                        raise ValueError(f"{key} unpacks to more than 64 GiB; save it with numpy.savez, uncompressed")
                    with archive.open(member) as stream:
                        length = member.file_size if start is None else min(member.file_size, size - start)
                        arrays[key] = _read_array(stream, length, file, start)
                return arrays, list(members)
        except (zipfile.BadZipFile, OSError) as error:  # a damaged offset makes a seek fail
            raise InputError(f"{path}: the archive is damaged or cut short ({error})") from None
        except (ValueError, EOFError, RuntimeError, struct.error, zlib.error) as error:
            raise InputError(f"{path}: {error}") from None


def _read_array(stream: IO[bytes], length: int, file: BinaryIO, start: int | None) -> Array:
    """`stream` holds `length` bytes of .npy, which lie in `file` from `start` unless they are compressed."""
    import tokenize

    version = np.lib.format.read_magic(stream)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    try:
        shape, fortran_order, dtype = read_header(stream)
    except (tokenize.TokenError, SyntaxError, TypeError):
        raise ValueError("an array's header is damaged") from None
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which are never loaded; save names with dtype=str")
    if min(shape, default=0) < 0 or stream.tell() + math.prod(shape) * dtype.itemsize > length:
        raise ValueError(f"it is cut short: too few bytes for an array of shape {shape}")
    plain_floats = dtype.kind == "f" and dtype.isnative and dtype.itemsize <= 8
    if start is not None and len(shape) == 2 and min(shape) > 0 and plain_floats and not fortran_order:
        return StoredMatrix(file.fileno(), start + stream.tell(), shape, dtype)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
