"""YOLOv8-face's raw heads, and Ultralytics' own exports from YOLOv8 on: decoded, or finished to the last box."""

import re
from collections.abc import Iterator

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError, first_few
from .family import Decoder, Family, Limits, Outputs, corners, passing, passing_cells, sigmoid
from .framing import Framing

_STRIDES = (8, 16, 32)
_OTHER_STRIDES = ((4, 8, 16, 32), (8, 16, 32, 64))
_BINS = 16  # a raw head gives each side's distance as a histogram
_POINT_VALUES = (0, 10, 15)  # none; x and y; or those and whether the point is seen


def _decoder_for(outputs: Outputs) -> Decoder | None:
    _refuse_other_objects(outputs)
    heads = sorted(outputs.shapes, reverse=True)
    if any(heads == [(4 * _BINS + 1 + more, *outputs.grid(stride)) for stride in _STRIDES] for more in _POINT_VALUES):
        return Decoder(_raw_rows)
    if len(heads) != 1 or len(heads[0]) != 2:
        return None
    rows, columns = heads[0]
    for strides in (_STRIDES, *_OTHER_STRIDES):
        if rows - 5 in _POINT_VALUES and columns == outputs.cells(strides):
            return Decoder(_decoded_rows, unit=strides[-1])
    # Other programs write rows of these widths too, in other orders.
    if columns - 6 in _POINT_VALUES and outputs.metadata.get("author") == "Ultralytics":
        return Decoder(_finished_rows, is_suppressed=True)
    return None


def _refuse_other_objects(outputs: Outputs) -> None:
    classes = re.findall(r"\d+: ['\"](.*?)['\"][,}]", outputs.metadata.get("names", ""))
    if len(classes) > 1 or classes == ["person"]:
        raise InputError(f"it finds {first_few(classes)}, and only a detector of faces alone can be used")


def _points(values: NumpyArray) -> NumpyArray:
    return values if values.shape[1] < 15 else np.delete(values, np.s_[2::3], axis=1)


def _raw_rows(outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    for stride, head in zip(_STRIDES, sorted(outputs.named.values(), key=np.size, reverse=True), strict=True):
        scores = sigmoid(head[4 * _BINS]).reshape(-1, 1)
        places, cells = passing_cells(scores, least, outputs.grid(stride))
        rows = head.reshape(len(head), -1)[:, places].T
        bins = rows[:, : 4 * _BINS].reshape(-1, 4, _BINS)
        weights = np.exp(bins - bins.max(axis=2, keepdims=True))
        distances = (weights * np.arange(_BINS)).sum(axis=2) / weights.sum(axis=2)
        box = (np.tile(cells + 0.5, 2) + distances * (-1, -1, 1, 1)) * stride
        offsets = _points(rows[:, 4 * _BINS + 1 :])
        yield np.hstack([box, scores[places], (np.tile(cells, offsets.shape[1] // 2) + 2 * offsets) * stride])


def _decoded_rows(outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    (columns,) = outputs.named.values()
    rows = columns[:, passing(columns[4], least)].T
    yield np.hstack([corners(rows[:, :2], rows[:, 2:4]), rows[:, 4:5], _points(rows[:, 5:])])


def _finished_rows(outputs: Outputs, least: float) -> Iterator[NumpyArray]:
    (rows,) = outputs.named.values()
    rows = rows[rows[:, 4] != 0]  # zeros fill the unused rows
    yield np.hstack([rows[:, :5], _points(rows[:, 6:])])


ULTRALYTICS = Family(
    "Ultralytics YOLO",
    _decoder_for,
    colour="rgb",
    mean=(0, 0, 0),
    std=255,
    framing=Framing(usual_size=(640, 640), letterbox=True),
    benchmarking=Limits(0.01, 0.5, candidates=30_000, faces=2048),
    aligning=Limits(0.25, 0.5),
)
