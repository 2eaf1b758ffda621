"""Five landmarks for each image, in a text table that may also hold a box, a label or a score."""

import re
from dataclasses import replace

import numpy as np

from ..arrays import NumpyArray
from ..errors import InputError, spell
from .cells import are_numbers, is_image_or_path, is_missing, is_number, mostly, plain_title
from .columns import Chooser, Input
from .face_shape import likeness
from .fields import IMAGE_TITLES
from .sheets import BLANKS, Sheet, read_sheet

MOST_MEGABYTES = 2048
_MOST_OTHER_NUMBERS = 14
_LEAST_LIKENESS = 0.6
_LEAST_LEAD = 0.1
_SAMPLED_ROWS = 200


def read_landmark_table(source: Input) -> tuple[list[str], NumpyArray]:
    """Returns the images' names, and ten numbers for each."""
    sheet = _with_whole_names(read_sheet(source, MOST_MEGABYTES, (*IMAGE_TITLES, "name", "x1", "lefteyex")))
    if not sheet.rows:
        raise InputError(f"{source}: expected lines of an image's name, and x and y of five points")
    sheet.check_widths()
    columns = sheet.chooser("name", "points")
    files = sheet.where(lambda cells: mostly(is_image_or_path, cells))
    text = sheet.where(lambda cells: not are_numbers(cells))
    names = columns.require("name", columns.with_title((*IMAGE_TITLES, "name")), files, text, columns.free[:1])
    points = columns.named("points") if columns.is_named("points") else _point_columns(sheet, columns)
    if len(points) != 10:
        raise InputError(f"{source}: the points are ten columns, as in {spell('columns', 'points=2:11')}")
    with np.errstate(over="ignore"):
        return sheet.filled_cells(names, "a name"), sheet.numbers(points).astype(np.float32)


def _with_whole_names(sheet: Sheet) -> Sheet:
    """Between blanks, a name may hold blanks too. Some lists also put commas between the numbers alone."""
    rows = sheet.rows
    if rows and sheet.separator == "," and re.search(r"\.\w+\s+-?[\d.]+$", rows[-1][0]):
        rows = [" ".join(row).split() for row in rows]
    elif sheet.separator != BLANKS or sheet.index_columns:
        return sheet
    if all(len(row) > 1 and is_number(row[1]) for row in rows):
        return replace(sheet, rows=rows, separator=BLANKS)
    return replace(sheet, rows=list(map(_name_joined, rows)), separator=BLANKS)


def _name_joined(row: list[str]) -> list[str]:
    """The name ends at the last word that is no number, if at least ten numbers follow."""
    words = max((at + 1 for at, cell in enumerate(row) if not is_number(cell) and not is_missing(cell)), default=0)
    return [" ".join(row[:words]), *row[words:]] if 1 < words <= len(row) - 10 else row


def _point_columns(sheet: Sheet, columns: Chooser) -> list[int]:
    """Takes the ten columns that the titles name, or else the ten in a row that form faces."""
    numeric = [at for at in sheet.where(are_numbers) if at in columns.free]
    if not 10 <= len(numeric) <= 10 + _MOST_OTHER_NUMBERS:
        counts = [count for count in (21, 68, 81, 98, 106, 468, 478) if 0 <= len(numeric) - 2 * count <= 6]
        guess = f", which may be {counts[0]} points" if counts else ""
        raise InputError(
            f"{sheet.input}: its lines have {len(numeric)} numbers{guess}. Alignment needs x and y of five points: "
            "the eyes, the nose and the mouth's corners. If it has those, name them as in "
            f"{spell('columns', 'points=2:11')}"
        )
    runs = _titled_runs(sheet, numeric) or [numeric[first : first + 10] for first in range(len(numeric) - 9)]
    if len(runs) > 1:
        values = sheet.numbers(numeric, range(0, len(sheet.rows), len(sheet.rows) // _SAMPLED_ROWS + 1))
        faces = (values[:, [numeric.index(at) for at in run]].reshape(-1, 5, 2) for run in runs)
        fits = np.array([np.median(np.nan_to_num(likeness(points))) for points in faces])
        second, best = np.argsort(fits)[-2:]
        if fits[best] >= max(_LEAST_LIKENESS, fits[second] + _LEAST_LEAD):
            runs = [runs[best]]
        elif len(numeric) > 11:  # eleven are the points and a score, and the sample check names their fault
            raise InputError(
                f"{sheet.input}: it is not clear which of its {len(numeric)} numbers are the five points. "
                f"Name their columns, as in {spell('columns', 'points=6:15')}"
            )
    if runs[0] != list(range(1, 11)):
        columns.record("points", runs[0])
    return runs[0]


def _titled_runs(sheet: Sheet, numeric: list[int]) -> list[list[int]]:
    """Pairs the titles that differ only in x and y, in whatever order the columns are."""
    titles = {plain_title(title): at for at, title in enumerate(sheet.titles or ()) if at in numeric}
    pairs = {}
    for title, at in titles.items():
        start, x, end = title.rpartition("x")
        if x and f"{start}y{end}" in titles:
            pairs[start, end] = at, titles[f"{start}y{end}"]
    parts = [[at for key, at in sorted(pairs.items()) if word in "".join(key)] for word in ("eye", "nose", "mouth")]
    if list(map(len, parts)) == [2, 1, 2]:
        # "Left" may be the image's or the person's, so both readings are tried.
        orders = [[at for part in parts for at in part[::step]] for step in (1, -1)]
    else:
        numbered = [pairs[key] for key in sorted(pairs) if re.search(r"\d", "".join(key))]
        orders = [numbered if len(numbered) >= 5 else list(pairs.values())]
    return [
        [at for pair in order[first : first + 5] for at in pair] for order in orders for first in range(len(order) - 4)
    ]
