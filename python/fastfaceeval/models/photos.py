"""An image as it has been read, with what is known of its face."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from ..arrays import NumpyArray
from ..io.image_sets import ImageSet
from ..io.stores.store import Content

KEY_BYTES = 16
_MOST_BYTES_UNDER_GIL = 2047  # hashlib lets go of the GIL for more
_MOST_BYTES_IN_PIECES = 1 << 14


class Photo(NamedTuple):
    row: int  # in its set
    name: str
    content: Content
    landmarks: NumpyArray | None  # NaN where a detector has found no face
    box: NumpyArray | None = None  # and its score, where a detector has been run beforehand
    key: bytes = b""  # equal for equal content and landmarks


def photo_of(images: ImageSet, row: int) -> Photo:
    return photos_of(images, [row])[0]


def photos_of(images: ImageSet, rows: list[int], keyed: bool = False) -> list[Photo]:
    contents = images.read_several(rows)
    landmarks = _for_rows(images.landmarks, rows)
    boxes = _for_rows(images.boxes, rows)
    keys = map(_key, contents, landmarks, boxes) if keyed else [b""] * len(rows)
    return list(map(Photo, rows, images.places(rows), contents, landmarks, boxes, keys))


def without_contents(photos: list[Photo]) -> list[Photo]:
    return [Photo(row, name, b"", landmarks, box, key) for row, name, _, landmarks, box, key in photos]


def _for_rows(values: NumpyArray | None, rows: list[int]) -> Sequence[NumpyArray | None]:
    return [None] * len(rows) if values is None else list(values[rows])


def _key(content: Content, landmarks: NumpyArray | None, box: NumpyArray | None) -> bytes:
    digest = hashlib.sha256()
    if not isinstance(content, bytes):
        digest.update(content.data)
        digest.update(repr(content.shape).encode())
    elif len(content) > _MOST_BYTES_IN_PIECES:
        digest.update(content)
    else:  # taking the GIL back would cost more than the hashing
        for first in range(0, len(content), _MOST_BYTES_UNDER_GIL):
            digest.update(content[first : first + _MOST_BYTES_UNDER_GIL])
    digest.update(b"\0" if landmarks is None else landmarks.tobytes() + b"\1")
    if box is not None:
        digest.update(box.tobytes())
    return digest.digest()[:KEY_BYTES]
