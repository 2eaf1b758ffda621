"""Pairs of images, in the one form that every protocol's reader gives."""

import itertools
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, missing_advice
from .names import NameIndex, path_of


def mark_of(image: bytes | NumpyArray) -> str:
    """Returns enough of an image to tell it from others."""
    return (
        f"{len(image)} {image[-48:].hex()}" if isinstance(image, bytes) else f"{image.shape} {zlib.crc32(image.data)}"
    )


def numbered_in_order(items: Sequence[Hashable]) -> NumpyArray:
    """Returns a number for each item, from 0, which is equal for equal items."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items])


def _refuse_second_spellings(missing: list[str], index: NameIndex, names: list[str]) -> None:
    """A list may have `root/a/1.jpg` beside `a/1.jpg`. Those are not absent if no known name is under that root."""
    if not missing or (row := index.find(missing[0])) is None:
        return
    root = path_of(missing[0]).removesuffix(path_of(names[row]))
    if root and not any(path_of(name).startswith(root) for name in names):
        raise InputError(
            f"{missing[0]!r} may be another image than {names[row]!r}, which is listed too. If they are one, "
            f"remove {root!r} from the list"
        )


@dataclass(frozen=True, eq=False)
class PairList:
    source: str
    format: str
    genuine: NumpyArray
    images: list[str] | None  # two for each pair; None if the images have no names
    lines: Sequence[int] | None = None  # of each pair, for messages
    folds: NumpyArray | None = None  # from 0, where the file assigns them
    fold_count: int | None = None  # where its header gives only their number
    held_out: bool = False  # it has no folds, and is meant to be tested at another list's threshold
    videos: bool = False
    notes: tuple[str, ...] = ()
    marks: list[str] | None = None  # where the images have no names, something that tells them apart
    image_numbers: NumpyArray | None = None  # and a number that is equal where their bytes are

    def __post_init__(self) -> None:
        sizes = int(self.genuine.sum()), int((~self.genuine).sum())
        if min(sizes) == 0:
            raise InputError(
                f"{self.source}: both classes are needed, but it has {sizes[0]} genuine and {sizes[1]} impostor pairs"
            )

    def take(self, kept: NumpyArray) -> "PairList":
        """Returns the list of the pairs that a mask keeps."""
        slots = np.repeat(kept, 2)
        return replace(
            self,
            genuine=self.genuine[kept],
            images=self.images and list(itertools.compress(self.images, slots)),
            lines=self.lines and list(itertools.compress(self.lines, kept)),
            folds=None if self.folds is None else self.folds[kept],
            marks=self.marks and list(itertools.compress(self.marks, slots)),
            image_numbers=None if self.image_numbers is None else self.image_numbers[slots],
        )

    def rows_in(self, names: list[str], source: str, may_lack: bool = False) -> NumpyArray:
        """Returns each pair's two places among the names. With `may_lack`, an image that is not there has -1."""
        if self.images is None:
            raise InputError(
                f"{self.source}: its images have no names, so {source} needs two rows for each pair, in order"
            )
        wanted = list(dict.fromkeys(self.images))
        try:
            index = NameIndex(names)
            found = dict(zip(wanted, index.find_all(wanted), strict=True))
            missing = [image for image, row in found.items() if row is None]
            _refuse_second_spellings(missing, index, names)
        except InputError as error:
            raise InputError(f"{self.source} and {source}: {error}") from None
        if missing and (not may_lack or len(missing) == len(wanted)):
            pair = self.images.index(missing[0]) // 2
            kind = "videos" if self.videos else "images"
            place = f"line {self.lines[pair]}" if self.lines else f"pair {pair + 1}"
            advice = f". If they had no face, {missing_advice()}" if len(missing) < len(wanted) else ""
            raise InputError(
                f"{self.source}, {place}: {len(missing)} of the {kind} have no embedding in {source}. "
                f"Looked for {', '.join(map(repr, missing[:3]))}; its names are like {names[:1]}{advice}"
            )
        found.update(dict.fromkeys(missing, -1))
        return np.array([found[image] for image in self.images]).reshape(-1, 2)
