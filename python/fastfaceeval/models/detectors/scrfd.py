"""InsightFace's SCRFD, with or without points."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ...arrays import NumpyArray
from .family import Decoder, Family, Limits, Outputs, passing_cells
from .framing import Framing

# The strides, and the anchors in each cell.
_LEVELS = (((8, 16, 32), 2), ((8, 16, 32, 64, 128), 1))


def _decoder_for(outputs: Outputs) -> Decoder | None:
    for strides, anchors in _LEVELS:
        lengths = [anchors * outputs.cells([stride]) for stride in strides]
        if all(list(map(len, outputs.with_columns(columns))) == lengths for columns in (1, 4)):
            return Decoder(partial(_rows, strides, anchors), unit=strides[-1])
    return None


def _rows(strides: Sequence[int], anchors: int, outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    scores, boxes, points = map(outputs.with_columns, (1, 4, 10))
    for level, stride in enumerate(strides):
        places, cells = passing_cells(scores[level], least, outputs.grid(stride), anchors)
        box = (np.tile(cells, 2) + boxes[level][places] * np.array([-1, -1, 1, 1], np.float32)) * stride
        landmarks = [(np.tile(cells, 5) + points[level][places]) * stride] if points else []
        yield np.hstack([box, scores[level][places], *landmarks])


SCRFD = Family(
    "SCRFD",
    _decoder_for,
    colour="rgb",
    mean=(127.5, 127.5, 127.5),
    std=128,
    framing=Framing(rounds_down=True),
    benchmarking=Limits(0.02, 0.45),
    aligning=Limits(0.3, 0.4),
    plus_one=True,
)
