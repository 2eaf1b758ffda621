"""Where images are, how large they are, and which way up."""

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike, find_files, open_input
from .names import IMAGE_SUFFIXES, NameIndex

if TYPE_CHECKING:
    from PIL import Image

# Pillow knows more, but would hand some of them to other programs.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "WEBP", "AVIF", "TIFF", "GIF")
_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)
_PNG_TAIL_BYTES = 1 << 17


def locate_images(folder: PathLike, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the file of each name, relative to the folder, and the other images there."""
    files = find_files(folder, IMAGE_SUFFIXES)
    found = NameIndex(files).find_all(names)
    if None in found:
        raise InputError(f"{folder}: there is no image for {names[found.index(None)]!r}")
    taken = set(found)
    others = [name for at, name in enumerate(files) if at not in taken]
    return [files[at] for at in found if at is not None], others


def open_image(file: BinaryIO) -> "Image.Image":
    """Reads the header. Pillow would also obey an orientation in XMP, which OpenCV ignores, so that is dropped."""
    from PIL import Image

    image = Image.open(file, formats=FORMATS)
    if image.format == "TIFF":  # it turns as it loads, and its size is already the turned one
        tagged = image.tag_v2.get(_EXIF_ORIENTATION, 1)  # type: ignore[attr-defined]
        image.getexif()[_EXIF_ORIENTATION] = tagged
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


def image_sizes(folder: PathLike, files: Sequence[str]) -> NumpyArray:
    """Returns each width and height as `decode` gives them, from the headers alone where possible."""
    from PIL import Image

    sizes = np.empty((len(files), 2))
    for row, name in enumerate(files):
        path = os.path.join(folder, name)
        with open_input(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                image = open_image(file)
                if image.format == "PNG" and "exif" not in image.info and _has_late_exif(file):
                    image.load()
                sizes[row] = image.size[::-1] if orientation(image) in _QUARTER_TURNS else image.size
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
                raise InputError(f"{path}: {error}") from None
    return sizes


def _has_late_exif(file: BinaryIO) -> bool:
    """A PNG may keep its EXIF after the pixels."""
    size = os.fstat(file.fileno()).st_size
    return b"eXIf" in os.pread(file.fileno(), _PNG_TAIL_BYTES, max(size - _PNG_TAIL_BYTES, 0))
