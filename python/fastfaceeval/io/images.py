"""Names and sizes of images."""

import os
import warnings
from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike, find_files

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".pgm", ".ppm", ".gif")
_EXIF_ORIENTATION = 0x0112


def bare(name: str) -> str:
    """With forward slashes, and without the extension of an image or of its text file."""
    name = name.strip().replace("\\", "/")
    if name[-4:].lower() == ".txt":
        name = name[:-4]
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


class ImageIndex:
    """Finds an image by its file name, and by its folders too where file names repeat."""

    def __init__(self, names: Sequence[str]) -> None:
        # Every ending of each path; None where several images share it.
        self._by_ending: dict[str, int | None] = {}
        paths = [bare(name) for name in names]
        for index, ending in enumerate(paths):
            while ending:
                self._by_ending[ending] = None if ending in self._by_ending else index
                ending = ending.partition("/")[2]
        self._by_ending.update((path, index) for index, path in enumerate(paths))
        self._paths = paths

    def __contains__(self, ending: str) -> bool:
        return ending in self._by_ending

    def contradicts(self, name: str, index: int) -> bool:
        """Whether the name and the image that it found lie in folders of different names."""
        folders = [path.split("/")[-2:-1] for path in (bare(name), self._paths[index])]
        return all(folders) and folders[0] != folders[1]

    def find(self, name: str) -> int | None:
        ending = name if name in self._by_ending else bare(name)
        while ending and ending not in self._by_ending:
            ending = ending.partition("/")[2]
        if ending and self._by_ending[ending] is None:
            raise InputError(f"{name!r} could be any of several images; name its folder too")
        return self._by_ending.get(ending)


def image_sizes(folder: PathLike, names: Sequence[str]) -> NumpyArray:
    """Width and height as a viewer shows them, from the files' headers alone."""
    from PIL import Image

    files = find_files(folder, IMAGE_SUFFIXES)
    index, sizes = ImageIndex(files), np.empty((len(names), 2))
    for row, name in enumerate(names):
        if (found := index.find(name)) is None:
            raise InputError(f"{folder}: there is no image for {name!r}")
        path = os.path.join(folder, files[found])
        try:
            with warnings.catch_warnings(), Image.open(path) as image:
                warnings.simplefilter("ignore")
                # A PNG would be decoded whole in search of EXIF that it seldom has.
                turned = (image.format != "PNG" or "exif" in image.info) and image.getexif().get(_EXIF_ORIENTATION) in (
                    5,
                    6,
                    7,
                    8,
                )
                sizes[row] = image.size[::-1] if turned else image.size
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"{path}: {error}") from None
    return sizes
