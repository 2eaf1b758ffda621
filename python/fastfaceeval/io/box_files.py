"""Folders with a small text file of boxes for each image, read natively."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from ..arrays import NumpyArray
from ..context import Context
from ..errors import InputError
from .cells import is_number
from .fddb import are_ellipses
from .sheets import filled_lines
from .text import read_text

MOST_MEGABYTES = 256
_SAMPLED_FILES = 50
_FEWEST_DENSE_POINTS = 17


class BoxRows(NamedTuple):
    """File i has the rows `offsets[i]:offsets[i + 1]`. Its header is its name line, if it has one or a count line."""

    boxes: NumpyArray
    scores: NumpyArray
    classes: NumpyArray
    offsets: NumpyArray
    headers: list[bytes | None]


def _as_utf8(path: bytes) -> bytes:
    return read_text(os.fsdecode(path), MOST_MEGABYTES).encode()


def read_box_files(
    context: Context, paths: Sequence[str], *, yolo: bool = False, scored: bool = True, score_last: bool = False
) -> BoxRows:
    encoded = list(map(os.fsencode, paths))
    *rows, widths = _core.read_box_files(context, encoded, yolo, scored, score_last, _as_utf8)
    for width in np.unique(widths).tolist() if yolo else ():
        # A class and then points make an odd number of fields.
        if width - scored > 5 and (width - scored) % 2:
            files = [paths[at] for at in np.flatnonzero(widths == width)[:_SAMPLED_FILES]]
            _refuse_polygons(files, width, scored)
    return BoxRows(*rows)  # type: ignore[arg-type]


def _refuse_polygons(paths: list[str], width: int, scored: bool) -> None:
    places = []
    verdicts = []
    for path in paths:
        for at, line in filled_lines(read_text(path, MOST_MEGABYTES)):
            cells = line.replace(",", " ").replace(";", " ").split()
            if len(cells) == width and all(map(is_number, cells)):
                places.append(f"{path}, line {at}")
                verdicts.append(_is_polygon(np.array(cells[1 : width - scored], float)))
    if 2 * sum(verdicts) > len(verdicts):
        raise InputError(
            f"{places[verdicts.index(True)]}: this looks like a polygon, not a box and its keypoints: "
            f"it has {width} fields. Export the labels as boxes"
        )


def _is_polygon(values: NumpyArray) -> bool:
    """Tells a polygon's corners from a box with keypoints, whose width and height are no corner."""
    centre = values[:2]
    size = values[2:4]
    rest = values[4:]
    if (rest < 0).any() or not rest.any() or (len(rest) % 3 == 0 and np.isin(rest[2::3], (0, 1, 2)).all()):
        return False  # marks of visibility
    points = rest.reshape(-1, 2)
    if len(points) != 5 and len(points) < _FEWEST_DENSE_POINTS:
        return True
    extent = np.ptp(np.vstack([centre, points]), axis=0).max()
    steps = np.abs([size - centre, points[0] - size]).max(axis=1)
    if steps.max() > 1.5 * extent:
        return False
    if (np.abs(points - centre) > size).any():
        return True
    if len(points) == 5:  # the eyes and the mouth's corners both run from left to right
        return bool(np.dot(points[1] - points[0], points[4] - points[3]) < 0)
    usual_step = np.median(np.abs(np.diff(points, axis=0)).max(axis=1))
    return bool(steps.max() < 4 * usual_step and np.abs(points[-1] - centre).max() < 4 * usual_step)


def refuse_ellipses(source: object, rows: NumpyArray) -> None:
    if len(rows) and are_ellipses(rows[:, :4]) and (rows[:, 2] % 1).any() and np.median(rows[:, [0, 1, 3]]) > 7:
        raise InputError(
            f"{source}: its rows are ellipses, as in FDDB (two radii, an angle and a centre), and not boxes. "
            "`fastfaceeval fddb` scores those, from blocks of a name, a count and rows"
        )
