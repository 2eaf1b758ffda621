"""How large images are, and which way up."""

import functools
import os
import warnings
from typing import TYPE_CHECKING, Any, BinaryIO

from ..errors import InputError

if TYPE_CHECKING:
    from PIL import Image

# Pillow knows more, but would hand some of them to other programs.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "AVIF", "TIFF", "GIF")
_EXIF_ORIENTATION = 0x0112
_TIFF_WIDTH = 256
_TIFF_HEIGHT = 257
_QUARTER_TURNS = (5, 6, 7, 8)
_PNG_TAIL_BYTES = 1 << 17


@functools.cache
def _readable_formats() -> tuple[str, ...]:
    """An older Pillow does not know AVIF."""
    from importlib.util import find_spec

    return tuple(name for name in FORMATS if name != "AVIF" or find_spec("PIL.AvifImagePlugin"))


def open_image(file: BinaryIO) -> "Image.Image":
    """Reads the header. Pillow would also obey an orientation in XMP, which OpenCV ignores, so that is dropped."""
    from PIL import Image

    image = Image.open(file, formats=_readable_formats())
    if image.format == "TIFF":  # it turns as it loads
        tagged = image.tag_v2.get(_EXIF_ORIENTATION, 1)  # type: ignore[attr-defined]
        image.getexif()[_EXIF_ORIENTATION] = tagged
        if tagged not in _QUARTER_TURNS:  # Pillow 13 has already swapped the sides for XMP
            image._size = _tiff_size(image)
    return image


def orientation(image: "Image.Image") -> int:
    """Returns the EXIF orientation that is still to be applied to the loaded pixels."""
    from PIL import Image

    if image.format == "TIFF" or not image.info.get("exif"):
        return 1
    exif = Image.Exif()
    exif.load(image.info["exif"])
    found = exif.get(_EXIF_ORIENTATION, 1)
    return found if isinstance(found, int) and 1 <= found <= 8 else 1


def image_size(file: BinaryIO, name: str) -> tuple[int, int]:
    """Returns the width and height as `decode` gives them, from the header alone where possible."""
    from PIL import Image

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            image = open_image(file)
            if image.format == "TIFF":
                return _tiff_size(image)
            if image.format == "PNG" and "exif" not in image.info and _has_late_exif(file):
                image.load()
            return image.size[::-1] if orientation(image) in _QUARTER_TURNS else image.size
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"{name}: {error}") from None


def _tiff_size(image: Any) -> tuple[int, int]:
    """Pillow 10 turns `size` only once the pixels are loaded."""
    width, height = image.tag_v2[_TIFF_WIDTH], image.tag_v2[_TIFF_HEIGHT]
    return (height, width) if image.tag_v2.get(_EXIF_ORIENTATION) in _QUARTER_TURNS else (width, height)


def _has_late_exif(file: BinaryIO) -> bool:
    """A PNG may keep its EXIF after the pixels."""
    place = file.tell()
    file.seek(max(file.seek(0, os.SEEK_END) - _PNG_TAIL_BYTES, 0))
    tail = file.read()
    file.seek(place)
    return b"eXIf" in tail
