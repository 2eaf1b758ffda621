"""Small copies of the images that a result's lists of errors name."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ..engine.fingerprints import fingerprints
from ..errors import InputError
from ..io.image_sets import ImageSet, load_images
from ..io.names import NameIndex
from ..io.pair_lists import mark_of
from ..models.decoding import as_rgb, decode
from ..result import IMAGE_KEYS, Result
from .page import MOST_LISTED, Thumbnails

SIDE = 160


def thumbnails_for(results: Sequence[Result], source: object) -> dict[Result, Thumbnails]:
    """Returns JPEGs by name. A number stands for an image only in the very .bin file that was evaluated."""
    images = load_images(source)
    index = NameIndex(images.names)
    own = None if images.named else fingerprints(images=images.each(mark_of))["images"]
    found: dict[Result, Thumbnails] = {}
    for result in results:
        entries: list[Any] = [entry for listed in result.worst.values() for entry in listed[:MOST_LISTED]]
        names = list(dict.fromkeys(entry[key] for entry in entries for key in IMAGE_KEYS if key in entry))
        if images.named:
            names = [name for name in names if isinstance(name, str)]
            rows = index.find_all(names)
        else:
            rows = names if result.data.get("images") == own else []
        located = {name: row for name, row in zip(names, rows, strict=False) if isinstance(row, int)}
        found[result] = dict(zip(located, _thumbnails(images.part(list(located.values()))), strict=True))
    if not any(found.values()):
        raise InputError(
            f"{images.source}: it has none of the images that the result names, so there are no thumbnails"
        )
    return found


def _thumbnails(images: ImageSet) -> list[bytes]:
    made = {row: _thumbnail(images, row) for row in images.reading_order().tolist()}
    return [made[row] for row in range(len(images))]


def _thumbnail(images: ImageSet, row: int) -> bytes:
    picture = Image.fromarray(as_rgb(decode(images.read(row), images.place(row))))
    picture.thumbnail((SIDE, SIDE))
    file = io.BytesIO()
    picture.save(file, "JPEG")
    return file.getvalue()
