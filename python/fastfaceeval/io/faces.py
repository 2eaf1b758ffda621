"""Labelled faces, in the one form that every ground-truth reader gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .labels import folded
from .names import NameIndex, path_of

Category = int | str
EVERY_CATEGORY = "all"
BOX_FORMATS = ("xywh", "xyxy", "cxcywh", "yolo")
ATTRIBUTES = {
    "blur": ("clear", "normal", "heavy"),
    "occlusion": ("none", "partial", "heavy"),
    "pose": ("typical", "atypical"),
    "illumination": ("normal", "extreme"),
}


class CocoFields(NamedTuple):
    """What only COCO's rule needs: each face's stated area, whether it is a crowd, and the images by ascending id."""

    areas: NumpyArray
    crowds: NumpyArray
    order: NumpyArray


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """Image i is `names[i]`, and its faces are `boxes[offsets[i]:offsets[i + 1]]`, as x1, y1, x2, y2.

    Bit s of `membership` says that a face counts in `subsets[s]`. A detection on a face that does not
    count is ignored.
    """

    source: str
    format: str
    names: list[str] = field(repr=False)
    offsets: NumpyArray = field(repr=False)
    boxes: NumpyArray = field(repr=False)
    membership: NumpyArray = field(repr=False)
    subsets: tuple[str, ...] = ("all",)
    plus_one: bool = True
    relative: bool = False  # the boxes are shares of the image, whose size is unknown
    sizes: NumpyArray | None = field(default=None, repr=False)
    image_ids: dict[Any, int] | None = field(default=None, repr=False)
    category: Category | None = None
    has_other_classes: bool = False
    read_attributes: Callable[[], dict[str, NumpyArray]] = field(default=dict, repr=False)
    coco: CocoFields | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if len(set(map(path_of, self.names))) < len(self.names):
            seen: dict[str, int] = {}
            twice = next(name for at, name in enumerate(self.names) if seen.setdefault(path_of(name), at) != at)
            raise InputError(f"{self.source}: it lists the image {twice!r} twice")
        for bit, subset in enumerate(self.subsets):
            if not self.counted(bit).any():
                place = f" in {subset}" if len(self.subsets) > 1 else ""
                raise InputError(f"{self.source}: it has no faces{place}")

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.names)

    @cached_property
    def attributes(self) -> dict[str, NumpyArray]:
        """For each face, its place among the values in ATTRIBUTES. Read on first use."""
        return self.read_attributes()

    def counted(self, subset: int) -> NumpyArray:
        return np.asarray(self.membership & (1 << subset) != 0)

    def with_face_free(self, names: Sequence[str]) -> "GroundTruth":
        offsets = np.concatenate([self.offsets, np.full(len(names), self.offsets[-1])])
        return replace(self, names=[*self.names, *names], offsets=offsets, sizes=None)


def offsets_of(counts: Any) -> NumpyArray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def to_corners(boxes: NumpyArray, box_format: str) -> NumpyArray:
    """Converts the boxes in place, and returns them."""
    # As complex numbers, x and y go through NumPy together in one strided loop.
    start, extent = boxes.view(np.complex128).T
    if box_format in ("cxcywh", "yolo"):
        start -= extent / 2
    if box_format != "xyxy":
        extent += start
    return boxes


def to_pixels(boxes: NumpyArray, offsets: NumpyArray, sizes: NumpyArray) -> None:
    """Converts the boxes in place, from shares of each image's width and height."""
    boxes *= np.repeat(np.tile(sizes, 2), np.diff(offsets), axis=0)


def choose_category(source: object, present: set[Any], wanted: Category | None, option: str = "category") -> set[Any]:
    """Returns the classes that hold the faces: the one that is wanted, the only one, or the one called face."""
    if wanted == EVERY_CATEGORY or not present or (wanted is None and len(set(map(folded, map(str, present)))) == 1):
        return present
    found = {one for one in present if folded(str(one)) == folded(str("face" if wanted is None else wanted))}
    listed = sorted(present, key=str)[:10]
    if not found and wanted is None:
        choices = f"{spell(option, ...)}, or {spell(option, EVERY_CATEGORY)}"
        raise InputError(f"{source}: it has the classes {listed}; say which is faces with {choices}")
    if not found:
        raise InputError(f"{source}: it has no class {wanted}, only {listed}")
    return found


def by_image(given: Any, what: str) -> dict[Any, Any]:
    """Flattens {event: {image: rows}}, and numbers the images of a list from 0."""
    if isinstance(given, list | tuple):
        return dict(enumerate(given))
    if not isinstance(given, Mapping):
        raise InputError(f"{what} must be a path, a mapping or a list, not {type(given).__name__}")
    found = {}
    for key, value in given.items():
        if isinstance(value, Mapping) and "boxes" not in value:
            found.update({f"{key}/{name}": rows for name, rows in value.items()})
        else:
            found[key] = value
    return found
