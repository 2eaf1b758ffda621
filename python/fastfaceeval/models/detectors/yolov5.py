"""YOLOv5-face, as one decoded matrix or as its three raw heads; and YOLOv5 itself, trained on faces alone."""

from collections.abc import Iterator

import numpy as np

from ...arrays import NumpyArray
from .family import Decoder, Family, Limits, Outputs, corners, passing, passing_cells, sigmoid
from .framing import Framing

# Raw heads do not record these. Every released network of three heads has them.
_ANCHORS = {
    8: ((4, 5), (8, 10), (13, 16)),
    16: ((23, 29), (43, 55), (73, 105)),
    32: ((146, 217), (231, 300), (335, 433)),
}
_COLUMNS = 16  # the centre, the sides, whether it is an object, five points, and whether that is a face
_WITHOUT_POINTS = 6


def _decoder_for(outputs: Outputs) -> Decoder | None:
    lengths = [3 * outputs.cells(strides) for strides in ((8, 16, 32), (8, 16, 32, 64))]
    if outputs.shapes[0] in [(length, columns) for length in lengths for columns in (_COLUMNS, _WITHOUT_POINTS)]:
        return Decoder(_decoded_rows, unit=64)
    if sorted(outputs.shapes, reverse=True) == [(3, *outputs.grid(stride), _COLUMNS) for stride in _ANCHORS]:
        return Decoder(_raw_rows, unit=64)
    return None


def _decoded_rows(outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    rows = next(iter(outputs.named.values()))
    rows = rows[passing(rows[:, 4], least)]
    yield np.hstack([corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:5] * rows[:, -1:], rows[:, 5:-1]])


def _raw_rows(outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    heads = sorted(outputs.named.values(), key=np.size, reverse=True)
    for (stride, anchors), head in zip(_ANCHORS.items(), heads, strict=True):
        for anchor, plane in zip(np.array(anchors, np.float32), head, strict=True):
            places, cells = passing_cells(sigmoid(plane[..., 4]), least, outputs.grid(stride))
            rows = plane.reshape(-1, _COLUMNS)[places]
            shares = sigmoid(rows)
            box = corners((cells + 2 * shares[:, :2] - 0.5) * stride, (2 * shares[:, 2:4]) ** 2 * anchor)
            points = np.tile(cells * stride, 5) + rows[:, 5:-1] * np.tile(anchor, 5)
            yield np.hstack([box, shares[:, 4:5] * shares[:, -1:], points])


YOLOV5 = Family(
    "YOLOv5-face",
    _decoder_for,
    colour="rgb",
    mean=(0, 0, 0),
    std=255,
    framing=Framing(usual_size=(640, 640), letterbox=True),
    benchmarking=Limits(0.02, 0.5),
    aligning=Limits(0.3, 0.45),
)
