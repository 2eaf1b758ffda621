"""Mistakes in a detector's output that would give a wrong AP without any error."""

from collections.abc import Callable

import numpy as np

from ...arrays import NumpyArray
from ...context import Context
from ...errors import InputError, spell
from ...io.faces import offsets_of, to_corners
from ...io.predictions import Detections
from ...metrics.box_batch import BoxBatch
from ...metrics.detection import GRID, Curve, ScoreBins, average_precision, match

SAMPLE_IMAGES = 200
MOST_GRID_LOSS = 0.005  # of AP; on real detectors the 1,000 thresholds cost a tenth of this
MOST_EMPTY = 1 / 3  # of the images with faces
RARE_RUN = 1e-3  # the chance of so many images without detections at one end of the list
FORMAT_WORDS = {"xywh": "x y width height", "xyxy": "x1 y1 x2 y2", "cxcywh": "centre x, centre y, width, height"}


def check_units(detections: Detections, source: str, relative: bool, yolo: bool) -> None:
    """Before the boxes are converted."""
    sample = detections.boxes[:: len(detections.boxes) // 1000 + 1]
    if len(sample) == 0:
        return
    reach = float(np.abs(sample).max())
    classes = sample[:, 0]
    rest = sample[:, 1:]
    starts_with_class = (
        len(sample) > 2 and (classes == np.floor(classes)).all() and 0 < np.abs(rest).max() <= 2 and (rest % 1).any()
    )
    if starts_with_class and not yolo:
        raise InputError(
            f"{source}: the rows look like a class and then shares of the image. Use {spell('boxes', 'yolo')}"
        )
    truth_differs = detections.truth.relative or detections.truth.boxes.max() > 2
    if not relative and 0 < reach <= 2 and truth_differs and np.abs(detections.boxes).max() <= 2:
        raise InputError(
            f"{source}: no coordinate exceeds {reach:.3g}, so they look like shares of the image, not pixels. "
            f"Use {spell('relative', True)}"
        )
    if relative and np.median(np.abs(sample).max(axis=1)) > 2:
        raise InputError(f"{source}: coordinates reach {reach:.6g}, so they are pixels, not shares of the image")


def check_not_cut_short(detections: Detections, source: str) -> None:
    """A format that leaves out images without detections looks the same when a run has covered only some."""
    truth = detections.truth
    with_faces = np.flatnonzero(np.diff(truth.offsets))
    empty = np.diff(detections.offsets)[with_faces] == 0
    count = int(empty.sum())
    if count < 2:
        return
    by_name = np.argsort(np.array(truth.names)[with_faces])
    for listed in (empty, empty[::-1], empty[by_name], empty[by_name][::-1]):
        run = int(np.argmin(np.append(listed, False)))
        chance_of_one = (count - run + 1) / (len(empty) - run + 2)
        if (run > 1 and chance_of_one**run < RARE_RUN) or (count >= 5 and count > MOST_EMPTY * len(empty)):
            raise InputError(
                f"{source}: {count:,} of the {len(empty):,} images with faces have no detections, such as "
                f"{truth.names[with_faces[empty][-1]]!r}, so it looks cut short. "
                f"If the detector found nothing in them, use {spell('allow_missing', True)}"
            )


class FormatSample:
    """Some images' boxes, kept as given, to try in the other formats if few faces are found."""

    def __init__(self, detections: Detections) -> None:
        truth = detections.truth
        images = np.arange(0, len(truth.names), len(truth.names) // SAMPLE_IMAGES + 1)
        rows, self._offsets = _rows_of(detections.offsets, images)
        faces, self._face_offsets = _rows_of(truth.offsets, images)
        self._boxes = detections.boxes[rows]
        self._faces = truth.boxes[faces]

    def _found(self, context: Context, box_format: str) -> int:
        batch = BoxBatch(
            to_corners(self._boxes.copy(), box_format), self._faces, self._offsets, self._face_offsets, False
        )
        return int(np.count_nonzero(match(context, batch, np.zeros(len(self._boxes)), 0.5).finders >= 0))

    def check(self, context: Context, source: str, box_format: str) -> None:
        found = {name: self._found(context, name) for name in FORMAT_WORDS}
        best = max(found, key=found.__getitem__)
        if found[best] >= max(2 * found[box_format] + 1, len(self._faces) / 10, min(3, len(self._faces))):
            raise InputError(
                f"{source}: the boxes look like {FORMAT_WORDS[best]}. Read so, they find {found[best]} of a sample of "
                f"{len(self._faces)} faces, against {found[box_format]} as {box_format}. Use {spell('boxes', best)}"
            )


def _rows_of(offsets: NumpyArray, images: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    counts = offsets[images + 1] - offsets[images]
    packed = offsets_of(counts)
    return np.arange(packed[-1]) + np.repeat(offsets[images] - packed[:-1], counts), packed


def check_score_column(corners: NumpyArray, scores: NumpyArray, source: str) -> None:
    step = len(scores) // 1000 + 1
    inside = (corners[::step, 0] <= scores[::step]) & (scores[::step] <= corners[::step, 2]) & (scores[::step] > 2)
    if len(inside) >= 10 and inside.mean() > 0.8:
        raise InputError(
            f"{source}: the fifth values lie inside their boxes, so they look like landmarks. "
            f"Use {spell('score_last', True)}"
        )


def check_spread(detections: Detections, bins: ScoreBins, curve: Curve, exact: Callable[[], Curve]) -> None:
    """The thresholds are spread over the range of scores, so stray ones leave few for the rest."""
    scores = detections.scores
    if len(scores) == 0 or 0 <= scores.min() <= scores.max() <= 1 or scores.min() == scores.max():
        return
    first = GRID
    last = 0
    for counts in (bins.detections.sum(axis=0), bins.found.sum(axis=0)):
        running = np.cumsum(counts)
        strays = max(1, running[-1] // 200)
        if running[-1] > 2 * strays:
            first = min(first, int(np.searchsorted(running, strays, "right")))
            last = max(last, int(np.searchsorted(running, running[-1] - strays)))
    on_grid, true = (average_precision(one.recall, one.precision) for one in (curve, exact()))
    if 0 <= last - first < GRID // 2 or abs(true - on_grid) > MOST_GRID_LOSS:
        row = int(np.argmax(np.abs(scores - np.median(scores))))
        raise InputError(
            f"{detections.place(row)}: the score {scores[row]:g} is so far from the rest that they share few of the "
            f"{GRID} thresholds (AP {on_grid:.4f}, against {true:.4f} exactly). Correct it, "
            f"or use {spell('rule', 'exact')}"
        )


def failure_notes(scores: NumpyArray, best_figure: float) -> list[str]:
    if len(scores) == 0:
        return ["There are no detections."]
    if best_figure < 0.01:
        return ["Hardly any face is found. Are the boxes in pixels of the original images, with the score after them?"]
    return []


def ap_notes(scores: NumpyArray, best_ap: float) -> list[str]:
    if notes := failure_notes(scores, best_ap):
        return notes
    low = scores.min()
    high = scores.max()
    if low == high and len(scores) > 1:
        return [f"Every score is {low:g}, so the curve is one point and AP is precision times recall."]
    if low >= 0.1 and high <= 1:
        return [f"No score is below {low:.3g}. Detections cut there lower AP; papers keep them down to about 0.02."]
    return []
