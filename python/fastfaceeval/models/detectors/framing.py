"""How a photo is put into a detector's input, and how its boxes come back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import _core
from ...arrays import NumpyArray
from ..decoding import resized

Size = tuple[int, int]  # width, height
_GREY = 0x727272


class Layout(NamedTuple):
    inner: Size  # of the scaled photo
    outer: Size  # of the network's input


class Frame(NamedTuple):
    """`pixels` fill the top left of an input of this `size`, and the rest is black."""

    pixels: NumpyArray
    size: Size
    offset: NumpyArray  # of the photo in the frame
    scale: NumpyArray  # from the frame to the photo

    def to_photo(self, rows: NumpyArray) -> NumpyArray:
        """Moves rows of a box, a score and any points."""
        count = rows.shape[1] // 2
        moved = rows - np.insert(np.tile(self.offset, count), 4, 0)
        return np.asarray(moved * np.insert(np.tile(self.scale, count), 4, 1), rows.dtype)


@dataclass(frozen=True)
class Framing:
    usual_size: Size | None = None  # None stands for each photo's own
    stretches: bool = False
    letterbox: bool = False  # it is centred between grey bars, and boxes are clipped to the photo
    rounds_down: bool = False

    def layout(
        self, photo: Size, zoom: float, wanted: Size | None, declared: Size | None, unit: int, averaging: bool
    ) -> Layout:
        sides = np.array(photo)
        if self.stretches:
            inner = np.array(declared or wanted or sides)
        else:
            whole = np.floor(sides * zoom + 1e-9) if self.rounds_down and not averaging else np.rint(sides * zoom)
            inner = np.maximum(1, whole).astype(int)
        needed = inner if self.letterbox or wanted is None else np.array(wanted)
        outer = np.array(declared) if declared else -(-needed // unit) * unit
        return Layout((int(inner[0]), int(inner[1])), (int(outer[0]), int(outer[1])))

    def frame(self, photo: NumpyArray, layout: Layout, averaging: bool) -> Frame:
        """The authors scale with OpenCV. `averaging` avoids its aliasing, which costs faces in very large photos."""
        sides = np.array(photo.shape[::-1])
        inner, outer = np.array(layout)
        width, height = layout.inner
        pixels = photo
        if (inner != sides).any():
            pixels = resized(photo, layout.inner) if averaging else _core.resize_linear(photo, width, height)
        offset = np.zeros(2, int)
        if self.letterbox:
            left, top = offset = (outer - inner) // 2
            canvas = np.full(outer[::-1], _GREY, np.uint32)
            canvas[top : top + height, left : left + width] = pixels
            pixels = canvas
        return Frame(pixels, layout.outer, offset, sides / inner)
