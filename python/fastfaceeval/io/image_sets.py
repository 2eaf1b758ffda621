"""The images that a model is to see: a folder, a list, packed images, an IJB release, or a Python sequence."""

import io
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..errors import InputError
from .cells import is_image, is_image_or_path, mostly
from .columns import Input
from .fields import IMAGE_TITLES
from .files import PathLike, check_not_replaced, find_files, is_path, open_input, stamp
from .ijb import Release
from .images import image_size
from .landmark_tables import read_landmark_table
from .landmarks import checked_landmarks, landmarks_for
from .names import IMAGE_SUFFIXES, NameIndex, bare, left_out_note
from .packed_ijb import PackedRelease
from .sheets import filled_lines, sheet_of
from .stores.in_python import lazy_store, read_image_file
from .stores.kinds import ARCHIVE_ENDINGS, open_shards, open_store
from .stores.packed_names import PackedNames
from .stores.store import Content, Store
from .text import read_text

MOST_LIST_MEGABYTES = 2048
_MOST_SMALL_BYTES = 1 << 18
_MOST_PADDING = 10_240  # of a tar
_MOST_ILLUSTRATIONS = 10  # a data set's description may have a few pictures


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Image i is in the `store` at `slots[i]`, or at i; without a store, it is the file `names[i]` in `source`."""

    source: str
    names: Sequence[str]
    store: Store | None = None
    slots: NumpyArray | None = None
    landmarks: NumpyArray | None = None
    named: bool = True  # False where the names only number the images
    notes: tuple[str, ...] = ()
    picked: tuple[int, NumpyArray] | None = None  # of a part: the size of the whole set, and its rows there
    boxes: NumpyArray | None = None  # with their scores, where a detector has given the landmarks
    people: NumpyArray | None = None  # equal for images that are known to show one person, and -1 for the others

    @classmethod
    def of(cls, source: str, store: Store) -> "ImageSet":
        if store.names is None:
            names: Sequence[str] = PackedNames.numbers(len(store.contents))
        else:
            names = store.names if store.order is None else _taken(store.names, store.order)
        # The set keeps the names in its own order, so the store need not.
        kept = replace(store, names=None)
        return cls(source, names, kept, store.order, named=store.names is not None, notes=store.notes)

    def __len__(self) -> int:
        return len(self.names)

    def place(self, row: int) -> str:
        return self.places([row])[0]

    def places(self, rows: Sequence[int]) -> list[str]:
        """Returns each image's path, or else words that say where it is."""
        names = _taken(self.names, rows)
        if not self.named:
            return [f"{self.source}, image {name} (counting from 0)" for name in names]
        return list(self._paths(names))

    def _paths(self, names: Sequence[str]) -> Iterator[str]:
        folder = os.path.join(self.source, "")
        return (name if name.startswith("/") else folder + name for name in names)

    def read(self, row: int) -> Content:
        return self.read_several([row])[0]

    def read_several(self, rows: Sequence[int]) -> list[Content]:
        if self.store is not None:
            contents = self.store.contents
            return [contents[slot] for slot in (rows if self.slots is None else self.slots[rows].tolist())]
        places = self.places(rows)
        small = _core.read_small_files(places, _MOST_SMALL_BYTES)
        return [content or read_image_file(place) for place, content in zip(places, small, strict=True)]

    def reading_order(self) -> NumpyArray:
        """Returns the rows as they are stored. Some formats are very slow in any other order."""
        return np.arange(len(self)) if self.slots is None else np.argsort(self.slots, kind="stable")

    def each(self, work: Callable[[Content], Any]) -> list[Any]:
        """Returns what the work makes of each image, with only one in memory at a time."""
        found = [None] * len(self)
        for row in map(int, self.reading_order()):
            found[row] = work(self.read(row))
        return found

    def labels(self) -> NumpyArray | None:
        """Returns those that are stored with the images."""
        labels = self.store.find_labels() if self.store else None
        return labels if labels is None or self.slots is None else labels[self.slots]

    def listed_names(self) -> list[str] | None:
        return list(self.names) if self.named else None

    def part(self, rows: Sequence[int] | NumpyArray) -> "ImageSet":
        rows = np.asarray(rows, np.int64)
        return replace(
            self,
            picked=(self.picked[0], self.picked[1][rows]) if self.picked else (len(self), rows),
            names=_taken(self.names, rows),
            slots=None if self.store is None else rows if self.slots is None else self.slots[rows],
            landmarks=None if self.landmarks is None else self.landmarks[rows],
            boxes=None if self.boxes is None else self.boxes[rows],
            people=None if self.people is None else self.people[rows],
        )

    def showing(self, people: NumpyArray) -> "ImageSet":
        """Takes a number for each image. If they are not as many as the images, that is for the protocol to report."""
        return replace(self, people=people) if len(people) == len(self) else self

    def files(self) -> Iterator[PathLike]:
        """Returns the files that the images are read from."""
        return iter(self.store.files) if self.store else self._paths(self.names)

    def stamps(self) -> list[str]:
        """Returns texts that change whenever an image does."""
        if self.store is None or self.store.files:
            return list(map(stamp, self.files()))
        return self.each(lambda content: str(zlib.crc32(content if isinstance(content, bytes) else content.data)))

    def sizes(self) -> list[int]:
        """Returns lengths that are equal on every machine that has the same images."""
        if self.store is None or self.store.files:
            return list(map(os.path.getsize, self.files()))
        return self.each(len)

    def pixel_sizes(self) -> NumpyArray:
        """Returns each width and height."""
        sizes = np.empty((len(self), 2))
        for row in map(int, self.reading_order()):
            if self.store:
                sizes[row] = content_size(self.read(row), self.place(row))
                continue
            with open_input(self.place(row)) as file:
                sizes[row] = image_size(file, self.place(row))
        return sizes

    def led_by(self, wanted: Sequence[str]) -> "ImageSet":
        """Returns the image of each name, followed by all others."""
        found = NameIndex(self.names).find_all(wanted)
        if None in found:
            raise InputError(f"{self.source}: there is no image for {wanted[found.index(None)]!r}")
        rows = np.array(found, np.int64)
        return self.part(np.concatenate([rows, np.setdiff1d(np.arange(len(self)), rows)]))

    def loaded(self) -> "ImageSet":
        """Returns the set with its images in memory, as they are stored."""
        return replace(self, store=Store(self.each(lambda content: content), find_labels=self.labels), slots=None)

    def with_landmarks(self, source: Any, only_set: bool = True) -> "ImageSet":
        if source is None:
            return self
        whole = os.path.abspath(self.source).replace(os.sep, "/") + "/" if self.named and self.source else ""
        picked = self.picked or (len(self), np.arange(len(self))) if only_set else None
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


def _taken(names: Sequence[str], rows: Sequence[int] | NumpyArray) -> Sequence[str]:
    return names[rows] if isinstance(names, PackedNames) else [names[row] for row in rows]


def load_images(given: Any) -> ImageSet:
    """Takes the images from a path, a mapping from names to images, or a sequence of paths or images."""
    listing = Input.of(given, "images")
    if isinstance(listing.value, ImageSet):
        return listing.value
    images = _from_path(listing) if listing.is_file else _from_python(listing.value)
    if not images.names:
        raise InputError(f"{images.source or 'images'}: there are no images ({' '.join(IMAGE_SUFFIXES)})")
    return images


def numbered_images(source: str, contents: Sequence[Content]) -> ImageSet:
    return ImageSet.of(source, Store(contents))


def _from_python(source: Any) -> ImageSet:
    """Whatever has a length and can be indexed stays lazy."""
    if isinstance(source, Mapping):
        keys = list(source)
        store = lazy_store(len(keys), lambda place: source[keys[place]])
        return ImageSet.of("", replace(store, names=list(map(str, keys))))
    if hasattr(source, "batch_sampler") and hasattr(source, "dataset"):
        raise InputError("images must be a data set, not a DataLoader; give its `dataset`")
    is_stream = any(base.__name__ == "IterableDataset" for base in type(source).__mro__)
    if is_stream or hasattr(source, "iloc") or not (hasattr(source, "__getitem__") and hasattr(source, "__len__")):
        if not hasattr(source, "__iter__"):
            raise InputError(f"images must be a path, a mapping or a sequence, not {type(source).__name__}")
        source = list(source)
    places = range(len(source))
    if all(is_path(source[place]) for place in places):
        return _loose_files("", [os.fspath(source[place]) for place in places])
    # torchvision's data sets list their labels, but a target_transform would change them.
    targets = None if getattr(source, "target_transform", None) else getattr(source, "targets", None)
    is_whole = targets is not None and len(targets) == len(places)
    return ImageSet.of("images", lazy_store(len(places), source.__getitem__, targets if is_whole else None))


def _from_folder(source: Input) -> ImageSet:
    files = find_files(source.path, ("",))
    names = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
    if not names and (store := open_shards(source, files)):
        return ImageSet.of(str(source.path), store)
    tables = [name for name in files if name.endswith((".parquet", ".arrow", ".rec")) and "metadata" not in name]
    if len(names) <= _MOST_ILLUSTRATIONS and (tables := tables or _larger_archives(source, files, names)):
        raise InputError(
            f"{source}: it holds both loose images, as {names[0]}, and packed ones, as {tables[0]}. Name the packed "
            "files or their folder, or list the loose images in a file"
        )
    others = Counter(os.path.splitext(name)[1].lower() for name in files if not name.lower().endswith(IMAGE_SUFFIXES))
    return ImageSet(str(source.path), names, notes=left_out_note(source.path, others))


def _larger_archives(source: Input, files: list[str], images: list[str]) -> list[str]:
    """Returns the archives, if they are too large to be a copy of the loose images."""

    def size(names: list[str]) -> int:
        return sum(path.stat().st_size for path in map(source.path.joinpath, names) if path.is_file())

    archives = [name for name in files if name.lower().endswith(ARCHIVE_ENDINGS)]
    return archives if archives and size(archives) > 2 * size(images) + _MOST_PADDING else []


def _from_path(source: Input) -> ImageSet:
    path = source.path
    if (path / "loose_crop").is_dir() and (path / "meta").is_dir():
        return ijb_images(Release(path, ["detections"]), None)
    if store := open_store(source):
        return ImageSet.of(str(path), store)
    if path.is_dir():
        return _from_folder(source)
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
    return _listed_files(path.parent, [name.replace("\\", "/") for name in _listed_names(source)], str(path))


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
    if isinstance(release, PackedRelease):
        return _packed_crops(release, folder)
    listing = release.paths["detections"]
    names, points = read_landmark_table(Input("detections", listing))
    root = listing.parent.parent if listing.parent.name == "meta" else listing.parent
    images = listed_images(folder or root / "loose_crop", names, str(listing))
    return replace(images, landmarks=checked_landmarks(points.reshape(-1, 5, 2), names, str(listing)))


def _packed_crops(release: PackedRelease, folder: PathLike | None) -> ImageSet:
    """They are aligned already, and in the order of the metadata."""
    if folder is not None:
        raise InputError(f"{release.root}: it holds its own images, so it takes no others")
    images = load_images(release.root)
    if len(images) != release.image_count:
        raise InputError(f"{release.root}: it has {len(images):,} images, but metadata for {release.image_count:,}")
    return replace(images, names=PackedNames.numbers(len(images)), named=False)


def listed_images(folder: PathLike, names: list[str], listing: str) -> ImageSet:
    """Returns an image for each name, in their order, from a folder or from packed images."""
    is_plain = not names or os.path.isfile(os.path.join(folder, names[0]))
    if is_plain or (packed := photos_in(folder)).store is None:
        return _listed_files(folder, names, listing)
    found = NameIndex(packed.names).find_all(names)
    _refuse_missing([name for name, row in zip(names, found, strict=True) if row is None], len(names), listing)
    return replace(packed.part(np.array(found)), names=names, notes=(), picked=None)


def _listed_files(folder: PathLike, names: list[str], listing: str) -> ImageSet:
    missing = [path for name in names if not os.path.isfile(path := os.path.join(folder, name))]
    _refuse_missing(missing, len(names), listing)
    return _loose_files(os.fspath(folder), names)


def _loose_files(folder: str, names: list[str]) -> ImageSet:
    images = ImageSet(folder, names)
    check_not_replaced(images.files())
    return images


def _refuse_missing(missing: list[str], count: int, listing: str) -> None:
    if missing:
        raise InputError(f"{listing}: {len(missing)} of its {count} images are missing: {', '.join(missing[:3])}")


def photos_in(path: PathLike) -> ImageSet:
    """Returns the images of a folder, or packed images. There may be none."""
    source = Input("images", path)
    store = open_store(source)
    return ImageSet.of(str(source), store) if store else _from_folder(source)


def content_size(content: Content, name: str) -> tuple[int, int]:
    """Returns the width and height of an image that has been read."""
    if isinstance(content, np.ndarray):
        return content.shape[1], content.shape[0]
    return image_size(io.BytesIO(content), name)
