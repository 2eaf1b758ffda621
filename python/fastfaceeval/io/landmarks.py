"""Five landmarks for each image, from a text file, an .npz or memory."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import NumpyArray, numeric, to_numpy
from ..errors import InputError
from .files import PathLike, is_path, read_text
from .images import ImageIndex
from .numpy_files import read_arrays

MOST_MEGABYTES = 2048
MOST_HEADER_LINES = 5
_FORM = "an image's name, x and y of five points, and perhaps a score"


def landmarks_for(source: Any, names: Sequence[str], picked: tuple[int, Sequence[int]] | None = None) -> NumpyArray:
    """From a file, a mapping from names to points, or an array without names.

    Such an array needs `picked`: the number of images in the whole set, and which of them the names are.
    """
    origin, listed = str(source) if is_path(source) else "landmarks", None
    if is_path(source) and Path(source).suffix in (".npy", ".npz"):
        arrays = read_arrays(source, ["names", "landmarks"])[0]
        if not {"", "landmarks"} & arrays.keys():
            raise InputError(f"{source}: it has no 'landmarks' array")
        listed = to_numpy(arrays["names"], origin).astype(str).tolist() if "names" in arrays else None
        points = arrays.get("landmarks", arrays.get(""))
    elif is_path(source):
        listed, points = read_landmark_text(source)
    elif isinstance(source, Mapping):
        listed, points = list(map(str, source)), [to_numpy(one, origin) for one in source.values()]
    else:
        points = source
    if listed is None and picked is None:
        raise InputError(f"{origin}: landmarks for several sets of images need names")
    count, rows = picked if listed is None and picked else (len(listed or ()), [])
    points = numeric(points, origin).astype(np.float32)
    if points.shape not in ((count, 5, 2), (count, 10)):
        raise InputError(f"{origin}: expected the shape ({count}, 5, 2), not {points.shape}")
    points = points.reshape(-1, 5, 2)
    if listed is not None:
        if len(set(listed)) < len(listed):
            first: dict[str, int] = {}
            for row, name in enumerate(listed):
                if not np.array_equal(points[first.setdefault(name, row)], points[row]):
                    raise InputError(f"{origin}: it has different landmarks for {name!r}; keep one face for each image")
            listed, points = list(first), points[list(first.values())]
        found = ImageIndex(listed).find_all(names)
        if None in found:
            raise InputError(
                f"{origin}: {found.count(None)} images have no landmarks, such as {names[found.index(None)]!r}"
            )
        rows = [row for row in found if row is not None]
    return checked_landmarks(points[list(rows)], names, origin)


def checked_landmarks(points: NumpyArray, names: Sequence[str], origin: str) -> NumpyArray:
    with np.errstate(invalid="ignore"):
        usable = (np.abs(points) < 1e6).all(axis=(1, 2)) & (np.ptp(points, axis=1).max(axis=1) > 0)
    if not usable.all():
        raise InputError(f"{origin}: the landmarks of {names[usable.argmin()]!r} are NaN, huge, or all in one place")
    return points


def read_landmark_text(path: PathLike) -> tuple[list[str], NumpyArray]:
    lines = read_text(path, MOST_MEGABYTES).splitlines()
    last = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    separator = next((mark for mark in "\t;," if last.count(mark) >= 10), None)
    width = next((count for count in (11, 10) if _row(last, separator, count)), 10)
    names, points, skipped = list[str](), np.empty((len(lines), 10), np.float32), 0
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t;,") or line.startswith("#"):
            continue
        if row := _row(line, separator, width):
            with np.errstate(over="ignore"):
                points[len(names)] = row[1][:10]
            names.append(row[0])
        elif names or (skipped := skipped + 1) > MOST_HEADER_LINES or len(re.findall(r"(?<![\w.])\d+", line)) > 6:
            raise InputError(f"{path}, line {number}: expected {_FORM}, as on the last line, not {line[:60]!r}")
    if not names:
        raise InputError(f"{path}: expected lines of {_FORM}")
    if separator is None and re.search(r" -?[\d.]+$", names[0]):
        raise InputError(f"{path}: its lines have more numbers than {_FORM}")
    return names, points[: len(names)]


def _row(line: str, separator: str | None, numbers: int) -> tuple[str, list[float]] | None:
    name, *cells = line.rstrip(" \t;,").rsplit(separator, numbers) or [""]
    try:
        values = [float(cell.strip(' "').replace(",", ".")) for cell in cells]
    except ValueError:
        return None
    return (name.strip(' "'), values) if len(values) == numbers else None
