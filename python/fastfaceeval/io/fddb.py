"""What tells FDDB's files from others. An ellipse is two radii, the first one's angle in radians, and a centre."""

import numpy as np

from ..arrays import NumpyArray

FOLD_FILES = "FDDB-fold-*-ellipseList.txt"
PREDICTED_FOLD = r"(.*/)?(FDDB-)?fold-\d+-out\.txt"


def are_ellipses(rows: NumpyArray) -> bool:
    """As a box, the angle would be the width."""
    return bool((np.abs(rows[:, 2]) <= 2 * np.pi).all() and (np.abs(rows) <= 1e9).all())


def boxes_around(ellipses: NumpyArray) -> NumpyArray:
    """Returns x, y, width and height."""
    first, second, angles = ellipses[:, :3].T
    cos = np.cos(angles)
    sin = np.sin(angles)
    reach = np.column_stack([np.hypot(first * cos, second * sin), np.hypot(first * sin, second * cos)])
    return np.column_stack([ellipses[:, 3:5] - reach, 2 * reach])
