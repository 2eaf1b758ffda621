"""Five landmarks for each image, from a text file, an .npz or memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array, NumpyArray, numeric, to_numpy
from ..errors import InputError
from .columns import Input
from .containers import is_container, read_container
from .fields import IMAGE_TITLES, Fields, plain_shape
from .landmark_tables import read_landmark_table
from .names import NameIndex

_TITLES = ("landmarks", "landmark", "points", "keypoints", "kps")


def landmarks_for(given: Any, names: Sequence[str], picked: tuple[int, NumpyArray] | None = None) -> NumpyArray:
    """Takes the points from a file, a mapping from names to points, or an array without names.

    Such an array needs `picked`: the number of images in the whole set, and which of them the names are.
    """
    source = Input.of(given, "landmarks")
    origin = str(source)
    listed = None
    points = source.value
    if source.is_file:
        listed, points = _from_arrays(source) if is_container(source.path) else read_landmark_table(source)
    elif isinstance(points, Mapping):
        listed = list(map(str, points))
        points = [to_numpy(one, origin) for one in points.values()]
    if listed is None and picked is None:
        raise InputError(f"{origin}: landmarks for several sets of images need names")
    count, rows = (picked[0], picked[1].tolist()) if listed is None and picked else (len(listed or ()), [])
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
            listed = list(first)
            points = points[list(first.values())]
        found = NameIndex(listed).find_all(names)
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
        raise InputError(
            f"{origin}: the landmarks of {names[int(usable.argmin())]!r} are NaN, huge, or all in one place"
        )
    return points


def _from_arrays(source: Input) -> tuple[list[str] | None, Array]:
    arrays = read_container(source.path, (*_TITLES, *IMAGE_TITLES, "names"))
    columns = Fields.chooser_of(source, arrays, "points")
    shaped = [at for at, values in enumerate(arrays.values()) if plain_shape(values)[1:] in ((5, 2), (10,))]
    if "" not in arrays and set(map(plain_shape, arrays.values())) <= {(5, 2), (10,)}:
        return list(arrays), list(arrays.values())
    lone = [0] if len(arrays) == 1 else []
    points = list(arrays.values())[columns.require("points", columns.with_title(_TITLES), shaped, lone)]
    return Fields(source, arrays, None, columns).names(), points
