"""The five-point similarity alignment of ArcFace."""

import numpy as np

from ..arrays import NumpyArray

# In 112 x 112: the eye on the left, the other eye, the nose, the mouth's corner on the left, the other corner.
TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)], np.float32
)
UNMOVED = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def _centred(points: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """As complex numbers, where a similarity is one product."""
    numbers = np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]
    centre = numbers.sum(axis=-1) / 5
    return numbers - centre[..., None], centre


def sampling_maps(landmarks: NumpyArray, size: tuple[int, int]) -> NumpyArray:
    """For each face, the six numbers that take a crop's pixel to the photo: the inverse of the least-squares fit.

    For other sizes the template is scaled by the height and centred across.
    """
    (source, source_centre), (target, target_centre) = _centred(landmarks), _centred(TEMPLATE)
    zoom = size[1] / 112
    with np.errstate(all="ignore"):
        back = np.vecdot(source, source) / np.vecdot(source, target * zoom)
        shift = source_centre - back * ((target_centre - 56) * zoom + size[0] / 2)
    return np.stack([back.real, -back.imag, shift.real, back.imag, back.real, shift.imag], axis=-1)


def likeness(landmarks: NumpyArray) -> NumpyArray:
    """The share of the template's spread that the fit explains: near 1 for a frontal face, 0.6 in profile."""
    source, target = _centred(landmarks)[0], _centred(TEMPLATE)[0]
    with np.errstate(all="ignore"):
        return np.asarray(
            abs(np.vecdot(source, target)) ** 2 / (np.vecdot(source, source) * np.vecdot(target, target)).real
        )
