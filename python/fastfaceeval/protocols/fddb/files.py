"""FDDB's labelled ellipses, the images' sizes, and the official program's curve files."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import NumpyArray
from ...errors import InputError
from ...io.cells import are_numbers
from ...io.columns import Input
from ...io.faces import GroundTruth, offsets_of
from ...io.fddb import FOLD_FILES, are_ellipses, boxes_around
from ...io.fields import IMAGE_TITLES
from ...io.label_files import read_blocks, read_lines
from ...io.names import NameIndex
from ...io.sheets import read_sheet
from ...result import Curve

FORMAT = "FDDB"
LONGEST_SIDE = 1 << 15
CURVE_FILES = ("DiscROC.txt", "ContROC.txt")
_MOST_MEGABYTES = 256
_SIZE_TITLES = {"w": ("width", "w"), "h": ("height", "h")}


def read_truth(path: Path) -> tuple[GroundTruth, NumpyArray]:
    """Returns the faces as the boxes around them, and as their ellipses."""
    files = sorted([*path.glob(FOLD_FILES), *path.glob(f"FDDB-folds/{FOLD_FILES}")]) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: it holds no file like {FOLD_FILES}")
    blocks = [block for file in files for block in read_blocks(file, read_lines(file))]
    rows = [row for _, faces in blocks for row in faces]
    ellipses = np.array([row[:5] for row in rows if len(row) in (5, 6)]).reshape(-1, 5)
    if len(ellipses) < len(rows) or (rows and not are_ellipses(ellipses)):
        raise InputError(
            f"{path}: expected ellipses, with two radii, an angle in radians and a centre; for boxes use `wider`"
        )
    names = [name for name, _ in blocks]
    offsets = offsets_of([len(faces) for _, faces in blocks])
    corners = boxes_around(ellipses)
    corners[:, 2:] += corners[:, :2]
    return GroundTruth(str(path), FORMAT, names, offsets, corners, np.ones(len(rows), np.uint8)), ellipses


def with_sizes(truth: GroundTruth, sizes: NumpyArray, source: object) -> GroundTruth:
    """Sizes that are swapped, or are of other images, leave many faces outside."""
    if not ((sizes >= 1) & (sizes <= LONGEST_SIDE) & (sizes == np.floor(sizes))).all():
        raise InputError(f"{source}: a width or height must be a whole number from 1 to {LONGEST_SIDE:,}")
    centres = (truth.boxes[:, :2] + truth.boxes[:, 2:]) / 2
    own = np.repeat(sizes, np.diff(truth.offsets), axis=0)
    outside, swapped = (np.count_nonzero((centres > sides).any(axis=1)) for sides in (own, own[:, ::-1]))
    if outside > 0.02 * len(centres) + 1:
        cause = "Are width and height swapped?" if swapped < outside else "Have the images been scaled?"
        raise InputError(f"{source}: by its sizes, {outside:,} faces lie outside their images. {cause}")
    return replace(truth, sizes=sizes)


def read_sizes(source: Input, names: list[str]) -> NumpyArray:
    """Returns each image's width and height."""
    if isinstance(source.value, Mapping):
        listed = list(map(str, source.value))
        try:
            sizes = np.array(list(source.value.values()), np.float64).reshape(len(listed), 2)
        except (TypeError, ValueError):
            raise InputError(f"{source} must map each image to its width and height") from None
    else:
        sheet = read_sheet(source, _MOST_MEGABYTES, (*IMAGE_TITLES, "name", "width", "height"))
        if sheet.width < 3 or not sheet.rows:
            raise InputError(f"{source}: expected lines of an image, its width and its height")
        sheet.check_widths()
        columns = sheet.chooser("name", *_SIZE_TITLES)
        numbers = sheet.where(are_numbers)
        words = [at for at in columns.free if at not in numbers]
        listed = sheet.filled_cells(
            columns.require("name", columns.with_title((*IMAGE_TITLES, "name")), words), "a name"
        )
        in_order = [[at] for at in columns.free] if len(columns.free) == 2 and not sheet.titles else [[], []]
        sides = zip(_SIZE_TITLES.items(), in_order, strict=True)
        sizes = sheet.numbers([columns.require(role, columns.with_title(titles), at) for (role, titles), at in sides])
    found = NameIndex(listed).find_all(names)
    if None in found:
        raise InputError(
            f"{source}: it lacks the sizes of {found.count(None):,} images, such as {names[found.index(None)]!r}"
        )
    return np.asarray(sizes[np.array(found)])


def curve_files(curve: Curve, has_empty_image: bool) -> dict[str, bytes]:
    """An image without detections adds a last row, as in the official program."""
    columns = (curve[name][::-1].tolist() for name in ("recall", "continuous", "false_positives", "threshold"))
    rows = [*zip(*columns, strict=True), *[(0, 0, 0, sys.float_info.max)] * has_empty_image]
    discrete = "".join(f"{recall:g} {false} {score:g}\n" for recall, _, false, score in rows)
    continuous = "".join(f"{rate:g} {false}\n" for _, rate, false, _ in rows)
    return dict(zip(CURVE_FILES, (discrete.encode(), continuous.encode()), strict=True))
