"""The parts of COCO's JSON that are read. Typed decoding is several times as fast as building dictionaries."""

from contextlib import suppress
from typing import TypeAlias, TypeVar

import msgspec

from ..errors import InputError
from .files import PathLike
from .text import read_json, read_text

MOST_MEGABYTES = 2048

Id: TypeAlias = int | float | str
Flag: TypeAlias = bool | float | None
Document = TypeVar("Document")


class Box(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    x: float
    y: float
    width: float
    height: float


class Entry(msgspec.Struct, gc=False):
    image_id: Id
    bbox: Box
    category_id: Id | None = None


class Detection(Entry, kw_only=True, gc=False):
    score: float
    file_name: Id | None = None


class Annotation(Entry, gc=False):
    area: float | None = None
    iscrowd: Flag = None
    ignore: Flag = None


class Image(msgspec.Struct):
    id: Id
    file_name: Id | None = None
    width: float | None = None
    height: float | None = None


class Class(msgspec.Struct):
    id: Id
    name: Id | None = None


class Annotations(msgspec.Struct):
    images: list[Image]
    annotations: list[Annotation]
    categories: list[Class] = []


def read_document(path: PathLike, form: type[Document], expected: str) -> Document:
    """Numbers may be in quotes."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(read_text(path, MOST_MEGABYTES), type=form, strict=False)
    try:  # Python's own parser takes the NaN that it writes, and tells the line of a fault
        return msgspec.convert(read_json(path, MOST_MEGABYTES), form, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: expected {expected} ({error})") from None
