"""The usual places of a face's five landmarks."""

import numpy as np

from ..arrays import NumpyArray

# ArcFace's, in 112 x 112: the eye on the left, the other eye, the nose, the mouth's left corner and its other one.
TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)], np.float32
)


def centred(points: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Returns the points less their centre, and that centre, as complex numbers: a similarity is then one product."""
    numbers = np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]
    centre = numbers.sum(axis=-1) / 5
    return numbers - centre[..., None], centre


def inner(first: NumpyArray, second: NumpyArray) -> NumpyArray:
    """Returns the complex inner product along the last axis."""
    return np.asarray((first.conj() * second).sum(axis=-1))


def likeness(landmarks: NumpyArray) -> NumpyArray:
    """Returns the share of the template's spread that a fit explains: near 1 for a frontal face, 0.6 in profile."""
    with np.errstate(all="ignore"):
        source = centred(landmarks)[0]
        target = centred(TEMPLATE)[0]
        return np.asarray(abs(inner(source, target)) ** 2 / (inner(source, source) * inner(target, target)).real)
