"""The one form that every reader of packed images gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ...arrays import NumpyArray
from ...errors import InputError

MOST_IMAGE_MEGABYTES = 256

Content: TypeAlias = bytes | NumpyArray
"""An image's file, or its RGB or grey pixels."""


class Contents(Sequence[Content]):
    """Images that are read only when they are asked for, by one whole number."""

    def __init__(self, count: int, read: Callable[[int], Content]) -> None:
        self._count = count
        self._read = read

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return self._read(range(self._count)[place])


@dataclass(frozen=True, eq=False)
class Store:
    """`contents`, `names` and the labels are in the stored order, which is also the fastest to read them in.

    `order` has the stored place of each image, where the set has another order. In a set of pairs, images 2k and
    2k + 1 of that order are pair k, and `genuine` has each pair's label.
    """

    contents: Sequence[Content]
    files: Sequence[Path] = ()
    names: Sequence[str] | None = None
    order: NumpyArray | None = None
    find_labels: Callable[[], NumpyArray | None] = lambda: None
    genuine: NumpyArray | None = None
    notes: tuple[str, ...] = ()


def check_image_size(source: object, size: int) -> None:
    if size > MOST_IMAGE_MEGABYTES << 20:
        raise InputError(f"{source}: an image may be at most {MOST_IMAGE_MEGABYTES} MiB")


def damaged(path: object, cause: object) -> InputError:
    return InputError(f"{path}: it is damaged or cut short: {cause}")


def bytes_in(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.nbytes
