"""COCO's matching of detections to faces, and its average precision."""

from typing import NamedTuple

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from .detection import IGNORED, TRUE_POSITIVE

LEVELS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
AREAS = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
IGNORED_FACE, COUNTED_FACE, CROWD = range(3)


class SizedBoxes(NamedTuple):
    """Image i has the boxes from `offsets[i]` to `offsets[i + 1]`."""

    corners: NumpyArray
    areas: NumpyArray
    offsets: NumpyArray


class Ranked(NamedTuple):
    """The detections within the cap, best first: each one's row as given, image, and rank within the image.

    `outcomes` has an entry for each range of areas, level of overlap and detection.
    """

    rows: NumpyArray
    images: NumpyArray
    ranks: NumpyArray
    outcomes: NumpyArray


def match_as_coco(
    context: Context,
    detections: SizedBoxes,
    scores: NumpyArray,
    faces: SizedBoxes,
    kinds: NumpyArray,
    cap: int,
    places: NumpyArray,
) -> Ranked:
    """Equal scores keep the order of their images' `places`, and then of their rows."""
    counts = np.diff(detections.offsets)
    images = np.repeat(np.arange(len(counts), dtype=np.min_scalar_type(len(counts))), counts)
    by_place = np.argsort(places.astype(images.dtype)[images], kind="stable")
    by_score = by_place[_descending(scores[by_place])]
    by_image = np.argsort(images[by_score], kind="stable")
    ranks = np.arange(len(scores)) - np.repeat(detections.offsets[:-1], counts)
    taken = by_image[ranks < cap]
    rows = by_score[taken]
    offsets = np.append(0, np.cumsum(np.minimum(counts, cap)))
    capped = SizedBoxes(detections.corners.take(rows, axis=0), detections.areas[rows], offsets)
    ranges = np.array(list(AREAS.values()), np.float64)
    outcomes = _core.coco_outcomes(context.during("Matching boxes"), capped, faces, kinds, LEVELS, ranges)
    order = np.argsort(taken)
    return Ranked(rows[order], images[rows[order]], ranks[ranks < cap][order], outcomes.take(order, axis=2))


def _descending(scores: NumpyArray) -> NumpyArray:
    """Returns a stable order. Two vectorised sorts are several times as fast as NumPy's stable one."""
    order = np.argsort(-scores)
    ordered = scores[order]
    keys = np.cumsum(np.append(False, ordered[1:] != ordered[:-1])[: len(order)]) << 32 | order
    return np.asarray(np.sort(keys) & 0xFFFFFFFF)


def precisions(outcomes: NumpyArray, faces: int) -> tuple[NumpyArray, float]:
    """Returns the best precision from each of `RECALLS` on, and the last recall."""
    places = np.flatnonzero(np.compress(outcomes != IGNORED, outcomes) == TRUE_POSITIVE)
    found = np.arange(1, len(places) + 1)
    best_from_here = np.maximum.accumulate((found / (places + 1 + np.spacing(1)))[::-1])[::-1]
    return np.append(best_from_here, 0)[np.searchsorted(found / faces, RECALLS)], len(places) / faces
