"""Overlap of boxes given as x1, y1, x2, y2."""

import numpy as np

from .. import _core
from ..arrays import Array, NumpyArray, contiguous, empty, joined, numeric, type_name
from ..context import Context
from ..errors import InputError
from .box_batch import BoxBatch
from .devices import choose


def box_iou(a: Array, b: Array, *, plus_one: bool = False, device: str = "auto", threads: int | None = None) -> Array:
    """Returns the IoU of each box of `a` (N x 4) with each of `b` (M x 4), as N x M.

    For a batch, pass two lists with an array for each image, or two arrays of three axes; the answer takes
    the same form. `plus_one` counts both corners as inside the box, as WIDER FACE and PASCAL VOC do.
    The answer is float32 if all boxes are float32 or narrower floats, otherwise float64.
    """
    if device in ("auto", "cpu") and threads is None and (table := _core.small_iou(a, b, plus_one)) is not None:
        return table
    context, batch, form = _batch(a, b, plus_one, device, threads)
    heights = _sizes(batch.a_offsets)
    widths = _sizes(batch.b_offsets)
    sizes = [height * width for height, width in zip(heights, widths, strict=True)]
    tables = empty((sum(sizes),), type_name(batch.a), batch.a, batch.b)
    context.backend.box_iou(context, batch, tables)
    if form is not None:
        return tables.reshape((*form, widths[0] if widths else 0))
    parts = zip(_cut(tables, np.cumsum([0, *sizes])), heights, widths, strict=True)
    return [table.reshape(height, width) for table, height, width in parts]


def best_boxes(
    a: Array, b: Array, *, plus_one: bool = False, device: str = "auto", threads: int | None = None
) -> tuple[Array, Array]:
    """Returns each box of `a`'s highest IoU with a box of `b` in the same image, and that box's index.

    Ties go to the lower index; where the image has no box in `b` the index is -1. Batches are as in `box_iou`.
    """
    context, batch, form = _batch(a, b, plus_one, device, threads)
    best = empty((len(batch.a),), "int64", batch.a, batch.b)
    overlaps = empty((len(batch.a),), type_name(batch.a), batch.a, batch.b)
    context.backend.best_boxes(context, batch, best, overlaps)
    if form is not None:
        return overlaps.reshape(form), best.reshape(form)
    return _cut(overlaps, batch.a_offsets), _cut(best, batch.a_offsets)


def _sizes(offsets: NumpyArray) -> list[int]:
    return list((offsets[1:] - offsets[:-1]).tolist())


def _cut(values: Array, offsets: NumpyArray) -> list[Array]:
    return [values[first:last] for first, last in zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)]


def _is_ragged(boxes: Array) -> bool:
    """Returns whether this is a list of images rather than of boxes."""
    if not isinstance(boxes, list | tuple) or not boxes or not hasattr(boxes[0], "__len__"):
        return False
    return len(boxes[0]) == 0 or np.ndim(boxes[0][0]) > 0


def _corners(boxes: Array, name: str, context: Context, axes: tuple[int, ...]) -> Array:
    boxes = numeric(boxes, name, context)
    if tuple(boxes.shape) == (0,):
        return contiguous(boxes, "float32").reshape(0, 4)
    if boxes.ndim not in axes or boxes.shape[-1] != 4:
        raise InputError(f"{name} must have rows of x1, y1, x2, y2, but has the shape {tuple(boxes.shape)}")
    return boxes


def _side(boxes: Array, name: str, context: Context) -> tuple[Array, NumpyArray, tuple[int, ...] | None]:
    if _is_ragged(boxes):
        images = [_corners(image, name, context, (2,)) for image in boxes]
        return joined(*images), np.cumsum([0, *map(len, images)]), None
    boxes = _corners(boxes, name, context, (2, 3))
    count = len(boxes) if boxes.ndim == 3 else 1
    return boxes.reshape(count * boxes.shape[-2], 4), np.arange(count + 1) * boxes.shape[-2], tuple(boxes.shape[:-1])


def _batch(
    a: Array, b: Array, plus_one: bool, device: str, threads: int | None
) -> tuple[Context, BoxBatch, tuple[int, ...] | None]:
    """Also gives the shape of one value for each box of `a`, or None for a ragged batch."""
    context = choose(device, threads, None, (side[0] if _is_ragged(side) else side for side in (a, b)))
    a, a_offsets, form = _side(a, "a", context)
    b, b_offsets, b_form = _side(b, "b", context)
    if len(a_offsets) != len(b_offsets):
        raise InputError(f"a holds {len(a_offsets) - 1} images but b holds {len(b_offsets) - 1}")
    dtype = "float32" if {type_name(a), type_name(b)} <= {"float32", "float16", "bfloat16"} else "float64"
    batch = BoxBatch(contiguous(a, dtype), contiguous(b, dtype), a_offsets, b_offsets, bool(plus_one))
    return context, batch, None if b_form is None else form
