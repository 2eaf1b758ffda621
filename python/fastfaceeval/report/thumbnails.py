"""Small copies of the images that a result's lists of errors name."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from ..engine.common import fingerprints
from ..errors import InputError
from ..io.image_sets import load_images
from ..io.names import NameIndex
from ..io.pair_lists import marks_of
from ..models.decoding import as_rgb, decode
from ..result import Result

SIDE = 160
SIDES = ("first", "second", "image")


def thumbnails_for(results: Sequence[Result], source: Any, most: int) -> list[dict[str | int, bytes]]:
    """For each result, JPEGs by name. A number stands for an image only in the very .bin file that was evaluated."""
    images = load_images(source)
    found = list[dict[str | int, bytes]]()
    index = NameIndex(images.names)
    own = None if images.named else fingerprints(images=marks_of(images.contents))["images"]
    for result in results:
        entries = (entry for listed in result.worst.values() for entry in listed[:most])
        names = list(dict.fromkeys(entry[side] for entry in entries for side in SIDES if side in entry))
        if images.named:
            names = [name for name in names if isinstance(name, str)]
        rows = index.find_all(names) if images.named else names * (result.data.get("images") == own)
        found.append({})
        for name, row in zip(names, rows, strict=False):
            if isinstance(row, int):
                picture = Image.fromarray(as_rgb(decode(images.read(row), images.place(row))))
                file = io.BytesIO()
                picture.thumbnail((SIDE, SIDE))
                picture.save(file, "JPEG")
                found[-1][name] = file.getvalue()
    if not any(found):
        raise InputError(
            f"{images.source}: it has none of the images that the result names, so there are no thumbnails"
        )
    return found
