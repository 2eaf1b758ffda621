"""Boxes as the kernels take them."""

from dataclasses import dataclass

from ..arrays import Array, NumpyArray


@dataclass(frozen=True, eq=False)
class BoxBatch:
    """The boxes of all images back to back; image i's are `offsets[i]:offsets[i + 1]`."""

    a: Array
    b: Array
    a_offsets: NumpyArray
    b_offsets: NumpyArray
    plus_one: bool
    matlab: bool = False  # best_boxes then uses the integer overlap of WIDER FACE's MATLAB tool
