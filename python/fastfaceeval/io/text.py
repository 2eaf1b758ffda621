"""Turns a file's bytes into text, and names the formats that are not text."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import webencodings

from ..errors import InputError
from .files import PathLike, open_input

_AS_CSV = "save the table as CSV"
_UNPACK = "unpack it first"
_NOT_HERE = "a text file belongs here"
# The first bytes of a file, what it is, and the way out.
_OTHER_FORMATS = (
    (b"PK\3\4", "a zip archive, such as an Excel workbook or an .npz", f"{_AS_CSV}, or {_UNPACK}"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", _AS_CSV),
    (b"PAR1\x15", "a Parquet file", _AS_CSV),
    (b"ARROW1\0", "an Arrow or Feather file", _AS_CSV),
    (b"\xff\xff\xff\xff", "an Arrow stream", _AS_CSV),
    (b"SQLite format 3\0", "an SQLite database", _AS_CSV),
    (b"\x1f\x8b", "compressed with gzip", _UNPACK),
    (b"\xfd7zXZ", "compressed with xz", _UNPACK),
    (b"BZh91AY", "compressed with bzip2", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", _UNPACK),
    (b"\x80", "a Python pickle", _AS_CSV),
    (b"\x89HDF", "an HDF5 file", _NOT_HERE),
    (b"\x93NUMPY", "a NumPy array", _NOT_HERE),
    ((b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"), "a MATLAB file", _NOT_HERE),
    ((b"\xff\xd8\xff", b"\x89PNG"), "an image", _NOT_HERE),
    (b"%PDF-", "a PDF document", _NOT_HERE),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with git lfs pull"),
)
_CHUNK_BYTES = 1 << 20


def _refuse_other_formats(path: PathLike, file: IO[bytes]) -> None:
    head = os.pread(file.fileno(), 64, 0)
    for magic, kind, way_out in _OTHER_FORMATS:
        if head.startswith(magic):
            raise InputError(f"{path}: this is {kind}; {way_out}")


def refuse_binary(path: PathLike, text: str) -> None:
    if "\0" in text:
        raise InputError(f"{path}: this is not plain text, or is UTF-16 without a byte order mark; save it as UTF-8")


@contextmanager
def _decoding(path: PathLike) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        place = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(f"{path}: this is not {error.encoding.upper()} text at {place!r}; save it as UTF-8") from None


def read_text(path: PathLike, most_megabytes: int) -> str:
    """Reads UTF-8, or whatever a byte order mark announces. Every line end becomes a newline."""
    with open_input(path) as file, _decoding(path):
        if os.fstat(file.fileno()).st_size > most_megabytes << 20:
            raise InputError(f"{path}: a file of this kind may be at most {most_megabytes} MiB")
        _refuse_other_formats(path, file)
        text: str = webencodings.decode(file.read(), webencodings.UTF8, "strict")[0]
    refuse_binary(path, text)
    return with_newlines(text)


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def open_as_utf8(path: PathLike) -> Iterator[IO[bytes]]:
    """Gives the file itself or, for UTF-16, a nameless copy. The native parser reads a file of any size from it."""
    with open_input(path) as file, _decoding(path):
        _refuse_other_formats(path, file)
        if webencodings.decode(file.read(2), webencodings.UTF8)[1] is webencodings.UTF8:
            yield file
            return
        import tempfile

        file.seek(0)
        texts, _ = webencodings.iter_decode(iter(partial(file.read, _CHUNK_BYTES), b""), webencodings.UTF8, "strict")
        with tempfile.TemporaryFile() as copy:
            copy.writelines(text.encode() for text in texts)
            copy.flush()
            yield copy


def read_json(path: PathLike, most_megabytes: int) -> Any:
    text = read_text(path, most_megabytes)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON ({error})") from None
