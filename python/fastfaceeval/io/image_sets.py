"""The images that a model is to see: a folder, a list, a .bin file, an IJB release, or arrays."""

import os
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import NumpyArray, to_numpy
from ..errors import InputError
from .cells import is_image, is_image_or_path, mostly
from .columns import Input
from .fields import IMAGE_TITLES
from .files import PathLike, find_files, is_path, open_input, stamp
from .ijb import Release
from .landmark_tables import read_landmark_table
from .landmarks import checked_landmarks, landmarks_for
from .names import IMAGE_SUFFIXES, NameIndex, bare
from .sheets import filled_lines, sheet_of
from .text import read_text

MOST_IMAGE_MEGABYTES = 256
MOST_LIST_MEGABYTES = 2048


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Image i is `contents[i]`, or else the file `names[i]` in the folder `source`."""

    source: str
    names: list[str]
    contents: Sequence[bytes | NumpyArray] | None = None
    landmarks: NumpyArray | None = None
    named: bool = True  # False where the names only number the images
    notes: tuple[str, ...] = ()
    picked: tuple[int, Sequence[int]] | None = None  # of a part: the size of the whole set, and its rows there

    def __len__(self) -> int:
        return len(self.names)

    def place(self, row: int) -> str:
        if self.contents is None or self.named:
            return os.path.join(self.source, self.names[row])
        return f"{self.source}, image {self.names[row]} (counting from 0)"

    def read(self, row: int) -> bytes | NumpyArray:
        if self.contents is not None:
            return self.contents[row]
        with open_input(path := self.place(row)) as file:
            if os.fstat(file.fileno()).st_size > MOST_IMAGE_MEGABYTES << 20:
                raise InputError(f"{path}: an image may be at most {MOST_IMAGE_MEGABYTES} MiB")
            return file.read()

    def part(self, rows: Sequence[int]) -> "ImageSet":
        count, places = self.picked or (len(self.names), range(len(self.names)))
        return replace(
            self,
            picked=(count, [places[row] for row in rows]),
            names=[self.names[row] for row in rows],
            contents=None if self.contents is None else [self.contents[row] for row in rows],
            landmarks=None if self.landmarks is None else self.landmarks[list(rows)],
        )

    def stamps(self) -> list[str]:
        """Returns texts that change whenever an image does."""
        if self.contents is not None:
            return [
                str(zlib.crc32(content if isinstance(content, bytes) else content.data)) for content in self.contents
            ]
        return [stamp(self.place(row)) for row in range(len(self.names))]

    def loaded(self) -> "ImageSet":
        return replace(self, contents=[self.read(row) for row in range(len(self.names))])

    def with_landmarks(self, source: Any, only_set: bool = True) -> "ImageSet":
        if source is None:
            return self
        whole = os.path.abspath(self.source).replace(os.sep, "/") + "/" if self.named and self.source else ""
        picked = self.picked or (len(self.names), range(len(self.names))) if only_set else None
        return replace(self, landmarks=landmarks_for(source, [whole + name for name in self.names], picked))

    def only(self, wanted: Sequence[str], listed_in: str, may_lack: bool = False) -> "ImageSet":
        """Returns the images that the names stand for, each once."""
        wanted = list(dict.fromkeys(wanted))
        found = NameIndex(self.names).find_all(wanted)
        missing = [name for name, row in zip(wanted, found, strict=True) if row is None]
        if missing and not (may_lack and len(missing) < len(wanted)):
            raise InputError(
                f"{listed_in}: {len(missing)} of its {len(wanted)} images are not in {self.source or 'the images'}. "
                f"Looked for {', '.join(map(repr, missing[:3]))}; the files there are like {self.names[0]!r}"
            )
        rows = list(dict.fromkeys(row for row in found if row is not None))
        chosen = {bare(self.names[row]): self.names[row] for row in rows}
        if twin := next((name for name in self.names if chosen.get(bare(name), name) != name), None):
            raise InputError(f"{self.source}: both {twin!r} and {chosen[bare(twin)]!r} could be the listed image")
        return replace(self.part(rows), notes=())


def load_images(given: Any) -> ImageSet:
    """Takes the images from a path, a mapping from names to images, or a sequence of paths, encoded images or
    RGB arrays.
    """
    listing = Input.of(given, "images")
    source = listing.value
    if isinstance(source, ImageSet):
        return source
    if listing.is_file:
        images = _from_path(listing)
    elif isinstance(source, Mapping):
        images = ImageSet("", list(map(str, source)), [as_content(image) for image in source.values()])
    elif not hasattr(source, "__iter__"):
        raise InputError(f"images must be a path, a mapping or a sequence, not {type(source).__name__}")
    elif all(map(is_path, listed := list(source))):
        images = ImageSet("", list(map(os.fspath, listed)))
    else:
        images = numbered_images("images", [as_content(image) for image in listed])
    if not images.names:
        raise InputError(f"{images.source or 'images'}: there are no images ({' '.join(IMAGE_SUFFIXES)})")
    return images


def numbered_images(source: str, contents: Sequence[bytes | NumpyArray]) -> ImageSet:
    return ImageSet(source, list(map(str, range(len(contents)))), contents, named=False)


def as_content(image: Any) -> bytes | NumpyArray:
    if isinstance(image, bytes | bytearray):
        return bytes(image)
    pixels = to_numpy(image.convert("RGB") if hasattr(image, "convert") else image, "an image")
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or pixels.size == 0:
        raise InputError(f"an image must be height x width x 3 of uint8, not {pixels.shape} of {pixels.dtype}")
    return np.ascontiguousarray(pixels)


def _from_path(source: Input) -> ImageSet:
    path = source.path
    if (path / "loose_crop").is_dir() and (path / "meta").is_dir():
        return ijb_images(Release(path, ["detections"]), None)
    if path.is_dir():
        files = find_files(path, ("",))
        others = Counter(
            os.path.splitext(name)[1].lower() or "no extension"
            for name in files
            if not name.lower().endswith(IMAGE_SUFFIXES)
        )
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in others.most_common(8))
        notes = (f"Files in {path} that are of no known image type were left out: {kinds}.",) if others else ()
        return ImageSet(str(path), [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)], notes=notes)
    if path.suffix == ".bin":
        from .bin_files import read_bin

        items = read_bin(path)[0]
        if isinstance(items, np.ndarray):
            raise InputError(f"{path}: it holds embeddings, not images")
        distinct: dict[bytes, bytes] = {}
        return numbered_images(str(path), [distinct.setdefault(item, item) for item in items])
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageSet(str(path.parent), [path.name])
    if path.suffix in (".npy", ".npz"):
        raise InputError(f"{path}: a model needs a folder of images, a list of them or a .bin file, not embeddings")
    return listed_images(path.parent, [name.replace("\\", "/") for name in _listed_names(source)], str(path))


def _listed_names(source: Input) -> list[str]:
    """Reads a path on each line, which may hold any mark, or else a column of a table."""
    lines = [(at, line) for at, line in filled_lines(read_text(source.path, MOST_LIST_MEGABYTES)) if line[0] != "#"]
    whole = [line.strip().strip('"') for _, line in lines]
    if not lines or os.path.isfile(source.path.parent / whole[0].replace("\\", "/")):
        return whole
    sheet = sheet_of(source, lines, (*IMAGE_TITLES, "name"), lambda line: any(map(is_image, line.split()[:-1])))
    columns = sheet.chooser("name")
    files = sheet.where(lambda cells: mostly(is_image_or_path, cells))
    return sheet.filled_cells(columns.require("name", columns.with_title(IMAGE_TITLES), files, columns.free), "a path")


def ijb_images(release: Release, folder: PathLike | None) -> ImageSet:
    listing = release.paths["detections"]
    names, points = read_landmark_table(Input("detections", listing))
    root = listing.parent.parent if listing.parent.name == "meta" else listing.parent
    images = listed_images(folder or root / "loose_crop", names, str(listing))
    return replace(images, landmarks=checked_landmarks(points.reshape(-1, 5, 2), names, str(listing)))


def listed_images(folder: PathLike, names: list[str], listing: str) -> ImageSet:
    if missing := [path for name in names if not os.path.isfile(path := os.path.join(folder, name))]:
        raise InputError(f"{listing}: {len(missing)} of its {len(names)} images are missing: {', '.join(missing[:3])}")
    return ImageSet(os.fspath(folder), names)
