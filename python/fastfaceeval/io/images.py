"""Names and sizes of images."""

import os
import warnings
from collections.abc import Sequence

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError
from .files import PathLike, find_files

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".jpe",
    ".avif",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".pgm",
    ".ppm",
    ".gif",
)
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
        # Files that differ only in extension are told apart by it.
        self._twins: dict[str, list[tuple[str, int]]] = {}
        for index, path in enumerate(paths if len(set(paths)) < len(paths) else ()):
            self._twins.setdefault(path, []).append((os.path.splitext(names[index].strip())[1].lower(), index))
        self._paths, self._has_namesakes = paths, None in self._by_ending.values()

    def __contains__(self, ending: str) -> bool:
        return ending in self._by_ending

    def find_all(self, names: Sequence[str]) -> list[int | None]:
        """Passes over a namesake in a folder of another name, unless no folder agrees and no file name repeats."""
        found = [self.find(name) for name in names]
        strangers, folders_matter = [], False
        for at, (name, index) in enumerate(zip(names, found, strict=True)):
            if index is None or (name == self._paths[index] and "/" not in name):
                continue
            path = self._paths[index]
            folders = (
                [one.replace("\\", "/").rsplit("/", 2)[-2:-1] for one in (name, path)]
                if not name.startswith(path)
                else None
            )
            if folders and all(folders) and folders[0] != folders[1]:
                strangers.append(at)
            elif not folders or all(folders):
                folders_matter = folders_matter or "/" in path
        claims = [found[at] for at in strangers]
        if folders_matter or len(set(claims)) < len(claims) or (strangers and self._has_namesakes):
            for at in strangers:
                found[at] = None
        return found

    def find(self, name: str) -> int | None:
        ending = name if name in self._by_ending else bare(name)
        while ending and ending not in self._by_ending:
            ending = ending.partition("/")[2]
        if ending and self._by_ending[ending] is None and ending == bare(name):
            raise InputError(f"{name!r} could be any of several images; name its folder too")
        index = self._by_ending.get(ending)
        if index is None or len(by_suffix := dict(self._twins.get(self._paths[index], ()))) < 2:
            return index
        if (suffix := os.path.splitext(name.strip())[1].lower()) not in by_suffix:
            raise InputError(f"{name!r} could be any of the files with the extensions {', '.join(by_suffix)}")
        return by_suffix[suffix]


def locate_images(folder: PathLike, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The file of each name, relative to the folder; and the other images there."""
    files = find_files(folder, IMAGE_SUFFIXES)
    found = ImageIndex(files).find_all(names)
    if None in found:
        raise InputError(f"{folder}: there is no image for {names[found.index(None)]!r}")
    taken = set(found)
    return [files[index] for index in found if index is not None], [
        name for at, name in enumerate(files) if at not in taken
    ]


def image_sizes(folder: PathLike, files: Sequence[str]) -> NumpyArray:
    """Width and height as a viewer shows them, from the files' headers alone."""
    from PIL import Image

    sizes = np.empty((len(files), 2))
    for row, name in enumerate(files):
        path = os.path.join(folder, name)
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
