"""The five-point similarity alignment of ArcFace."""

import numpy as np

from ..arrays import NumpyArray
from ..io.face_shape import TEMPLATE, centred, inner

UNMOVED = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def sampling_maps(landmarks: NumpyArray, size: tuple[int, int]) -> NumpyArray:
    """Returns, for each face, the six numbers that take a crop's pixel to the photo: the inverse of the least-
    squares fit.

    For other sizes the template is scaled by the height and centred across.
    """
    source, source_centre = centred(landmarks)
    target, target_centre = centred(TEMPLATE)
    zoom = size[1] / 112
    with np.errstate(all="ignore"):
        back = inner(source, source) / inner(source, target * zoom)
        shift = source_centre - back * ((target_centre - 56) * zoom + size[0] / 2)
    return np.stack([back.real, -back.imag, shift.real, back.imag, back.real, shift.imag], axis=-1)
